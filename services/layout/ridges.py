"""From the network's maps to lines: one for each ridge of the baseline map."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import cv2
import numpy as np

from oakgall import geometry
from oakgall.geometry import Array
from oakgall.logistic import chance_of
from oakgall_services.layout import maps

# A ridge holds together down to the first level. Where that tangles it with a neighbour, the next is tried.
_LEVELS = (0.12, 0.2, 0.3, 0.4, 0.5, 0.6)
_CREST, _GAP_WEIGHT = 0.3, 1.3
# In line heights: how far a ridge's points may scatter about its baseline.
_THICKEST = 0.25
_LEAST_PIXELS, _SHORTEST = 5, 0.3
# A weak ridge of many line heights is no accident, but faded ink or a script that the network hardly knows.
_SHORT_AND_LONG, _SURE = (4, 8), (0.56, 0.42)
# The ridge of a figure is never as strong as a line's. It is believed where figures are to be expected.
_SURE_IF_SHORT, _EXPECTS_SHORT = 0.38, 0.8
# A ridge fades out before the writing does, by about this many line heights.
_SHORTFALL = 0.12


@dataclass(frozen=True)
class FoundLine:
    baseline: Array
    ascent: float
    descent: float
    # The predicted reading direction. Its length, up to 1, says how sure the network is.
    forward: Array
    # By the model's types; those that are areas have 0.
    type_chances: Array

    @property
    def size(self) -> float:
        return self.ascent + self.descent

    @cached_property
    def length(self) -> float:
        return geometry.length_of(self.baseline)

    def mapped(self, affine: Array) -> "FoundLine":
        scale = float(np.sqrt(abs(np.linalg.det(affine[:, :2]))))
        return replace(
            self,
            baseline=geometry.transform(self.baseline, affine),
            ascent=self.ascent * scale,
            descent=self.descent * scale,
            forward=affine[:, :2] @ self.forward / scale,
        )


def usual_size(lines: list[FoundLine]) -> float:
    """The median over all writing, so that a hundred specks do not outvote ten lines."""
    ordered = sorted(lines, key=lambda line: line.size)
    lengths = np.cumsum([line.length for line in ordered])
    return ordered[int(np.searchsorted(lengths, lengths[-1] / 2))].size


def trace(output: Array, is_area: Array) -> list[FoundLine]:
    """In the network's input pixels."""
    ridge, gap = chance_of(output[: maps.ASCENT])
    heights = ridge - _GAP_WEIGHT * gap
    lines, waiting = [], [(pixels, 1) for pixels in _components(heights > _LEVELS[0])]
    while waiting:
        pixels, level = waiting.pop()
        rows, columns = pixels.T
        is_crest = heights[rows, columns] > _CREST
        if np.count_nonzero(is_crest) < _LEAST_PIXELS:
            continue
        values, strengths = output[:, rows, columns].T, ridge[rows, columns]
        values[:, maps.FIRST_TYPE :] -= 1e3 * is_area
        line, scatter = _fit((pixels[:, ::-1] + 0.5) * maps.STRIDE, strengths, values)
        if scatter > _THICKEST * line.size and level < len(_LEVELS):
            corner, higher = pixels.min(axis=0), np.zeros(np.ptp(pixels, axis=0) + 1, bool)
            higher[*(pixels - corner).T] = heights[rows, columns] > _LEVELS[level]
            waiting += [(part + corner, level + 1) for part in _components(higher)]
        elif _is_believed(line, strengths[is_crest].mean()):
            lines.append(line)
    return lines


def _components(mask: Array) -> list[Array]:
    """The rows and columns of each."""
    count, labels = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
    places = np.flatnonzero(mask)
    owners = labels.ravel()[places]
    order = np.argsort(owners, kind="stable")
    pixels = np.column_stack(np.divmod(places[order], mask.shape[1]))
    return [pixels[start:end] for start, end in pairwise(np.searchsorted(owners[order], np.arange(1, count + 1)))]


def _fit(points: Array, strengths: Array, values: Array) -> tuple[FoundLine, float]:
    """The line along a ridge, and how far the ridge's points scatter about it."""
    weights = strengths / strengths.sum()
    means = weights @ values
    ascent, descent = (np.exp(means[maps.ASCENT : maps.FORWARD_X].clip(-3, 3)) * maps.LINE_SIZE / 2).tolist()
    size, forward = ascent + descent, means[maps.FORWARD_X : maps.FIRST_TYPE].astype(np.float64)
    centre = weights @ points
    spreads, axes = np.linalg.eigh((points - centre).T * weights @ (points - centre))
    # A short ridge has no axis of its own, so the predicted direction stands in.
    axis = axes[:, 1] * np.copysign(1, axes[:, 1] @ forward) if spreads[1] > 6 * spreads[0] else forward
    frame = np.stack([axis, geometry.upward(axis)]) / (np.hypot(*axis) + 1e-9)
    along, across = frame @ (points - centre).T
    first, last = along.min() - 1, along.max() + 1
    sections = ((along - first) / (last - first) * max(1, (last - first) // (1.5 * size))).astype(int)
    mass = np.bincount(sections, weights)
    knots, heights = (np.bincount(sections, weights * each)[mass > 0] / mass[mass > 0] for each in (along, across))
    stops = np.concatenate([[first - _SHORTFALL * size], knots, [last + _SHORTFALL * size]])
    baseline = np.column_stack([stops, np.interp(stops, knots, heights)]) @ frame + centre
    chances = np.exp(means[maps.FIRST_TYPE :] - means[maps.FIRST_TYPE :].max())
    # The worst section counts, since two lines may share a ridge for only a part of their length.
    squares = np.bincount(sections, weights * (across - np.interp(along, knots, heights)) ** 2)
    scatter = float(np.sqrt((squares[mass > 0] / mass[mass > 0]).max()))
    return FoundLine(baseline, ascent, descent, forward, chances / chances.sum()), scatter


def _is_believed(line: FoundLine, strength: float) -> bool:
    extent = line.length / line.size - 2 * _SHORTFALL
    if extent < _SHORTEST:
        return False
    if line.type_chances[maps.FIGURE_TYPES].sum() >= _EXPECTS_SHORT:
        return strength >= _SURE_IF_SHORT
    return bool(strength >= np.interp(extent, _SHORT_AND_LONG, _SURE))
