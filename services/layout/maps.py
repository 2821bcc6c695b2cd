"""What the layout network sees and predicts. Training and the engine both go by this."""

import numpy as np

from oakgall.geometry import Array

# The network's maps have half the resolution of its input.
STRIDE = 2
SIDE_MULTIPLE = 32
# The height of a line (ascent plus descent) that the network works best at, in input pixels.
LINE_SIZE = 21.0

# Channels: a baseline's logit; the logit of a gap beyond a line's end; the logarithms of the ascent and descent over
# LINE_SIZE / 2; the reading direction as a unit vector; and then one logit for each of the model's types.
BASELINE, GAP, ASCENT, DESCENT, FORWARD_X, FORWARD_Y, FIRST_TYPE = range(7)
TYPES = ("main", "margin", "heading", "numbering", "drop_capital", "table")
FIGURE_TYPES = [TYPES.index(name) for name in ("table", "numbering")]
# For these types the logit says whether a pixel is inside such a region. The others share a softmax, for lines.
AREAS = ("illustration", "stamp")


def shades_of(grey: Array, step: int = 4) -> tuple[float, float]:
    """Of the darkest ink and of the paper, judged by pixels that far apart."""
    darkest, paper = np.percentile(grey[::step, ::step], (1, 70)).tolist()
    return darkest, paper


def to_input(grey: Array, darkest: float, paper: float) -> Array:
    """Ink as positive values over paper at about 0, with the page's contrast evened out."""
    return np.asarray((np.float32(paper) - grey) / np.float32(max(paper - darkest, 60) / 2), dtype=np.float32)
