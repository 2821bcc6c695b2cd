"""The built-in recogniser."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from oakgall import geometry, strips
from oakgall.engine import NetworkEngine, Options
from oakgall.geometry import Array
from oakgall.recognition import LineRecogniser, PlacedLine, Readings, summed_up
from oakgall.v1.page_pb2 import Line
from oakgall_services.htr.alphabet import COLUMNS_A_FRAME
from oakgall_services.htr.decoding import AUTO, DEFAULT_WEIGHT, Decoder, ReadWord, log_chances_of
from oakgall_services.htr.lattice import lattice_of
from oakgall_services.htr.ngrams import load_models


class CtcOptions(Options):
    decoder: Literal["beam", "greedy"] = "beam"
    """Beam search weighs readings by a language model; greedy takes the likeliest letter at each step."""
    language: str = AUTO
    """english, french, german, medieval, one made with `oakgall lm`, or auto for the one that fits the page."""
    language_weight: float = Field(default=DEFAULT_WEIGHT, ge=0, le=2)
    """How much the language model counts against the image."""
    lattice: bool = False
    """Also return each line's likely letters with their probabilities, as a search index needs them."""


class CtcEngine(NetworkEngine[CtcOptions], LineRecogniser[CtcOptions]):
    """A convolutional CTC recogniser with character language models, word boxes and confidences."""

    options = CtcOptions
    built_in_models = Path(__file__).parent / "models"
    architecture = "oakgall_services.htr.network:Recogniser"

    def __init__(self, stage: str, model: str | None) -> None:
        super().__init__(stage, model)
        self.decoder = Decoder(self.model.config.settings, load_models(self.model.folder))

    def read(self, lines: Sequence[PlacedLine], options: CtcOptions) -> Readings:
        log_chances = self._log_chances(lines)
        if options.decoder == "greedy":
            words, language = self.decoder.greedy(log_chances), None
        else:
            words, language = self.decoder.decode(log_chances, options.language, options.language_weight)
        readings = [self._line(line, own) for line, own in zip(lines, words, strict=True)]
        if options.lattice:
            for reading, line, own in zip(readings, lines, log_chances, strict=True):
                reading.lattice.CopyFrom(lattice_of(own, self.decoder.alphabet, line.placement))
        return Readings(readings, {"language_model": language} if language else {})

    def _log_chances(self, lines: Sequence[PlacedLine]) -> list[Array]:
        widths = [line.placement.width for line in lines]
        by_width, outputs = np.argsort(widths).tolist(), {}
        for start in range(0, len(lines), self.network.batch_size):
            batch = by_width[start : start + self.network.batch_size]
            logits = self.network(
                strips.to_batch([strips.cut(lines[each].scan, lines[each].placement) for each in batch])
            )
            for index, own in zip(batch, logits, strict=True):
                outputs[index] = log_chances_of(own[: -(-widths[index] // COLUMNS_A_FRAME)])
        return [outputs[index] for index in range(len(lines))]

    def _line(self, placed: PlacedLine, words: list[ReadWord]) -> Line:
        line = Line()
        points, up = placed.placement.track
        tops, bottoms = points + up * placed.placement.ascent, points - up * placed.placement.descent
        for word in words:
            start, end = (min(column, len(points) - 1) for column in (word.start, word.end))
            corners = np.array([tops[start], tops[end], bottoms[end], bottoms[start]])
            polygon = geometry.to_points(corners, placed.scan.width, placed.scan.height)
            line.words.add(text=word.text, confidence=self.decoder.confidence(word), polygon=polygon)
        return summed_up(line)
