"""A decoded page image, and the views of it that stages share."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from oakgall.geometry import Array


@dataclass(eq=False)
class Scan:
    """Eight-bit pixels of shape (height, width) or (height, width, 3) in RGB order."""

    pixels: Array
    dpi: float = 0.0
    # What `is_negative` returns, if that is known already.
    negative: bool | None = None
    # Not functools.cached_property: before Python 3.12 it holds one lock for all instances.
    _grey: "Scan | None" = field(default=None, repr=False)
    _halvings: list[Array] = field(default_factory=list, repr=False)

    @property
    def width(self) -> int:
        return int(self.pixels.shape[1])

    @property
    def height(self) -> int:
        return int(self.pixels.shape[0])

    def grey(self) -> "Scan":
        if self.pixels.ndim == 2:
            return self
        if self._grey is None:
            self._grey = Scan(cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY), self.dpi, self.negative)
        return self._grey

    def is_negative(self) -> bool:
        """Whether the writing is lighter than its ground, as on a microfilm negative."""
        grey = self.grey()
        if grey.negative is None:
            grey.negative = _has_light_strokes(grey.pixels)
        return grey.negative

    def positive(self, halvings: int = 0) -> Array:
        """Dark writing on a light ground, in grey, with its sides halved that many times."""
        grey = self.grey()
        if not grey._halvings:
            grey._halvings.append(255 - grey.pixels if self.is_negative() else grey.pixels)
        while len(grey._halvings) <= halvings:
            grey._halvings.append(halve(grey._halvings[-1]))
        return grey._halvings[halvings]

    def scaled(self, factor: float) -> Array:
        """The positive at any scale, reduced without aliasing."""
        source = self.positive(max(0, int(-np.log2(factor) + 0.25)))
        return cv2.resize(source, (max(1, round(self.width * factor)), max(1, round(self.height * factor))))


def halve(pixels: Array) -> Array:
    """Average blocks of two by two. An odd last row or column is dropped, which keeps OpenCV's fast path."""
    height, width = max(1, pixels.shape[0] // 2), max(1, pixels.shape[1] // 2)
    return cv2.resize(pixels[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)


def _has_light_strokes(grey: Array) -> bool:
    # Strokes are what a median removes. It keeps long edges, so a dark surround does not count.
    step = max(1, round((grey.size / 200_000) ** 0.5))
    sample = np.ascontiguousarray(grey[::step, ::step])
    window = 15 if min(sample.shape) > 200 else 51
    ground = cv2.medianBlur(sample, window)
    lighter, darker = cv2.subtract(sample, ground), cv2.subtract(ground, sample)
    cubes = np.arange(256.0) ** 3
    light, dark = (float(np.bincount(side.ravel(), minlength=256) @ cubes) for side in (lighter, darker))
    return light > 3 * dark + 50 * sample.size
