"""Samples of a page's handwriting as bare ink, so that paper, stains and lighting tell a network nothing."""

from collections.abc import Sequence

import cv2
import numpy as np

from oakgall import strips
from oakgall.geometry import Array
from oakgall.page import kind_of, lines_of
from oakgall.scan import Scan
from oakgall.v1.page_pb2 import Line, Page

PATCH_WIDTH = 320
_LEAST_INKED_COLUMNS = 100
_EDGE_SOFTNESS = 60


def bare_ink(strip: Array, threshold_shift: float = 0) -> Array:
    """Ink or paper, with just enough grey at the edges to keep the strokes' shape."""
    threshold = np.clip(cv2.threshold(strip, 0, 1, cv2.THRESH_OTSU)[0], 90, 150) + threshold_shift
    ink = np.clip((np.arange(256) - threshold) / _EDGE_SOFTNESS + 0.5, 0, 1)
    return cv2.LUT(strip, (strips.PAPER_LEVEL + 200 * ink).astype(np.uint8))


def to_patches(pieces: Sequence[Array]) -> Array | None:
    """Strips joined end to end and cut into a batch of equal patches; None if they hold too little writing."""
    joined = np.hstack([np.zeros((strips.HEIGHT, 0), np.uint8), *pieces])
    if np.count_nonzero(joined[12:-8].max(axis=0, initial=0) > 128) < _LEAST_INKED_COLUMNS:
        return None
    count = max(1, round(joined.shape[1] / PATCH_WIDTH))
    filled = joined.take(np.arange(count * PATCH_WIDTH), axis=1, mode="wrap")
    return strips.to_batch(np.hsplit(filled, count))


def running_lines(page: Page) -> list[Line]:
    """Margins and headings are often by other hands, so they count only if there is nothing else."""
    running = [
        line for region in page.regions if kind_of(region.type) in ("main", "table", None) for line in region.lines
    ]
    return running or lines_of(page)


def hand_patches(scan: Scan, lines: Sequence[Line], most: int) -> Array | None:
    """About `most` patches from all over the lines."""
    # Twice as many lines as patches is plenty, and placing every line of a dense folio is not free.
    placements = [each for each in strips.place_lines(scan, lines[:: 1 + len(lines) // (2 * most)]) if each]
    wanted = most * PATCH_WIDTH / max(1, sum(each.width for each in placements))
    chosen = np.unique(
        np.linspace(0, len(placements), int(np.ceil(min(wanted, 1) * len(placements))), endpoint=False).astype(int)
    )
    patches = to_patches([bare_ink(strips.cut(scan, placements[index])) for index in chosen])
    return None if patches is None else patches[: 2 * most]
