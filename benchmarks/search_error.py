"""Search error (1 - mAP) for every true word of five letters or more, from the images alone, and after five labels."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from benchmarks.served import Collection, long_words, parser_for, serving, truths_in, words_of
from oakgall import geometry
from oakgall.page import lines_of
from oakgall.v1.page_pb2 import Page

Hit = dict[str, Any]

CONFIRMED = 5


def average_precision(is_right: Iterable[bool], relevant: int) -> float:
    ranks = 1 + np.flatnonzero(list(is_right))
    return float((np.arange(1, len(ranks) + 1) / ranks).sum() / relevant)


def of_pages(names: Iterable[str], relevant: set[str]) -> float:
    return average_precision((name in relevant for name in dict.fromkeys(names)), len(relevant))


class Judge:
    """A hit is right if the true line nearest to it holds the word, and not all of that line's have been found."""

    def __init__(self, truths: dict[str, Page]) -> None:
        lines = {name: [each for each in lines_of(page) if len(each.baseline) > 1] for name, page in truths.items()}
        self._words = {name: [long_words(each.text) for each in own] for name, own in lines.items()}
        self._tracks = {
            name: np.array([geometry.resample(geometry.to_array(each.baseline), 40) for each in own])
            for name, own in lines.items()
        }

    def verdicts(self, word: str, hits: Sequence[Hit]) -> list[bool]:
        found, verdicts = Counter[tuple[str, int]](), []
        for hit in hits:
            name, box = hit["page_name"], hit["box"]
            foot = (box["x"] + box["width"] / 2, box["y"] + 0.7 * box["height"])
            line = int(np.linalg.norm(self._tracks[name] - foot, axis=2).min(axis=1).argmin())
            found[name, line] += 1
            verdicts.append(found[name, line] <= self._words[name][line].count(word))
        return verdicts


def after_labels(collection: Collection, judge: Judge, word: str, counts: Counter[str]) -> list[float]:
    """Average precision of the unseen hits, before and after, and then of their pages. Empty if too few are found."""
    before = collection.get("/search", q=word, limit=1000)["hits"]
    right = np.flatnonzero(judge.verdicts(word, before))[:CONFIRMED].tolist()
    if len(right) < CONFIRMED:
        return []
    seen = before[: right[-1] + 1]
    collection.post("/labels", query=word, confirm=[before[each]["id"] for each in right])
    seen_ids, after = {hit["id"] for hit in seen}, collection.get("/search", q=word, limit=1000)["hits"]
    left = counts - Counter(before[each]["page_name"] for each in right)
    unseen = [[hit for hit in hits if hit["id"] not in seen_ids] for hits in (before, after)]
    return [
        *(average_precision(judge.verdicts(word, seen + hits)[len(seen) :], left.total()) for hits in unseen),
        *(of_pages((hit["page_name"] for hit in hits), set(left)) for hits in unseen),
    ]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--every", type=int, default=1, help="Search only every nth word, before the labels.")
    arguments = parser.parse_args()
    samples = truths_in(arguments.pages)
    truths = {sample.image.name: page for sample, page in samples.items()}
    sets = {"all": set(truths)} | {
        folder.name: {each.image.name for each in samples if each.group == folder.name} for folder in arguments.pages
    }
    true: dict[str, Counter[str]] = defaultdict(Counter)
    read: dict[str, Counter[str]] = defaultdict(Counter)
    for name, page in truths.items():
        for word in words_of(page):
            true[word][name] += 1
    with serving() as client:
        collection, judge, scores = Collection(client), Judge(truths), defaultdict(list)
        collection.add([sample.image for sample in samples])
        for result in collection.get("/export", format="json")["pages"]:
            for word in long_words(result["text"]):
                read[word][result["name"]] += 1
        for word in sorted(true)[:: arguments.every]:
            rankings = (
                [name for name, _ in read[word].most_common()],
                [hit["page_name"] for hit in collection.get("/search", q=word)["hits"]],
            )
            for name, own in sets.items():
                if relevant := own & set(true[word]):
                    scores[name].append(
                        [of_pages((page for page in each if page in own), relevant) for each in rankings]
                    )
        for name, pairs in scores.items():
            exact, ours = 1 - np.mean(pairs, axis=0)
            print(f"{name}: {len(pairs)} words; error {exact:.4f} exact, {ours:.4f} here: {ours / exact:.2f} of it")
        frequent = (word for word in sorted(true) if true[word].total() > CONFIRMED)
        rows = [row for word in frequent if (row := after_labels(collection, judge, word, true[word]))]
        errors = 1 - np.mean(rows, axis=0)
        print(f"{len(rows)} words with {CONFIRMED} hits confirmed, on the hits not yet seen:")
        print("error of the hits {:.4f} before, {:.4f} after; of their pages {:.4f}, {:.4f}".format(*errors))


if __name__ == "__main__":
    main()
