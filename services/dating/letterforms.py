"""Dating as a palaeographer does it: by the average shape of each common letter, whatever the words are."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import safetensors.numpy

from oakgall.files import write_atomically
from oakgall.geometry import Array
from oakgall.logistic import chance_of

_FILE = "letterforms.safetensors"
PATCHES = 28
# A letter that was seen this often counts for half.
_LETTERS_TO_TRUST = 3


@dataclass(frozen=True)
class Letterforms:
    """For each of the chosen letters, how often it was seen and the sum of its features."""

    counts: Array
    sums: Array
    # The chances that the writing is print, and that its script is unknown. Both are 0 if the network has no marks.
    marks: Array

    @classmethod
    def seen_in(cls, output: Array, network: Mapping[str, int], letters: Array) -> "Letterforms":
        ends = np.cumsum([network["symbols"], network.get("marks", 0)])
        logits, marks, features = np.split(output.reshape(-1, output.shape[2]), ends, axis=1)
        is_written = logits.argmax(axis=1) > 0
        chances = np.exp(logits[is_written] - logits[is_written].max(axis=1, keepdims=True))
        own = chances[:, letters] / chances.sum(axis=1, keepdims=True)
        return cls(own.sum(axis=0), own.T @ features[is_written], np.resize(chance_of(marks.mean(axis=0)), 2))

    def against(self, usual: Array) -> Array:
        """How the letters differ from their usual shapes, as a unit vector."""
        apart = ((self.sums - self.counts[:, None] * usual) / (self.counts[:, None] + _LETTERS_TO_TRUST)).ravel()
        return np.asarray(apart / (np.linalg.norm(apart) + 1e-9), np.float32)


@dataclass(frozen=True)
class Scale:
    """A linear map from letterforms to a score for each span of years, and then for each script class."""

    letters: Array
    usual: Array
    weights: Array
    offsets: Array

    @classmethod
    def load(cls, folder: Path, least_scores: int = 0) -> "Scale":
        """Scores that it does not have yet, for new script classes, are 0."""
        stored = cls(**safetensors.numpy.load_file(folder / _FILE))
        more = (0, max(0, least_scores - len(stored.offsets)))
        return replace(
            stored,
            weights=np.pad(stored.weights.astype(np.float32), ((0, 0), more)),
            offsets=np.pad(stored.offsets, more),
        )

    def save(self, folder: Path) -> None:
        arrays = asdict(self) | {"weights": self.weights.astype(np.float16, order="C")}
        write_atomically(folder / _FILE, safetensors.numpy.save(arrays))

    def scores(self, forms: Letterforms) -> Array:
        return np.asarray(forms.against(self.usual) @ self.weights + self.offsets)
