"""Lines cut from training pages, and the distortions that make them look like other scans."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from oakgall import strips
from oakgall.geometry import Array
from oakgall.page import MISFIT_COMMENT, lines_of
from oakgall.training.cache import Arrays, prepared
from oakgall.training.corpus import Sample

_SPARE_ROWS = 6
_CARELESS_SHARE = 0.15


@dataclass(frozen=True)
class TrainingLine:
    sample: Sample
    tall_strip: Array
    text: str

    @property
    def strip(self) -> Array:
        """The line as the services would cut it."""
        return self.tall_strip[_SPARE_ROWS:-_SPARE_ROWS]


def load_lines(samples: Sequence[Sample]) -> list[TrainingLine]:
    lines = []
    for sample, arrays in prepared(samples, "strips-2", _cut_page):
        pieces = np.split(arrays["strips"], arrays["widths"].cumsum(), axis=1)[:-1]
        lines += [TrainingLine(sample, piece, str(text)) for piece, text in zip(pieces, arrays["texts"], strict=True)]
    return lines


def _cut_page(sample: Sample) -> Arrays:
    scan, page = sample.load_lined()
    lines = lines_of(page)
    placed = [(line, place) for line, place in zip(lines, strips.place_lines(scan, lines), strict=True) if place]
    pieces = [strips.cut(scan, place, _SPARE_ROWS) for _, place in placed]
    return {
        "strips": np.hstack([np.zeros((strips.HEIGHT + 2 * _SPARE_ROWS, 0), np.uint8), *pieces]),
        "widths": np.array([piece.shape[1] for piece in pieces], dtype=int),
        "texts": np.array(
            [line.text * (MISFIT_COMMENT not in line.markup.attributes.get("comments", "")) for line, _ in placed],
            dtype=str,
        ),
    }


def warp(tall_strip: Array, width: int, random: np.random.Generator, strength: float = 1.0, zoom: float = 1.0) -> Array:
    """The strip stretched to that width, with another size, slant and baseline, and its letters morphed."""
    knots = (3, max(2, width // 24))
    drift = [
        cv2.resize(random.normal(0, spread * strength, knots).astype(np.float32), (width, strips.HEIGHT))
        for spread in (1.3, 0.9)
    ]
    wander = random.normal(0, 1.5 * strength, (1, 2 + width // 300)).astype(np.float32)
    if random.random() < _CARELESS_SHARE * strength:
        # Other tools, and people, draw baselines through the letters or well below them, and outlines of any size.
        wander += random.uniform(-7, 7)
        zoom *= float(np.exp(random.uniform(-0.25, 0.25)))
    rows = np.arange(strips.HEIGHT, dtype=np.float32)[:, None] - strips.BASELINE_ROW
    columns = np.linspace(0, tall_strip.shape[1] - 1, width, dtype=np.float32)
    slant = random.normal(0, 0.14 * strength)
    zoom *= float(np.exp(random.normal(0, 0.11 * strength)))
    x = columns + (rows + 8) * slant + drift[0]
    y = rows * zoom + (strips.BASELINE_ROW + _SPARE_ROWS) + cv2.resize(wander, (width, 1)) + drift[1]
    return cv2.remap(tall_strip, x, y, cv2.INTER_LINEAR, borderValue=(strips.PAPER_LEVEL,))


def wear(strip: Array, random: np.random.Generator) -> Array:
    """The strip with another pen, ink, resolution or grain."""
    height, width = strip.shape
    choice = random.random()
    if choice < 0.2:
        morph = cv2.dilate if choice < 0.1 else cv2.erode
        strip = cv2.addWeighted(strip, 0.4, morph(strip, np.ones((2, 2), np.uint8)), 0.6, 0)
    elif choice < 0.35:
        factor = random.uniform(0.45, 0.8)
        strip = cv2.resize(cv2.resize(strip, (max(1, int(width * factor)), int(height * factor))), (width, height))
    elif choice < 0.4:
        strip = np.where(strip > random.uniform(100, 150), 235, strips.PAPER_LEVEL).astype(np.uint8)
    ink = strip.astype(np.float32) - strips.PAPER_LEVEL
    ink *= cv2.resize(random.uniform(0.65, 1.15, (1, 2 + width // 150)).astype(np.float32), (width, 1))
    if random.random() < 0.15:
        ink += random.uniform(0.1, 0.35) * cv2.blur(np.roll(ink[:, ::-1], random.integers(height), axis=0), (3, 3))
    if random.random() < 0.25:
        ink += random.uniform(3, 16) * random.standard_normal(ink.shape, dtype=np.float32)
    return np.clip(ink + strips.PAPER_LEVEL, 0, 255).astype(np.uint8)


def blemish(width: int, random: np.random.Generator) -> Array:
    """A strip with no writing in it: stains, grain, rules, or the curls of an ornament."""
    kind, size = random.integers(4), (width, strips.HEIGHT)
    cell = random.uniform(3, 30)
    cells = random.standard_normal([2 + int(side / cell) for side in size[::-1]], dtype=np.float32)
    clouds = cv2.resize(cells, size, interpolation=cv2.INTER_CUBIC)
    ink = np.clip((clouds - random.uniform(-0.5, 1.5)) * random.uniform(0.3, 4), 0, 1) * 200 * (kind < 2)
    if kind == 2:
        for row in random.integers(strips.HEIGHT, size=random.integers(1, 4)).tolist():
            cv2.line(ink, (0, row), (width, row + int(random.integers(-6, 7))), (200,), int(random.integers(1, 5)))
    elif kind == 3:
        turns = np.arange(4 * width) * random.uniform(0.01, 0.06)
        curl = np.exp(1j * turns) * random.uniform(10, 30) + np.exp(
            1j * turns * random.integers(-4, 5)
        ) * random.uniform(0, 12)
        points = np.column_stack([np.arange(4 * width) / 4 + curl.real, 24 + curl.imag]).astype(np.int32)
        cv2.polylines(ink, [points], False, (200,), int(random.integers(1, 4)))
    return np.asarray(cv2.blur(ink, (2, 2)) + strips.PAPER_LEVEL, np.uint8)
