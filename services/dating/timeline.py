"""Distributions over years."""

from dataclasses import dataclass

import numpy as np

from oakgall.geometry import Array
from oakgall.v1.page_pb2 import Dating

_INTERVAL = (0.1, 0.9)


@dataclass(frozen=True)
class Timeline:
    """Equal spans of years, and the calibration that turns a network's votes into honest probabilities."""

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

    def distribution(self, logits: Array) -> Array:
        """From the logits of a page's patches. Few patches are weaker evidence, and give a wider distribution."""
        doubt = np.sqrt(1 + 2 / len(logits))
        pooled = logits.astype(np.float64).mean(axis=0) / (self.temperature * doubt)
        return self.blurred(np.exp(pooled - pooled.max()), self.blur_years * doubt)

    def dating(self, distribution: Array) -> Dating:
        cumulative = np.concatenate([[0], distribution.cumsum()])
        earliest, year, latest = (
            np.rint(np.interp((_INTERVAL[0], 0.5, _INTERVAL[1]), cumulative, self.edges)).astype(int).tolist()
        )
        return Dating(year=year, earliest=earliest, latest=latest)
