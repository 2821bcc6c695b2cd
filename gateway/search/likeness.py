"""Comparing words by the shape of their strokes, and learning a word's shape from its labels."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from oakgall.geometry import Array
from oakgall_gateway.search.lattices import LINE_END
from oakgall_gateway.search.tracks import Spot

Method = Literal["recogniser", "nearest_neighbour", "nearest_centroid", "classifier"]

_FEATURES = 32
_LABELS_FOR_A_CLASSIFIER = 10
# The likeness that the classifier aims at for a confirmed word; for a rejected one it is 0.
_CONFIRMED_LIKENESS = 0.7
_RIDGE = 1.0
_STRETCHES = (0.8, 0.9, 1.0, 1.11, 1.25)
_FEWEST_COLUMNS, _MOST_COLUMNS = 3, 64


def columns_of(strokes: bytes) -> Array:
    return np.frombuffer(strokes or bytes(_FEATURES), np.int8).reshape(-1, _FEATURES)


def width_of(strokes: bytes, spot: Spot) -> float:
    """In columns."""
    return len(strokes) / _FEATURES * (min(spot.end, LINE_END) - spot.start) / LINE_END


def _resampled(columns: Array, first: float, last: float, count: int) -> Array:
    at = np.clip(first + (np.arange(count) + 0.5) * ((last - first) / count) - 0.5, 0, len(columns) - 1)
    below = at.astype(int)
    share = (at - below).astype(np.float32)[:, None]
    return np.asarray(columns[below] * (1 - share) + columns[np.minimum(below + 1, len(columns) - 1)] * share)


def _unit(vector: Array) -> Array:
    return np.asarray(vector / (np.linalg.norm(vector) + 1e-6))


def vector_of(strokes: bytes, spot: Spot, count: int) -> Array:
    """The spot's strokes, stretched to `count` columns, as a unit vector."""
    columns = columns_of(strokes)
    first, last = (len(columns) * min(place, LINE_END) / LINE_END for place in (spot.start, spot.end))
    return _unit(_resampled(columns, first, last, count).ravel())


class Learner:
    """What a word looks like. The method follows from the number of its labels, of which one must be a confirmation."""

    def __init__(self, confirmed: Sequence[tuple[bytes, Spot]], rejected: Sequence[tuple[bytes, Spot]] = ()) -> None:
        self._width = max(_FEWEST_COLUMNS, float(np.median([width_of(*each) for each in confirmed])))
        self._count = min(round(self._width), _MOST_COLUMNS)
        examples = self._vectors([*confirmed, *rejected])
        self._direction = _unit(examples[: len(confirmed)].mean(axis=0))
        self.method: Method = "nearest_neighbour" if len(confirmed) == 1 else "nearest_centroid"
        if rejected and len(examples) >= _LABELS_FOR_A_CLASSIFIER:
            # Least squares, drawn towards the centroid and not towards nothing, so that a few labels cannot do harm.
            self.method = "classifier"
            missed = _CONFIRMED_LIKENESS * (np.arange(len(examples)) < len(confirmed)) - examples @ self._direction
            weights = np.linalg.solve(examples @ examples.T + _RIDGE * np.eye(len(examples)), missed)
            self._direction = (self._direction + weights @ examples).astype(np.float32)

    def likeness(self, words: Sequence[tuple[bytes, Spot]]) -> Array:
        """About 0 for unrelated words, and 1 for the same strokes."""
        return np.asarray(self._vectors(words) @ self._direction)

    def look_through(self, keys: Sequence[int], strokes: Sequence[bytes]) -> Iterator[tuple[float, Spot]]:
        """The stretches of these lines that are like the word, wherever they start, best first. They may overlap."""
        columns = columns_of(b"".join(strokes)).astype(np.float32)
        sizes = np.array([len(each) // _FEATURES for each in strokes])
        ends = sizes.cumsum()
        room = np.repeat(ends, sizes) - np.arange(ends[-1])
        energy = np.concatenate([[0], np.einsum("ij,ij->i", columns, columns).cumsum(dtype=float)])
        best, widths = np.full(len(room), -1.0), np.zeros(len(room), int)
        for width in sorted({round(self._width * stretch) for stretch in _STRETCHES}):
            if (count := len(room) - width + 1) < 1:
                continue
            pattern = _unit(_resampled(self._direction.reshape(-1, _FEATURES), 0, self._count, width))
            sums = np.zeros(count, np.float32)
            for offset, products in enumerate(pattern @ columns.T):
                sums += products[offset : offset + count]
            alike = sums / np.sqrt(energy[width:] - energy[:count] + 1)
            is_better = np.flatnonzero((alike > best[:count]) & (room[:count] >= width))
            best[is_better], widths[is_better] = alike[is_better], width
        peaks = np.flatnonzero((best > 0) & (best > np.roll(best, 1)) & (best >= np.roll(best, -1)))
        for peak in peaks[np.argsort(-best[peaks], kind="stable")].tolist():
            line = int(ends.searchsorted(peak, side="right"))
            first = int(sizes[line] - room[peak])
            start, end = (int(LINE_END * column // sizes[line]) for column in (first, first + widths[peak]))
            yield float(best[peak]), Spot(keys[line], start, max(end, start + 1))

    def _vectors(self, words: Sequence[tuple[bytes, Spot]]) -> Array:
        return np.array([vector_of(*each, self._count) for each in words]).reshape(-1, self._count * _FEATURES)
