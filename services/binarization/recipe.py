"""Training the binarizer on image and mask pairs, made worse in the ways that real pages are."""

from collections import deque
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
from oakgall.training.cache import Arrays, prepared
from oakgall.training.corpus import Sample
from oakgall.training.recipe import Batch, Recipe
from oakgall_services.binarization.evaluation import true_ink
from oakgall_services.binarization.tiles import Features, find_ink

_CROP, _CROPS_A_BATCH = 192, 16
# The features depend on the whole page, so large windows are spoiled and many crops are taken from each.
_WINDOW, _WINDOWS_KEPT = 704, 64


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
        windows = deque((self._spoiled(random) for _ in range(_CROPS_A_BATCH)), _WINDOWS_KEPT)
        while True:
            windows.append(self._spoiled(random))
            images, masks = [], []
            for index in random.integers(len(windows), size=_CROPS_A_BATCH):
                features, ink = windows[index]
                rows, columns = (slice(at := random.integers(side - _CROP + 1), at + _CROP) for side in ink.shape)
                images.append(features.window(rows, columns))
                masks.append(ink[None, rows, columns])
            yield np.stack(images), np.stack(masks)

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

    def _window(self, random: np.random.Generator) -> tuple[Array, Array]:
        page = self.training[random.integers(len(self.training))]
        height, width = page["grey"].shape
        zoom = float(np.exp(random.normal(0.05, 0.3))) if random.random() < 0.6 else 1.0
        angle = random.normal(0, 6) * (zoom != 1) + 90 * random.integers(4) * (random.random() < 0.1)
        centre = np.rint(random.uniform(0.2, 0.8, 2) * (width, height))
        affine: Array = cv2.getRotationMatrix2D(centre.tolist(), angle, zoom)
        affine[:, 2] += _WINDOW / 2 - centre
        grey, ink = (
            cv2.warpAffine(each, affine, (_WINDOW, _WINDOW), borderMode=cv2.BORDER_REFLECT).astype(np.float32)
            for each in (page["grey"], page["ink"].view(np.uint8) * np.uint8(255))
        )
        return grey, ink / 255

    def _spoiled(self, random: np.random.Generator) -> tuple[Features, Array]:
        def clouds(across: int, down: int = 0) -> Array:
            cells = random.standard_normal((down or across, across), dtype=np.float32)
            return cv2.resize(cells, (_WINDOW, _WINDOW), interpolation=cv2.INTER_CUBIC)

        grey, ink = self._window(random)
        paper = float(np.median(grey[::4, ::4]))
        if random.random() < 0.3:
            grey = paper + (grey - paper) * np.clip(random.uniform(0.45, 1) + 0.17 * clouds(6), 0.25, 1.1)
        depth = 1 - float(np.percentile(grey[::3, ::3], 1)) / max(paper, 1)
        if random.random() < 0.4:
            verso = cv2.GaussianBlur(self._window(random)[1][:, ::-1], (0, 0), random.uniform(0.8, 3))
            grey *= 1 - verso * depth * np.clip(random.uniform(0.15, 0.55) + 0.1 * clouds(12), 0, 0.7)
        if random.random() < 0.25:
            stains = np.clip((clouds(5) + 0.25 * clouds(40) - 0.7) * random.uniform(1, 12), 0, 1)
            grey *= 1 - random.uniform(0.15, 0.55) * stains
        if random.random() < 0.2:
            # The crossed fibres of papyrus.
            grey *= 1 + depth * random.uniform(0.03, 0.12) * (
                clouds(12, 200) + random.random() * clouds(200, 12) + clouds(90)
            )
        if random.random() < 0.25:
            edge = np.linspace(-4, 4, _WINDOW, dtype=np.float32) * random.choice((-1, 1))
            ragged = random.choice((0.01, 0.5)) * (clouds(6) + 0.2 * clouds(50))
            outside = (edge if random.random() < 0.5 else edge[:, None]) + ragged > random.uniform(1, 3.5)
            shade = random.uniform(0, 90) if random.random() < 0.7 else random.uniform(180, 255)
            cover = cv2.GaussianBlur(outside.astype(np.float32), (0, 0), random.uniform(0.5, 3))
            grey, ink = grey + cover * (shade + 3 * clouds(300) - grey), ink * ~outside
        if random.random() < 0.15:
            grey = cv2.GaussianBlur(grey, (0, 0), random.uniform(0.4, 1.2))
        grey = grey * np.exp(random.normal(-0.03, 0.12)) + random.random() ** 3 * 9 * clouds(
            _WINDOW // int(random.integers(1, 3))
        )
        return Features(np.clip(grey, 0, 255).astype(np.uint8)), ink.astype(np.float32)


def _prepare(sample: Sample) -> Arrays:
    scan, _ = sample.load()
    return {"grey": scan.positive(), "ink": true_ink(sample, scan)}
