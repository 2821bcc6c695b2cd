"""From the recogniser's output to words, with their places and confidences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from oakgall import registry
from oakgall.geometry import Array
from oakgall_services.htr import beam
from oakgall_services.htr.alphabet import BLANK, COLUMNS_A_FRAME, SPACE, Alphabet
from oakgall_services.htr.ngrams import NgramModel, code_points

AUTO = "auto"
DEFAULT_WEIGHT = 0.5
# What a letter of ordinary text costs in a language model. It is paid back, or the search would favour short readings.
_USUAL_COST = 2.4
_LETTERS_TO_CHOOSE_BY = 1500


@dataclass(frozen=True)
class ReadWord:
    text: str
    # Columns of the strip.
    start: int
    end: int
    # The network's own log probability of the word's letters, before calibration.
    evidence: float


def log_chances_of(logits: Array) -> Array:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))


class Decoder:
    def __init__(self, settings: Mapping[str, Any], languages: Mapping[str, NgramModel]) -> None:
        self.alphabet, self.languages = Alphabet(settings["alphabet"]), languages
        self._letters = code_points("\0" + self.alphabet.letters)
        self._calibration = settings.get("calibration")

    def greedy(self, lines: Sequence[Array]) -> list[list[ReadWord]]:
        return [self._words(line, line.argmax(axis=1)) for line in lines]

    def decode(
        self, lines: Sequence[Array], language: str = AUTO, weight: float = DEFAULT_WEIGHT
    ) -> tuple[list[list[ReadWord]], str | None]:
        """Each line's words, and the language model that was used. Without one the decoding is greedy."""
        if language not in (AUTO, *self.languages):
            raise registry.unknown("language model", language, (AUTO, *self.languages))
        chosen = self._likeliest_language(lines) if language == AUTO else language
        if chosen is None:
            return self.greedy(lines), None
        paths = beam.search(lines, self._letters, self.languages[chosen], weight, weight * _USUAL_COST)
        return [self._words(line, path) for line, path in zip(lines, paths, strict=True)], chosen

    def confidence(self, word: ReadWord) -> float:
        chance = np.interp(word.evidence, *self._calibration) if self._calibration else np.exp(word.evidence)
        return round(float(chance), 3)

    def _likeliest_language(self, lines: Sequence[Array]) -> str | None:
        paths = [line.argmax(axis=1) for line in lines]
        text = "\n".join("".join(map(chr, self._letters[path[letter_frames(path)]])) for path in paths).strip()
        if not (text and self.languages):
            return None
        middle = max(0, (len(text) - _LETTERS_TO_CHOOSE_BY) // 2)
        return min(
            self.languages,
            key=lambda name: self.languages[name].mean_cost(text[middle : middle + _LETTERS_TO_CHOOSE_BY]),
        )

    def _words(self, log_chances: Array, path: Array) -> list[ReadWord]:
        frames = letter_frames(path)
        symbols = path[frames]
        # A letter's probability may be spread over neighbouring frames.
        around: Array = np.clip(frames[:, None] + np.arange(-1, 2), 0, len(path) - 1)
        sureness = np.log(np.clip(np.exp(log_chances[around, symbols[:, None]]).sum(axis=1), 1e-6, 1))
        # CTC marks a letter near its middle, so a word reaches about half a letter beyond its first and last marks.
        reach = 0.7 * np.ptp(frames) / (len(frames) - 1) + 0.5 if len(frames) > 1 else 3
        spaces = [-1, *np.flatnonzero(symbols == SPACE).tolist(), len(symbols)]
        walls = [0, *(frames[spaces[1:-1]] + 0.5).tolist(), len(path)]
        return [
            ReadWord(
                self.alphabet.decode(symbols[before + 1 : after].tolist()),
                round(COLUMNS_A_FRAME * max(walls[number], frames[before + 1] + 0.5 - reach)),
                round(COLUMNS_A_FRAME * min(walls[number + 1], frames[after - 1] + 0.5 + reach)),
                float(sureness[max(before, 0) : after + 1].sum()),
            )
            for number, (before, after) in enumerate(pairwise(spaces))
            if after - before > 1
        ]


def letter_frames(path: Array) -> Array:
    """The frames at which a CTC path writes a letter."""
    return np.flatnonzero((path != BLANK) & (np.diff(path, prepend=BLANK) != 0))
