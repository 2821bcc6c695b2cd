"""Distributions over years."""

from dataclasses import dataclass

import numpy as np

from oakgall.geometry import Array


@dataclass(frozen=True)
class Timeline:
    """Equal spans of years, and the calibration that turns a model's scores into honest probabilities."""

    first_year: int
    span_years: int
    spans: int
    temperature: float = 1.0
    blur_years: float = 25.0

    @property
    def edges(self) -> Array:
        return self.first_year + self.span_years * np.arange(self.spans + 1)

    def shares_within(self, first: int, last: int) -> Array:
        """How much of each span lies in that range of years."""
        return np.asarray(np.diff(np.clip(self.edges, first, last + 1)) / self.span_years)

    def blurred(self, chances: Array, years: float) -> Array:
        apart = (self.edges[:-1, None] - self.edges[:-1]) / max(years, 1e-3)
        spread = chances @ np.exp(-0.5 * apart**2)
        return np.asarray(spread / spread.sum())

    def distribution(self, scores: Array, patches: int) -> Array:
        """Few patches are weaker evidence, and give a wider distribution."""
        doubt = np.sqrt(1 + 2 / patches)
        logits = scores[: self.spans].astype(np.float64) / (self.temperature * doubt)
        return self.blurred(np.exp(logits - logits.max()), self.blur_years * doubt)
