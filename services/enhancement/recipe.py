"""Training the restorer on real pages: they are aged at random, and it learns the way back."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from torch import Tensor

from oakgall.backends import Predict
from oakgall.errors import BadInput
from oakgall.geometry import Array
from oakgall.models import ModelConfig
from oakgall.networks.unet import UNet
from oakgall.tiles import PAPER_RATIO, Features
from oakgall.training.ageing import Ageing
from oakgall.training.cache import Arrays, prepared
from oakgall.training.corpus import Sample
from oakgall.training.recipe import Batch, Recipe
from oakgall.training.windows import WINDOW, crop_batches

_CROP = 128
_LONGEST_SIDE, _KEPT_SIDE = 2600, 1100
_VALIDATION_WINDOWS = 40


class RestorationRecipe(Recipe):
    measure = "error in percent of the paper's shade"
    free_axes = {2: 16, 3: 16}
    learning_rate = 3e-3
    tries_int8 = True

    def __init__(self, samples: Sequence[Sample], start: ModelConfig | None) -> None:
        pages = list(prepared([each for each in samples if each.split != "calibration"], "restoration-1", _prepare))
        self.training, validation = (
            [arrays["grey"] for sample, arrays in pages if sample.split == split] for split in ("train", "validation")
        )
        if not (self.training and validation):
            raise BadInput(f"enhancement needs at least two well-kept pages, and found {len(pages)}")
        ageing = Ageing(WINDOW, np.random.default_rng(0))
        self.validation = [_aged(validation, ageing) for _ in range(_VALIDATION_WINDOWS)]
        shape = {"inputs": 3, "outputs": 2, "widths": [24, 32, 48, 64], "depths": [1, 1, 1, 1], "last_level": 0}
        self.config = start or ModelConfig(stage="enhancement", network=shape)
        self.network = UNet(**self.config.network)

    def batches(self, random: np.random.Generator) -> Iterator[Batch]:
        return crop_batches(lambda: _aged(self.training, Ageing(WINDOW, random)), _CROP, random)

    def loss(self, output: Tensor, *targets: Tensor) -> Tensor:
        (depths,) = targets
        # The squared error keeps a doubtful hairline as a faint one, where the absolute error would drop it.
        apart = output - depths
        errors = (apart.square() + 0.2**2).sqrt() - 0.2
        strokes = errors[:, 0] * (1 + 2 * (depths[:, 0] > 0.08))
        edges = sum((apart[:, 0].diff(dim=axis).square() + 0.1**2).sqrt().mean() - 0.1 for axis in (1, 2))
        return 50 * (strokes.mean() + errors[:, 1].mean() + 0.7 * edges)

    def validate(self, predict: Predict) -> float:
        errors = [
            np.square(output[0] - depths[0][place]).mean()
            for features, depths in self.validation
            for place, output in features.outputs(predict)
        ]
        return 100 * float(np.sqrt(errors).mean())


def _prepare(sample: Sample) -> Arrays:
    scan, _ = sample.load()
    grey = scan.scaled(min(1.0, _LONGEST_SIDE / max(scan.width, scan.height)))
    top, left = (max(0, (side - _KEPT_SIDE) // 2) for side in grey.shape)
    return {"grey": grey[top : top + _KEPT_SIDE, left : left + _KEPT_SIDE]}


def _depths(pages: Sequence[Array], ageing: Ageing) -> tuple[Features, Array]:
    random = ageing.random
    zoom = float(np.exp(random.normal(0, 0.25))) if random.random() < 0.3 else 1.0
    clean = Features(
        ageing.window_of(pages[int(random.integers(len(pages)))], zoom=zoom, degrees=0)[0].astype(np.uint8)
    )
    return clean, 1 - clean.ratio.astype(np.float32) / PAPER_RATIO


def _aged(pages: Sequence[Array], ageing: Ageing) -> tuple[Features, Array]:
    """The aged window, and how far below the paper its own ink and the other side's ink lie."""
    random, (clean, depth) = ageing.random, _depths(pages, ageing)
    if random.random() < 0.06:
        depth = np.clip(depth, -0.03, 0.03)
    verso = np.ones_like(depth)
    if random.random() < 0.2:
        return Features(ageing.scanned(clean.paper * (1 - depth), 0)), np.stack([depth, 1 - verso])
    ink, kept = np.maximum(depth, 0), random.uniform(0.25, 1)
    if random.random() < 0.7:
        ink = cv2.GaussianBlur(ink, (0, 0), random.uniform(0.3, 1.2))
    if random.random() < 0.3:
        # Ink flakes off.
        ink *= np.clip(random.uniform(1, 2.2) + ageing.clouds(int(random.integers(100, 260))), 0.15, 1)
    ink *= np.clip(kept * np.exp(random.uniform(0, 0.35) * ageing.clouds(int(random.integers(3, 10)))), 0.15, 1)
    if random.random() < 0.7:
        other = (
            np.roll(depth, random.integers(WINDOW, size=2), (0, 1))
            if random.random() < 0.6
            else _depths(pages, ageing)[1]
        )
        verso = ageing.showing_through(np.maximum(other, 0), kept * random.uniform(0.15, 0.9))
    grey = clean.paper * (1 - ink - np.minimum(depth, 0) * random.random()) * verso * ageing.shadow()
    if random.random() < 0.15:
        grey *= ageing.stains()
    return Features(ageing.scanned(grey, random.uniform(0, 8) * kept**0.3)), np.stack([depth, 1 - verso]).astype(
        np.float32
    )
