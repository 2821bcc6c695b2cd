"""The built-in recogniser."""

import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from heapq import nlargest
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from oakgall.bidi import is_right_to_left, mirror_word, visual_order
from oakgall.engine import NetworkEngine, Options
from oakgall.geometry import Array
from oakgall.page import HANDWRITTEN, PRINTED
from oakgall.recognition import LineRecogniser, PlacedLine, Readings, summed_up
from oakgall.v1.page_pb2 import Line
from oakgall_services.htr.alphabet import IS_FOREIGN, IS_PRINTED
from oakgall_services.htr.alternatives import readings_of
from oakgall_services.htr.decoding import AUTO, DEFAULT_WEIGHT, Decoder, ReadWord
from oakgall_services.htr.glances import Glance, best_glances
from oakgall_services.htr.lattice import lattice_of
from oakgall_services.htr.likeness import after_voting
from oakgall_services.htr.ngrams import load_models

UNKNOWN_SCRIPT = "the writing seems to be in a script that this model was not trained on; do not rely on the text"
# Known pages come nowhere near this.
_FOREIGN_PAGE = 0.2


class CtcOptions(Options):
    decoder: Literal["beam", "greedy"] = "beam"
    """Beam search weighs readings by a language model; greedy takes the likeliest letter at each step."""
    language: str = AUTO
    """english, french, french-registers, german, italian, latin, medieval, old-french, spanish, or one made with
    `oakgall lm`. The default takes the one that fits the page.
    """
    language_weight: float = Field(default=DEFAULT_WEIGHT, ge=0, le=2)
    """How much the language model counts against the image."""
    compare_letters: bool = True
    """Read a doubtful letter with the help of those that look like it in the other lines of the page or request."""
    lattice: bool = False
    """Also return each line's likely letters with their probabilities, as a search index needs them."""
    alternatives: int = Field(default=0, ge=0, le=10)
    """The most other readings to give for each word."""
    ellipsis_below: float = Field(default=0, ge=0, le=1)
    """Print an ellipsis in place of each word whose confidence is below this."""


class CtcEngine(NetworkEngine[CtcOptions], LineRecogniser[CtcOptions]):
    """A convolutional CTC recogniser with character language models, word boxes and confidences."""

    options = CtcOptions
    built_in_models = Path(__file__).parent / "models"
    architecture = "oakgall.networks.recogniser:Recogniser"

    def __init__(self, stage: str, model: str | None) -> None:
        super().__init__(stage, model)
        self.decoder = Decoder(self.model.config.settings, load_models(self.model.folder))
        self.right_to_left = self.model.config.settings.get("right_to_left", False)

    def read(self, lines: Sequence[PlacedLine], options: CtcOptions) -> Readings:
        glances = best_glances(lines, self.network, self.model.config)
        log_chances = [each.log_chances for each in glances]
        if options.compare_letters:
            log_chances = after_voting(log_chances, [each.looks for each in glances])
            glances = [replace(glance, log_chances=own) for glance, own in zip(glances, log_chances, strict=True)]
        if options.decoder == "greedy":
            words, language = self.decoder.greedy(log_chances), self.decoder.likeliest_language(log_chances)
        else:
            words, language = self.decoder.decode(log_chances, options.language, options.language_weight)
        readings = Readings([], {"language_model": language} if language and options.decoder == "beam" else {})
        foreign = [each.chance_of(IS_FOREIGN) for each in glances]
        if lines and np.average(foreign, weights=[len(each) for each in log_chances]) > _FOREIGN_PAGE:
            readings.warnings.append(UNKNOWN_SCRIPT)
            foreign = [max(each, 0.9) for each in foreign]
        confidences = self.decoder.confidences(words, language)
        for glance, own, chances, doubt in zip(glances, words, confidences, foreign, strict=True):
            readings.lines.append(self._line(glance, own, chances * (1 - doubt), language, options))
        return readings

    def _line(
        self,
        glance: Glance,
        words: list[ReadWord],
        chances: Array,
        language: str | None,
        options: CtcOptions,
    ) -> Line:
        line, alphabet = Line(), self.decoder.alphabet
        is_mirrored = is_right_to_left("".join(word.text for word in words))

        def as_read(text: str) -> str:
            return unicodedata.normalize("NFC", mirror_word(text) if is_mirrored else text)

        boxes = glance.line.boxes([(word.start, word.end) for word in words])
        is_printed = glance.has_mark(IS_PRINTED, [word.frames for word in words])
        for index in visual_order([word.text for word in words]) if is_mirrored else range(len(words)):
            read, chance = words[index], round(float(chances[index]), 3)
            text = "\N{HORIZONTAL ELLIPSIS}" if chance < options.ellipsis_below else as_read(read.text)
            word = line.words.add(text=text, confidence=chance, polygon=boxes[index])
            if is_printed[index] is not None:
                word.production = PRINTED if is_printed[index] else HANDWRITTEN
            if options.alternatives:
                others = readings_of(
                    glance.log_chances[read.frames], alphabet, self.decoder.languages.get(language or "")
                )
                others.pop(read.text, None)
                for other in nlargest(options.alternatives, others, key=others.__getitem__):
                    word.alternatives.add(text=as_read(other), confidence=round(others[other] * (1 - chance), 3))
        if options.lattice:
            line.lattice.CopyFrom(lattice_of(glance.log_chances, alphabet, glance.line.placement))
        return summed_up(line)
