"""Ranking the places where a word may stand, by the recogniser's alternatives and by what the labels have taught."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice, repeat
from typing import Literal, NamedTuple

import numpy as np
import sqlalchemy as sa

from oakgall_gateway.collections import index, labels
from oakgall_gateway.collections.places import Places
from oakgall_gateway.collections.shapes import Hit, Hits
from oakgall_gateway.collections.store import numbers_in_order
from oakgall_gateway.collections.transcript import LabelRow, spot_of
from oakgall_gateway.search.folding import fold
from oakgall_gateway.search.lattices import NEXT_LINE, Run
from oakgall_gateway.search.likeness import Learner, Method
from oakgall_gateway.search.matching import MOST_LETTERS, Query, matches_in
from oakgall_gateway.search.tracks import Spot
from oakgall_gateway.state.tables import line_shapes, lines

# Lines are matched in rounds, for as long as a round finds enough good hits. The rounds do not depend on how many hits
# were asked for, so pages of hits neither overlap nor leave any out.
_LINES_A_ROUND, _GOOD_HITS_TO_GO_ON = 600, 100
# Costs are in nats.
_GOOD_COST = 4.0
_MOST_EXAMPLES = 200
# What likeness to the labels takes off a hit's cost: a little for the usual hit, and much for a twin in the same hand.
_USUAL_LIKENESS, _WORTH_OF_LIKENESS = 0.2, 7.0
_TWIN_LIKENESS, _WORTH_OF_A_TWIN = 0.7, 40.0
# A labelled word is also looked for by shape alone, on this many pages around its labels.
_PAGES_NEAR_LABELS, _HITS_BY_SHAPE, _LEAST_LIKENESS = 64, 100, 0.5
_PAGES_NEAR_AN_EXAMPLE, _FAR_LINES = 500, 4000
_PAGES_AT_ONCE = 32


class Found(NamedTuple):
    score: float
    spot: Spot
    status: Literal["unlabelled", "confirmed", "transcribed"] = "unlabelled"
    label_id: str | None = None


class _Taken:
    """Lets each place be a hit once."""

    def __init__(self, spots: Iterable[Spot] = ()) -> None:
        self._by_line: dict[int, list[Spot]] = defaultdict(list)
        for spot in spots:
            self.claim(spot)

    def claim(self, spot: Spot) -> bool:
        parts = [spot, Spot(spot.key + 1, 0, spot.end - NEXT_LINE)] if spot.end > NEXT_LINE else [spot]
        if any(part.shares(other) > 0.4 for part in parts for other in self._by_line[part.key]):
            return False
        for part in parts:
            self._by_line[part.key].append(part)
        return True


class Finder:
    def __init__(
        self, connection: sa.Connection, collection_id: str, filters: Sequence[sa.ColumnElement[bool]]
    ) -> None:
        """The connection must be a snapshot."""
        self._connection, self._collection_id, self._filters = connection, collection_id, filters

    @cached_property
    def _pages(self) -> list[int]:
        return numbers_in_order(self._connection, self._collection_id, *self._filters)

    def by_string(self, query: Query, limit: int, offset: int, only_unlabelled: bool = False) -> Hits:
        known = labels.bearing_on(self._connection, self._collection_id, query)
        confirmed = [each for each in known if each.kind != "rejected"]
        rejected = [each for each in known if each.kind == "rejected"]
        learner = Learner(self._examples(confirmed), self._examples(rejected)) if confirmed else None
        allowed = set(self._pages) if self._filters else None

        def ranked() -> Iterator[Found]:
            for label in confirmed:
                if allowed is None or label.leaf in allowed:
                    yield Found(1.0, spot_of(label), "confirmed", label.id)
            yield from self._matched(query, _Taken(map(spot_of, known)), learner, [each.leaf for each in confirmed])

        found = (each for each in ranked() if each.status == "unlabelled" or not only_unlabelled)
        return self._page_of(found, limit, offset, learner.method if learner else "recogniser")

    def by_example(self, strokes: bytes, spot: Spot, read: str, limit: int, offset: int) -> Hits:
        """`read` is what the recogniser made of the example. It finds likely lines on pages far from it."""
        learner, near = Learner([(strokes, spot)]), self._pages_near([spot.leaf], _PAGES_NEAR_AN_EXAMPLE)
        batches = self._lines_on(near)
        if len(near) < len(self._pages) and (text := fold(read)[:MOST_LETTERS].strip()):
            far = sorted(set(self._pages) - set(near))
            likely = index.candidates(self._connection, self._collection_id, Query(text, False), far, _FAR_LINES)
            batches = chain(batches, map(self.strokes_of, islice(likely, 1)))
        return self._page_of(_alike(learner, batches, offset + limit + 1), limit, offset, learner.method)

    def strokes_of(self, keys: Iterable[int]) -> dict[int, bytes]:
        rows = index.rows_where(self._connection, sa.select(line_shapes), line_shapes.c.key, keys)
        return {row.key: row.strokes for row in rows}

    def _with_strokes(self, spots: Sequence[Spot]) -> list[tuple[bytes, Spot]]:
        strokes = self.strokes_of(spot.key for spot in spots)
        return [(strokes[spot.key], spot) for spot in spots]

    def _examples(self, rows: Sequence[LabelRow]) -> list[tuple[bytes, Spot]]:
        return self._with_strokes([spot_of(each) for each in rows[-_MOST_EXAMPLES:]])

    def _matched(self, query: Query, taken: _Taken, learner: Learner | None, labelled: list[int]) -> Iterator[Found]:
        allowed = self._pages if self._filters else None
        doubtful: list[Found] = []
        for keys in index.candidates(self._connection, self._collection_id, query, allowed, _LINES_A_ROUND):
            found = self._round(query, keys, taken, learner)
            good = [each for each in found if each.score >= query.chance_at(_GOOD_COST)]
            if len(good) < _GOOD_HITS_TO_GO_ON:
                doubtful += found
                break
            yield from good
            doubtful += found[len(good) :]
        if learner:
            near = self._lines_on(self._pages_near(labelled, _PAGES_NEAR_LABELS))
            for likeness, spot, *_ in _alike(learner, near, _HITS_BY_SHAPE):
                if likeness >= _LEAST_LIKENESS and taken.claim(spot):
                    doubtful.append(Found(query.chance_at(query.most_cost - _worth_of(likeness)), spot))
        yield from _best_first(doubtful)

    def _round(self, query: Query, keys: Sequence[int], taken: _Taken, learner: Learner | None) -> list[Found]:
        rows = list(index.rows_where(self._connection, sa.select(lines.c.key, lines.c.lattice), lines.c.key, keys))
        rows.sort(key=lambda row: row[0])
        spots = (
            (Spot(rows[match.line][0], match.start, match.end), match)
            for match in matches_in(Run([row[1] for row in rows]), query)
        )
        kept = {spot: match for spot, match in spots if taken.claim(spot)}
        worths = map(_worth_of, learner.likeness(self._with_strokes(list(kept))).tolist()) if learner else repeat(0.0)
        return _best_first(
            Found(1.0 if match.cost == 0 else query.chance_at(match.cost), spot, "transcribed")
            if match.is_labelled
            else Found(query.chance_at(match.cost - worth), spot)
            for (spot, match), worth in zip(kept.items(), worths, strict=False)
        )

    def _pages_near(self, pages: Sequence[int], count: int) -> list[int]:
        """Pages that were added together are likely to be in one hand."""
        distances = np.abs(np.subtract.outer(self._pages, pages[-10:])).min(axis=1)
        return [self._pages[each] for each in distances.argsort(kind="stable")[:count]]

    def _lines_on(self, pages: Sequence[int]) -> Iterator[dict[int, bytes]]:
        """Their strokes by key, a few pages at a time."""
        for start in range(0, len(pages), _PAGES_AT_ONCE):
            some = pages[start : start + _PAGES_AT_ONCE]
            rows = index.rows_where(self._connection, sa.select(line_shapes), line_shapes.c.leaf, some)
            yield {row.key: row.strokes for row in rows}

    def _page_of(self, ranked: Iterable[Found], limit: int, offset: int, method: Method) -> Hits:
        found = list(islice(ranked, offset, offset + limit + 1))
        places = Places(self._connection, (each.spot for each in found[:limit]))
        hits = [
            Hit(
                **places.fields_of(spot),
                id=places.id_of(spot),
                score=float(f"{score:.5g}"),
                status=status,
                label_id=label_id,
                metadata=places.leaf_of(spot).origin.metadata,
            )
            for score, spot, status, label_id in found[:limit]
        ]
        return Hits(hits=hits, has_more=len(found) > limit, method=method)


def _alike(learner: Learner, batches: Iterable[dict[int, bytes]], count: int) -> list[Found]:
    best: list[Found] = []
    for strokes in batches:
        if keys := sorted(key for key in strokes if strokes[key]):
            taken, alike = _Taken(), learner.look_through(keys, [strokes[key] for key in keys])
            distinct = (Found(min(score, 1.0), spot) for score, spot in alike if taken.claim(spot))
            best = _best_first([*best, *islice(distinct, count)])[:count]
    return best


def _worth_of(likeness: float) -> float:
    return _WORTH_OF_LIKENESS * (likeness - _USUAL_LIKENESS) + _WORTH_OF_A_TWIN * max(0, likeness - _TWIN_LIKENESS)


def _best_first(found: Iterable[Found]) -> list[Found]:
    return sorted(found, key=lambda each: (-each.score, each.spot))
