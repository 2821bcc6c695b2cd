"""The network's answer for a whole page."""

import numpy as np

from oakgall.backends import Predict
from oakgall.geometry import Array
from oakgall.tiles import Features


def find_ink(grey: Array, predict: Predict, threshold: float = 0.5) -> Array:
    """A boolean mask of the grey image's shape."""
    ink, least_logit = np.empty(grey.shape, dtype=bool), np.float32(np.log(threshold / (1 - threshold)))
    for place, logits in Features(grey).outputs(predict):
        ink[place] = logits[0] > least_logit
    return ink
