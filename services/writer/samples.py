"""Training samples of hands: short stretches of ribbon, and made-up hands derived from the real ones."""

from dataclasses import dataclass

import cv2
import numpy as np

from oakgall import strips
from oakgall.geometry import Array
from oakgall.hands import running_lines
from oakgall.training.cache import Arrays
from oakgall.training.corpus import Sample
from oakgall_services.writer.ribbon import HEIGHT, ribbon_of
from oakgall_services.writer.strokes import describe

_KEPT_COLUMNS = 9000


def prepare(sample: Sample) -> Arrays:
    scan, page = sample.load_lined()
    placements = [each for each in strips.place_lines(scan, running_lines(page)) if each]
    return {"ribbon": ribbon_of(scan, placements, _KEPT_COLUMNS) if placements else np.zeros((HEIGHT, 1), np.uint8)}


@dataclass(frozen=True)
class Disguise:
    """Makes another hand of a real one. Mirrored and turned, it also has strokes that Latin letters never have."""

    slant: float = 0.0
    stretch: float = 1.0
    weight: float = 0.0
    mirrored: bool = False
    upside_down: bool = False
    sideways: bool = False

    @classmethod
    def drawn(cls, random: np.random.Generator) -> "Disguise":
        flips = (random.random(3) < (0.5, 0.35, 0.25)).tolist()
        return cls(random.normal(0, 0.2), float(np.exp(random.normal(0, 0.15))), random.normal(10, 25), *flips)


def sample_of(
    ribbon: Array, columns: int, points: int, disguise: Disguise, random: np.random.Generator
) -> Array | None:
    """A random stretch, as another scanner and another day might give it."""
    start = random.integers(max(1, ribbon.shape[1] - columns))
    ink = ribbon[:, start : start + columns]
    if disguise.sideways and ink.shape[1] >= HEIGHT:
        ink = np.hstack([ink[:, at : at + HEIGHT].T for at in range(0, ink.shape[1] - HEIGHT + 1, HEIGHT)])
    ink = ink[:: -1 if disguise.upside_down else 1, :: -1 if disguise.mirrored else 1]
    slant, stretch = disguise.slant + random.normal(0, 0.012), disguise.stretch * np.exp(random.normal(0, 0.02))
    affine = np.array([[stretch, slant, -slant * HEIGHT / 2], [0, 1, 0]])
    ink = cv2.warpAffine(ink, affine, (round(stretch * ink.shape[1]) + 1, HEIGHT))
    if random.random() < 0.3:
        factor = random.uniform(0.5, 0.9)
        ink = cv2.resize(cv2.resize(ink, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA), ink.shape[::-1])
    level, hardness = 128 + disguise.weight + random.normal(0, 9), random.choice([1.3, 1.3, 6])
    ink = cv2.LUT(ink, np.clip(128 + (np.arange(256) - np.clip(level, 70, 185)) * hardness, 0, 255).astype(np.uint8))
    return describe(ink, points, zoom=float(np.exp(random.normal(0, 0.025))))
