"""Apply the restorer's findings to a page, in grey or in colour."""

import cv2
import numpy as np

from oakgall.backends import Predict
from oakgall.geometry import Array
from oakgall.tiles import PAPER_RATIO, Features

# A stroke may get this many times darker than the trace of it in the scan, and no more.
_MOST_DEEPENING = 8
_FAINTEST_TRACE = 0.005
# Some of the scan is kept, since the network's strokes alone lack the hairlines that it was unsure of.
_OWN_SHARE = 0.45


def restored(pixels: Array, predict: Predict, strokes: bool) -> Array:
    """Without what shows through from the other side. With `strokes`, also with its own strokes made whole."""
    features = Features(pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
    result = np.empty_like(pixels)
    # Ink is never lighter than the paper, so the light side shows how deep mere grain goes.
    middle, light = np.percentile(cv2.blur(features.ratio, (3, 3))[::7, ::7], (60, 95))
    faintest = np.float32(_FAINTEST_TRACE + 1.5 * (light - middle) / PAPER_RATIO)
    for place, (ink, verso) in features.outputs(predict):
        grey, paper = features.grey[place], features.paper[place]
        wanted = np.minimum(grey / (1 - np.clip(verso, 0, 0.8)), np.maximum(paper, grey))
        if strokes:
            smooth = cv2.erode(cv2.blur(features.ratio[place], (3, 3)), np.ones((5, 5), np.uint8))
            trace = np.maximum(1 - faintest - smooth * np.float32(1 / PAPER_RATIO), 0)
            redrawn = paper * (1 - np.clip(ink, -0.3, np.minimum(_MOST_DEEPENING * trace, 1)))
            wanted = cv2.addWeighted(redrawn, 1 - _OWN_SHARE, wanted, _OWN_SHARE, 0)
        # One gain for all three channels, so that hues stay as they are.
        gain = wanted / np.maximum(grey, 1)
        result[place] = cv2.multiply(
            pixels[place], gain if pixels.ndim == 2 else cv2.merge([gain] * 3), dtype=cv2.CV_8U
        )
    return result
