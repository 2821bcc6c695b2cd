"""Lines in the frame of their writing, so that a turned or skewed page needs no special case."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from oakgall import geometry
from oakgall.geometry import Array
from oakgall_services.layout.ridges import FoundLine, usual_size

# In line heights: the distance at which lines still belong together, and how far one may reach into a gutter.
_REACH, _OVERHANG = 2.4, 0.6
_LINES_A_COLUMN = 4
# In line heights. Narrower writing is the numbers or bullets of a list, and each is read with its item.
_NARROWEST_COLUMN = 2.5


@dataclass(frozen=True, eq=False)
class Block:
    type: str
    lines: list[FoundLine]
    # Row and column, for a cell of the table block that comes before it.
    cell: tuple[int, int] | None = None


def frames_of(lines: Sequence[FoundLine], right_to_left: bool) -> Iterator["Frame"]:
    """A frame for each direction of writing, the page's own first."""
    while lines:
        forward = _main_direction(lines)
        is_along = [geometry.direction_of(line.baseline) @ forward >= 0.7 for line in lines]
        yield Frame([line for line, along in zip(lines, is_along, strict=True) if along], forward, right_to_left)
        lines = [line for line, along in zip(lines, is_along, strict=True) if not along]


def _main_direction(lines: Sequence[FoundLine]) -> Array:
    directions = np.array([geometry.direction_of(line.baseline) for line in lines])
    lengths = np.array([line.length for line in lines])
    candidates = directions[np.argsort(-lengths)[:50]]
    agrees = candidates @ directions.T > 0.95
    total = (lengths * agrees[(agrees @ lengths).argmax()]) @ directions
    return np.asarray(total / np.hypot(*total))


class Frame:
    """Lines of one direction, each reduced to its two ends along that direction and its depth down the page."""

    def __init__(self, lines: list[FoundLine], forward: Array, right_to_left: bool) -> None:
        self.lines, self.size = lines, usual_size(lines)
        self.axes = np.column_stack([-forward if right_to_left else forward, -geometry.upward(forward)])
        tracks = np.stack([geometry.resample(line.baseline, 9) for line in lines]) @ self.axes
        self.tracks = np.where(tracks[:, :1, :1] > tracks[:, -1:, :1], tracks[:, ::-1], tracks)
        self.left, self.right, self.depth = self.tracks[:, 0, 0], self.tracks[:, -1, 0], tracks[..., 1].mean(axis=1)
        overhang = np.minimum(_OVERHANG * self.size, (self.right - self.left) / 3)
        self.core_left, self.core_right = self.left + overhang, self.right - overhang
        self.middle, self.length = (self.left + self.right) / 2, self.right - self.left
        self.chances = np.array([line.type_chances for line in lines])
        self.votes = self.chances * self.length[:, None]

    def block(self, kind: str, members: Array, cell: tuple[int, int] | None = None) -> Block:
        return Block(kind, [self.lines[index] for index in self._in_rows(members)], cell)

    def box_of(self, block: Block) -> Array:
        """The least and the greatest corner of any block's baselines, in this frame."""
        points = np.vstack([line.baseline for line in block.lines]) @ self.axes
        return np.array([points.min(axis=0), points.max(axis=0)])

    def clusters(self, members: Array) -> list[Array]:
        """Sets of lines that stand closely above one another."""
        members = members[np.argsort(self.depth[members])]
        depth, left, right = self.depth[members], self.core_left[members], self.core_right[members]
        labels = np.arange(len(members))
        for index, stop in enumerate(np.searchsorted(depth, depth + _REACH * self.size)):
            near = index + np.flatnonzero((left[index:stop] <= right[index]) & (right[index:stop] >= left[index]))
            for label in set(labels[near].tolist()) - {labels[index]}:
                labels[labels == label] = labels[index]
        return [members[labels == label] for label in np.unique(labels)]

    def columns(self, members: Array) -> Iterator[Array]:
        """Cut at gutters. Where a title or a stray line blocks them, first cut out the tallest band that has one."""
        if not len(members):
            return
        members = members[np.argsort(self.depth[members])]
        left, right = self.core_left[members], self.core_right[members]
        best: tuple[int, int, int, float] | None = None
        for gutter in np.unique(np.ceil(right / self.size * 4)) * self.size / 4:
            walls = [-1, *np.flatnonzero((left < gutter) & (right > gutter)).tolist(), len(members)]
            for run in np.flatnonzero(np.diff(walls) > 2):
                start, stop = walls[run] + 1, walls[run + 1]
                if (best is None or stop - start > best[0]) and self._is_gutter(
                    members[start:stop], gutter, len(walls) == 2
                ):
                    best = (stop - start, start, stop, gutter)
        if best is None:
            yield members
            return
        _, start, stop, gutter = best
        band, is_before = members[start:stop], right[start:stop] <= gutter
        for part in (members[:start], band[is_before], band[~is_before], members[stop:]):
            yield from self.columns(part)

    def _is_gutter(self, band: Array, gutter: float, is_clear: bool) -> bool:
        is_before = self.core_right[band] <= gutter
        before, after = self.depth[band[is_before]], self.depth[band[~is_before]]
        if min(len(before), len(after)) < (1 if is_clear and len(band) > _LINES_A_COLUMN else _LINES_A_COLUMN):
            return False
        if np.median(self.length[band[is_before]]) < _NARROWEST_COLUMN * self.size:
            return False
        return bool(before.min() < after.max() + self.size and after.min() < before.max() + self.size)

    def paragraphs(self, column: Array) -> list[Array]:
        gaps = np.diff(self.depth[column])
        usual_gap = max(self.size, float(np.median(gaps))) if len(gaps) else self.size
        return np.split(column, 1 + np.flatnonzero(gaps > 3 * usual_gap))

    def _in_rows(self, members: Array) -> list[int]:
        """Top to bottom, and along the row where a line is in pieces."""
        order: list[int] = members[np.argsort(self.depth[members])].tolist()
        for position in range(1, len(order)):
            while position and self._precedes(order[position], order[position - 1]):
                order[position - 1], order[position] = order[position], order[position - 1]
                position -= 1
        return order

    def _precedes(self, one: int, other: int) -> bool:
        # Compared where the two come nearest, because the mean depth of a sloping line misleads.
        meeting = (max(self.left[one], self.left[other]) + min(self.right[one], self.right[other])) / 2
        lower_by = float(np.interp(meeting, *self.tracks[one].T) - np.interp(meeting, *self.tracks[other].T))
        side_by_side = self.core_right[one] < self.core_left[other] or self.core_right[other] < self.core_left[one]
        if side_by_side and abs(lower_by) < 0.45 * self.size:
            return bool(self.left[one] < self.left[other])
        return lower_by < 0
