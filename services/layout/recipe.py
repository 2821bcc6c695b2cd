"""Training the layout network."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from oakgall import geometry, strips
from oakgall.backends import Predict
from oakgall.errors import BadInput
from oakgall.models import ModelConfig
from oakgall.networks.unet import UNet
from oakgall.page import kind_of
from oakgall.scan import Scan
from oakgall.scoring import baseline_f
from oakgall.training.cache import Arrays, prepared
from oakgall.training.corpus import Sample, sampling_weights
from oakgall.training.recipe import Batch, Recipe
from oakgall_services.layout import maps
from oakgall_services.layout.crops import STORED_SIZE, UNKNOWN_TYPE, TrainingPage, crop_of
from oakgall_services.layout.lines import find_lines, without_facing_page

_CROPS_A_BATCH = 8
_POINTS_A_LINE = 24
_RARITY = {"main": 1.0, "table": 1.0, "numbering": 5.0}
# A type of the user's own is learnt if it is on this share of the pages.
_LEAST_SHARE_OF_PAGES = 0.05


class LayoutRecipe(Recipe):
    measure = "baseline error (100 - F)"
    free_axes = {2: maps.SIDE_MULTIPLE, 3: maps.SIDE_MULTIPLE}
    learning_rate = 3e-3
    tries_int8 = True

    def __init__(self, samples: Sequence[Sample], start: ModelConfig | None) -> None:
        usable = [each for each in samples if each.xml and each.layout_complete and each.split != "calibration"]
        found = [(sample, arrays) for sample, arrays in prepared(usable, "layout-3", _prepare) if len(arrays["types"])]
        shape = {"inputs": 1, "widths": [16, 32, 64, 96, 128], "depths": [0, 1, 2, 2, 3], "last_level": 1}
        self.config = start.model_copy(deep=True) if start else ModelConfig(stage="layout", network=shape)
        counts = Counter(name for _, arrays in found for name in set(arrays["types"].tolist()) if name)
        own = sorted(name for name, count in counts.items() if count >= _LEAST_SHARE_OF_PAGES * len(found))
        self.types = list(dict.fromkeys([*self.config.settings.get("types", maps.TYPES), *maps.AREAS, *own]))
        self.config.settings["types"], self.config.network["outputs"] = self.types, maps.FIRST_TYPE + len(self.types)
        self.network = UNet(**self.config.network)
        pages = [self._page(sample, arrays) for sample, arrays in found]
        self.training = [page for page in pages if page.sample.split == "train"]
        self.validation = [page for page in pages if page.sample.split == "validation"][:50]
        if not (self.training and self.validation):
            raise BadInput(f"layout needs at least two pages with lines in PAGE or ALTO, and found {len(pages)}")
        self.noise = 4 / len(self.validation) ** 0.5

    def _page(self, sample: Sample, arrays: Arrays) -> TrainingPage:
        names = arrays.pop("types").tolist()
        types = [self.types.index(name) if name in {*self.types} - {*maps.AREAS} else UNKNOWN_TYPE for name in names]
        sizes = Counter(names)
        return TrainingPage(
            sample, types=np.array(types), interest=np.array([sizes[name] ** -0.45 for name in names]), **arrays
        )

    def batches(self, random: np.random.Generator) -> Iterator[Batch]:
        weights = sampling_weights([page.sample for page in self.training], damping=0.6)
        while True:
            crops = [
                crop_of(self.training[index], self.training[other], random)
                for index, other in random.choice(len(weights), (_CROPS_A_BATCH, 2), p=weights)
            ]
            yield tuple(np.stack(part) for part in zip(*crops, strict=True))

    def loss(self, output: Tensor, *targets: Tensor) -> Tensor:
        marks, near, properties, types, weights, areas, area_weights = targets
        logits = output[:, : maps.ASCENT].contiguous()
        chances = logits.sigmoid()
        overlap, total = (chances * marks).sum((0, 2, 3)), (chances.square() + marks.square()).sum((0, 2, 3))
        dice = 1 - (2 * overlap + 1) / (total + 1)
        crossed = functional.binary_cross_entropy_with_logits(logits, marks, weights[:, None])
        # Sizes, directions and types matter only where a baseline will be found.
        found = output.permute(0, 2, 3, 1)[near]
        wanted, kinds = properties[near], types[near]
        count = max(1, len(found))
        measures = functional.smooth_l1_loss(found[:, maps.ASCENT : maps.FIRST_TYPE], wanted, beta=0.2, reduction="sum")
        rarity = torch.tensor([_RARITY.get(name, 3.0) for name in self.types], device=output.device)
        is_area = torch.tensor([name in maps.AREAS for name in self.types], device=output.device)
        inside = functional.binary_cross_entropy_with_logits(
            output[:, maps.FIRST_TYPE :][:, is_area], areas, area_weights + 3 * areas
        )
        kind = functional.cross_entropy(
            found[:, maps.FIRST_TYPE :] - 1e4 * is_area, kinds, rarity, ignore_index=UNKNOWN_TYPE, reduction="sum"
        )
        return (
            4 * crossed
            + 3 * inside
            + dice[maps.BASELINE]
            + 0.3 * dice[maps.GAP]
            + (0.5 * measures + 0.2 * kind) / count
        )

    def validate(self, predict: Predict) -> float:
        pairs = [
            (
                list(page.baselines),
                [
                    line.baseline
                    for line in without_facing_page(
                        find_lines(Scan(page.grey), predict, self.types).lines, Scan(page.grey)
                    )
                ],
            )
            for page in self.validation
        ]
        return 100 - baseline_f(pairs)["f"]


def _prepare(sample: Sample) -> Arrays:
    scan, page = sample.load()
    kinds = [kind_of(region.type) or region.type for region in page.regions for _ in region.lines]
    placements = strips.place_lines(scan, [line for region in page.regions for line in region.lines])
    placed = [(place, kind) for place, kind in zip(placements, kinds, strict=True) if place]
    extents = np.array([(place.ascent, place.descent) for place, _ in placed]).reshape(-1, 2)
    factor = min(STORED_SIZE / np.median(extents.sum(axis=1)), 3500 / max(scan.width, scan.height)) if placed else 0.1
    baselines = np.array([geometry.resample(place.baseline, _POINTS_A_LINE) for place, _ in placed])
    areas = [
        (each.polygon, kind)
        for each in page.regions
        if (kind := kind_of(each.type)) in maps.AREAS and len(each.polygon) > 2
    ]
    return {
        "grey": scan.scaled(factor),
        "baselines": (baselines.reshape(-1, _POINTS_A_LINE, 2) + 0.5) * factor - 0.5,
        "extents": extents * factor,
        "types": np.array([kind for _, kind in placed], dtype=str),
        "areas": np.array([geometry.resample(geometry.to_array([*rim, rim[0]]), 48) for rim, _ in areas]).reshape(
            -1, 48, 2
        )
        * factor,
        "area_types": np.array([maps.AREAS.index(kind) for _, kind in areas], dtype=int),
    }
