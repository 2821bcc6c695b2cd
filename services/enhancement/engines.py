"""The enhancement engine."""

import cv2
import numpy as np

from oakgall.engine import Engine, Options, Task
from oakgall.geometry import Array, rectangle, transform
from oakgall.paper import paper_of
from oakgall.scan import Scan
from oakgall.stage import Part
from oakgall.v1.page_pb2 import Enhancement, Page
from oakgall_services.enhancement.skew import skew_degrees

# Turning a page softens it, which a smaller skew does not repay.
_LEAST_DEGREES = 0.2
_PAPER_CELLS = 120
_LIGHTEST = 235
_MOST_GAIN = 2.2
_GAIN_UNIT = 64


class ClassicalOptions(Options):
    skew: bool = True
    """Turn the page until its lines are level. The image grows, so that no corner is lost."""
    illumination: bool = True
    """Lift shadows and even out the lighting. Hues stay as they are."""


class ClassicalEngine(Engine[ClassicalOptions]):
    """Levels the lines, evens out the lighting, and turns a negative into a positive."""

    options = ClassicalOptions

    def run(self, task: Task[ClassicalOptions]) -> Part:
        scan, options = task.scan, task.options
        degrees = skew_degrees(scan) if options.skew else 0.0
        turns = abs(degrees) >= _LEAST_DEGREES
        to_enhanced, size = _levelling(scan, degrees) if turns else (np.eye(2, 3), (scan.width, scan.height))
        applied = {"polarity": scan.is_negative(), "illumination": options.illumination, "skew": turns}
        report = Enhancement(
            steps=[step for step, is_applied in applied.items() if is_applied],
            skew_degrees=degrees,
            to_original=(cv2.invertAffineTransform(to_enhanced).round(6) + 0.0).ravel().tolist(),
        )
        if not task.wants_image:
            return Part(Page(enhancement=report))
        pixels = 255 - scan.pixels if scan.is_negative() else scan.pixels
        if options.illumination:
            pixels = _evenly_lit(pixels, scan.positive())
        if turns:
            paper = np.atleast_1d(np.median(pixels[::16, ::16], axis=(0, 1))).tolist()
            pixels = cv2.warpAffine(pixels, to_enhanced, size, flags=cv2.INTER_CUBIC, borderValue=paper)
        return Part(Page(enhancement=report), Scan(pixels))


def _levelling(scan: Scan, degrees: float) -> tuple[Array, tuple[int, int]]:
    affine = cv2.getRotationMatrix2D((0, 0), -degrees, 1)
    corners = transform(rectangle(0, 0, scan.width - 1, scan.height - 1), affine)
    affine[:, 2] -= corners.min(axis=0)
    width, height = np.ceil(np.ptp(corners, axis=0)).astype(int) + 1
    return affine, (int(width), int(height))


def _evenly_lit(pixels: Array, grey: Array) -> Array:
    paper = np.maximum(paper_of(grey, max(8, max(grey.shape) // _PAPER_CELLS)), 1).astype(np.float32)
    best_lit = float(np.percentile(paper, 90))
    shortfall = best_lit / paper
    # What is far darker than the paper is a miniature or the scanner's bed, not a shadow: the gain fades out there.
    gain = 1 + (shortfall - 1) * np.clip((_MOST_GAIN + 0.6 - shortfall) / 0.6, 0, 1)
    gain = cv2.GaussianBlur(gain, (0, 0), 1.0) * np.clip(_LIGHTEST / best_lit, 1, 1.15)
    gains = cv2.resize(np.clip(gain * _GAIN_UNIT + 0.5, 0, 255).astype(np.uint8), grey.shape[::-1])
    return cv2.multiply(pixels, gains if pixels.ndim == 2 else cv2.merge([gains] * 3), scale=1 / _GAIN_UNIT)
