"""Training the writer network: two samples of one hand must be nearer to each other than to any other's."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from torch import Tensor
from torch.nn import functional

from oakgall import logistic
from oakgall.backends import Predict
from oakgall.errors import BadInput
from oakgall.files import write_atomically
from oakgall.geometry import Array
from oakgall.models import Model, ModelConfig
from oakgall.scoring import retrieval_scores
from oakgall.training.cache import prepared
from oakgall.training.corpus import Sample
from oakgall.training.recipe import Batch, Recipe
from oakgall_services.writer.embedding import PROJECTION, Projection, profile_of
from oakgall_services.writer.network import OutlineNetwork
from oakgall_services.writer.samples import Disguise, prepare, sample_of
from oakgall_services.writer.strokes import MEASURES, as_input, describe

_EMBEDDING_SIZE = 384
_HANDS_A_GROUP, _GROUPS_A_BATCH, _GROUPS_KEPT = 6, 8, 400
_COLUMNS, _POINTS_KEPT, _POINTS_A_STEP, _POINTS_TO_SCORE = 2200, 800, 320, 3000
_TEMPERATURE = 0.08
_LEAST_PAIRS_TO_CALIBRATE = 20

# Each hand's label, and its two samples.
_Group = list[tuple[int, Array, Array]]


class WriterRecipe(Recipe):
    measure = "retrieval error (100 - mAP)"
    free_axes = {3: 1}
    learning_rate = 3e-3

    def __init__(self, samples: Sequence[Sample], start: ModelConfig | None) -> None:
        if start and "measures" not in start.network:
            raise BadInput(
                "this model has the older patch network, which runs but is not trained further; start from default"
            )
        found = prepared(samples, "ribbons-1", prepare)
        pages = [
            (sample, arrays["ribbon"])
            for sample, arrays in found
            if describe(arrays["ribbon"][:, :_COLUMNS], 1) is not None
        ]
        writers: dict[str, list[Array]] = {}
        # Neighbours in this order are of one kind and age, and so the hardest to tell apart.
        for sample, ribbon in sorted(pages, key=lambda page: (page[0].group, page[0].years or (0, 0))):
            if sample.split == "train":
                writers.setdefault(sample.manuscript, []).append(ribbon)
        self.writers = list(writers.values())
        validation, self.calibration = (
            [page for page in pages if page[0].split == split] for split in ("validation", "calibration")
        )
        if len(writers) < 2 or not validation:
            raise BadInput(
                f"writer needs pages with writing by two writers or more, and one to spare; found {len(pages)} pages. "
                "Give each writer a folder, or list the pages in a CSV with the columns image and writer"
            )
        self.calibration += validation
        # Among some training hands too, or a few manuscripts would all be found.
        others = [(name, own[0]) for name, own in list(writers.items())[:: 1 + len(writers) // 60]]
        self.validation = _stretches(
            [*((sample.manuscript, ribbon) for sample, ribbon in validation[:80]), *others], _COLUMNS // 2
        )
        shape = {"measures": MEASURES, "width": 192, "shapes": 512}
        self.config = start or ModelConfig(stage="writer", network=shape)
        self.network = OutlineNetwork(**self.config.network)

    def batches(self, random: np.random.Generator) -> Iterator[Batch]:
        groups = deque((self._group(random) for _ in range(_GROUPS_A_BATCH)), _GROUPS_KEPT)
        while True:
            groups.append(self._group(random))
            hands = [
                hand for index in random.choice(len(groups), _GROUPS_A_BATCH, replace=False) for hand in groups[index]
            ]
            views = [first for _, first, _ in hands] + [second for _, _, second in hands]
            points = np.stack([view[random.permutation(len(view))[:_POINTS_A_STEP]] for view in views])
            yield as_input(points), np.array([label for label, *_ in hands] * 2)

    def loss(self, output: Tensor, *targets: Tensor) -> Tensor:
        (labels,) = targets
        profiles = (output / (output.sum(1, keepdim=True) + 1e-6) + 1e-6).sqrt()
        embeddings = functional.normalize(profiles - profiles.mean(0))
        partners = torch.arange(len(output), device=output.device).roll(len(output) // 2)
        is_other_copy = (labels[:, None] == labels) & ~functional.one_hot(partners).bool()
        return functional.cross_entropy(
            (embeddings @ embeddings.T / _TEMPERATURE).masked_fill(is_other_copy, -1e4), partners
        )

    def validate(self, predict: Predict) -> float:
        profiles = np.array([profile_of(predict(as_input(points[None]))) for _, _, points in self.validation])
        profiles -= profiles.mean(axis=0)
        profiles /= np.linalg.norm(profiles, axis=1, keepdims=True) + 1e-12
        return 100 - retrieval_scores(profiles, [name for name, _, _ in self.validation])["map"]

    def finish(self, folder: Path, start: Model | None) -> None:
        random = np.random.default_rng(0)
        groups = (self._group(random, _POINTS_TO_SCORE) for _ in range(min(160, 4 * len(self.writers))))
        profiles = np.array([self._profile(view) for group in groups for _, *views in group for view in views])
        projection = Projection.fit(profiles, np.arange(len(profiles)) // 2, _EMBEDDING_SIZE)
        write_atomically(folder / PROJECTION, safetensors.numpy.save(asdict(projection)))
        pages = [(sample.manuscript, ribbon) for sample, ribbon in self.calibration]
        known = [*_stretches(pages, _COLUMNS, 1), *_stretches(pages, 4 * _COLUMNS, 1)]
        embeddings = np.array([projection.embed(self._profile(points)) for _, _, points in known])
        names, places, _ = zip(*known, strict=True)
        kinds = np.array([self.calibration[place][0].group for place in places])
        # Only pairs that someone might ask about: of one kind of writing, and from two pages.
        is_pair = (np.array(places)[:, None] < places) & (kinds[:, None] == kinds)
        products, is_same = (embeddings @ embeddings.T)[is_pair], (np.array(names)[:, None] == names)[is_pair]
        if min(is_same.sum(), (~is_same).sum()) >= _LEAST_PAIRS_TO_CALIBRATE:
            weights = np.where(is_same, 1, is_same.sum() / (~is_same).sum())
            slope, offset = logistic.fit(np.column_stack([products, np.ones(len(products))]), is_same, weights, 0.01)
            self.config.settings["scale"] = {"slope": round(slope, 3), "midpoint": round(-offset / slope, 4)}

    def _profile(self, points: Array) -> Array:
        return profile_of(self.predict(as_input(points[None])))

    def _group(self, random: np.random.Generator, points: int = _POINTS_KEPT) -> _Group:
        count, group = len(self.writers), _Group()
        nearness = np.exp(-np.abs(np.arange(count) - random.integers(count)) / 25) + 0.01
        shared = Disguise.drawn(random) if random.random() < 0.6 else None
        for writer in random.choice(count, min(count, _HANDS_A_GROUP), replace=False, p=nearness / nearness.sum()):
            ribbons, own = self.writers[writer], Disguise.drawn(random)
            disguise = replace(shared, slant=own.slant, weight=own.weight) if shared else Disguise()
            pages = np.resize(random.permutation(len(ribbons)), 2)
            first, second = (sample_of(ribbons[page], _COLUMNS, points, disguise, random) for page in pages)
            if first is not None and second is not None:
                label = int(random.integers(count, 2**60) if shared else writer)
                group.append((label, first.astype(np.float16), second.astype(np.float16)))
        return group


def _stretches(pages: Sequence[tuple[str, Array]], columns: int, most: int = 2) -> list[tuple[str, int, Array]]:
    """Undistorted samples, each with its writer and the index of its page."""
    found = (
        (name, place, describe(ribbon[:, start : start + columns], _POINTS_TO_SCORE))
        for place, (name, ribbon) in enumerate(pages)
        for start in range(0, ribbon.shape[1], columns)[:most]
    )
    return [(name, place, points) for name, place, points in found if points is not None]
