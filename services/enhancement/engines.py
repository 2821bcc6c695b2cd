"""The enhancement engines."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from oakgall.engine import Engine, NetworkEngine, Options, Task
from oakgall.geometry import Array, rectangle, transform
from oakgall.paper import paper_of
from oakgall.scan import Scan
from oakgall.stage import Part
from oakgall.v1.page_pb2 import Enhancement, Page
from oakgall_services.enhancement.leaf import leaf_outline
from oakgall_services.enhancement.restoration import restored
from oakgall_services.enhancement.skew import skew_degrees

# Turning a page softens it, which a smaller skew does not repay.
_LEAST_DEGREES = 0.2
_PAPER_CELLS = 120
_LIGHTEST = 235
_MOST_GAIN = 2.2
_GAIN_UNIT = 64

_Steps = dict[str, Callable[[Array], Array]]


class ClassicalOptions(Options):
    skew: bool = True
    """Turn the page until its lines are level. The image grows, so that no corner is lost."""
    crop: bool = False
    """Cut away a dark surround."""
    illumination: bool = True
    """Lift shadows and even out the lighting. Hues stay as they are."""
    denoise: bool = False
    """Smooth the grain of the paper and the sensor, and keep the edges of strokes."""


class LearnedOptions(ClassicalOptions):
    bleed_through: bool = False
    """Remove writing that shows through from the other side."""
    restoration: bool = False
    """Darken faded strokes and mend broken ones. It also removes bleed-through and grain."""


class ClassicalEngine(Engine[ClassicalOptions]):
    """Levels the lines, crops, evens out the lighting, denoises, and turns a negative into a positive."""

    options = ClassicalOptions

    def run(self, task: Task[ClassicalOptions]) -> Part:
        return _enhance(task.scan, task.options, {}, task.wants_image)


class LearnedEngine(NetworkEngine[LearnedOptions]):
    """The classical steps, and on request a network that removes bleed-through or restores faded strokes."""

    options = LearnedOptions
    built_in_models = Path(__file__).parent / "models"
    architecture = "oakgall.networks.unet:UNet"

    def run(self, task: Task[LearnedOptions]) -> Part:
        options = task.options
        name = "restoration" if options.restoration else "bleed_through"
        step = partial(restored, predict=self.network, strokes=options.restoration)
        first: _Steps = {name: step} if options.restoration or options.bleed_through else {}
        return _enhance(task.scan, options, first, task.wants_image)


def _enhance(scan: Scan, options: ClassicalOptions, first: _Steps, wants_image: bool) -> Part:
    degrees = skew_degrees(scan) if options.skew else 0.0
    turns = abs(degrees) >= _LEAST_DEGREES
    whole = rectangle(0, 0, scan.width - 1, scan.height - 1)
    to_enhanced, size = _levelling(leaf_outline(scan) if options.crop else whole, degrees * turns)
    steps: _Steps = {"polarity": cv2.bitwise_not} if scan.is_negative() else {}
    steps |= first
    if options.denoise:
        steps["denoise"] = partial(cv2.bilateralFilter, d=5, sigmaColor=12 * scan.pixels[0, 0].size, sigmaSpace=2)
    if options.illumination:
        steps["illumination"] = partial(_evenly_lit, grey=scan.positive())
    moves = {"skew": turns, "crop": size != _levelling(whole, degrees * turns)[1]}
    report = Enhancement(
        steps=[*steps, *(name for name, is_applied in moves.items() if is_applied)],
        skew_degrees=degrees,
        to_original=(cv2.invertAffineTransform(to_enhanced).round(6) + 0.0).ravel().tolist(),
    )
    if not wants_image:
        return Part(Page(enhancement=report))
    pixels = scan.pixels
    for step in steps.values():
        pixels = step(pixels)
    if any(moves.values()):
        paper = np.atleast_1d(np.median(pixels[::16, ::16], axis=(0, 1))).tolist()
        pixels = cv2.warpAffine(pixels, to_enhanced, size, flags=cv2.INTER_CUBIC, borderValue=paper)
    return Part(Page(enhancement=report), Scan(pixels))


def _levelling(outline: Array, degrees: float) -> tuple[Array, tuple[int, int]]:
    """The turn and shift that put the outline into the smallest level image, and that image's size."""
    affine = cv2.getRotationMatrix2D((0, 0), -degrees, 1)
    corners = transform(outline, affine).round(6)
    low, high = np.floor(corners.min(axis=0)), np.ceil(corners.max(axis=0))
    affine[:, 2] -= low
    width, height = (high - low + 1).astype(int).tolist()
    return affine, (width, height)


def _evenly_lit(pixels: Array, grey: Array) -> Array:
    paper = np.maximum(paper_of(grey, max(8, max(grey.shape) // _PAPER_CELLS)), 1).astype(np.float32)
    best_lit = float(np.percentile(paper, 90))
    shortfall = best_lit / paper
    # What is far darker than the paper is a miniature or the scanner's bed, not a shadow: the gain fades out there.
    gain = 1 + (shortfall - 1) * np.clip((_MOST_GAIN + 0.6 - shortfall) / 0.6, 0, 1)
    gain = cv2.GaussianBlur(gain, (0, 0), 1.0) * np.clip(_LIGHTEST / best_lit, 1, 1.15)
    gains = cv2.resize(np.clip(gain * _GAIN_UNIT + 0.5, 0, 255).astype(np.uint8), grey.shape[::-1])
    return cv2.multiply(pixels, gains if pixels.ndim == 2 else cv2.merge([gains] * 3), scale=1 / _GAIN_UNIT)
