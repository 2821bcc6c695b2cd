"""`TraceShapes`: the directions of the strokes along each line. No model is involved, so any script will do."""

import cv2
import numpy as np

from oakgall import geometry, strips
from oakgall.geometry import Array
from oakgall.local import LocalStage
from oakgall.page import lines_of
from oakgall.rpc.images import to_scan
from oakgall.v1.htr_pb2 import TraceShapesRequest, TraceShapesResponse

# Collections keep these columns and compare old with new, so none of this may change.
_DIRECTIONS = 8
_ROWS, _ROW_SPREAD = np.array([10, 21, 30, 40]), 4
_PIXELS_A_COLUMN = 6
_LEVELS = 6
_HEIGHTS = np.exp(-0.5 * ((np.arange(strips.HEIGHT) - _ROWS[:, None]) / _ROW_SPREAD) ** 2).astype(np.float32)


def trace_shapes(_: LocalStage, request: TraceShapesRequest) -> TraceShapesResponse:
    scan, response, traced = to_scan(request.image).grey(), TraceShapesResponse(), []
    for placement in strips.place_lines(scan, lines_of(request.page)):
        shape = response.lines.add()
        if placement:
            shape.baseline.extend(geometry.to_points(placement.baseline, scan.width, scan.height))
            shape.ascent, shape.descent = placement.ascent, placement.descent
            traced.append((shape, _columns_of(strips.cut(scan, placement))))
    # What all of the page's writing has in common, such as its slant and its pen, tells no word from another.
    usual = sum(columns.sum(axis=0) for _, columns in traced) / max(1, sum(len(columns) for _, columns in traced))
    for shape, columns in traced:
        shape.columns = np.rint(_LEVELS * (columns - usual)).clip(-127, 127).astype(np.int8).tobytes()
    return response


def _columns_of(strip: Array) -> Array:
    ink = cv2.GaussianBlur(np.maximum(strip.astype(np.float32) - strips.PAPER_LEVEL, 0), (0, 0), 1)
    strength, angle = cv2.cartToPolar(cv2.Sobel(ink, -1, 1, 0), cv2.Sobel(ink, -1, 0, 1))
    # Each edge is shared between the two nearest directions.
    turn = angle.ravel() * np.float32(_DIRECTIONS / (2 * np.pi))
    lower, pixels = turn.astype(np.int32), _DIRECTIONS * np.arange(strip.size, dtype=np.int32)
    upper_part = strength.ravel() * (turn - lower)
    edges = np.zeros(strip.size * _DIRECTIONS, np.float32)
    edges[pixels + lower % _DIRECTIONS] = strength.ravel() - upper_part
    edges[pixels + (lower + 1) % _DIRECTIONS] = upper_part
    by_height = (_HEIGHTS @ edges.reshape(strips.HEIGHT, -1)).reshape(len(_ROWS), -1, _DIRECTIONS)
    along = np.hstack(list(by_height))
    along = cv2.GaussianBlur(along, (1, 0), 0, sigmaY=_PIXELS_A_COLUMN / 2.2)[strips.OVERHANG : -strips.OVERHANG]
    count = max(1, round(len(along) / _PIXELS_A_COLUMN))
    return np.sqrt(np.maximum(cv2.resize(along, (along.shape[1], count)), 0))
