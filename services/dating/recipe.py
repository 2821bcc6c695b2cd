"""Training the dating network on ranges of years, with every manuscript counting about the same."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path

import numpy as np
from torch import Tensor
from torch.nn import functional

from oakgall import strips
from oakgall.backends import Predict
from oakgall.errors import BadInput
from oakgall.geometry import Array
from oakgall.models import Model, ModelConfig
from oakgall.scoring import years_outside
from oakgall.training.corpus import Sample, sampling_weights
from oakgall.training.hands import HandPage, load_hand_pages
from oakgall.training.recipe import Batch, Recipe
from oakgall_services.dating.network import DatingNetwork
from oakgall_services.dating.timeline import Timeline

_PATCHES_A_BATCH = 48
_LINES_A_PAGE = 10
_SPANS = 56


class DatingRecipe(Recipe):
    measure = "expected miss in years"
    free_axes = {}
    learning_rate = 1.5e-3
    borrows_from = "htr"

    def __init__(self, samples: Sequence[Sample], start: ModelConfig | None) -> None:
        pages = load_hand_pages([each for each in samples if each.years and each.years_are_sure])
        self.training, self.validation, self.calibration = (
            [page for page in pages if page.sample.split == split] for split in ("train", "validation", "calibration")
        )
        if not (self.training and self.validation):
            raise BadInput(
                f"dating needs at least two pages with lines and a date, and found {len(pages)}; "
                "list them in a CSV with the columns image, xml and year (or not_before and not_after)"
            )
        first, last = min(_years(page)[0] for page in pages), max(_years(page)[1] for page in pages)
        if start:
            self.timeline = Timeline(**start.settings["timeline"])
            if first < self.timeline.edges[0] or last > self.timeline.edges[-1]:
                raise BadInput(
                    f"the pages date from {first} to {last}, outside the starting model's years; leave out --from"
                )
        else:
            span = -(-(last - first + 1) // (_SPANS - 2))
            self.timeline = Timeline(first - span, span, _SPANS, blur_years=span)
        self.config = start or ModelConfig(
            stage="dating", network={"spans": _SPANS}, settings={"timeline": asdict(self.timeline)}
        )
        self.network = DatingNetwork(**self.config.network)

    def batches(self, random: np.random.Generator) -> Iterator[Batch]:
        weights = sampling_weights([page.sample for page in self.training], damping=0.15)
        ranges = [self.timeline.shares_within(*_years(page)) for page in self.training]
        targets = np.array(
            [self.timeline.blurred(each, 0.7 * self.timeline.span_years) for each in ranges], dtype=np.float32
        )
        while True:
            chosen = random.choice(len(weights), _PATCHES_A_BATCH, p=weights)
            yield strips.to_batch([self.training[index].random_patch(random, 1.0) for index in chosen]), targets[chosen]

    def loss(self, output: Tensor, *targets: Tensor) -> Tensor:
        return functional.cross_entropy(output, targets[0], label_smoothing=0.02)

    def validate(self, predict: Predict) -> float:
        # The whole distribution and not its median, which on a few manuscripts would pick weights by luck.
        middles = self.timeline.edges[:-1] + self.timeline.span_years / 2
        misses = [
            self.timeline.distribution(self._logits(page, predict))
            @ [years_outside(year, *_years(page)) for year in middles]
            for page in self.validation
        ]
        return float(np.average(misses, weights=_equal_manuscripts(self.validation)))

    def finish(self, folder: Path, start: Model | None) -> None:
        pages = self.calibration or self.validation
        known = [(self._logits(page, self.predict), self.timeline.shares_within(*_years(page))) for page in pages]

        def surprise(timeline: Timeline) -> float:
            # The true year may be anywhere in its range, so all of the range must be likely, not just some of it.
            each = [-np.log(timeline.distribution(logits) + 1e-4) @ shares / shares.sum() for logits, shares in known]
            return float(np.average(each, weights=_equal_manuscripts(pages)))

        grid = product((0.4, 0.6, 0.8, 1.0, 1.3, 1.7, 2.2), np.array([0.5, 1, 1.5, 2, 3, 4]) * self.timeline.span_years)
        self.timeline = min(
            (replace(self.timeline, temperature=heat, blur_years=float(blur)) for heat, blur in grid), key=surprise
        )
        self.config.settings["timeline"] = asdict(self.timeline)

    def _logits(self, page: HandPage, predict: Predict) -> Array:
        patches = page.patches(_LINES_A_PAGE)
        return np.zeros((1, self.timeline.spans)) if patches is None else predict(patches)


def _years(page: HandPage) -> tuple[int, int]:
    assert page.sample.years
    return page.sample.years


def _equal_manuscripts(pages: Sequence[HandPage]) -> list[float]:
    sizes = Counter(page.sample.manuscript for page in pages)
    return [1 / sizes[page.sample.manuscript] for page in pages]
