"""Polylines and outlines as arrays of shape (n, 2): x to the right, y down, in pixels.

A baseline runs in reading direction, so "above" it means to the left of that direction as seen on the page.
"""

from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from oakgall.v1.page_pb2 import Point

# OpenCV's annotations do not keep dtypes, so one loose alias serves all numeric arrays.
Array = NDArray[Any]


def to_array(points: Iterable[Point]) -> Array:
    return np.array([(point.x, point.y) for point in points], dtype=np.float64).reshape(-1, 2)


def to_points(array: Array, width: int, height: int) -> list[Point]:
    """Whole pixels inside an image of that size."""
    inside = np.rint(np.minimum(np.maximum(array, 0), (width - 1, height - 1))).astype(int)
    return [Point(x=x, y=y) for x, y in inside.tolist()]


def distances_along(polyline: Array) -> Array:
    along = np.zeros(len(polyline))
    steps = polyline[1:] - polyline[:-1]
    np.hypot(steps[:, 0], steps[:, 1]).cumsum(out=along[1:])
    return along


def length_of(polyline: Array) -> float:
    return float(distances_along(polyline)[-1])


def resample(polyline: Array, count: int, longest: float = np.inf) -> Array:
    """Evenly spaced points from one end to the other, or only as far along as `longest`."""
    along = distances_along(polyline)
    at, points = np.arange(count) * (min(along[-1], longest) / max(1, count - 1)), np.empty((count, 2))
    points[:, 0], points[:, 1] = np.interp(at, along, polyline[:, 0]), np.interp(at, along, polyline[:, 1])
    return points


def simplify(points: Array, tolerance: float, closed: bool = False) -> Array:
    return cv2.approxPolyDP(points.astype(np.float32), tolerance, closed).reshape(-1, 2).astype(np.float64)


def direction_of(polyline: Array) -> Array:
    """The unit vector from the first point to the last; to the right if they coincide."""
    chord = polyline[-1] - polyline[0]
    length = np.hypot(*chord)
    return chord / length if length else np.array([1.0, 0.0])


def upward(direction: Array) -> Array:
    """The unit vectors that point from a baseline with these directions to the tops of its letters."""
    return direction[..., ::-1] * (1, -1)


def band(baseline: Array, ascent: float, descent: float) -> Array:
    """The outline that follows a baseline at fixed distances above and below."""
    up = upward(direction_of(baseline))
    return np.vstack([baseline + ascent * up, baseline[::-1] - descent * up])


def rectangle(left: float, top: float, right: float, bottom: float) -> Array:
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)], dtype=np.float64)


def bounding_rectangle(points: Array) -> Array:
    return rectangle(*points.min(axis=0), *points.max(axis=0))


def extent_of(baseline: Array, outline: Array) -> tuple[float, float]:
    """How far the outline usually reaches above and below the baseline.

    A percentile over sections of the line, so that a tight outline and a plain band around the same
    writing agree, and a single flourish counts for nothing.
    """
    sections = 12
    forward = direction_of(baseline)
    frame = np.column_stack([forward, upward(forward)])
    base, rim = baseline @ frame, resample(np.vstack([outline, outline[:1]]), 160) @ frame
    base = base[np.argsort(base[:, 0])]
    offsets = rim[:, 1] - np.interp(rim[:, 0], base[:, 0], base[:, 1])
    section = ((rim[:, 0] - rim[:, 0].min()) / (np.ptp(rim[:, 0]) + 1e-6) * sections).astype(int)
    above, below = np.zeros(sections), np.zeros(sections)
    np.maximum.at(above, section, offsets)
    np.maximum.at(below, section, -offsets)
    return float(np.sort(above)[8]), float(np.sort(below)[8])


def unturning(width: int, height: int, turns: int) -> Array:
    """The 2 by 3 matrix back to an image of that size from its `np.rot90`. It maps pixel edges, not centres."""
    matrices = [
        [[1, 0, 0], [0, 1, 0]],
        [[0, -1, width], [1, 0, 0]],
        [[-1, 0, width], [0, -1, height]],
        [[0, 1, 0], [-1, 0, height]],
    ]
    return np.array(matrices[turns])


def transform(points: Array, affine: Array) -> Array:
    """Apply a 2 by 3 matrix."""
    mapped: Array = points @ affine[:, :2].T + affine[:, 2]
    return mapped
