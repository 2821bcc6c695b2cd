"""Fitting a scale of dates to the letterforms that a recogniser sees, with every manuscript counting the same."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path

import numpy as np

from oakgall import strips
from oakgall.backends import Predict
from oakgall.dates import dating_of
from oakgall.errors import BadInput
from oakgall.geometry import Array
from oakgall.models import Model, ModelConfig
from oakgall.scoring import years_outside
from oakgall.training.corpus import Sample
from oakgall.training.hands import HandPage, load_hand_pages
from oakgall.training.recipe import Batch, Recipe
from oakgall_services.dating.letterforms import PATCHES, Letterforms, Scale
from oakgall_services.dating.network import LetterformNetwork
from oakgall_services.dating.timeline import Timeline

_SPANS = 56
_LETTERS = "aeiourstnmlcdpqgbhfxy "
_PAGES_A_MANUSCRIPT, _LINES_A_PAGE = 6, 16
_RIDGE = 0.05
# A date also lends weight to the years around it, by these many spans: near for precision, far for order.
_NEAR, _FAR = 1.5, 5.0
_LEAST_COVERAGE = 0.9
# For print, and for an unknown script, which hardly any known page looks like at all.
_SURE_OF_MARK = np.array([0.8, 0.2])


class DatingRecipe(Recipe):
    measure = "mean miss in years"
    free_axes = {}
    learning_rate = 0
    tries_int8 = True
    most_lost_to_int8 = 4
    borrows_from = "htr"

    def __init__(self, samples: Sequence[Sample], start: ModelConfig | None) -> None:
        if start is None or "spans" in start.network:
            raise BadInput(
                "this model has the older patch network, which runs but is not trained further; leave out --from"
            )
        dated: dict[tuple[str, str, tuple[int, int]], list[Sample]] = {}
        for each in samples:
            if each.years and each.years_are_sure:
                dated.setdefault((each.split, each.manuscript, each.years), []).append(each)
        pages = load_hand_pages(
            [each for own in dated.values() for each in own[:: -(-len(own) // _PAGES_A_MANUSCRIPT)]]
        )
        self.training, self.validation, self.calibration = (
            [page for page in pages if page.sample.split == split] for split in ("train", "validation", "calibration")
        )
        if not (self.training and self.validation):
            raise BadInput(
                f"dating needs at least two pages with writing and a date, and found {len(pages)}; "
                "list them in a CSV with the columns image and year (or not_before and not_after)"
            )
        first, last = min(_years(page)[0] for page in pages), max(_years(page)[1] for page in pages)
        span = -(-(last - first + 1) // (_SPANS - 2))
        self.timeline = Timeline(first - span, span, _SPANS, temperature=0.05, blur_years=span)
        if "timeline" in start.settings:
            self.timeline = Timeline(**start.settings["timeline"])
            if first < self.timeline.edges[0] or last > self.timeline.edges[-1]:
                raise BadInput(
                    f"the pages date from {first} to {last}, outside the starting model's years; leave out --from"
                )
        own_scripts = sorted({page.sample.script_class for page in self.training} - {""})
        self.scripts = list(dict.fromkeys([*start.settings.get("scripts", []), *own_scripts]))
        settings = {"alphabet": start.settings["alphabet"], "scripts": self.scripts, "script_temperature": 0.15}
        self.config = ModelConfig(stage="dating", network=start.network, settings=settings)
        self.network = LetterformNetwork(**self.config.network)
        self.letters = np.array([start.settings["alphabet"].index(letter) + 1 for letter in _LETTERS])
        self.scale: Scale | None = None

    def batches(self, random: np.random.Generator) -> Iterator[Batch]:
        while True:
            yield (
                strips.to_batch(
                    [
                        self.training[index].random_patch(random, 0.5)
                        for index in random.integers(len(self.training), size=4)
                    ]
                ),
            )

    def solve(self, start: Model | None) -> None:
        """Ridge regression on each page as it is, and as another scanner might show it.

        With a starting model, only the difference from its scale is fitted.
        """
        self.network.eval()
        random = np.random.default_rng(0)
        plain = [self._forms(page, self.predict)[0] for page in self.training]
        worn = [
            self._seen(self.predict(strips.to_batch([page.random_patch(random, 0.5) for _ in range(PATCHES // 2)])))
            for page in self.training
        ]
        usual = np.sum([each.sums for each in plain], axis=0) / (
            np.sum([each.counts for each in plain], axis=0)[:, None] + 1e-6
        )
        before = Scale.load(start.folder, len(self.scripts) + self.timeline.spans) if start else None
        usual = before.usual if before else usual
        rows = np.array([each.against(usual) for each in (*plain, *worn)], np.float64)
        wanted = np.array([self._target(page) for page in self.training] * 2)
        wanted -= rows @ before.weights + before.offsets if before else 0
        shares = np.outer([1, 0.5], _equal_manuscripts(self.training)).ravel()
        centre, offsets = (np.average(each, axis=0, weights=shares) for each in (rows, wanted))
        rows -= centre
        weights = rows.T @ np.linalg.solve(rows @ rows.T + np.diag(_RIDGE / shares), wanted - offsets)
        offsets -= centre @ weights
        self.scale = Scale(self.letters, usual, weights, offsets)
        if before:
            tuned = Scale(self.letters, usual, before.weights + weights, before.offsets + offsets)
            is_year = np.arange(len(offsets)) < self.timeline.spans
            with_old_years = Scale(
                self.letters, usual, before.weights + weights * ~is_year, before.offsets + offsets * ~is_year
            )
            self.scale = min((tuned, with_old_years), key=lambda scale: self._miss(scale, self.predict))
        # A scale that was taught on print, or on a script that the recogniser does not know, must not doubt it.
        is_usual = np.mean([each.marks > _SURE_OF_MARK for each in plain], axis=0) > 0.1
        self.config.settings["doubts_above"] = np.where(is_usual, 1, _SURE_OF_MARK).tolist()

    def validate(self, predict: Predict) -> float:
        assert self.scale
        return self._miss(self.scale, predict)

    def _miss(self, scale: Scale, predict: Predict) -> float:
        years = [self._interval(self.timeline, *each)[1] for each in self._scores(scale, self.validation, predict)]
        misses = [years_outside(year, *_years(page)) for year, page in zip(years, self.validation, strict=True)]
        return float(np.average(misses, weights=_equal_manuscripts(self.validation)))

    def finish(self, folder: Path, start: Model | None) -> None:
        assert self.scale
        pages = [*self.calibration, *self.validation]
        scores, shares = self._scores(self.scale, pages, self.predict), _equal_manuscripts(pages)
        ranges = np.array([_years(page) for page in pages])

        def fault(timeline: Timeline) -> tuple[float, float]:
            """How far the intervals fall short of meeting their ranges, and then how unlikely the ranges are."""
            earliest, _, latest = np.array([self._interval(timeline, *each) for each in scores]).T
            coverage = np.average((earliest <= ranges[:, 1]) & (ranges[:, 0] <= latest), weights=shares)
            chances = [
                timeline.distribution(*each) @ timeline.shares_within(*years)
                for each, years in zip(scores, ranges, strict=True)
            ]
            return max(0, _LEAST_COVERAGE - coverage), float(np.average(-np.log(np.add(chances, 1e-4)), weights=shares))

        grid = product(np.geomspace(0.01, 0.3, 14).round(4).tolist(), (1, 1.25, 1.5, 2, 3, 4))
        options = (
            replace(self.timeline, temperature=heat, blur_years=blur * self.timeline.span_years) for heat, blur in grid
        )
        self.timeline = min(options, key=fault)
        self.config.settings["timeline"] = asdict(self.timeline)
        self.scale.save(folder)

    def _target(self, page: HandPage) -> Array:
        within, span = self.timeline.shares_within(*_years(page)), self.timeline.span_years
        near, far = (self.timeline.blurred(within, reach * span) for reach in (_NEAR, _FAR))
        script = [
            (page.sample.script_class == name) if page.sample.script_class else 1 / len(self.scripts)
            for name in self.scripts
        ]
        return np.concatenate([near / near.max() / 2 + far / far.max() / 2, script])

    def _seen(self, output: Array) -> Letterforms:
        return Letterforms.seen_in(output, self.config.network, self.letters)

    def _forms(self, page: HandPage, predict: Predict) -> tuple[Letterforms, int]:
        patches = page.patches(_LINES_A_PAGE)
        assert patches is not None
        return self._seen(predict(patches[:PATCHES])), len(patches[:PATCHES])

    def _scores(self, scale: Scale, pages: Sequence[HandPage], predict: Predict) -> list[tuple[Array, int]]:
        return [(scale.scores(forms), count) for forms, count in (self._forms(page, predict) for page in pages)]

    @staticmethod
    def _interval(timeline: Timeline, scores: Array, patches: int) -> tuple[int, int, int]:
        dating = dating_of(timeline.first_year, timeline.span_years, timeline.distribution(scores, patches))
        return dating.earliest, dating.year, dating.latest


def _years(page: HandPage) -> tuple[int, int]:
    assert page.sample.years
    return page.sample.years


def _equal_manuscripts(pages: Sequence[HandPage]) -> list[float]:
    sizes = Counter(page.sample.manuscript for page in pages)
    return [1 / sizes[page.sample.manuscript] for page in pages]
