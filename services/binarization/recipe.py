"""Training the binarizer on image and mask pairs, made worse in the ways that real pages are."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from torch import Tensor
from torch.nn import functional

from oakgall.backends import Predict
from oakgall.errors import BadInput
from oakgall.geometry import Array
from oakgall.models import ModelConfig
from oakgall.networks.unet import UNet
from oakgall.scoring import ink_scores
from oakgall.tiles import Features
from oakgall.training.ageing import Ageing
from oakgall.training.cache import Arrays, prepared
from oakgall.training.corpus import Sample
from oakgall.training.recipe import Batch, Recipe
from oakgall.training.windows import WINDOW, crop_batches
from oakgall_services.binarization.evaluation import true_ink
from oakgall_services.binarization.ink import find_ink

_CROP = 160


class BinarizationRecipe(Recipe):
    measure = "ink error (100 - F)"
    free_axes = {2: 16, 3: 16}
    learning_rate = 3e-3
    tries_int8 = True

    def __init__(self, samples: Sequence[Sample], start: ModelConfig | None) -> None:
        pairs = list(prepared([each for each in samples if each.mask], "ink-1", _prepare))
        self.training = [arrays for sample, arrays in pairs if sample.split == "train"]
        self.validation = [arrays for sample, arrays in pairs if sample.split == "validation"]
        if not (self.training and self.validation):
            raise BadInput(
                f"binarization needs at least two images with masks, and found {len(pairs)}; "
                "a mask is NAME_gt.png or NAME_target.png beside its image, or ../gt/NAME.png"
            )
        shape = {"inputs": 3, "outputs": 1, "widths": [16, 32, 48, 64], "depths": [1, 1, 1, 2], "last_level": 0}
        self.config = start or ModelConfig(stage="binarization", network=shape)
        self.network = UNet(**self.config.network)

    def batches(self, random: np.random.Generator) -> Iterator[Batch]:
        return crop_batches(lambda: self._spoiled(Ageing(WINDOW, random)), _CROP, random)

    def loss(self, output: Tensor, *targets: Tensor) -> Tensor:
        (ink,) = targets
        chances = output.sigmoid()
        # Per crop, so that faint, sparse writing counts as much as a bold page.
        overlap, total = (chances * ink).sum((1, 2, 3)), (chances + ink).sum((1, 2, 3))
        return (
            2 * functional.binary_cross_entropy_with_logits(output, ink)
            + 1
            - ((2 * overlap + 400) / (total + 400)).mean()
        )

    def validate(self, predict: Predict) -> float:
        scores = [ink_scores(page["ink"], find_ink(page["grey"], predict))["f"] for page in self.validation]
        return 100 - float(np.mean(scores))

    def _window(self, ageing: Ageing) -> tuple[Array, Array]:
        random = ageing.random
        page = self.training[random.integers(len(self.training))]
        zoom = float(np.exp(random.normal(0, 0.38))) if random.random() < 0.6 else 1.0
        degrees = random.normal(0, 6) * (zoom != 1) + 90 * random.integers(4) * (random.random() < 0.1)
        grey, ink = ageing.window_of(
            page["grey"], page["ink"].view(np.uint8) * np.uint8(255), zoom=zoom, degrees=degrees
        )
        return grey, ink / 255

    def _other_paper(self, ageing: Ageing) -> Array:
        """Another page's stains, texture and bleed-through, without its writing."""
        grey, ink = self._window(ageing)
        is_paper = (cv2.dilate(ink, np.ones((7, 7), np.uint8)) < 0.1).astype(np.float32)
        around = (cv2.blur(grey * is_paper, (25, 25)) + 1e-3 * np.median(grey[::8, ::8])) / (
            cv2.blur(is_paper, (25, 25)) + 1e-3
        )
        bare = around + (grey - around) * cv2.blur(is_paper, (3, 3))
        return np.asarray(bare / np.percentile(bare[::8, ::8], 80).clip(min=1))

    def _spoiled(self, ageing: Ageing) -> tuple[Features, Array]:
        random, (grey, ink) = ageing.random, self._window(ageing)

        def happens(chance: float) -> bool:
            return bool(random.random() < chance)

        paper = float(np.median(grey[::4, ::4]))
        if happens(0.3):
            grey = paper + (grey - paper) * np.clip(random.uniform(0.4, 1) + 0.2 * ageing.clouds(7), 0.2, 1.1)
        depth = 1 - float(np.percentile(grey[::3, ::3], 1)) / max(paper, 1)
        if happens(0.35):
            grey *= ageing.showing_through(self._window(ageing)[1], depth * random.uniform(0.15, 0.6))
        if happens(0.25):
            grey *= self._other_paper(ageing).clip(min=0) ** random.uniform(0.5, 0.7 + depth)
        if happens(0.3):
            grey *= ageing.stains()
        if happens(0.2):
            grey *= ageing.fibres(depth * random.uniform(0.03, 0.14)) * random.uniform(0.5, 1)
        if happens(0.12):
            grey *= ageing.ruling(depth * random.uniform(0.1, 0.45))
        if happens(0.3):
            grey, ink = _with_surround(grey, ink, ageing)
        if happens(0.2):
            grey = cv2.GaussianBlur(grey, (0, 0), random.uniform(0.4, 1.3))
        grey = grey * np.exp(random.normal(-0.03, 0.12))
        return Features(ageing.scanned(grey, 9 * random.random() ** 3)), ink[None].astype(np.float32)


def _with_surround(grey: Array, ink: Array, ageing: Ageing) -> tuple[Array, Array]:
    """The edge of the leaf, cut or torn, with holes, and the scanner's bed or the other leaves beyond it."""
    random = ageing.random
    edge = np.linspace(-4, 4, WINDOW, dtype=np.float32) * random.choice((-1, 1))
    ragged = random.choice((0.01, 0.01, 0.5, 1.5)) * (ageing.clouds(6) + 0.2 * ageing.clouds(50))
    outside = edge + ragged > random.uniform(1, 3.5)
    bed = (random.uniform(0, 90) if random.random() < 0.6 else random.uniform(150, 255)) + 3 * ageing.clouds(300)
    if random.random() < 0.3:
        bed = np.median(grey[::8, ::8]) * np.clip(0.75 + 0.2 * ageing.clouds(120, 3), 0.1, 1)
    if random.random() < 0.5:
        outside, bed = outside.T, bed.T
    cover = cv2.GaussianBlur(outside.astype(np.float32), (0, 0), random.uniform(0.5, 3))
    rim = 1 - random.uniform(0, 2.5) * cover * (1 - cover)
    return (grey + cover * (bed - grey)) * rim, ink * ~outside


def _prepare(sample: Sample) -> Arrays:
    scan, _ = sample.load()
    return {"grey": scan.positive(), "ink": true_ink(sample, scan)}
