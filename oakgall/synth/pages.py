"""Letters, pages of books, and forms."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from oakgall.geometry import Array
from oakgall.synth.pen import Run
from oakgall.synth.sheet import Sheet
from oakgall.synth.style import Style
from oakgall.v1.page_pb2 import Page

SAMPLE_TEXT = """
Take three ounces of the best oak galls and bruise them in a mortar. Let them stand in a quart of rain water for ten
days, in a warm place, and stir them every morning with a clean stick. Then strain the liquor through a linen cloth,
and add two ounces of green vitriol and one ounce of gum. The ink is pale when it leaves the pen, but it turns black in
the air within a day, and no water will wash it from the page. Keep it in a stone bottle, well stopped, and away from
the frost. If it grows too thick, thin it with a little white wine. What is written with this ink may still be read
when the writer and his house have long been forgotten.
"""


def render_page(words: Iterator[str], style: Style, random: np.random.Generator) -> tuple[Array, Page]:
    """An RGB page filled with the words, until they or the page run out, and its truth."""
    width, height = style.size
    sheet = Sheet(style, random)
    left, top = width * (0.26 if style.margin_note else 0.09), 0.1 * height
    if style.furniture:
        top = _add_furniture(sheet, words, left)
    gutter = 5 * style.x_height
    column_width = (0.91 * width - left + gutter) / style.columns - gutter
    for column in range(style.columns):
        lines = islice(sheet.hand.lines(words, column_width), int(np.ceil((0.92 * height - top) / sheet.gap)))
        sheet.write("main", lines, left + column * (column_width + gutter), top)
    if style.margin_note:
        top = random.uniform(0.15, 0.6) * height
        sheet.write("margin", islice(sheet.hand.lines(words, 0.17 * width), 3), 0.04 * width, top)
    return sheet.finish()


def _add_furniture(sheet: Sheet, words: Iterator[str], left: float) -> float:
    """A page number, and perhaps a running title, a stamp and a picture. Returns where the text may start."""
    random, (width, height) = sheet.random, sheet.style.size
    number = [[(sheet.hand if random.random() < 0.6 else sheet.press, [str(random.integers(1, 400))])]]
    sheet.write("numbering", number, random.choice([0.04, 0.9]) * width, random.uniform(0.035, 0.06) * height)
    if random.random() < 0.4:
        sheet.write("heading", islice(sheet.hand.lines(words, 0.3 * width), 1), 0.36 * width, 0.05 * height)
    if random.random() < 0.3:
        sheet.stamp(words, random.uniform(0.2, 0.8) * width, 0.955 * height, 0.038 * height)
    if random.random() < 0.25:
        bottom = random.uniform(0.25, 0.45) * height
        sheet.picture(left, 0.09 * height, random.uniform(0.55, 0.9) * width, bottom)
        return bottom + 1.5 * sheet.gap
    return 0.12 * height


def render_form(words: Iterator[str], style: Style, random: np.random.Generator) -> tuple[Array, Page]:
    """Printed lines with their gaps filled in by hand. The truth's words say which are which."""
    width, height = style.size
    sheet = Sheet(style, random)
    pens = [sheet.press, sheet.hand]

    def line() -> list[Run]:
        shares = (0.6 / (count := int(random.integers(2, 5))) + 0.4 * random.dirichlet(np.ones(count))) * 0.8 * width
        first = int(random.random() < 0.3)
        return [run for at, share in enumerate(shares) for run in next(pens[(first + at) % 2].lines(words, share), [])]

    sheet.write("main", (line() for _ in range(int(0.8 * height / sheet.gap))), 0.07 * width, 0.1 * height)
    return sheet.finish()


def passage(words: Sequence[str], random: np.random.Generator) -> Iterator[str]:
    """The words from a random place on, without end. Some become capitals or numbers, which prose has too few of."""
    position = int(random.integers(len(words)))
    while True:
        chance = random.random()
        if chance < 0.025:
            yield str(random.integers(10 ** random.integers(1, 5)) if chance < 0.017 else random.integers(1500, 1960))
        else:
            word = words[(position := position + 1) % len(words)]
            yield word.upper() if chance < 0.04 else word.capitalize() if chance < 0.08 else word


def sample_page() -> tuple[Array, Page]:
    style = Style(skew_degrees=0.8, unsteadiness=0.3, size=(1200, 1300))
    return render_page(iter(SAMPLE_TEXT.split()), style, np.random.default_rng(0))
