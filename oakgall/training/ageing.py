"""The ways in which pages get worse, for the networks that learn to see through them.

Each function gives a square of factors, by which a page's grey values are multiplied.
"""

import cv2
import numpy as np

from oakgall.geometry import Array


class Ageing:
    def __init__(self, side: int, random: np.random.Generator) -> None:
        self.side, self.random = side, random

    def clouds(self, across: int, down: int = 0) -> Array:
        """Smooth noise around 0, with that many cells."""
        cells = self.random.standard_normal((down or across, across), dtype=np.float32)
        return cv2.resize(cells, (self.side, self.side), interpolation=cv2.INTER_CUBIC)

    def window_of(self, *planes: Array, zoom: float, degrees: float) -> list[Array]:
        """The same random square of each plane, mirrored where it passes the edge."""
        centre = np.rint(self.random.uniform(0.2, 0.8, 2) * planes[0].shape[::-1])
        affine: Array = cv2.getRotationMatrix2D(centre.tolist(), degrees, zoom)
        affine[:, 2] += self.side / 2 - centre
        sources = (cv2.GaussianBlur(each, (0, 0), 0.35 / zoom) if zoom < 0.7 else each for each in planes)
        size = (self.side, self.side)
        return [
            cv2.warpAffine(each, affine, size, borderMode=cv2.BORDER_REFLECT).astype(np.float32) for each in sources
        ]

    def showing_through(self, ink: Array, strength: float) -> Array:
        """`ink`, from 0 to 1, as it looks from the other side of the leaf."""
        blurred = cv2.GaussianBlur(ink[:, ::-1], (0, 0), self.random.uniform(0.7, 3))
        return 1 - blurred * np.clip(strength * (1 + self.random.uniform(0, 0.35) * self.clouds(12)), 0, 0.8)

    def stains(self) -> Array:
        random = self.random
        if random.random() < 0.5:
            shape = np.clip((self.clouds(5) + 0.25 * self.clouds(40) - 0.7) * random.uniform(1, 12), 0, 1)
        else:
            # Foxing and mould.
            spots = self.clouds(int(random.integers(15, 70))) + 0.3 * self.clouds(150) + 0.4 * self.clouds(5)
            shape = np.clip((spots - random.uniform(0.8, 2)) * random.uniform(0.5, 2), 0, 1)
        return 1 - random.uniform(0.15, 0.65) * shape

    def fibres(self, strength: float) -> Array:
        """The crossed fibres of papyrus, and its cracks."""
        random, fine = self.random, int(self.random.integers(90, 300))
        weave = self.clouds(14, fine) + random.random() * self.clouds(fine, 14) + random.random() * self.clouds(fine)
        cracks = np.clip(np.maximum(self.clouds(8, 150), self.clouds(150, 6)) - 2, 0, 0.5) * random.random()
        return np.asarray((1 + strength * weave) * (1 - cracks))

    def ruling(self, strength: float) -> Array:
        """Lined or squared paper."""
        lines: Array = np.zeros((self.side, self.side), np.float32)
        gap = int(self.random.integers(18, 90))
        lines[self.random.integers(gap) :: gap] = 1
        lines[:, self.random.integers(gap) :: gap] += self.random.random() < 0.5
        lines = cv2.GaussianBlur(
            self.window_of(lines, zoom=1, degrees=self.random.normal(0, 1))[0], (0, 0), self.random.uniform(0.5, 1.5)
        )
        return np.asarray(1 - strength * np.minimum(lines / np.percentile(lines[::3, ::3], 99.5).clip(min=0.1), 1))

    def shadow(self) -> Array:
        return np.exp(-np.abs(self.clouds(int(self.random.integers(2, 5)))) * self.random.uniform(0, 0.35))

    def scanned(self, grey: Array, grain: float) -> Array:
        """Eight bits, with grain, and often saved as a JPEG."""
        noise = self.clouds(self.side // int(self.random.choice([1, 1, 1, 2])))
        pixels: Array = np.clip(grey + grain * noise + 0.5, 0, 255).astype(np.uint8)
        if self.random.random() < 0.5:
            saved = cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, int(self.random.integers(45, 96))))[1]
            return np.asarray(cv2.imdecode(saved, cv2.IMREAD_GRAYSCALE))
        return pixels
