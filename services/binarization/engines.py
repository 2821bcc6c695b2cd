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
from oakgall_services.binarization.ink import find_ink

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
        return _part(_sauvola(task.scan.positive(), task.options), task.wants_image)


class ISauvolaEngine(Engine[SauvolaOptions]):
    """Sauvola's result, less every blot that has no sharp edge (ISauvola). It drops stains and most bleed-through."""

    options = SauvolaOptions

    def run(self, task: Task[SauvolaOptions]) -> Part:
        grey, around = task.scan.positive(), np.ones((3, 3), np.uint8)
        count, blots = cv2.connectedComponents(_sauvola(grey, task.options).view(np.uint8))
        lightest, darkest = cv2.dilate(grey, around), cv2.erode(grey, around)
        contrast = cv2.divide(lightest - darkest, cv2.addWeighted(lightest, 0.5, darkest, 0.5, 0), scale=127.5)
        is_sharp = cv2.threshold(contrast, 0, 1, cv2.THRESH_OTSU)[1].view(bool)
        is_kept = np.zeros(count, dtype=bool)
        is_kept[blots[is_sharp]] = True
        is_kept[0] = False
        return _part(is_kept[np.asarray(blots)], task.wants_image)


def _sauvola(grey: Array, options: SauvolaOptions) -> Array:
    ink, side = np.empty(grey.shape, dtype=bool), options.window | 1
    for top in range(0, len(grey), _ROWS_AT_ONCE):
        above = min(top, side // 2)
        rows = grey[top - above : top + _ROWS_AT_ONCE + side // 2].astype(np.float32)
        mean = cv2.blur(rows, (side, side))
        spread = np.sqrt(np.maximum(cv2.blur(rows * rows, (side, side)) - mean * mean, 0))
        is_ink = rows < mean * (1 + options.k * (spread / 128 - 1))
        ink[top : top + _ROWS_AT_ONCE] = is_ink[above : above + _ROWS_AT_ONCE]
    return ink


def _part(ink: Array, wants_image: bool) -> Part:
    page = Page(binarization=Binarization(ink_share=round(np.count_nonzero(ink) / ink.size, 5)))
    return Part(page, Scan((~ink).view(np.uint8) * np.uint8(255)) if wants_image else None)
