"""Group found lines into typed regions, in reading order.

All of it happens in the frame of the writing, so a turned or skewed page needs no special case.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from oakgall import geometry
from oakgall.geometry import Array
from oakgall_services.layout.lines import FoundLine, usual_size

_RUNNING = ("main", "table")
# In line heights: the distance at which lines still belong together, and how far one may reach into a gutter.
_REACH, _OVERHANG = 2.4, 0.6
_LINES_A_COLUMN = 4
_SURE_OF_TYPE = 0.85


@dataclass(frozen=True)
class Block:
    type: str
    lines: list[FoundLine]


def arrange(lines: Sequence[FoundLine], types: Sequence[str], right_to_left: bool = False) -> list[Block]:
    """Headings and numbers above the text, then the text column by column, then the rest, with margin notes last."""
    blocks: list[Block] = []
    while lines:
        forward = _main_direction(lines)
        is_along = [geometry.direction_of(line.baseline) @ forward >= 0.7 for line in lines]
        found = _Frame(
            [line for line, along in zip(lines, is_along, strict=True) if along], forward, right_to_left
        ).blocks(types)
        # Writing that runs across the page's direction is a note, whatever it looks like.
        blocks += [Block("margin", block.lines) for block in found] if blocks else found
        lines = [line for line, along in zip(lines, is_along, strict=True) if not along]
    return blocks


def _main_direction(lines: Sequence[FoundLine]) -> Array:
    directions = np.array([geometry.direction_of(line.baseline) for line in lines])
    lengths = np.array([line.length for line in lines])
    candidates = directions[np.argsort(-lengths)[:50]]
    agrees = candidates @ directions.T > 0.95
    total = (lengths * agrees[(agrees @ lengths).argmax()]) @ directions
    return np.asarray(total / np.hypot(*total))


class _Frame:
    """Lines of one direction, each reduced to its two ends along that direction and its depth down the page."""

    def __init__(self, lines: list[FoundLine], forward: Array, right_to_left: bool) -> None:
        self.lines, self.size = lines, usual_size(lines)
        axes = np.column_stack([-forward if right_to_left else forward, -geometry.upward(forward)])
        tracks = np.stack([geometry.resample(line.baseline, 9) for line in lines]) @ axes
        self.tracks = np.where(tracks[:, :1, :1] > tracks[:, -1:, :1], tracks[:, ::-1], tracks)
        self.left, self.right, self.depth = self.tracks[:, 0, 0], self.tracks[:, -1, 0], tracks[..., 1].mean(axis=1)
        overhang = np.minimum(_OVERHANG * self.size, (self.right - self.left) / 3)
        self.core_left, self.core_right = self.left + overhang, self.right - overhang
        self.votes = np.array([line.type_chances for line in lines]) * (self.right - self.left)[:, None]

    def blocks(self, types: Sequence[str]) -> list[Block]:
        is_running = np.isin(types, _RUNNING)
        asides: list[tuple[str, Array]] = []
        running: list[int] = []
        for cluster in self._clusters(np.arange(len(self.lines))):
            votes = self.votes[cluster].sum(axis=0)
            if votes[is_running].sum() < votes[~is_running].max(initial=0):
                asides.append((types[int(np.where(is_running, 0, votes).argmax())], cluster))
                continue
            # A page number or a gloss may stand close enough to the text to be clustered with it.
            own = np.array([self.lines[index].type_chances for index in cluster]) * ~is_running
            kinds = np.where(own.max(axis=1) > _SURE_OF_TYPE, own.argmax(axis=1), -1)
            running += cluster[kinds < 0].tolist()
            asides += [
                (types[kind], part)
                for kind in np.unique(kinds[kinds >= 0])
                for part in self._clusters(cluster[kinds == kind])
            ]
        body = [
            (types[int((self.votes[part].sum(axis=0) * is_running).argmax())], part)
            for column in self._columns(np.array(running, dtype=int))
            for part in self._paragraphs(column)
        ]
        top = min((self.depth[part].min() for _, part in body), default=np.inf)
        asides.sort(
            key=lambda aside: (aside[0] == "margin", self.depth[aside[1]].min() // self.size, self.left[aside[1]].min())
        )
        is_first = [kind != "margin" and self.depth[part].min() < top for kind, part in asides]
        first, last = (
            [aside for aside, early in zip(asides, is_first, strict=True) if early == side] for side in (True, False)
        )
        return [
            Block(kind, [self.lines[index] for index in self._in_rows(part)]) for kind, part in (*first, *body, *last)
        ]

    def _clusters(self, members: Array) -> list[Array]:
        """Sets of lines that stand closely above one another."""
        members = members[np.argsort(self.depth[members])]
        depth, left, right = self.depth[members], self.core_left[members], self.core_right[members]
        labels = np.arange(len(members))
        for index, stop in enumerate(np.searchsorted(depth, depth + _REACH * self.size)):
            near = index + np.flatnonzero((left[index:stop] <= right[index]) & (right[index:stop] >= left[index]))
            for label in set(labels[near].tolist()) - {labels[index]}:
                labels[labels == label] = labels[index]
        return [members[labels == label] for label in np.unique(labels)]

    def _columns(self, members: Array) -> Iterator[Array]:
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
            yield from self._columns(part)

    def _is_gutter(self, band: Array, gutter: float, is_clear: bool) -> bool:
        before, after = (
            self.depth[band[self.core_right[band] <= gutter]],
            self.depth[band[self.core_right[band] > gutter]],
        )
        if min(len(before), len(after)) < (1 if is_clear and len(band) > _LINES_A_COLUMN else _LINES_A_COLUMN):
            return False
        return bool(before.min() < after.max() + self.size and after.min() < before.max() + self.size)

    def _paragraphs(self, column: Array) -> list[Array]:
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
