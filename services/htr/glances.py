"""Run the network over lines, and once more at another size over those whose letters came out cramped or sprawling.

An outline is a poor measure of its writing's size. The distance between the letters of a first reading is a better one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from oakgall import logistic, strips
from oakgall.backends import Network
from oakgall.geometry import Array
from oakgall.recognition import PlacedLine
from oakgall_services.htr.alphabet import COLUMNS_A_FRAME
from oakgall_services.htr.decoding import letter_frames, log_chances_of

# Columns from one letter to the next: the range that the network reads well, and its middle.
_LEAST_PITCH, _BEST_PITCH, _MOST_PITCH = 10.3, 13.5, 20.0
# Narrow letters are not always small ones, so the size goes only part of the way.
_PULL, _ZOOM_STEP, _MOST_STEPS = 0.6, 1.2, 3
_LEAST_LETTERS = 3
# In nats a letter. A line with less doubt is not worth another glance; a letter is worth this much doubt.
_SURE, _LETTER_WORTH = 0.2, 0.5


@dataclass(frozen=True)
class Glance:
    """The network's output for a line at one size."""

    line: PlacedLine
    log_chances: Array
    # No columns if the model has no marks.
    marks: Array

    def chance_of(self, mark: int, frames: slice = slice(None)) -> float | None:
        logits = self.marks[frames]
        return float(logistic.chance_of(logits[:, mark].mean(dtype=float))) if logits.size else None

    def doubt(self, worth: float) -> float:
        """Less `worth` for each letter, since a reading of nothing has no doubt at all."""
        return float(-self.log_chances.max(axis=1).sum() - worth * len(letter_frames(self.log_chances.argmax(axis=1))))


def best_glances(lines: Sequence[PlacedLine], network: Network, symbols: int) -> list[Glance]:
    glances = _glances(lines, network, symbols)
    resized = {index: line for index, glance in enumerate(glances) if (line := _resized(glance))}
    for index, second in zip(resized, _glances(list(resized.values()), network, symbols), strict=True):
        glances[index] = min(glances[index], second, key=lambda each: each.doubt(_LETTER_WORTH))
    return glances


def _glances(lines: Sequence[PlacedLine], network: Network, symbols: int) -> list[Glance]:
    padded = network.map(strips.to_batch([strips.cut(each.scan, each.placement)], network.width_step) for each in lines)
    glances = []
    for line, output in zip(lines, padded, strict=True):
        own = output[0, : -(-line.placement.width // COLUMNS_A_FRAME)]
        glances.append(Glance(line, log_chances_of(own[:, :symbols]), own[:, symbols:].copy()))
    return glances


def _resized(glance: Glance) -> PlacedLine | None:
    gaps = COLUMNS_A_FRAME * np.diff(letter_frames(glance.log_chances.argmax(axis=1)))
    if len(gaps) + 1 < _LEAST_LETTERS or glance.doubt(_SURE) < 0:
        return None
    # Blank stretches say nothing of the letters.
    pitch = np.minimum(gaps, 2 * np.median(gaps)).mean()
    steps = min(max(round(_PULL * np.log(_BEST_PITCH / pitch) / np.log(_ZOOM_STEP)), -_MOST_STEPS), _MOST_STEPS)
    if _LEAST_PITCH <= pitch <= _MOST_PITCH or not steps:
        return None
    placement = glance.line.placement
    step = max(placement.step / _ZOOM_STEP**steps, placement.length / strips.MAX_WIDTH)
    return replace(glance.line, placement=replace(placement, step=step))
