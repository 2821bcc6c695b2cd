"""How long searches and labels take over HTTP, in a collection that is filled with copies of some pages."""

import random
import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from benchmarks.served import Collection, parser_for, serving, truths_in, words_of
from oakgall.settings import read_settings
from oakgall.v1.htr_pb2 import LineShape
from oakgall_gateway.backend import Backend
from oakgall_gateway.collections.exports import transcripts
from oakgall_gateway.collections.finder import Finder
from oakgall_gateway.collections.reading import add_leaf
from oakgall_gateway.collections.store import new_id, put_reading
from oakgall_gateway.collections.transcript import Transcript
from oakgall_gateway.search.folding import fold
from oakgall_gateway.search.tracks import line_key
from oakgall_gateway.settings import GatewaySettings


def fill(collection_id: str, total: int) -> None:
    """The copies are stored as a worker stores a page, but they are not read and have no image."""
    backend, originals = Backend(read_settings(GatewaySettings)), []
    for leaf, transcript in transcripts(backend.engine, collection_id):
        with backend.engine.connect() as connection:
            keys = [line_key(leaf.number, number) for number in range(len(transcript.lines))]
            strokes = Finder(connection, collection_id, []).strokes_of(keys)
        originals.append((leaf, transcript, transcript.entries(), [LineShape(columns=strokes[key]) for key in keys]))
    for first in range(len(originals), total, 500):
        with backend.collections.changing(collection_id) as (connection, _):
            for number in range(first, min(first + 500, total)):
                leaf, transcript, entries, shapes = originals[number % len(originals)]
                origin = leaf.origin.model_copy(update={"metadata": {"year": 1500 + number % 400}})
                place = {"job_number": 2**30, "item": number, "sheet": 0, "reading": 0}
                copy = add_leaf(connection, collection_id, new_id(), origin, shapes, **place)
                put_reading(connection, copy, transcript.reading)
                Transcript(copy, transcript.reading, transcript.tracks).store(connection, collection_id, entries, True)
    with backend.engine.begin() as connection:
        # Either database would have done this by itself, had the pages come at the pace at which they are read.
        connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)" if backend.engine.name == "sqlite" else "ANALYZE")
        print(backend.engine.name, flush=True)
    backend.engine.dispose()


def report(what: str, calls: Sequence[Callable[[], object]]) -> None:
    seconds = []
    for call in calls:
        began = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - began)
    median, p95, longest = 1000 * np.percentile(seconds, [50, 95, 100])
    print(f"{what}: {len(calls)} calls, median {median:.0f} ms, p95 {p95:.0f}, longest {longest:.0f}", flush=True)


def measure(collection: Collection, words: list[str], phrases: list[str]) -> None:
    chance, search = random.Random(0), partial(collection.get, "/search")
    report("a word", [partial(search, q=each) for each in chance.sample(words, 300)])
    report("a phrase", [partial(search, q=each) for each in chance.sample(phrases, 50)])
    report("a prefix", [partial(search, q=f"{each[:4]}*") for each in chance.sample(words, 50)])
    report("near spellings", [partial(search, q=each, near=True) for each in chance.sample(words, 50)])
    report("filtered", [partial(search, q=each, **{"min.year": 1700}) for each in chance.sample(words, 50)])

    def confirm(word: str, ids: list[str]) -> None:
        collection.post("/labels", query=word, confirm=ids)
        search(q=word)

    def correct(word: str, page_id: str, line_id: str) -> None:
        collection.post("/labels", lines=[{"page_id": page_id, "line_id": line_id, "text": word}])
        search(q=word)

    found = {word: hits for word in chance.sample(words, 30) if (hits := search(q=word)["hits"])}
    report(
        "confirming five hits, and searching again",
        [partial(confirm, word, [hit["id"] for hit in hits[:5]]) for word, hits in found.items()],
    )
    lines = {(hit["page_id"], hit["line_id"]): word for word, hits in found.items() for hit in [chance.choice(hits)]}
    report("correcting a line, and searching again", [partial(correct, word, *line) for line, word in lines.items()])
    examples = [(hits[0]["page_id"], ",".join(map(str, hits[0]["box"].values()))) for hits in found.values()]
    report("by example", [partial(search, page_id=page_id, box=box) for page_id, box in examples[:5]])
    for rest in ("/suggestions", "/writers/groups"):
        report(rest, [partial(collection.get, rest)])


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--total", type=int, default=10_000, help="Pages, with the copies.")
    arguments = parser.parse_args()
    truths = truths_in(arguments.pages)
    # Drawn from the running text, so that common words come up as often as they are written.
    words = [word for page in truths.values() for word in words_of(page)]
    lines = (fold(line).split() for page in truths.values() for line in page.text.split("\n"))
    with serving() as client:
        collection = Collection(client)
        collection.add([sample.image for sample in truths])
        fill(collection.id, arguments.total)
        print("{pages} pages, {lines} lines".format(**collection.get("")))
        measure(collection, words, [" ".join(each[:3]) for each in lines if len(each) > 2])


if __name__ == "__main__":
    main()
