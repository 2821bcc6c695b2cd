"""The binarization engines."""

from pathlib import Path

import cv2
import numpy as np
from pydantic import Field

from oakgall.engine import Engine, NetworkEngine, Options, Task
from oakgall.geometry import Array
from oakgall.scan import Scan
from oakgall.stage import Part
from oakgall.v1.page_pb2 import Binarization, Page
from oakgall_services.binarization.tiles import find_ink

_ROWS_AT_ONCE = 512


class UNetOptions(Options):
    threshold: float = Field(default=0.5, gt=0, lt=1)
    """How sure the network must be of ink. Lower keeps fainter strokes."""


class UNetEngine(NetworkEngine[UNetOptions]):
    """A small U-Net that tells ink from stains and bleed-through."""

    options = UNetOptions
    built_in_models = Path(__file__).parent / "models"
    architecture = "oakgall.networks.unet:UNet"

    def run(self, task: Task[UNetOptions]) -> Part:
        return _part(find_ink(task.scan.positive(), self.network, task.options.threshold), task.wants_image)


class OtsuEngine(Engine[Options]):
    """One threshold for the whole page (Otsu). The fastest, for clean and evenly lit scans."""

    def run(self, task: Task[Options]) -> Part:
        grey = task.scan.positive()
        _, paper = cv2.threshold(grey, 0, 1, cv2.THRESH_BINARY | cv2.THRESH_OTSU)
        # A page of one shade has no ink, however dark it is.
        return _part((paper == 0) & bool(paper.any()), task.wants_image)


class SauvolaOptions(Options):
    window: int = Field(default=75, ge=3, le=1001)
    """The side of the neighbourhood in pixels: about the height of a line."""
    k: float = Field(default=0.2, gt=0, lt=1)
    """How far below its neighbourhood ink must lie. Lower keeps fainter strokes."""


class SauvolaEngine(Engine[SauvolaOptions]):
    """A threshold for each pixel from the mean and spread around it (Sauvola)."""

    options = SauvolaOptions

    def run(self, task: Task[SauvolaOptions]) -> Part:
        grey, side = task.scan.positive(), task.options.window | 1
        ink = np.empty(grey.shape, dtype=bool)
        for top in range(0, len(grey), _ROWS_AT_ONCE):
            above = min(top, side // 2)
            rows = grey[top - above : top + _ROWS_AT_ONCE + side // 2].astype(np.float32)
            mean = cv2.blur(rows, (side, side))
            spread = np.sqrt(np.maximum(cv2.blur(rows * rows, (side, side)) - mean * mean, 0))
            is_ink = rows < mean * (1 + task.options.k * (spread / 128 - 1))
            ink[top : top + _ROWS_AT_ONCE] = is_ink[above : above + _ROWS_AT_ONCE]
        return _part(ink, task.wants_image)


def _part(ink: Array, wants_image: bool) -> Part:
    page = Page(binarization=Binarization(ink_share=round(np.count_nonzero(ink) / ink.size, 5)))
    return Part(page, Scan((~ink).view(np.uint8) * np.uint8(255)) if wants_image else None)
