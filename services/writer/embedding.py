"""From a page's counts of stroke shapes to its embedding."""

from dataclasses import dataclass

import numpy as np

from oakgall.geometry import Array

PROJECTION = "projection.safetensors"
_CAUTION, _KINDS_OF_SCRIPT = 0.3, 16


def profile_of(counts: Array) -> Array:
    """The root of each shape's share over all patches, so that the commonest shapes do not drown the rest."""
    total = counts.astype(np.float64).sum(axis=0)
    return np.asarray(np.sqrt(total / max(total.sum(), 1e-12)))


@dataclass(frozen=True)
class Projection:
    """Shrinks the directions in which samples of one hand differ from each other."""

    mean: Array
    matrix: Array

    @classmethod
    def fit(cls, profiles: Array, writers: Array, size: int) -> "Projection":
        centred = profiles - profiles.mean(axis=0)
        within = centred.copy()
        for writer in np.unique(writers):
            within[writers == writer] -= centred[writers == writer].mean(axis=0)
        scatter = within.T @ within / len(within)
        # Regularised, as the hands to come will vary in ways that these did not.
        spreads, axes = np.linalg.eigh(
            scatter + (_CAUTION * np.trace(scatter) / len(scatter) + 1e-12) * np.eye(len(scatter))
        )
        whitening = axes / np.sqrt(spreads / spreads.min())
        variances, principal = np.linalg.eigh((centred @ whitening).T @ (centred @ whitening))
        # The few largest differences are between kinds of script, and would drown those between writers of one kind.
        ceiling = variances[-1 - min(_KINDS_OF_SCRIPT, len(np.unique(writers)) // 4)]
        principal = principal * np.sqrt(ceiling / np.maximum(variances, ceiling))
        return cls(
            profiles.mean(axis=0).astype(np.float32), (whitening @ principal[:, -size:]).astype(np.float16, order="C")
        )

    def embed(self, profile: Array) -> Array:
        vector = (profile - self.mean).astype(np.float32) @ self.matrix.astype(np.float32)
        return np.asarray(vector / (np.linalg.norm(vector) + 1e-12))
