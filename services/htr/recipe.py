"""Training the recogniser with CTC."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from rapidfuzz.distance import Levenshtein
from torch import Tensor

from oakgall import strips
from oakgall.backends import Predict
from oakgall.errors import BadInput
from oakgall.files import write_atomically
from oakgall.geometry import Array
from oakgall.models import Model, ModelConfig
from oakgall.page import plain
from oakgall.training.corpus import Sample, sampling_weights
from oakgall.training.lines import TrainingLine, load_lines, warp, wear
from oakgall.training.recipe import Batch, Recipe
from oakgall_services.htr.alphabet import BLANK, COLUMNS_A_FRAME, Alphabet, extend, training_text
from oakgall_services.htr.decoding import Decoder, letter_frames, log_chances_of
from oakgall_services.htr.network import Recogniser
from oakgall_services.htr.ngrams import SUFFIX, load_models

_COLUMNS_A_BATCH = 14_000
_LINES_SORTED_TOGETHER = 2000
_WIDEST = 2400
# Few distinct shapes, so that the convolution library can keep its kernels.
_WIDTH_STEP = 64
_PAGES_TO_SPLIT_BY_PAGE = 20
_WORDS_A_BIN = 200


class HtrRecipe(Recipe):
    measure = "character error rate"
    free_axes = {3: 8}
    tries_int8 = True

    def __init__(self, samples: Sequence[Sample], start: ModelConfig | None) -> None:
        found = load_lines(samples)
        lines = [replace(line, text=text) for line in found if (text := training_text(line.text))]
        lines = [line for line in lines if len(line.text) * COLUMNS_A_FRAME < line.strip.shape[1] <= _WIDEST]
        self.training, self.validation, self.calibration = _split(lines)
        if not (self.training and self.validation):
            raise BadInput(
                f"no usable training lines: {sum(bool(each.xml) for each in samples)} of {len(samples)} images have a "
                f"PAGE or ALTO file of the same name, with {len(found)} lines, of which {len(lines)} have text; "
                "at least two are needed"
            )
        self.config = start.model_copy(deep=True) if start else ModelConfig(stage="htr")
        letters = extend(self.config.settings.get("alphabet", ""), (line.text for line in self.training))
        self.alphabet = Alphabet(letters)
        self.config.settings["alphabet"] = letters
        self.config.network = {"width": 256, "blocks": 8, **self.config.network, "symbols": len(self.alphabet)}
        self.network = Recogniser(**self.config.network)

    def batches(self, random: np.random.Generator) -> Iterator[Batch]:
        weights = sampling_weights([line.sample for line in self.training])
        count = min(_LINES_SORTED_TOGETHER, 4 * len(self.training))
        while True:
            lines = [self.training[index] for index in random.choice(len(weights), count, p=weights)]
            widths = np.exp(random.normal(0, 0.12, count)) * [line.strip.shape[1] for line in lines]
            drawn = sorted(zip(widths.astype(int).tolist(), lines, strict=True), key=lambda each: -each[0])
            groups = []
            while drawn:
                size = min(64, max(2, _COLUMNS_A_BATCH // (-(-drawn[0][0] // _WIDTH_STEP) * _WIDTH_STEP)))
                groups.append(drawn[:size])
                drawn = drawn[size:]
            for index in random.permutation(len(groups)):
                yield self._batch(groups[index], random)

    def _batch(self, drawn: list[tuple[int, TrainingLine]], random: np.random.Generator) -> Batch:
        images = [wear(warp(line.tall_strip, width, random), random) for width, line in drawn]
        texts = [self.alphabet.encode(line.text) for _, line in drawn]
        frames = np.array([-(-width // COLUMNS_A_FRAME) for width, _ in drawn])
        symbols = np.array([symbol for text in texts for symbol in text], dtype=np.int64)
        return strips.to_batch(images, _WIDTH_STEP), symbols, frames, np.array([len(text) for text in texts])

    def loss(self, output: Tensor, *targets: Tensor) -> Tensor:
        symbols, frames, lengths = targets
        log_probabilities = output.log_softmax(2).transpose(0, 1)
        total = torch.nn.functional.ctc_loss(
            log_probabilities, symbols, frames, lengths, BLANK, reduction="sum", zero_infinity=True
        )
        return total / lengths.sum().clamp(min=1)

    def validate(self, predict: Predict) -> float:
        errors = 0
        for line in self.validation:
            best = _logits(line, predict).argmax(axis=1)
            errors += Levenshtein.distance(best[letter_frames(best)].tolist(), self.alphabet.encode(line.text))
        return 100 * errors / sum(len(line.text) for line in self.validation)

    def finish(self, folder: Path, start: Model | None) -> None:
        for path in start.folder.glob(f"*{SUFFIX}") if start else []:
            if not (folder / path.name).exists():
                write_atomically(folder / path.name, path.read_bytes())
        decoder = Decoder(self.config.settings, load_models(folder))
        words: list[tuple[float, bool]] = []
        for _, group in groupby(self.calibration or self.validation, key=lambda line: line.sample):
            lines = list(group)
            readings, _ = decoder.decode([log_chances_of(_logits(line, self.predict)) for line in lines])
            for line, read in zip(lines, readings, strict=True):
                blocks = Levenshtein.editops(
                    [word.text for word in read], plain(line.text).split()
                ).as_matching_blocks()
                right = {block.a + offset for block in blocks for offset in range(block.size)}
                words += [(word.evidence, index in right) for index, word in enumerate(read)]
        # With fewer words, the starting model's curve is the better guess.
        if len(words) >= 2 * _WORDS_A_BIN:
            bins = np.array_split(np.array(sorted(words)), min(24, len(words) // _WORDS_A_BIN))
            evidence, accuracy = np.array([each.mean(axis=0) for each in bins]).T
            self.config.settings["calibration"] = [evidence.round(5).tolist(), np.sort(accuracy).round(3).tolist()]


def _logits(line: TrainingLine, predict: Predict) -> Array:
    logits: Array = predict(strips.to_batch([line.strip], _WIDTH_STEP))[0]
    return logits[: -(-line.strip.shape[1] // COLUMNS_A_FRAME)]


def _split(lines: list[TrainingLine]) -> tuple[list[TrainingLine], list[TrainingLine], list[TrainingLine]]:
    """Training, validation and calibration lines. A few pages cannot spare one, so they give every sixth line."""
    calibration = [line for line in lines if line.sample.split == "calibration"]
    others = [line for line in lines if line.sample.split != "calibration"]
    validation = [line for line in others if line.sample.split == "validation"]
    has_pages_to_spare = len({line.sample.image for line in others}) >= _PAGES_TO_SPLIT_BY_PAGE
    if validation and (has_pages_to_spare or not validation[0].sample.is_held_back):
        return [line for line in others if line.sample.split == "train"], validation, calibration
    return [line for index, line in enumerate(others) if index % 6 != 1], others[1::6], calibration
