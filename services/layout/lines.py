"""From a scan to baselines: choose the scale and the way up, run the network, and trace its maps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import cv2
import numpy as np

from oakgall import geometry
from oakgall.backends import Predict
from oakgall.geometry import Array
from oakgall.scan import Scan
from oakgall_services.layout import maps
from oakgall_services.layout.ridges import FoundLine, trace, usual_size

_FIRST_LOOK_PIXELS = 600_000
_MOST_PIXELS = 9_000_000
# How far the size of the writing may be from the network's own before the page is read again at another scale.
_SCALE_TOLERANCE = 1.2
_SCALE_STEP = 1.3
_CLEARLY_UPRIGHT, _CLEARLY_TURNED, _CLEARLY_SIDEWAYS = 0.72, 0.9, 0.3
# In line heights, over the whole image.
_MORE_THAN_SCRAPS = 30
_STUBS_A_STRIP = 3
# Against the page's well-inked lines.
_LEAST_CONTRAST = 0.24
_GRAIN_SKEW, _GRAIN_KURTOSIS, _ABOVE_GRAIN = 0.3, 4.0, 2.0
# In squares of a line's height.
_LEAST_AREA = 4


@dataclass(frozen=True)
class Finds:
    """In the scan's own pixels, in no order."""

    lines: list[FoundLine]
    # Each with its type and outline.
    areas: list[tuple[str, Array]]


def find_lines(scan: Scan, predict: Predict, types: Sequence[str]) -> Finds:
    look = cache(partial(_look, scan, predict, types))
    pixels = scan.width * scan.height
    first = min((_FIRST_LOOK_PIXELS / pixels) ** 0.5, 1.0)
    # A crop of one line or a few has writing about as tall as itself.
    if max(scan.width, scan.height) > 5 * min(scan.width, scan.height):
        first = min(first, 2 * maps.LINE_SIZE / min(scan.width, scan.height) + 0.1 * first)
    # Writing that is far too small or too large for the network shows nothing, or only a few scraps.
    tried = []
    for factor in dict.fromkeys((first, min(1.0, 2.2 * first), 0.35 * first)):
        tried.append(factor)
        if sum(line.length / line.size for line in look(factor, 0).lines) > _MORE_THAN_SCRAPS:
            break
    factor = max(tried, key=lambda each: sum(line.length * line.size for line in look(each, 0).lines))
    if not (lines := look(factor, 0).lines):
        return look(first, 0)
    for attempt in range(2):
        wanted = min(maps.LINE_SIZE / usual_size(lines), (_MOST_PIXELS / pixels) ** 0.5, 3.0) if lines else factor
        if abs(np.log(wanted / factor)) < np.log(_SCALE_TOLERANCE + 0.15 * attempt):
            break
        # On a coarse ladder, so that two copies of one scan are read at the very same scale.
        factor = first * _SCALE_STEP ** round(np.log(wanted / first) / np.log(_SCALE_STEP))
        lines = look(factor, 0).lines
    if _evidence(lines, 0) <= _CLEARLY_UPRIGHT * sum(line.length for line in lines):
        # The network is best on upright writing, so each doubtful way up gets its own look.
        best = max(range(4), key=lambda turns: _evidence(look(factor, turns).lines, turns) * (1.0 if turns else 1.1))
        turned = look(factor, best)
        share = _evidence(turned.lines, best) / (sum(line.length for line in turned.lines) + 1e-9)
        is_upside_down = share > _CLEARLY_TURNED and _evidence(lines, 0) < -_CLEARLY_UPRIGHT * sum(
            line.length for line in lines
        )
        if share > _CLEARLY_SIDEWAYS if best % 2 else best and is_upside_down:
            return turned
        # In a script that the network does not know, no way up looks right. Most scans are upright.
        return replace(look(factor, 0), lines=[_rightward(line) for line in lines])
    return look(factor, 0)


def _rightward(line: FoundLine) -> FoundLine:
    """Only a line that the network is sure of stays upside down."""
    if geometry.direction_of(line.baseline)[0] > -0.7 or line.forward[0] < -0.97:
        return line
    return replace(line, baseline=line.baseline[::-1], forward=-line.forward)


def without_facing_page(lines: list[FoundLine], scan: Scan) -> list[FoundLine]:
    """Scans often catch the line ends of the page opposite: a strip of stubs that the image's edge cuts off."""
    if not lines:
        return lines
    axis = int(np.abs(sum(line.forward * line.length for line in lines)).argmax())
    side = (scan.width, scan.height)[axis]
    size, longest = usual_size(lines), max(line.length for line in lines)
    spans = np.array([(line.baseline[:, axis].min(), line.baseline[:, axis].max()) for line in lines])
    is_short = np.ptp(spans, axis=1) < 0.4 * longest
    # A register's first column also stands at the edge of a tight crop.
    is_prose = ~np.isin([line.type_chances.argmax() for line in lines], maps.FIGURE_TYPES)
    is_kept = np.ones(len(lines), dtype=bool)
    for near, far in (spans.T, side - spans.T[::-1]):
        is_stub = is_short & is_prose & (near < 0.5 * size)
        if is_stub.sum() >= _STUBS_A_STRIP:
            strip_end = far[is_stub].max()
            # In a tight crop the text itself starts at the edge, and its short lines are no stubs.
            if (near[~is_short] > strip_end).all() and not is_short.all():
                is_kept &= far > strip_end + 0.5 * size
    return [line for line, kept in zip(lines, is_kept, strict=True) if kept]


def _evidence(lines: list[FoundLine], turns: int) -> float:
    """The length of writing that reads left to right once the page has had that many quarter turns anticlockwise."""
    rightward = np.array([(1, 0), (0, 1), (-1, 0), (0, -1)][turns])
    return float(sum(line.length * (line.forward @ rightward) for line in lines))


def _look(scan: Scan, predict: Predict, types: Sequence[str], factor: float, turns: int) -> Finds:
    grey = scan.scaled(factor)
    height, width = grey.shape
    image = np.rot90(maps.to_input(grey, *maps.shades_of(grey)), turns)
    padded = np.pad(image, [(0, -side % maps.SIDE_MULTIPLE) for side in image.shape], mode="edge")
    output = predict(padded[None, None])[0, :, : -(-image.shape[0] // maps.STRIDE), : -(-image.shape[1] // maps.STRIDE)]
    # Pixel edges, not centres, so that turning and scaling are plain products.
    to_scan = geometry.unturning(width, height, turns) * [[scan.width / width], [scan.height / height]] - [0, 0, 0.5]
    grain = _grain_of(image)
    areas = [
        (name, geometry.transform(outline, to_scan))
        for index, name in enumerate(types)
        if name in maps.AREAS and not grain
        for outline in _outlines(output[maps.FIRST_TYPE + index])
    ]
    lines = _with_ink(trace(output, np.isin(types, maps.AREAS)), image, grain)
    return Finds([line.mapped(to_scan) for line in lines], areas)


def _grain_of(image: Array) -> float:
    """The spread of the detail, if that is nearly all grain, else 0. Ink is one-sided, and pictures are uneven."""
    half = np.ascontiguousarray(image[::2, ::2])
    detail = half - cv2.blur(half, (15, 15))
    spread = float(detail.std()) + 1e-6
    squares = np.square(detail / spread)
    is_grain = (squares * detail).mean() < _GRAIN_SKEW * spread and np.square(squares).mean() < _GRAIN_KURTOSIS
    return spread if is_grain else 0.0


def _with_ink(lines: list[FoundLine], image: Array, grain: float) -> list[FoundLine]:
    """The empty rules of lined paper can pass for faded lines, and so can coarse grain, but neither has strokes."""
    if not lines:
        return lines
    heights = np.array([0.1, 0.25, 0.4])[:, None, None]
    tracks = [
        geometry.resample(line.baseline, 96)
        + heights * line.ascent * geometry.upward(geometry.direction_of(line.baseline))
        for line in lines
    ]
    x, y = np.clip(tracks, 0, np.array(image.shape[::-1]) - 1).astype(int).transpose(3, 0, 1, 2)
    contrasts = image[y, x].std(axis=2).max(axis=1)
    least = max(_LEAST_CONTRAST * np.percentile(contrasts, 80), _ABOVE_GRAIN * grain)
    return [line for line, contrast in zip(lines, contrasts, strict=True) if contrast >= least]


def _outlines(logits: Array) -> list[Array]:
    """Around each patch that is larger than a few letters, in input pixels."""
    inside = cv2.blur(logits, (7, 7)) > 0
    if not inside.any():
        return []
    joined = cv2.morphologyEx(inside.view(np.uint8), cv2.MORPH_CLOSE, np.ones((15, 15), np.uint8))
    hulls = map(cv2.convexHull, cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])
    least = _LEAST_AREA * (maps.LINE_SIZE / maps.STRIDE) ** 2
    return [
        (geometry.simplify(hull, 1, closed=True) + 0.5) * maps.STRIDE for hull in hulls if cv2.contourArea(hull) > least
    ]
