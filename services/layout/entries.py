"""The entries of a register: each has a number and a name in the margin, a body, and perhaps later notes."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from oakgall.geometry import Array
from oakgall_services.layout.frame import Block, Frame

# In line heights.
_LONGEST_NUMBER, _LEAST_BODY_WIDTH = 5, 9
_LEAST_ENTRIES = 2
_FULL_LINE = 0.75


@dataclass
class Entry:
    number: list[Block] = field(default_factory=list)
    name: list[Block] = field(default_factory=list)
    body: list[Block] = field(default_factory=list)
    notes: list[Block] = field(default_factory=list)
    continued: bool = False
    runs_on: bool = False

    @property
    def fields(self) -> tuple[list[Block], ...]:
        return self.number, self.name, self.body, self.notes


@dataclass(frozen=True)
class _Page:
    """One page of a spread: a column of text and its margin, each from the top down."""

    body: Array
    margin: Array
    numbers: Array
    # The depth of each entry's first line.
    starts: Array
    pitch: float
    span: tuple[float, float]


def find_entries(frame: Frame, types: Sequence[str], turned: list[Block]) -> tuple[list[Entry], Array] | None:
    """The entries, which take up the notes in `turned`, and the lines that are in none. None if it is no register."""
    pages = _pages(frame, frame.chances[:, types.index("numbering")])
    named = [number for page in pages for number in page.numbers if len(_name_below(frame, page, frame.depth[number]))]
    if len(named) < _LEAST_ENTRIES or 2 * len(named) <= sum(len(page.numbers) for page in pages):
        return None
    entries: list[Entry] = []
    homes: list[tuple[_Page, Array, list[Entry]]] = []
    for page in pages:
        tops = page.starts - 0.6 * page.pitch
        bodies, margins = (
            np.split(side, np.searchsorted(frame.depth[side], tops)) for side in (page.body, page.margin)
        )
        if len(bodies[0]) and entries:
            entries[-1].runs_on = True
        elif not entries and len(bodies[0]):
            entries.append(Entry(continued=True))
        elif entries:
            entries[-1].runs_on = False
        own = [entries[-1] if entries else None, *(Entry() for _ in page.starts)]
        for entry, start, body, margin in zip(own, [None, *page.starts], bodies, margins, strict=True):
            entry = entry or own[1] or Entry()
            if start is not None:
                number, name = (
                    np.intersect1d(margin, page.numbers)[:1],
                    np.intersect1d(margin, _name_below(frame, page, start)),
                )
                entry.number = [frame.block("numbering", number)][: len(number)]
                entry.name = [frame.block("margin", name)][: len(name)]
                margin = np.setdiff1d(margin, [*number, *name])
                entries.append(entry)
            entry.body += [frame.block("main", body)][: len(body)]
            entry.notes += [frame.block("margin", part) for part in frame.clusters(margin)]
        entries[-1].runs_on = bool(frame.length[page.body[-1]] > _FULL_LINE * np.ptp(page.span))
        homes.append((page, tops, [each or entries[0] for each in own]))
    for note in turned:
        x, y = frame.box_of(note).mean(axis=0)
        _, tops, owners = min(
            homes, key=lambda home: np.abs(frame.middle[[*home[0].margin, home[0].body[0]]] - x).min()
        )
        owners[np.searchsorted(tops, y)].notes.append(note)
    used = np.concatenate([side for page in pages for side in (page.body, page.margin)])
    return entries, np.setdiff1d(np.arange(len(frame.lines)), used)


def _pages(frame: Frame, is_number: Array) -> list[_Page]:
    long = np.flatnonzero(frame.length > max(0.6 * np.percentile(frame.length, 90), _LEAST_BODY_WIDTH * frame.size))
    columns = [column for column in frame.columns(long) if len(column) >= 3]
    spans = np.array([(np.median(frame.left[each]), np.percentile(frame.right[each], 80)) for each in columns])
    if not columns or (np.diff(spans.ravel()) < 0).any():
        return []
    zones, pages = np.searchsorted(spans.ravel(), frame.middle), []
    by_depth = np.argsort(frame.depth)
    for index, column in enumerate(columns):
        pitch = max(frame.size / 2, float(np.median(np.diff(np.sort(frame.depth[column])))))
        is_level = (frame.depth > frame.depth[column].min() - 0.6 * pitch) & (
            frame.depth < frame.depth[column].max() + 2 * pitch
        )
        # A margin belongs to the text that follows it. The last page's may be on its outer side.
        is_margin, is_outer = zones == 2 * index, (zones == 2 * index + 2) & (index == len(columns) - 1)
        if min(is_margin.sum(), is_outer.sum()) > _LEAST_ENTRIES:
            # Writing on both sides makes a table.
            return []
        is_margin |= is_outer
        body, margin = (by_depth[(each & is_level)[by_depth]] for each in (zones == 2 * index + 1, is_margin))
        numbers = margin[(is_number[margin] > 0.3) & (frame.length[margin] < _LONGEST_NUMBER * frame.size)]
        # A short name may look like a number too, but no entry is as short as that.
        numbers = numbers[np.diff(frame.depth[numbers], prepend=-np.inf) > 2.4 * pitch]
        # Where a number was missed, a name beside the line after a short one still shows that an entry starts.
        after_short = frame.depth[body[1:][frame.right[body[:-1]] < spans[index] @ (1 - _FULL_LINE, _FULL_LINE)]]
        openings = np.append(frame.depth[body[:1]], after_short)
        below, apart = (frame.depth[each] - openings[:, None] for each in (margin, numbers))
        is_named = ((below > -0.4 * pitch) & (below < 1.4 * pitch)).any(axis=1)
        is_named &= ~((below < -0.4 * pitch) & (below > -1.6 * pitch)).any(axis=1) & (np.abs(apart) > 2.4 * pitch).all(
            axis=1
        )
        starts = np.sort(np.append(frame.depth[numbers], openings[is_named]))
        starts = starts[np.diff(starts, prepend=-np.inf) > 2.4 * pitch]
        pages.append(_Page(body, margin, numbers, starts, pitch, (spans[index, 0], spans[index, 1])))
    return pages


def _name_below(frame: Frame, page: _Page, start: float) -> Array:
    """The margin's lines that follow an entry's start without a gap, apart from its number."""
    following = page.margin[(frame.depth[page.margin] > start - 0.4 * page.pitch) & ~np.isin(page.margin, page.numbers)]
    is_apart = np.diff(frame.depth[following], prepend=start) > 1.5 * page.pitch
    return np.asarray(following[: np.append(is_apart, True).argmax()])
