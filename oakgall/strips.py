"""Cut lines out of a page as straight strips of one height, the input of every network that reads lines."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from oakgall import geometry
from oakgall.bidi import is_right_to_left
from oakgall.geometry import Array
from oakgall.scan import Scan
from oakgall.v1.page_pb2 import Line

HEIGHT = 48
BASELINE_ROW = 33
# Columns of context before and after the baseline's ends.
OVERHANG = 8
# Strips show ink as light. Paper is kept a little above 0, so that its grain survives.
PAPER_LEVEL = 32
# Rows that the line's ascent and descent fill together.
LINE_ROWS = 44
MAX_WIDTH = 16_000
ASCENT_SHARE = 0.72
_MIN_CONTRAST = 28
_PAGE_SIZES, _LINE_SIZES, _GRID_COLUMNS = 1.1, 1.18, 4


@dataclass(frozen=True, eq=False)
class Placement:
    """Where a line lies, and how many pixels of the page one pixel of its strip covers."""

    baseline: Array
    outline: Array
    ascent: float
    descent: float
    step: float

    @cached_property
    def length(self) -> float:
        return geometry.length_of(self.baseline)

    @cached_property
    def width(self) -> int:
        return max(2, round(self.length / self.step)) + 2 * OVERHANG

    @cached_property
    def track(self) -> tuple[Array, Array]:
        """For each column of the strip, its point on the baseline and the unit vector that points up from there."""
        # As complex numbers, since NumPy is slow along an axis of two.
        points = geometry.resample(self.baseline, self.width - 2 * OVERHANG).view(complex).ravel()
        # Chords of three line heights, so that a kink in the baseline does not tear letters apart.
        columns, reach = np.arange(self.width) - OVERHANG, 3 * HEIGHT // 2
        tangents = points.take(columns + reach, mode="clip") - points.take(columns - reach, mode="clip")
        tangents /= np.abs(tangents) + 1e-9
        beyond = np.arange(1, OVERHANG + 1) * self.step
        points = np.concatenate([points[0] - beyond[::-1] * tangents[0], points, points[-1] + beyond * tangents[-1]])
        return points.view(float).reshape(-1, 2), geometry.upward(tangents.view(float).reshape(-1, 2))


def place_lines(scan: Scan, lines: Sequence[Line], right_to_left: bool = False) -> list[Placement | None]:
    """A placement for each line, or None for one that has no length or lies outside the image.

    A missing baseline is estimated from the ink inside the outline, a missing outline from the other lines.
    Strips are upright, so the baseline of a right-to-left line is followed from its left end.
    """
    outlines = [geometry.to_array(line.polygon) for line in lines]
    baselines = [
        _baseline_of(scan, _with_letters_above(line, right_to_left), rim)
        for line, rim in zip(lines, outlines, strict=True)
    ]
    extents = [
        geometry.extent_of(baseline, outline) if baseline is not None and len(outline) > 2 else (0.0, 0.0)
        for baseline, outline in zip(baselines, outlines, strict=True)
    ]
    measured = [
        (sum(extent), geometry.length_of(baseline))
        for extent, baseline in zip(extents, baselines, strict=True)
        if baseline is not None and sum(extent) >= 4
    ]
    usual = _usual_size(*np.array(measured).T) if measured else _size_from_spacing(scan, baselines)
    placements: list[Placement | None] = []
    for baseline, outline, (ascent, descent) in zip(baselines, outlines, extents, strict=True):
        if baseline is None:
            placements.append(None)
            continue
        if ascent + descent < 4:
            ascent, descent = ASCENT_SHARE * usual, (1 - ASCENT_SHARE) * usual
            outline = geometry.band(baseline, ascent, descent)
        # One outline is a noisy measure of the writing's size, and the page's usual size ignores headings.
        # A network's doubtful letters flip when its input shifts by a pixel. With sizes and columns on fixed grids,
        # two copies of one scan are cut alike, although their lines are found a little differently.
        size = _rounded(usual, _PAGE_SIZES) * _rounded((ascent + descent + usual) / (2 * usual), _LINE_SIZES)
        step = max(min(size, max(scan.width, scan.height)) / LINE_ROWS, geometry.length_of(baseline) / MAX_WIDTH)
        placements.append(Placement(_on_grid(baseline, _GRID_COLUMNS * step), outline, ascent, descent, step))
    return placements


def _with_letters_above(line: Line, right_to_left: bool) -> Array:
    points = geometry.to_array(line.baseline)
    runs_left = len(points) > 1 and geometry.direction_of(points)[0] < -0.7
    return points[::-1] if runs_left and (right_to_left or is_right_to_left(line.text)) else points


def _usual_size(sizes: Array, lengths: Array) -> float:
    """A mean near the median, by length, so that one short line more or less hardly moves it."""
    middle = np.median(sizes)
    return float(np.average(np.clip(sizes, middle / 1.5, middle * 1.5), weights=lengths))


def _rounded(value: float, ratio: float) -> float:
    """To the nearest power of the ratio."""
    return float(ratio ** round(np.log(value) / np.log(ratio)))


def _on_grid(baseline: Array, spacing: float) -> Array:
    """Its ends moved outward, to where the nearer axis of the page passes a multiple of `spacing`."""
    forward = geometry.direction_of(baseline)
    axis = int(np.abs(forward).argmax())
    start, end = baseline[[0, -1], axis] * np.sign(forward[axis])
    before, after = np.array([start % spacing, -end % spacing]) / abs(forward[axis])
    return np.vstack([baseline[0] - before * forward, baseline[1:-1], baseline[-1] + after * forward])


def place_crop(scan: Scan) -> Placement | None:
    """The placement of the one line that an image holds, or None if it is too small or too even to hold any."""
    grey = scan.positive()
    if min(grey.shape) < 4 or np.ptp(cv2.blur(grey, (3, 3))) < 12:
        return None
    baseline = estimate_baseline(grey)
    # A box is taller than its line by the slope.
    size = max(scan.height - abs(baseline[1, 1] - baseline[0, 1]), scan.height / 3)
    step = max(size / LINE_ROWS, scan.width / MAX_WIDTH)
    outline = geometry.rectangle(0, 0, scan.width - 1, scan.height - 1)
    return Placement(baseline, outline, ASCENT_SHARE * size, (1 - ASCENT_SHARE) * size, step)


def cut(scan: Scan, placement: Placement, spare_rows: int = 0) -> Array:
    """The line as an 8-bit strip with even contrast. Training asks for spare rows above and below to jitter in."""
    halvings = max(0, int(np.log2(placement.step) + 0.4))
    source = scan.positive(halvings)
    points, up = placement.track
    points = (points + 0.5) / 2**halvings - 0.5
    offsets = (BASELINE_ROW - np.arange(-spare_rows, HEIGHT + spare_rows)) * placement.step / 2**halvings
    # remap takes no source over 32,767 pixels a side, so it gets only the line's surroundings.
    reach = np.abs(offsets).max() + 2
    last = np.array(source.shape[::-1]) - 1
    left, top = np.clip([each.min() - reach for each in points.T], 0, last).astype(int)
    right, bottom = np.clip([each.max() + reach for each in points.T], 0, last).astype(int) + 1
    rows = np.vander(offsets, 2).astype(np.float32)
    x, y = (rows @ np.array([up[:, axis], points[:, axis] - at], np.float32) for axis, at in enumerate((left, top)))
    strip = cv2.remap(source[top:bottom, left:right], x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    core = np.sort(strip[spare_rows + 6 : spare_rows + HEIGHT - 6 : 2, ::2], axis=None, kind="stable")
    ink, paper = float(core[len(core) // 50]), float(core[len(core) * 7 // 10])
    gain = (235 - PAPER_LEVEL) / max(paper - ink, _MIN_CONTRAST)
    return cv2.LUT(strip, np.clip(PAPER_LEVEL + (paper - np.arange(256)) * gain, 0, 255).astype(np.uint8))


def to_batch(strips: Sequence[Array], multiple: int = 8) -> Array:
    """Strips as one float array of shape (n, 1, height, width), with paper at 0 and as the padding."""
    width = -(-max(strip.shape[1] for strip in strips) // multiple) * multiple
    batch = np.zeros((len(strips), 1, strips[0].shape[0], width), dtype=np.float32)
    for row, strip in zip(batch, strips, strict=True):
        row[0, :, : strip.shape[1]] = (strip.astype(np.float32) - PAPER_LEVEL) / 128
    return batch


def _baseline_of(scan: Scan, baseline: Array, outline: Array) -> Array | None:
    size = np.array([scan.width, scan.height])
    if len(baseline) > 1 and geometry.length_of(baseline) >= 2:
        if (baseline.max(axis=0) < 0).any() or (baseline.min(axis=0) >= size).any():
            return None
        inside = np.clip(baseline, 0, size - 1)
        return inside if geometry.length_of(inside) >= 2 else None
    if len(outline) < 3:
        return None
    (left, top), _, (right, bottom), _ = geometry.bounding_rectangle(np.clip(outline, 0, size)).astype(int)
    if right - left < 3 or bottom - top < 3:
        return None
    found: Array = estimate_baseline(scan.positive()[top:bottom, left:right]) + np.array([left, top])
    return found


def estimate_baseline(crop: Array) -> Array:
    """A straight baseline across a crop of one line: the lower edge of its densest band of ink."""
    height, width = crop.shape
    rows = 64
    columns = int(np.clip(width * rows / height / 4, 4, 256))
    small = cv2.resize(crop, (columns, rows), interpolation=cv2.INTER_AREA).astype(np.float32)
    ink = np.maximum(np.percentile(small, 70, axis=0) - small, 0).astype(np.float32)
    # Neighbouring lines reach in at the top and the bottom.
    ink *= np.hanning(rows + 16)[8:-8, None].astype(np.float32) ** 0.5
    most = min(0.7 * rows, 0.15 * width * rows / height)
    rises = sorted(np.linspace(-most, most, 23), key=abs)
    sheared = (
        cv2.warpAffine(ink, np.array([[1, 0, 0], [-rise / columns, 1, rise / 2]]), (columns, rows)) for rise in rises
    )
    profiles = cv2.GaussianBlur(np.array([each.sum(axis=1) for each in sheared]), (5, 1), 0)
    best = int((profiles**2).sum(axis=1).argmax())
    profile = profiles[best]
    peak = int(profile.argmax())
    thin = np.flatnonzero(profile[peak:] < 0.5 * (profile[peak] + np.percentile(profile, 30)))
    row = peak + thin[0] if len(thin) else ASCENT_SHARE * rows
    ends = (row + np.array([-0.5, 0.5]) * rises[best]) * height / rows
    return np.column_stack([[0, width - 1], np.clip(ends, 0, height - 1)])


def _size_from_spacing(scan: Scan, baselines: Sequence[Array | None]) -> float:
    """The writing's size on a page whose lines have no outlines."""
    tracks = [geometry.resample(baseline, 33) for baseline in baselines if baseline is not None]
    if len(tracks) < 2:
        return min(float(scan.height), max(scan.width, scan.height) / 35)
    everything = np.stack(tracks)
    gaps = []
    for index in range(0, len(tracks), 1 + len(tracks) // 50):
        others = np.delete(everything, index, axis=0) - tracks[index][16]
        gaps.append(np.hypot(others[..., 0], others[..., 1]).min())
    return float(np.clip(np.median(gaps), 8, max(8, max(scan.width, scan.height) / 12)))
