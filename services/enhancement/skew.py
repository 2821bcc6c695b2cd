"""How far a page's lines are from level."""

import cv2
import numpy as np

from oakgall.geometry import Array
from oakgall.scan import Scan

_WORKING_PIXELS = 500_000
_MOST_POINTS = 12_000
_MOST_DEGREES = 20
# Lines must stand out this much at the best angle, against the usual one. Blank paper and pictures do not.
_LEAST_CONTRAST = 1.8


def skew_degrees(scan: Scan) -> float:
    """Positive when the lines rise to the right, and 0 when the page shows no lines. A sideways page works too."""
    grey = scan.scaled(min(1.0, (_WORKING_PIXELS / (scan.width * scan.height)) ** 0.5))
    strokes = cv2.morphologyEx(grey, cv2.MORPH_BLACKHAT, np.ones((7, 7), np.uint8))
    level, _ = cv2.threshold(strokes, 0, 1, cv2.THRESH_OTSU)
    ink: Array = (strokes > max(level, 15)).view(np.uint8)
    # The straight edges of the leaf and the frame of the scan are sharper than any writing, and may lie otherwise.
    for shape in ((1, 41), (41, 1)):
        ink = cv2.subtract(ink, cv2.morphologyEx(ink, cv2.MORPH_OPEN, np.ones(shape, np.uint8)))
    rows, columns = np.nonzero(ink)
    if len(rows) < 200:
        return 0.0
    random = np.random.default_rng(0)
    chosen = random.choice(len(rows), min(len(rows), _MOST_POINTS), replace=False)
    # Jitter, because whole pixels line up best at exactly 0 degrees.
    points = np.stack([columns[chosen], rows[chosen]]).astype(np.float32) + random.random(
        (2, len(chosen)), dtype=np.float32
    )
    coarse = np.arange(-_MOST_DEGREES, _MOST_DEGREES + 0.1, 0.5)
    upright, sideways = _sharpness(points, coarse), _sharpness(points, coarse + 90)
    turn, scores = (0, upright) if 1.5 * upright.max() >= sideways.max() else (90, sideways)
    if scores.max() < _LEAST_CONTRAST * np.median(scores):
        return 0.0
    fine = coarse[scores.argmax()] + np.arange(-0.5, 0.51, 0.05)
    return round(float(fine[_sharpness(points, fine + turn).argmax()]), 2) + 0.0


def _sharpness(points: Array, degrees: Array) -> Array:
    """For each angle, how much the ink's profile across lines of that angle varies at the scale of lines."""
    radians = np.radians(degrees).astype(np.float32)
    heights = np.column_stack([np.sin(radians), np.cos(radians)]) @ points
    bins = (heights - heights.min(axis=1, keepdims=True)).astype(np.int32)
    length = int(bins.max()) + 1
    profiles = np.array([np.bincount(each, minlength=length) for each in bins], dtype=np.float32)
    detail = cv2.blur(profiles, (3, 1)) - cv2.blur(profiles, (31, 1))
    return np.asarray((detail * detail).sum(axis=1))
