"""What to label next: where the recogniser is most in doubt, in hands that have had the least attention."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
import sqlalchemy as sa

from oakgall import geometry, writers
from oakgall.geometry import Array
from oakgall.logistic import chance_of
from oakgall.page import lines_of
from oakgall.v1.page_pb2 import Word
from oakgall_gateway.collections import shapes
from oakgall_gateway.collections.hands import Hands, by_commonest_model, on_page
from oakgall_gateway.collections.places import Places
from oakgall_gateway.collections.store import IN_ORDER, leaves_numbered
from oakgall_gateway.collections.transcript import Transcript, doubt_in
from oakgall_gateway.search.folding import fold
from oakgall_gateway.search.lattices import LINE_END
from oakgall_gateway.search.tracks import Spot, line_key
from oakgall_gateway.state.tables import leaves

# After this many corrected lines in a hand, a further one is taken to be worth half as much.
_LINES_TO_HALVE = 40
# A larger collection is cut into this many stretches, and each puts its best page forward.
_MOST_PAGES_WEIGHED = 500
_FEWEST_PAGES_OPENED = 30
_FEWEST_LETTERS = 4


def suggest(connection: sa.Connection, collection_id: str, limit: int) -> shapes.Suggestions:
    ranked = _pages(connection, collection_id, max(limit, _FEWEST_PAGES_OPENED))
    transcripts = [Transcript.load(connection, leaf) for leaf in ranked]
    named = leaves_numbered(connection, ranked)
    lines, words = _lines(transcripts)[:limit], _words(transcripts, limit)
    places = Places(connection, [*(spot for _, spot, _ in lines), *(spot for _, spot, *_ in words)])
    return shapes.Suggestions(
        pages=[shapes.SuggestedPage(**dict(on_page(named[n])), gain=round(ranked[n], 3)) for n in list(ranked)[:limit]],
        lines=[
            shapes.SuggestedLine(**places.fields_of(spot), gain=round(gain, 3), version=version)
            for gain, spot, version in lines
        ],
        words=[
            shapes.SuggestedWord(**places.fields_of(spot), gain=round(gain, 3), text=text, count=count)
            for gain, spot, text, count in words
        ],
    )


def _pages(connection: sa.Connection, collection_id: str, count: int) -> dict[int, float]:
    """By leaf's number, best first. Each is chosen as if those before it had been corrected."""
    columns = (leaves.c.number, leaves.c.gain, leaves.c.line_count, leaves.c.corrected_lines)
    rows = connection.execute(
        sa.select(*columns).where(leaves.c.collection_id == collection_id).order_by(*IN_ORDER)
    ).all()
    open_rows = [row for row in rows if row.gain > 0]
    step = max(1, -(-len(open_rows) // _MOST_PAGES_WEIGHED))
    best = [max(open_rows[at : at + step], key=lambda row: row.gain) for at in range(0, len(open_rows), step)]
    taught = sorted((row for row in rows if row.corrected_lines), key=lambda row: -row.corrected_lines)
    weighed = list(dict.fromkeys([*best, *taught[:_MOST_PAGES_WEIGHED]]))
    kinship = _kinship(Hands(connection, collection_id), [row.number for row in weighed])
    gains, known = np.array([row.gain for row in weighed]), kinship @ [row.corrected_lines for row in weighed]
    ranked: dict[int, float] = {}
    while len(ranked) < count and gains.any():
        worths = gains / (1 + known / _LINES_TO_HALVE)
        chosen = int(worths.argmax())
        row, gains[chosen] = weighed[chosen], 0
        ranked[row.number] = float(worths[chosen])
        known = known + kinship[chosen] * (row.line_count - row.corrected_lines)
    return ranked


def _kinship(hands: Hands, numbers: Sequence[int]) -> Array:
    """For each two pages, the chance that they are in one hand."""
    kinship = np.zeros((len(numbers), len(numbers)))
    described, _ = by_commonest_model(hands.described(leaves.c.number.in_(numbers)))
    if places := [place for place, number in enumerate(numbers) if number in described]:
        own = [described[numbers[place]] for place in places]
        kinship[np.ix_(places, places)] = chance_of(writers.same_hand_log_odds(own, own))
    np.fill_diagonal(kinship, 1)
    return kinship


def _lines(transcripts: Sequence[Transcript]) -> list[tuple[float, Spot, int]]:
    """The best line of each page, then the second best of each, and so on."""
    by_page = [
        sorted(
            (
                (gain, Spot(key := line_key(each.leaf, number), 0, LINE_END), each.versions[key])
                for number, gain in each.gains().items()
                if gain > 0
            ),
            reverse=True,
        )
        for each in transcripts
    ]
    return [line for turn in zip_longest(*by_page) for line in turn if line]


def _words(transcripts: Sequence[Transcript], count: int) -> list[tuple[float, Spot, str, int]]:
    """A label helps to find all of a word's occurrences, so their doubts add up. The most doubtful one is shown."""
    found: dict[str, list[tuple[Transcript, int, Word]]] = defaultdict(list)
    for transcript in transcripts:
        for number, line in enumerate(lines_of(transcript.page())):
            for word in line.words:
                if doubt_in(word) > 0 and len(word.polygon) == 4 and len(folded := fold(word.text)) >= _FEWEST_LETTERS:
                    found[folded].append((transcript, number, word))
    gains = {folded: sum(1 - word.confidence for *_, word in own) for folded, own in found.items()}
    words = []
    for folded in sorted(gains, key=lambda each: -gains[each])[:count]:
        transcript, number, word = min(found[folded], key=lambda each: each[2].confidence)
        start, end = transcript.tracks[number].span_of(geometry.to_array(word.polygon))
        spot = Spot(line_key(transcript.leaf, number), start, max(end, start + 1))
        words.append((gains[folded], spot, word.text, len(found[folded])))
    return words
