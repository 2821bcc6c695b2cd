"""Training the writer network: two samples of one manuscript must be nearer to each other than to any other's."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from torch import Tensor
from torch.nn import functional

from oakgall import strips
from oakgall.backends import Predict
from oakgall.errors import BadInput
from oakgall.files import write_atomically
from oakgall.geometry import Array
from oakgall.models import Model, ModelConfig
from oakgall.scoring import retrieval_scores
from oakgall.training.corpus import Sample
from oakgall.training.hands import HandPage, load_hand_pages
from oakgall.training.recipe import Batch, Recipe
from oakgall_services.writer.embedding import PROJECTION, Projection, profile_of
from oakgall_services.writer.network import WriterNetwork

_WRITERS_A_BATCH = 32
_SHAPES, _EMBEDDING_SIZE = 512, 256
_DISTORTION = 0.45
_TEMPERATURE = 0.12


class WriterRecipe(Recipe):
    measure = "retrieval error (100 - mAP)"
    free_axes = {}
    learning_rate = 1.5e-3
    borrows_from = "htr"

    def __init__(self, samples: Sequence[Sample], start: ModelConfig | None) -> None:
        pages = load_hand_pages([each for each in samples if each.split != "calibration"])
        writers: dict[str, list[HandPage]] = {}
        for page in pages:
            if page.sample.split == "train":
                writers.setdefault(page.sample.manuscript, []).append(page)
        # Neighbours in this order are of one kind and age, and so the hardest to tell apart.
        self.writers = sorted(writers.values(), key=lambda own: (own[0].sample.group, own[0].sample.years or (0, 0)))
        self.validation = [page for page in pages if page.sample.split == "validation"]
        if len(writers) < 2 or not self.validation:
            raise BadInput(
                f"writer needs pages with lines by two writers or more, and one to spare; found {len(pages)} pages. "
                "Give each writer a folder, or list the pages in a CSV with the columns image, xml and writer"
            )
        self.config = start or ModelConfig(stage="writer", network={"shapes": _SHAPES})
        self.network = WriterNetwork(**self.config.network)

    def batches(self, random: np.random.Generator) -> Iterator[Batch]:
        count = len(self.writers)
        while True:
            nearness = np.exp(-np.abs(np.arange(count) - random.integers(count)) / _WRITERS_A_BATCH) + 0.05
            chosen = random.choice(count, min(count, _WRITERS_A_BATCH), replace=False, p=nearness / nearness.sum())
            yield (strips.to_batch([self._patch(writer, random) for _ in range(2) for writer in chosen]),)

    def loss(self, output: Tensor, *targets: Tensor) -> Tensor:
        profiles = (output / (output.sum(1, keepdim=True) + 1e-6) + 1e-6).sqrt()
        embeddings = functional.normalize(profiles - profiles.mean(0))
        likeness = (embeddings @ embeddings.T / _TEMPERATURE).fill_diagonal_(-1e4)
        partners = torch.arange(len(output), device=output.device).roll(len(output) // 2)
        return functional.cross_entropy(likeness, partners)

    def validate(self, predict: Predict) -> float:
        # Single patches, among patches of the training hands too: whole pages would all be found.
        random = np.random.default_rng(0)
        pages = [*self.validation[:60], *(own[0] for own in self.writers[:: 1 + len(self.writers) // 40])]
        batches = (strips.to_batch([page.random_patch(random, _DISTORTION) for _ in range(4)]) for page in pages)
        profiles = np.array([profile_of(counts[None]) for batch in batches for counts in predict(batch)])
        profiles -= profiles.mean(axis=0)
        profiles /= np.linalg.norm(profiles, axis=1, keepdims=True) + 1e-12
        return 100 - retrieval_scores(profiles, [page.sample.manuscript for page in pages for _ in range(4)])["map"]

    def finish(self, folder: Path, start: Model | None) -> None:
        random = np.random.default_rng(0)
        writers = np.repeat(np.arange(len(self.writers)), max(8, 200 // len(self.writers)))
        profiles = [
            profile_of(self.predict(strips.to_batch([self._patch(writer, random) for _ in range(2)])))
            for writer in writers.tolist()
        ]
        projection = Projection.fit(np.array(profiles), writers, _EMBEDDING_SIZE)
        write_atomically(folder / PROJECTION, safetensors.numpy.save(asdict(projection)))

    def _patch(self, writer: int, random: np.random.Generator) -> Array:
        pages = self.writers[writer]
        return pages[random.integers(len(pages))].random_patch(random, _DISTORTION)
