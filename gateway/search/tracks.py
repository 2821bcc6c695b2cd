"""Places along a line, to and from pixels of the page."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oakgall import geometry
from oakgall.geometry import Array
from oakgall.v1.htr_pb2 import LineShape
from oakgall_gateway.search.lattices import LINE_END

_LINE_BITS = 16
MOST_LINES = 2**_LINE_BITS


def line_key(leaf: int, line: int) -> int:
    return leaf << _LINE_BITS | line


class Spot(NamedTuple):
    """A stretch of one line. Its end may lie on the next."""

    key: int
    start: int
    end: int

    @property
    def leaf(self) -> int:
        return self.key >> _LINE_BITS

    @property
    def line(self) -> int:
        return self.key - line_key(self.leaf, 0)

    def shares(self, other: "Spot") -> float:
        """How much of the shorter of the two lies within the other."""
        common = min(self.end, other.end) - max(self.start, other.start)
        shorter = min(self.end - self.start, other.end - other.start)
        return max(0, common) / max(1, shorter) if self.key == other.key else 0

    def meets(self, other: "Spot") -> bool:
        return self.shares(other) > 0.5


@dataclass(frozen=True)
class Track:
    """A line's baseline, and how far its writing reaches from it. A line outside the image has no length."""

    baseline: Array
    ascent: float
    descent: float

    @classmethod
    def of(cls, shape: LineShape) -> "Track":
        return cls(
            geometry.to_array(shape.baseline) if shape.baseline else np.zeros((2, 2)), shape.ascent, shape.descent
        )

    @classmethod
    def from_bytes(cls, content: bytes) -> "Track":
        pairs = np.frombuffer(content, "<f4").reshape(-1, 2).astype(float)
        return cls(pairs[1:], *pairs[0])

    def to_bytes(self) -> bytes:
        return np.vstack([(self.ascent, self.descent), self.baseline]).astype("<f4").tobytes()

    def points_at(self, places: Sequence[float] | Array) -> Array:
        along = geometry.distances_along(self.baseline)
        at = np.asarray(places) * along[-1] / LINE_END
        return np.array([np.interp(at, along, self.baseline[:, axis]) for axis in (0, 1)]).T

    def corners(self, start: int, end: int) -> Array:
        """Clockwise from the top left, turned with the line."""
        return geometry.band(self.points_at([start, end]), self.ascent, self.descent)

    def places_of(self, points: Array) -> Array:
        """For each point, the place on the line that is nearest to it."""
        starts, steps = self.baseline[:-1], np.diff(self.baseline, axis=0)
        offsets = points[:, None] - starts
        shares = np.clip((offsets * steps).sum(axis=2) / np.maximum((steps**2).sum(axis=1), 1e-9), 0, 1)
        nearest = ((offsets - shares[..., None] * steps) ** 2).sum(axis=2).argmin(axis=1)
        along = geometry.distances_along(self.baseline)
        reached = along[nearest] + shares[np.arange(len(points)), nearest] * np.diff(along)[nearest]
        return np.asarray(np.rint(LINE_END * reached / max(along[-1], 1e-9)).astype(int))

    def span_of(self, outline: Array) -> tuple[int, int]:
        """Where an outline of four corners begins and ends. The middles of its sides ignore the line's slope."""
        places = self.places_of((outline + np.roll(outline, 1, axis=0)) / 2)
        return int(places.min()), int(places.max())


def line_under(outline: Array, tracks: Sequence[Track]) -> tuple[int, int, int] | None:
    """The number of the line that a box is drawn on, and the box's start and end along it."""
    centre, found = outline.mean(axis=0), []
    for number, track in enumerate(tracks):
        start, end = track.span_of(outline)
        if end > start:
            miss = np.hypot(*(track.corners(start, end).mean(axis=0) - centre)) / (track.ascent + track.descent)
            found += [(miss, number, start, end)] if miss < 0.75 else []
    return min(found)[1:] if found else None
