"""From the recogniser's output to words, with their places and confidences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from oakgall import registry
from oakgall.geometry import Array
from oakgall_services.htr import beam, confidence
from oakgall_services.htr.alphabet import BLANK, COLUMNS_A_FRAME, SPACE, Alphabet
from oakgall_services.htr.ngrams import NgramModel, code_points, hash_words

AUTO = "auto"
DEFAULT_WEIGHT = 0.5
_LETTERS_TO_CHOOSE_BY = 1500
# A misread letter costs most in the model that knows most. Without a cap, a badly read page would get the vaguest.
_MISREAD_COST = 3.0


@dataclass(frozen=True)
class ReadWord:
    # Decomposed, and from left to right.
    text: str
    # Columns of the strip.
    start: int
    end: int
    # The network's own log probability of the word's letters, before calibration.
    evidence: float
    # The summed chances of letters that were not written, in and around it.
    strays: float

    @property
    def frames(self) -> slice:
        return slice(self.start // COLUMNS_A_FRAME, -(-self.end // COLUMNS_A_FRAME))


def log_chances_of(logits: Array) -> Array:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))


class Decoder:
    def __init__(self, settings: Mapping[str, Any], languages: Mapping[str, NgramModel]) -> None:
        self.alphabet, self.languages, self._settings = Alphabet(settings["alphabet"]), languages, settings
        self._letters = code_points("\0" + self.alphabet.letters)
        self._limits = beam.cost_limits(self.alphabet, languages.values())

    def greedy(self, lines: Sequence[Array]) -> list[list[ReadWord]]:
        return [self._words(line, line.argmax(axis=1)) for line in lines]

    def decode(
        self, lines: Sequence[Array], language: str = AUTO, weight: float = DEFAULT_WEIGHT
    ) -> tuple[list[list[ReadWord]], str | None]:
        """Each line's words, and the language model that was used. Without one the decoding is greedy."""
        if language not in (AUTO, *self.languages):
            raise registry.unknown("language model", language, (AUTO, *self.languages))
        chosen = self.likeliest_language(lines) if language == AUTO else language
        if chosen is None:
            return self.greedy(lines), None
        paths = beam.search(lines, self.alphabet, self._limits, self.languages[chosen], weight)
        return [self._words(line, path) for line, path in zip(lines, paths, strict=True)], chosen

    def signs(self, lines: Sequence[Sequence[ReadWord]], language: str | None) -> list[Array]:
        """For each line, what its words' confidences are worked out from."""
        texts = [word.text for words in lines for word in words]
        is_known = self.languages[language].knows(hash_words(texts)) if language else np.zeros(len(texts))
        return [
            confidence.signs_of(np.array([(word.evidence, len(word.text), word.strays) for word in words]), own)
            if words
            else np.zeros((0, confidence.SIGNS))
            for words, own in zip(lines, np.split(is_known, np.cumsum([*map(len, lines)]).astype(int)), strict=False)
        ]

    def confidences(self, lines: Sequence[Sequence[ReadWord]], language: str | None) -> list[Array]:
        return [confidence.chances(self._settings, signs) for signs in self.signs(lines, language)]

    def likeliest_language(self, lines: Sequence[Array]) -> str | None:
        paths = [line.argmax(axis=1) for line in lines]
        text = "\n".join("".join(map(chr, self._letters[path[letter_frames(path)]])) for path in paths).strip()
        if not (text and self.languages):
            return None
        middle = max(0, (len(text) - _LETTERS_TO_CHOOSE_BY) // 2)
        sample = text[middle : middle + _LETTERS_TO_CHOOSE_BY]
        return min(self.languages, key=lambda name: self.languages[name].mean_cost(sample, _MISREAD_COST))

    def _words(self, log_chances: Array, path: Array) -> list[ReadWord]:
        frames = letter_frames(path)
        symbols = path[frames]
        # A letter's probability may be spread over neighbouring frames.
        around: Array = np.clip(frames[:, None] + np.arange(-1, 2), 0, len(path) - 1)
        sureness = np.log(np.clip(np.exp(log_chances[around, symbols[:, None]]).sum(axis=1), 1e-6, 1))
        # Plain lists, since NumPy is slow with one number at a time.
        marks, letters, evidence = (frames + 0.5).tolist(), symbols.tolist(), sureness.tolist()
        # CTC marks a letter near its middle, so a word reaches about half a letter beyond its first and last marks.
        reach = 0.7 * (marks[-1] - marks[0]) / (len(marks) - 1) + 0.5 if len(marks) > 1 else 3
        spaces = [-1, *np.flatnonzero(symbols == SPACE).tolist(), len(symbols)]
        walls = [0, *(marks[space] for space in spaces[1:-1]), len(path)]
        strays = _stray_chances(log_chances, frames, symbols).tolist()
        return [
            ReadWord(
                self.alphabet.decode(letters[before + 1 : after]),
                round(COLUMNS_A_FRAME * max(walls[number], marks[before + 1] - reach)),
                round(COLUMNS_A_FRAME * min(walls[number + 1], marks[after - 1] + reach)),
                sum(evidence[max(before, 0) : after + 1]),
                sum(strays[int(walls[number]) : int(walls[number + 1]) + 1]),
            )
            for number, (before, after) in enumerate(pairwise(spaces))
            if after - before > 1
        ]


def _stray_chances(log_chances: Array, frames: Array, symbols: Array) -> Array:
    """For each frame, the chance of anything but a blank and the letters written before and after it."""
    everywhere, written = np.arange(len(log_chances)), np.concatenate([[BLANK], symbols, [BLANK]])
    before, after = written[frames.searchsorted(everywhere, "right") + np.arange(2)[:, None]]
    blank, earlier, later = (np.exp(log_chances[everywhere, each]) for each in (BLANK, before, after))
    accounted: Array = blank + earlier * (before != BLANK) + later * ((after != BLANK) & (after != before))
    return (1 - accounted).clip(min=0)


def letter_frames(path: Array) -> Array:
    """The frames at which a CTC path writes a letter."""
    writes = path != BLANK
    writes[1:] &= path[1:] != path[:-1]
    return np.flatnonzero(writes)
