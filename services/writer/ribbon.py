"""A page's lines as one long ribbon of bare ink, in which paper, stains and lighting have no part."""

from collections.abc import Sequence

import cv2
import numpy as np

from oakgall import geometry
from oakgall.geometry import Array
from oakgall.scan import Scan
from oakgall.strips import Placement

HEIGHT = 96
_LINE_ROWS, _BASELINE_ROW = 64, 62
_PIECE_COLUMNS = 640
_LEAST_CONTRAST = 18


def ribbon_of(scan: Scan, placements: Sequence[Placement], most_columns: int) -> Array:
    """Ink is 255 and paper 0. Where there is more writing than fits, pieces are taken from all over it.

    Lines are turned but not straightened, and share one scale, so that errors in the layout bend no letter.
    """
    lengths = np.array([each.length for each in placements])
    step = np.average([each.ascent + each.descent for each in placements], weights=lengths) / _LINE_ROWS
    usual = lengths @ np.array([geometry.direction_of(each.baseline) for each in placements])
    usual = geometry.direction_of(np.array([(0, 0), usual]))
    pieces = []
    for placement, length in zip(placements, lengths / step, strict=True):
        own, count = geometry.direction_of(placement.baseline), int(np.ceil(length / _PIECE_COLUMNS))
        middles = geometry.resample(placement.baseline, 2 * count + 1)[1::2]
        pieces += [(middle, usual if own @ usual > 0.95 else own, int(length / count) + 1) for middle in middles]
    kept = min(len(pieces), int(np.ceil(len(pieces) * most_columns / sum(width for *_, width in pieces))))
    grey = np.hstack([_piece(scan, step, *pieces[at * len(pieces) // kept]) for at in range(kept)])
    level, _ = cv2.threshold(grey[12:-12], 0, 1, cv2.THRESH_OTSU)
    ink = float(np.mean(grey[grey <= level])) if (grey <= level).any() else 255.0
    # Half way between ink and paper, which is where a stroke's edge stays however sharp the scan is.
    edge = min((ink + 250) / 2, 255 - _LEAST_CONTRAST)
    return cv2.LUT(grey, np.clip(128 + (edge - np.arange(256)) * 255 / (255 - edge), 0, 255).astype(np.uint8))


def _piece(scan: Scan, step: float, middle: Array, forward: Array, width: int) -> Array:
    """With the paper at 255."""
    halvings = max(0, int(np.log2(step) + 0.3))
    axes = np.column_stack([forward, -geometry.upward(forward)]) * step
    to_scan = np.column_stack([axes, middle + 0.5 - axes @ (width / 2, _BASELINE_ROW)]) / 2**halvings - [0, 0, 0.5]
    source = scan.positive(halvings)
    # warpAffine takes no source over 32,767 pixels a side, so it gets only the piece's surroundings.
    corners = geometry.transform(geometry.rectangle(0, 0, width, HEIGHT), to_scan)
    last = np.array(source.shape[::-1]) - 1
    (left, top), (right, bottom) = np.clip([corners.min(axis=0) - 2, corners.max(axis=0) + 2], 0, last).astype(int)
    to_scan[:, 2] -= (left, top)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    around = source[top : bottom + 1, left : right + 1]
    grey = cv2.warpAffine(
        around, to_scan, (width, HEIGHT), flags=flags, borderValue=(float(np.median(around[::4, ::4])),)
    )
    small = cv2.resize(grey, (max(1, width // 4), HEIGHT // 4), interpolation=cv2.INTER_AREA)
    paper = cv2.blur(cv2.morphologyEx(small, cv2.MORPH_CLOSE, np.ones((7, 7), np.uint8)), (5, 5))
    return cv2.divide(grey, np.maximum(cv2.resize(paper, grey.shape[::-1]), 1), scale=255)
