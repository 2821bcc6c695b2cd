"""Pages as bags of bare-ink patches, for the networks that look at the hand."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from oakgall.geometry import Array
from oakgall.hands import PATCH_WIDTH, bare_ink, to_patches
from oakgall.training.corpus import Sample
from oakgall.training.lines import TrainingLine, load_lines, warp, wear


@dataclass(frozen=True)
class HandPage:
    sample: Sample
    lines: list[TrainingLine]

    def random_patch(self, random: np.random.Generator, strength: float) -> Array:
        """One distorted patch. Slant is part of a hand, so telling hands apart needs a low `strength`."""
        stretch = np.exp(random.normal(0, 0.12))
        needed = round(PATCH_WIDTH / stretch)
        pieces: list[Array] = []
        while sum(piece.shape[1] for piece in pieces) < needed:
            strip = self.lines[random.integers(len(self.lines))].tall_strip
            start = random.integers(max(1, strip.shape[1] - needed))
            pieces.append(strip[:, start : start + needed])
        patch = warp(np.hstack(pieces)[:, :needed], PATCH_WIDTH, random, strength, zoom=float(1 / stretch))
        return bare_ink(wear(patch, random), random.normal(0, 14))

    def patches(self, lines: int) -> Array | None:
        """Undistorted patches of that many lines, as the service would see them."""
        longest = sorted(self.lines, key=lambda line: -line.strip.shape[1])[: max(lines, len(self.lines) // 2)]
        return to_patches([bare_ink(line.strip) for line in longest[:: max(1, len(longest) // lines)][:lines]])


def load_hand_pages(samples: Sequence[Sample]) -> list[HandPage]:
    pages = [
        HandPage(sample, list(lines)) for sample, lines in groupby(load_lines(samples), key=lambda line: line.sample)
    ]
    return [page for page in pages if page.patches(3) is not None]
