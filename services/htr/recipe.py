"""Training the recogniser with CTC."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Literal

import numpy as np
from rapidfuzz.distance import Levenshtein
from torch import Tensor
from torch.nn import functional

from oakgall import strips
from oakgall.backends import Predict
from oakgall.bidi import is_right_to_left
from oakgall.errors import BadInput
from oakgall.files import write_atomically
from oakgall.geometry import Array
from oakgall.models import Model, ModelConfig
from oakgall.networks.recogniser import Recogniser
from oakgall.page import HANDWRITTEN, PRINTED
from oakgall.training.corpus import FOREIGN, Sample
from oakgall.training.lines import TrainingLine, load_lines
from oakgall.training.recipe import Batch, Recipe
from oakgall_services.htr import confidence
from oakgall_services.htr.alphabet import BLANK, COLUMNS_A_FRAME, IS_FOREIGN, MARKS, Alphabet, extend, training_text
from oakgall_services.htr.batches import UNKNOWN, WIDTH_STEP, batches
from oakgall_services.htr.decoding import Decoder, letter_frames
from oakgall_services.htr.glances import parts_of
from oakgall_services.htr.likeness import after_voting
from oakgall_services.htr.ngrams import SUFFIX, load_models
from oakgall_services.htr.splices import Cut, cuts_in, spliced

_WIDEST = 2400
_MISLABELLED_NATS, _SHORT_LINE = 3.5, 8
_PAGES_TO_SPLIT_BY_PAGE = 20
_FEW_LINES, _UNKNOWN_SCRIPT_ERROR = 500, 70
_FEW_LINES_TEMPERATURE = 1.1


class HtrRecipe(Recipe):
    measure = "character error rate"
    free_axes = {3: 8}
    tries_int8 = True

    def __init__(self, samples: Sequence[Sample], start: ModelConfig | None) -> None:
        found = load_lines([each for each in samples if each.has_lines])
        lines = [replace(line, text=text) for line in found if (text := training_text(line.text))]
        lines = [line for line in lines if len(line.text) * COLUMNS_A_FRAME < line.strip.shape[1] <= _WIDEST]
        self.training, self.validation, self.calibration = _split(lines)
        if not (self.training and self.validation):
            raise BadInput(
                f"no usable training lines: {sum(each.has_lines for each in samples)} of {len(samples)} images have a "
                f"PAGE, ALTO or .gt.txt file of the same name, with {len(found)} lines, "
                f"of which {len(lines)} have text; at least two are needed"
            )
        self.config = start.model_copy(deep=True) if start else ModelConfig(stage="htr")
        texts = [line.text for line in self.training if line.sample.production != FOREIGN]
        letters = extend(self.config.settings.get("alphabet", ""), texts)
        self.alphabet = Alphabet(letters)
        self.config.settings["alphabet"] = letters
        self.config.network = {"width": 256, "blocks": 8, **self.config.network, "symbols": len(self.alphabet)}
        self.config.settings["right_to_left"] = is_right_to_left("".join(texts[:: 1 + len(texts) // 500]))
        if {PRINTED, HANDWRITTEN} <= {line.sample.production for line in self.training}:
            self.config.network["marks"] = len(MARKS)
        # A network that knows its few lines by heart is too sure of itself for the language model to correct it.
        self.config.settings["temperature"] = _FEW_LINES_TEMPERATURE if len(self.training) < _FEW_LINES else 1
        self.network = Recogniser(**self.config.network)
        self.noise = 50 / sum(len(line.text) for line in self.validation) ** 0.5

    def change_needed(self, start_error: float) -> Literal["little", "some", "thorough"]:
        if start_error > _UNKNOWN_SCRIPT_ERROR:
            return "thorough"
        return "little" if len(self.training) < _FEW_LINES else "some"

    def batches(self, random: np.random.Generator) -> Iterator[Batch]:
        splices = spliced(self.training, self._cuts, random) if any(self._cuts) else iter(())
        return batches(self.training, splices, self.alphabet, random)

    @cached_property
    def _cuts(self) -> list[list[Cut]]:
        """Where the starting weights can part each line, if there are few. Untrained ones find next to nothing."""
        self.network.eval()
        lines = self.training if len(self.training) < _FEW_LINES else []
        return [cuts_in(line, self._parts(line, self.predict)[0].argmax(axis=1), self.alphabet) for line in lines]

    def loss(self, output: Tensor, *targets: Tensor) -> Tensor:
        symbols, frames, lengths, marks = targets
        log_chances = output[..., : len(self.alphabet)].log_softmax(2).transpose(0, 1)
        losses = functional.ctc_loss(log_chances, symbols, frames, lengths, BLANK, reduction="none", zero_infinity=True)
        # A line that the network finds far less likely than the rest has the wrong text, or the wrong place.
        rates = losses.detach() / lengths.clamp(min=_SHORT_LINE)
        is_kept = (rates < (5 * rates.median()).clamp(min=_MISLABELLED_NATS)) | (lengths == 0)
        is_kept &= marks[:, 0, IS_FOREIGN] != 1
        loss = losses[is_kept].sum() / lengths[is_kept].sum().clamp(min=_SHORT_LINE)
        if not self.config.network.get("marks"):
            return loss
        logits = output.narrow(2, len(self.alphabet), len(MARKS))
        wrong = functional.binary_cross_entropy_with_logits(logits, marks, reduction="none")
        return loss + 0.5 * (wrong * (marks != UNKNOWN)).mean()

    def validate(self, predict: Predict) -> float:
        errors = 0
        for line in self.validation:
            best = self._parts(line, predict)[0].argmax(axis=1)
            errors += Levenshtein.distance(best[letter_frames(best)].tolist(), self.alphabet.encode(line.text))
        return 100 * errors / sum(len(line.text) for line in self.validation)

    def finish(self, folder: Path, start: Model | None) -> None:
        for path in start.folder.glob(f"*{SUFFIX}") if start else []:
            if not (folder / path.name).exists():
                write_atomically(folder / path.name, path.read_bytes())
        decoder = Decoder(self.config.settings, load_models(folder))
        signs, is_right = list[Array](), list[bool]()
        for _, group in groupby(self.calibration or self.validation, key=lambda line: line.sample):
            lines = list(group)
            log_chances, _, looks = zip(*(self._parts(line, self.predict) for line in lines), strict=True)
            readings, language = decoder.decode(after_voting(log_chances, looks))
            signs += decoder.signs(readings, language)
            for line, read in zip(lines, readings, strict=True):
                edits = Levenshtein.editops([word.text for word in read], line.text.split())
                wrong = {edit.src_pos for edit in edits if edit.tag != "insert"}
                is_right += [index not in wrong for index in range(len(read))]
        if weights := confidence.fit(signs, is_right):
            self.config.settings["confidence"] = weights
            self.config.settings.pop("calibration", None)

    def _parts(self, line: TrainingLine, predict: Predict) -> tuple[Array, Array, Array]:
        return parts_of(predict(strips.to_batch([line.strip], WIDTH_STEP)), line.strip.shape[1], self.config)


def _split(lines: list[TrainingLine]) -> tuple[list[TrainingLine], list[TrainingLine], list[TrainingLine]]:
    """Training, validation and calibration lines. A few pages cannot spare one, so they give every sixth line."""
    calibration = [line for line in lines if line.sample.split == "calibration"]
    others = [line for line in lines if line.sample.split != "calibration"]
    validation = [line for line in others if line.sample.split == "validation"]
    has_pages_to_spare = len({line.sample.image for line in others}) >= _PAGES_TO_SPLIT_BY_PAGE
    if validation and (has_pages_to_spare or not validation[0].sample.is_held_back):
        return [line for line in others if line.sample.split == "train"], validation, calibration
    return [line for index, line in enumerate(others) if index % 6 != 1], others[1::6], calibration
