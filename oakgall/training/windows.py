"""Batches for networks that map a page to an image of the same size."""

from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

from oakgall.geometry import Array
from oakgall.tiles import Features
from oakgall.training.recipe import Batch

# The features depend on the whole page, so large windows are spoiled and many crops are taken from each.
WINDOW = 640
_WINDOWS_KEPT, _CROPS_A_BATCH = 96, 16


def crop_batches(
    spoil: Callable[[], tuple[Features, Array]], side: int, random: np.random.Generator
) -> Iterator[Batch]:
    """`spoil` gives a window's features and its target, of shape (channels, WINDOW, WINDOW)."""
    windows = deque((spoil() for _ in range(_CROPS_A_BATCH)), _WINDOWS_KEPT)
    while True:
        windows.append(spoil())
        images, targets = [], []
        for index in random.integers(len(windows), size=_CROPS_A_BATCH):
            features, target = windows[index]
            rows, columns = (slice(at, at + side) for at in random.integers(WINDOW - side + 1, size=2))
            images.append(features.window(rows, columns))
            targets.append(target[:, rows, columns])
        yield np.stack(images), np.stack(targets)
