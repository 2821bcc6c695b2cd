"""Run a network that maps a page to an image, on a page of any size."""

from collections.abc import Iterator
from itertools import product

import cv2
import numpy as np

from oakgall.backends import Predict, outputs_of
from oakgall.geometry import Array
from oakgall.paper import paper_of

SIDE_MULTIPLE = 16
_PAPER_CELL = 8
PAPER_RATIO = 200
_TILE = 1024
# Tiles overlap by this much, which is about as far as the network looks.
_HALO = 48


class Features:
    """The network's three input planes: the grey value, the depth below the paper, and that depth against the
    page's darkest ink. The last is how a tile knows that a faint stroke shows through from the other side.
    """

    def __init__(self, grey: Array) -> None:
        self.grey = grey
        self.paper = paper = cv2.resize(np.maximum(paper_of(grey, _PAPER_CELL), 12), grey.shape[::-1])
        self.ratio = cv2.divide(grey, paper, scale=PAPER_RATIO)
        levels = np.arange(256, dtype=np.float32)
        depth = 1 - levels / PAPER_RATIO
        # In a dark surround the ratio is all noise.
        is_lit = paper[::5, ::5] > 0.4 * paper[::20, ::20].max()
        darkest = 1 - float(np.percentile(self.ratio[::5, ::5][is_lit], 0.7)) / PAPER_RATIO if is_lit.any() else 1.0
        self.darkest = max(darkest, 0.15)
        self._tables = (levels / 128 - 1, 2 * depth, np.clip(2 * depth / self.darkest, -2, 4))

    def window(self, rows: slice, columns: slice) -> Array:
        planes = (self.grey[rows, columns], self.ratio[rows, columns], self.ratio[rows, columns])
        height, width = planes[0].shape
        padding = (0, -height % SIDE_MULTIPLE, 0, -width % SIDE_MULTIPLE)
        window = np.empty((3, height + padding[1], width + padding[3]), dtype=np.float32)
        for plane, table, target in zip(planes, self._tables, window, strict=True):
            cv2.LUT(cv2.copyMakeBorder(plane, *padding, cv2.BORDER_REFLECT), table, dst=target)
        return window

    def outputs(self, predict: Predict) -> Iterator[tuple[tuple[slice, ...], Array]]:
        """Each tile's place on the page, and the network's output for it, of shape (channels, height, width)."""
        tiles = [tuple(zip(*spans, strict=True)) for spans in product(*map(_spans, self.grey.shape))]
        outputs = outputs_of(predict, (self.window(*padded)[None] for _, padded, _ in tiles))
        for (place, _, own), output in zip(tiles, outputs, strict=True):
            yield place, output[0][:, *own]


def _spans(length: int) -> list[tuple[slice, slice, slice]]:
    """Tiles along one axis: each one's span, that span with its halo, and the span within the halo."""
    size = -(-length // (-(-length // _TILE) * SIDE_MULTIPLE)) * SIDE_MULTIPLE
    spans = []
    for start in range(0, length, size):
        stop, before = min(start + size, length), min(start, _HALO)
        spans.append((slice(start, stop), slice(start - before, stop + _HALO), slice(before, before + stop - start)))
    return spans
