"""Where the leaf lies in a scan that also shows the scanner's bed."""

import cv2
import numpy as np

from oakgall.geometry import Array, rectangle
from oakgall.scan import Scan

_WORKING_SIDE = 500
_LEAST_SHARE = 0.15


def leaf_outline(scan: Scan) -> Array:
    """Points around all that is not a dark surround, or the image's corners if there is none."""
    factor = min(1.0, _WORKING_SIDE / max(scan.width, scan.height))
    # Closing takes the writing out, and opening the thin rulers and labels that lie on the bed.
    paper = cv2.morphologyEx(scan.scaled(factor), cv2.MORPH_CLOSE, np.ones((7, 7), np.uint8))
    is_light = paper > 0.5 * np.percentile(paper, 90)
    leaf = cv2.morphologyEx(is_light.view(np.uint8), cv2.MORPH_OPEN, np.ones((9, 9), np.uint8))
    if leaf.mean() < _LEAST_SHARE:
        return rectangle(0, 0, scan.width - 1, scan.height - 1)
    hull = cv2.convexHull(cv2.findNonZero(cv2.dilate(leaf, np.ones((5, 5), np.uint8)))).reshape(-1, 2)
    return np.asarray(hull * (scan.width - 1, scan.height - 1) / np.maximum(np.array(leaf.shape[::-1]) - 1, 1))
