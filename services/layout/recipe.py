"""Training the layout network on crops of pages, at any angle and over a range of sizes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from oakgall import geometry, strips
from oakgall.backends import Predict
from oakgall.errors import BadInput
from oakgall.geometry import Array
from oakgall.models import ModelConfig
from oakgall.networks.unet import UNet
from oakgall.page import kind_of
from oakgall.scan import Scan
from oakgall.scoring import baseline_f
from oakgall.training.cache import Arrays, prepared
from oakgall.training.corpus import Sample, sampling_weights
from oakgall.training.recipe import Batch, Recipe
from oakgall_services.layout import maps
from oakgall_services.layout.lines import find_lines, without_facing_page

_CROP, _CROPS_A_BATCH = 320, 8
_POINTS_A_LINE = 24
# Pages are kept somewhat larger than the network's usual size, so that enlarging them loses little.
_STORED_SIZE = 1.2 * maps.LINE_SIZE
_UNKNOWN_TYPE = -1
_SUBPIXEL_BITS = 4
_TURN_CHANCES = (0.66, 0.16, 0.07, 0.07, 0.04)


@dataclass(frozen=True)
class _Page:
    sample: Sample
    grey: Array
    baselines: Array
    extents: Array
    types: Array


class LayoutRecipe(Recipe):
    measure = "baseline error (100 - F)"
    free_axes = {2: maps.SIDE_MULTIPLE, 3: maps.SIDE_MULTIPLE}
    learning_rate = 3e-3
    tries_int8 = True

    def __init__(self, samples: Sequence[Sample], start: ModelConfig | None) -> None:
        usable = [each for each in samples if each.xml and each.layout_complete and each.split != "calibration"]
        pages = [_Page(sample, **arrays) for sample, arrays in prepared(usable, "layout-2", _prepare)]
        pages = [page for page in pages if len(page.baselines)]
        self.training = [page for page in pages if page.sample.split == "train"]
        self.validation = [page for page in pages if page.sample.split == "validation"][:50]
        if not (self.training and self.validation):
            raise BadInput(f"layout needs at least two pages with lines in PAGE or ALTO, and found {len(pages)}")
        shape = {"widths": [16, 32, 64, 96, 128], "depths": [0, 1, 2, 2, 3], "last_level": 1}
        shape_and_ends = {"inputs": 1, "outputs": maps.FIRST_TYPE + len(maps.TYPES), **shape}
        self.config = start or ModelConfig(stage="layout", network=shape_and_ends, settings={"types": list(maps.TYPES)})
        self.network = UNet(**self.config.network)

    def batches(self, random: np.random.Generator) -> Iterator[Batch]:
        weights = sampling_weights([page.sample for page in self.training], damping=0.6)
        while True:
            crops = [
                _crop(self.training[index], random) for index in random.choice(len(weights), _CROPS_A_BATCH, p=weights)
            ]
            yield tuple(np.stack(part) for part in zip(*crops, strict=True))

    def loss(self, output: Tensor, *targets: Tensor) -> Tensor:
        marks, near, properties, types, weights = targets
        logits = output[:, : maps.ASCENT]
        chances = logits.sigmoid()
        overlap, total = (chances * marks).sum((0, 2, 3)), (chances.square() + marks.square()).sum((0, 2, 3))
        dice = 1 - (2 * overlap + 1) / (total + 1)
        crossed = functional.binary_cross_entropy_with_logits(logits, marks, weights[:, None])
        # Sizes, directions and types matter only where a baseline will be found.
        found = output.permute(0, 2, 3, 1)[near]
        wanted, kinds = properties[near], types[near]
        count = max(1, len(found))
        measures = functional.smooth_l1_loss(found[:, maps.ASCENT : maps.FIRST_TYPE], wanted, beta=0.2, reduction="sum")
        rarity = torch.tensor([1.0, 3, 3, 5, 3, 1], device=output.device)
        kind = functional.cross_entropy(
            found[:, maps.FIRST_TYPE :], kinds, rarity, ignore_index=_UNKNOWN_TYPE, reduction="sum"
        )
        return 4 * crossed + dice[maps.BASELINE] + 0.3 * dice[maps.GAP] + (0.5 * measures + 0.15 * kind) / count

    def validate(self, predict: Predict) -> float:
        pairs = [
            (
                list(page.baselines),
                [line.baseline for line in without_facing_page(find_lines(Scan(page.grey), predict), Scan(page.grey))],
            )
            for page in self.validation
        ]
        return 100 - baseline_f(pairs)["f"]


def _prepare(sample: Sample) -> Arrays:
    scan, page = sample.load()
    kinds = [kind_of(region.type) for region in page.regions for _ in region.lines]
    placements = strips.place_lines(scan, [line for region in page.regions for line in region.lines])
    placed = [(place, kind) for place, kind in zip(placements, kinds, strict=True) if place]
    extents = np.array([(place.ascent, place.descent) for place, _ in placed]).reshape(-1, 2)
    factor = min(_STORED_SIZE / np.median(extents.sum(axis=1)), 3500 / max(scan.width, scan.height)) if placed else 0.1
    baselines = np.array([geometry.resample(place.baseline, _POINTS_A_LINE) for place, _ in placed])
    return {
        "grey": scan.scaled(factor),
        "baselines": (baselines.reshape(-1, _POINTS_A_LINE, 2) + 0.5) * factor - 0.5,
        "extents": extents * factor,
        "types": np.array([maps.TYPES.index(kind) if kind in maps.TYPES else _UNKNOWN_TYPE for _, kind in placed]),
    }


def _crop(page: _Page, random: np.random.Generator) -> Batch:
    height, width = page.grey.shape
    # Half of the crops centre on a line's end, chosen by line, so that page numbers and short notes are seen often.
    if random.random() < 0.5:
        centre = page.baselines[random.integers(len(page.baselines)), -random.integers(2)] + random.normal(0, 80, 2)
    else:
        centre = random.uniform(0.08, 0.92, 2) * (width, height)
    # Upside down is the hardest to tell from upright, so it is shown as often as both ways of lying sideways.
    angle = random.normal(0, 2.5) + random.choice([0, 180, 90, 270, random.uniform(-60, 60)], p=_TURN_CHANCES)
    zoom = maps.LINE_SIZE / _STORED_SIZE * np.exp(random.normal(0, 0.2 if random.random() < 0.8 else 0.5))
    affine = cv2.getRotationMatrix2D(centre.tolist(), angle, zoom)
    affine[0] *= np.exp(random.normal(0, 0.1))
    affine[:, 2] = _CROP / 2 - affine[:, :2] @ centre
    darkest, paper = np.percentile(page.grey[::8, ::8], (1, 70))
    surround = float(paper if random.random() < 0.6 else random.uniform(0, 255))
    grey = cv2.warpAffine(page.grey, affine, (_CROP, _CROP), borderValue=(surround,))
    image = _vary((paper - grey.astype(np.float32)) / (max(paper - darkest, 60) / 2), random)
    return image[None].astype(np.float32), *_targets(page, affine, zoom)


def _vary(image: Array, random: np.random.Generator) -> Array:
    image = image.astype(np.float32)
    if random.random() < 0.2:
        verso = cv2.GaussianBlur(np.roll(image[:, ::-1], random.integers(40), axis=0), (0, 0), random.uniform(0.6, 1.5))
        image += random.uniform(0.1, 0.35) * np.maximum(verso, 0)
    if random.random() < 0.15:
        image = cv2.GaussianBlur(image, (0, 0), random.uniform(0.4, 1.0))
    fade, shadow = (cv2.resize(random.normal(0, 1, (4, 4)).astype(np.float32), image.shape) for _ in range(2))
    image = image * np.exp(0.2 * fade + random.normal(0, 0.25)) + 0.1 * shadow + random.normal(0, 0.15)
    if random.random() < 0.25:
        # Where there is little ink, grain is all the contrast that there is, and gets stretched.
        grain = cv2.GaussianBlur(
            random.standard_normal(image.shape, dtype=np.float32), (0, 0), random.uniform(0.1, 0.9)
        )
        image += random.uniform(0.02, 0.3 if image.std() > 0.3 else 0.7) * grain / grain.std()
    return image


def _targets(page: _Page, affine: Array, zoom: float) -> Batch:
    side = _CROP // maps.STRIDE
    baselines = (geometry.transform(page.baselines, affine) + 0.5) / maps.STRIDE - 0.5
    visible = np.flatnonzero((baselines.max(axis=1) > -8).all(axis=1) & (baselines.min(axis=1) < side + 8).all(axis=1))
    strokes, gaps, weights = (
        np.zeros((side, side), np.uint8),
        np.zeros((side, side), np.uint8),
        np.ones((side, side), np.float32),
    )
    owners = np.full((side, side), len(baselines), np.int32)
    properties = np.zeros((len(baselines) + 1, 4), np.float32)

    def draw(canvas: Array, points: Array, value: float, thickness: int, line_type: int = cv2.LINE_8) -> None:
        fixed = np.rint(points * 2**_SUBPIXEL_BITS).astype(np.int32)
        cv2.polylines(canvas, [fixed], False, (value,), thickness, line_type, _SUBPIXEL_BITS)

    for index in visible:
        baseline, forward = baselines[index], geometry.direction_of(baselines[index])
        draw(strokes, baseline, 255, 1, cv2.LINE_AA)
        draw(owners, baseline, int(index), 3)
        if geometry.length_of(baseline) < 2 * maps.LINE_SIZE:
            # The score counts lines, not pixels, so a short line matters as much as a long one.
            draw(weights, baseline, 2.5, 5)
        across = 2 * geometry.upward(forward)
        for end in (baseline[0] - 1.5 * forward, baseline[-1] + 1.5 * forward):
            draw(gaps, np.array([end - across, end + across]), 255, 1, cv2.LINE_AA)
        properties[index] = (*np.log(np.maximum(page.extents[index] * zoom, 1.5) / (maps.LINE_SIZE / 2)), *forward)
    marks = np.stack(
        [np.minimum(cv2.GaussianBlur(each.astype(np.float32), (0, 0), 0.9) / 130, 1) for each in (strokes, gaps)]
    )
    return marks, owners < len(baselines), properties[owners], np.append(page.types, _UNKNOWN_TYPE)[owners], weights
