"""What the ink looks like at many points on the outlines of its strokes. No point sees as much as a word."""

from collections.abc import Callable

import cv2
import numpy as np

from oakgall.geometry import Array

# The writing is scaled until its pen and its rhythm measure this many pixels. Two sizes soften an error in that.
_SIZES = (11.5, 15.5)
_SHORTEST_OUTLINE = 14
_LEAST_POINTS = 1400
_LEGS = (2, 4, 7, 11, 17, 26)
_CELL, _DIRECTIONS = 2.4, 8
_GRID = (lambda side: (side[:, None] + 1j * side).ravel())((np.arange(4) - 1.5) * _CELL).astype(np.complex64)
_INWARD, _OUTWARD = np.geomspace(1.5, 24, 16, dtype=np.float32), np.geomspace(3, 60, 16, dtype=np.float32)
MEASURES = len(_GRID) * _DIRECTIONS + 4 * len(_LEGS) + 3


def describe(ribbon: Array, most: int, zoom: float = 1.0) -> Array | None:
    """A row of MEASURES numbers for each of up to `most` points, or None if there is too little writing."""
    if (measure := _measure_of(ribbon)) is None:
        return None
    views = [_view(ribbon, zoom * size / float(np.clip(measure, 4, 24)), -(-most // len(_SIZES))) for size in _SIZES]
    found = [view for view in views if view is not None]
    return np.vstack(found) if len(found) == len(views) else None


def _view(ribbon: Array, scale: float, most: int) -> Array | None:
    ink = cv2.resize(cv2.GaussianBlur(ribbon, (0, 0), max(0.5, 0.75 / scale)), None, fx=scale, fy=scale)
    found = cv2.findContours((ink > 127).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    outlines = [each[:, 0] for each in found if len(each) >= _SHORTEST_OUTLINE]
    if sum(map(len, outlines)) < _LEAST_POINTS:
        return None
    points, further = _smoothed(outlines)
    # At the ribbon's edges strokes are cut off.
    inner = np.flatnonzero(np.abs(points.imag / len(ink) - 0.5) < 0.42)
    if len(inner) < _LEAST_POINTS / 2:
        return None
    chosen = inner[np.linspace(0, len(inner) - 1, min(most, len(inner))).astype(int)]
    at = points[chosen]
    legs = np.column_stack([(points[further(chosen, sign * leg)] - at) / leg for leg in _LEGS for sign in (1, -1)])
    along = (legs[:, 0] - legs[:, 1]) / (np.abs(legs[:, 0] - legs[:, 1]) + 1e-6)
    reaches = [
        _reach(ink, at, -1j * along, _INWARD, False),
        _reach(ink, at, 1j * along, _OUTWARD, True),
        _reach(ink, at, along - 0.5j * along, _OUTWARD, False),
    ]
    return np.column_stack([_gradients(ink, at), legs.real, legs.imag, *reaches]).astype(np.float32)


def as_input(samples: Array) -> Array:
    """From (samples, points, MEASURES) to the network's order of axes."""
    return samples.astype(np.float32)[:, None].transpose(0, 3, 1, 2)


def _measure_of(ribbon: Array) -> float | None:
    """The writing's size, from the width of its pen and the distance between its strokes. Outlines are less steady."""
    is_ink = ribbon > 127
    rows, columns = np.nonzero(is_ink[::2, 1:] > is_ink[::2, :-1])
    gaps = np.sort(np.diff(columns)[np.diff(rows) == 0])
    if len(gaps) < 50:
        return None
    rhythm = np.exp(np.log(gaps[len(gaps) // 10 : len(gaps) * 7 // 10]).mean())
    edges = 4 * len(rows) + 2 * np.count_nonzero(is_ink[1:] > is_ink[:-1])
    pen = 8 / np.pi * np.count_nonzero(is_ink) / edges
    return float(rhythm**0.6 * pen**0.4 * 1.08)


def _smoothed(outlines: list[Array]) -> tuple[Array, Callable[[Array, int], Array]]:
    """All points as complex numbers, and a function for the index of the point some steps further on its outline."""
    sizes = np.array([len(each) for each in outlines])
    starts, lengths = np.repeat(sizes.cumsum() - sizes, sizes), np.repeat(sizes, sizes)

    def further(indexes: Array, steps: int) -> Array:
        return np.asarray(starts[indexes] + (indexes - starts[indexes] + steps) % lengths[indexes])

    points: Array = np.vstack(outlines).astype(np.float32).view(np.complex64)[:, 0]
    before, after = (further(np.arange(len(points)), steps) for steps in (-1, 1))
    for _ in range(2):
        points = (points[before] + points + points[after]) / 3
    return points, further


def _sampled(image: Array, places: Array) -> Array:
    rows = np.clip(places.imag + 0.5, 0, image.shape[0] - 1).astype(np.int32)
    columns = np.clip(places.real + 0.5, 0, image.shape[1] - 1).astype(np.int32)
    return np.asarray(image.reshape(image.shape[0] * image.shape[1], -1).take(rows * image.shape[1] + columns, axis=0))


def _reach(ink: Array, points: Array, directions: Array, steps: Array, until_ink: bool) -> Array:
    is_end = (_sampled(ink, points[:, None] + directions[:, None] * steps)[..., 0] > 127) == until_ink
    is_end[:, -1] = True
    return np.asarray(is_end.argmax(axis=1) * 3 / len(steps) - 1.5)


def _gradients(ink: Array, points: Array) -> Array:
    """How much edge of each direction lies in each cell of a grid around the point."""
    half = cv2.pyrDown(ink).astype(np.float32)
    x, y = (cv2.Sobel(half, -1, *order, scale=1 / 1024) for order in ((1, 0), (0, 1)))
    angles = np.arange(_DIRECTIONS) * 2 * np.pi / _DIRECTIONS
    edges = np.maximum(cv2.transform(cv2.merge([x, y]), np.column_stack([np.cos(angles), np.sin(angles)])), 0)
    cells = _sampled(cv2.GaussianBlur(edges * edges * edges, (5, 5), _CELL / 2), points[:, None] / 2 + _GRID)
    return np.asarray(7 * np.sqrt(cells.reshape(len(points), -1)) - 0.5)
