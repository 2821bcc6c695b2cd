"""Rows, columns and cells: by the rules where a table has them, and by its gutters where it has none."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from oakgall.geometry import Array
from oakgall.scan import Scan
from oakgall_services.layout.frame import Block, Frame

_LEAST_LINES, _LEAST_SHARE = 8, 0.3
# Rules are looked for with the writing at this many pixels to a line's height.
_RULE_SCALE = 16
_MOST_RULE_PIXELS = 4_000_000
# A joined-up hand makes something like a level rule too, but not across the gutters.
_LEAST_RULE_COVER, _LEAST_LEVEL_COVER = 0.5, 0.85


def find_table(frame: Frame, types: Sequence[str], scan: Scan) -> tuple[list[Block], Array]:
    """The cells that hold writing, row by row, and the lines that are in none."""
    everything, chance = np.arange(len(frame.lines)), frame.chances[:, types.index("table")]
    # Lone figures down a page are table cells too, where several stand in each row.
    figures = frame.chances[:, types.index("numbering")]
    is_level = np.abs(frame.depth[figures > 0.3, None] - frame.depth) < 0.5 * frame.size
    if np.count_nonzero(is_level.sum(axis=1) > 2) >= _LEAST_LINES / 2 and len(frame.lines) < 6 * len(is_level):
        chance = np.maximum(chance + figures, is_level.any(axis=0))
    seeds = np.flatnonzero(chance > 0.5)
    if len(seeds) < _LEAST_LINES:
        return [], everything
    (top, bottom), reach = np.percentile(frame.depth[seeds], (0, 100)), 0.7 * frame.size
    is_inside = (frame.depth > top - reach) & (frame.depth < bottom + reach)
    is_inside &= (frame.middle > frame.left[seeds].min()) & (frame.middle < frame.right[seeds].max())
    if chance[is_inside].mean() < _LEAST_SHARE:
        return [], everything
    members = np.flatnonzero(is_inside)
    (upright, lean), (level, _) = _rules(frame, scan, members)
    middle = frame.middle - lean * (frame.depth - (top + bottom) / 2)
    spans = pairwise([-np.inf, *upright, np.inf])
    gutters = [
        each
        for low, high in spans
        for each in _gutters(frame, members[(middle[members] > low) & (middle[members] < high)])
    ]
    columns = np.searchsorted(np.sort([*upright, *gutters]), middle[members])
    columns -= columns.min()
    if len(set(columns.tolist())) < 2:
        return [], everything
    rows = _rows(frame, members, columns, level)
    places = sorted(set(zip(rows.tolist(), columns.tolist(), strict=True)))
    cells = [
        frame.block("table", members[(rows == row) & (columns == column)], (row, column)) for row, column in places
    ]
    return cells, np.flatnonzero(~is_inside)


def _rules(frame: Frame, scan: Scan, members: Array) -> list[tuple[Array, float]]:
    """For the rules down the table and those across it: where they pass its middle, and how they lean."""
    low = np.array([frame.left[members].min(), frame.depth[members].min()]) - frame.size
    extent = np.array([frame.right[members].max(), frame.depth[members].max()]) + frame.size - low
    factor = min(_RULE_SCALE / frame.size, (_MOST_RULE_PIXELS / (scan.width * scan.height)) ** 0.5)
    size = (extent * factor).astype(int).tolist()
    grey = cv2.warpAffine(
        scan.scaled(factor), np.column_stack([frame.axes.T, -low * factor]), size, borderMode=cv2.BORDER_REPLICATE
    )
    found = [_upright_rules(grey, _LEAST_RULE_COVER), _upright_rules(np.ascontiguousarray(grey.T), _LEAST_LEVEL_COVER)]
    return [(places / factor + start, lean) for (places, lean), start in zip(found, low, strict=True)]


def _upright_rules(grey: Array, least_cover: float) -> tuple[Array, float]:
    ridges = cv2.morphologyEx(cv2.blur(grey, (1, 5)), cv2.MORPH_BLACKHAT, np.ones((1, 9), np.uint8))
    is_dark = cv2.dilate(
        (ridges > max(8, 0.2 * np.percentile(ridges[::3, ::3], 99))).view(np.uint8), np.ones((3, 2), np.uint8)
    )
    strokes = cv2.morphologyEx(is_dark, cv2.MORPH_OPEN, np.ones((2 * _RULE_SCALE, 1), np.uint8))[::4]
    rows, columns = np.nonzero(cv2.dilate(strokes, np.ones((1, 5), np.uint8)))
    leans = sorted(np.linspace(-0.04, 0.04, 33), key=abs)
    moved = (
        np.clip(columns - lean * 4 * (rows - len(strokes) / 2), 0, grey.shape[1]).round().astype(int) for lean in leans
    )
    covers = np.array([np.bincount(each, minlength=grey.shape[1] + 1)[1:-1] for each in moved]) / len(strokes)
    best = int((covers**2).sum(axis=1).argmax())
    ruled = 1 + np.flatnonzero(covers[best] > least_cover)
    # A double rule is one wall.
    walls = np.split(ruled, 1 + np.flatnonzero(np.diff(ruled) > 0.6 * _RULE_SCALE))
    return np.array([wall.mean() for wall in walls if len(wall)]), float(leans[best])


def _gutters(frame: Frame, members: Array) -> list[float]:
    """Places that few lines cross, with writing on both sides in the same rows."""
    left, right = frame.core_left[members], frame.core_right[members]
    places = np.unique(right)[:, None] + 1e-3
    crossing = ((left < places) & (right > places)).sum(axis=1)
    lesser = np.minimum((right < places).sum(axis=1), (left > places).sum(axis=1))
    for index in np.lexsort((-lesser, crossing / np.maximum(lesser, 1e-3)))[:12]:
        before, after = members[right < places[index]], members[left > places[index]]
        is_level = np.abs(frame.depth[before, None] - frame.depth[after]) < 0.5 * frame.size
        if crossing[index] <= 0.12 * lesser[index] and is_level.any(axis=1).sum() >= 3:
            wall = float(places[index, 0] + frame.core_left[after].min()) / 2
            return [*_gutters(frame, before), wall, *_gutters(frame, after)]
    return []


def _rows(frame: Frame, members: Array, columns: Array, rules: Array) -> Array:
    """A row begins wherever the first well-filled column has a line, unless the rules say that it goes on."""
    counts = np.bincount(columns)
    key = np.flatnonzero(counts >= min(counts.max(), max(2, 0.15 * counts.max())))[0]
    starts = frame.depth[members[columns == key]]
    # A column that has one line in each row also shows the rows in which the first one's was missed.
    for column in np.flatnonzero(counts > 2):
        own = frame.depth[members[columns == column]]
        is_new = np.abs(own[:, None] - starts).min(axis=1) > 0.5 * frame.size
        if is_new.mean() < 0.2:
            starts = np.append(starts, own[is_new])
    starts = np.sort(starts)
    starts = starts[np.diff(starts, prepend=-np.inf) > 0.5 * frame.size]
    if len(rules) >= max(3, 0.4 * len(starts)):
        starts = starts[np.diff(np.searchsorted(rules, starts - 0.3 * frame.size), prepend=-1) > 0]
    rows = np.searchsorted(starts - 0.55 * frame.size, frame.depth[members])
    return np.asarray(rows - rows.min())
