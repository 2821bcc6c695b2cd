"""Spots on lines, as callers see and name them."""

import re
from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa

from oakgall.errors import BadInput
from oakgall.geometry import Array
from oakgall_gateway.collections.index import rows_where
from oakgall_gateway.collections.shapes import Box
from oakgall_gateway.collections.store import Leaf, leaf_named, leaves_numbered
from oakgall_gateway.errors import NotFound
from oakgall_gateway.search.lattices import LINE_END, NEXT_LINE
from oakgall_gateway.search.tracks import MOST_LINES, Spot, Track, line_key
from oakgall_gateway.state.tables import lines

_HIT_ID = re.compile(r"([0-9a-f]{32})-([0-9]{1,5})-([0-9]{1,4})-([0-9]{1,4})")


def spot_named(connection: sa.Connection, collection_id: str, hit_id: str) -> Spot:
    parts = _HIT_ID.fullmatch(hit_id)
    line, start, end = map(int, parts.groups()[1:]) if parts else (0, 0, 0)
    if not (parts and line < MOST_LINES and start <= LINE_END and start < end <= NEXT_LINE + LINE_END):
        raise BadInput(f"{hit_id[:80]!r} is not the id of a hit")
    spot = Spot(line_key(leaf_named(connection, collection_id, parts[1]).number, line), start, end)
    if connection.scalar(sa.select(lines.c.key).where(lines.c.key == spot.key)) is None:
        raise NotFound("the hit's page has no such line")
    return spot


class Places:
    """Fetches what it takes to describe these spots, and no others."""

    def __init__(self, connection: sa.Connection, spots: Iterable[Spot]) -> None:
        wanted, columns = list(spots), sa.select(*(each for each in lines.c if each is not lines.c.lattice))
        self.leaves = leaves_numbered(connection, (spot.leaf for spot in wanted))
        self._lines = {row.key: row for row in rows_where(connection, columns, lines.c.key, (s.key for s in wanted))}
        rests = [rest.key for spot in wanted if (rest := self._rest_of(spot))]
        self._lines |= {row.key: row for row in rows_where(connection, columns, lines.c.key, rests)}

    def leaf_of(self, spot: Spot) -> Leaf:
        return self.leaves[spot.leaf]

    def id_of(self, spot: Spot) -> str:
        return f"{self.leaf_of(spot).id}-{spot.line}-{spot.start}-{spot.end}"

    def outlines_of(self, spot: Spot) -> list[Array]:
        """One, or two if it runs on into the next line."""
        parts = filter(None, (spot, self._rest_of(spot)))
        return [Track.from_bytes(self._lines[key].track).corners(start, end) for key, start, end in parts]

    def fields_of(self, spot: Spot) -> dict[str, Any]:
        """Those of a `Place`."""
        leaf, line = self.leaf_of(spot), self._lines[spot.key]
        box, *rest = (Box.around(outline, leaf.origin) for outline in self.outlines_of(spot))
        return {
            "page_id": leaf.id,
            "page_name": leaf.origin.name,
            "line_id": line.id,
            "line_text": line.text,
            "box": box,
            "continued_in": rest[0] if rest else None,
            "snippet": f"/v1/collections/{leaf.collection_id}/snippets/{self.id_of(spot)}",
        }

    def _rest_of(self, spot: Spot) -> Spot | None:
        following = self._lines[spot.key].following
        if spot.end <= NEXT_LINE or following is None:
            return None
        return Spot(line_key(spot.leaf, following), 0, spot.end - NEXT_LINE)
