"""Run the network over lines, and once more at another size over those whose letters came out cramped or sprawling.

An outline is a poor measure of its writing's size. The distance between the letters of a first reading is a better one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from oakgall import logistic, strips
from oakgall.backends import Network
from oakgall.geometry import Array
from oakgall.models import ModelConfig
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
    # No columns in these if the model has none.
    marks: Array
    looks: Array

    def chance_of(self, mark: int) -> float:
        return float(logistic.chance_of(self.marks[:, mark].mean(dtype=float))) if self.marks.size else 0.0

    def has_mark(self, mark: int, spans: Sequence[slice]) -> list[bool | None]:
        """For each span of frames; None if the model has no marks."""
        logits = self.marks[:, mark].tolist() if self.marks.size else []
        return [sum(logits[span]) > 0 if logits[span] else None for span in spans]

    def doubt(self, worth: float) -> float:
        """Less `worth` for each letter, since a reading of nothing has no doubt at all."""
        path = self.log_chances.argmax(axis=1)
        return float(-self.log_chances[np.arange(len(path)), path].sum() - worth * len(letter_frames(path)))


def parts_of(output: Array, columns: int, config: ModelConfig) -> tuple[Array, Array, Array]:
    """The log probabilities, marks and looks of a strip of that many columns."""
    own, symbols = output[0, : -(-columns // COLUMNS_A_FRAME)], config.network["symbols"]
    logits, marks, looks = np.split(own, [symbols, symbols + config.network.get("marks", 0)], axis=1)
    return log_chances_of(logits / config.settings.get("temperature", 1)), marks.copy(), looks.copy()


def best_glances(lines: Sequence[PlacedLine], network: Network, config: ModelConfig) -> list[Glance]:
    glances = _glances(lines, network, config)
    resized = {index: line for index, glance in enumerate(glances) if (line := _resized(glance))}
    for index, second in zip(resized, _glances(list(resized.values()), network, config), strict=True):
        glances[index] = min(glances[index], second, key=lambda each: each.doubt(_LETTER_WORTH))
    return glances


def _glances(lines: Sequence[PlacedLine], network: Network, config: ModelConfig) -> list[Glance]:
    padded = network.map(strips.to_batch([strips.cut(each.scan, each.placement)], network.width_step) for each in lines)
    return [
        Glance(line, *parts_of(output, line.placement.width, config))
        for line, output in zip(lines, padded, strict=True)
    ]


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
