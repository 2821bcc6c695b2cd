"""Images of single lines, boxed as loosely as other tools box them."""

from collections.abc import Iterator

import numpy as np

from oakgall.geometry import Array
from oakgall.synth.paper import on_paper
from oakgall.synth.pen import Pen, draw_line
from oakgall.synth.style import Style


def render_line(words: Iterator[str], style: Style, random: np.random.Generator) -> tuple[Array, str] | None:
    """A line's RGB image and its text; None if the font can draw none of the words."""
    slant, unsteadiness = (0, None) if style.is_printed else (style.slant, style.unsteadiness)
    pen = Pen(style.font, style.x_height, random, slant, unsteadiness)
    runs = next(pen.lines(words, random.uniform(15, 50) * style.x_height), None)
    if runs is None:
        return None
    drawn = draw_line(runs)
    above, below, beside = np.rint((pen.ascent, pen.descent, 0) + random.uniform(0, 0.6, 3) * style.x_height).astype(
        int
    )
    ink, gap = drawn.ink.astype(np.float32) / 255, round(random.uniform(0.95, 1.5) * (pen.ascent + pen.descent))
    # The lines above and below reach into the box.
    own = ink.copy()
    np.maximum(ink[gap:], np.roll(own[:-gap], random.integers(ink.shape[1]), axis=1), out=ink[gap:])
    np.maximum(ink[:-gap], np.roll(own[gap:], random.integers(ink.shape[1]), axis=1), out=ink[:-gap])
    box = ink[max(0, drawn.reach - above) : drawn.reach + below, drawn.reach - beside - 4 : beside + 4 - drawn.reach]
    return on_paper(np.ascontiguousarray(box), style.wear, random), " ".join(runs[0][1])
