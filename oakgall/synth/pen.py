"""A font at one size and slant, which breaks words into lines and draws them."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from oakgall.bidi import is_right_to_left, visual_order
from oakgall.errors import BadInput
from oakgall.geometry import Array
from oakgall.page import HANDWRITTEN, PRINTED

FONT_SUFFIXES = (".ttf", ".otf", ".woff", ".woff2")
_MOST_WORDS_SKIPPED = 500


class Pen:
    def __init__(
        self, font: Path | None, x_height: float, random: np.random.Generator, slant: float, unsteadiness: float | None
    ) -> None:
        """A pen without `unsteadiness` is a press."""
        self.x_height, self.random, self.slant, self.unsteadiness = x_height, random, slant, unsteadiness or 0.0
        self.production = PRINTED if unsteadiness is None else HANDWRITTEN
        trial = _load_font(font, 100)
        # Flourished scripts have a small x-height for their size; their capitals must still fit between the lines.
        own = max(-trial.getbbox("x", anchor="ls")[1], -trial.getbbox("Hdl", anchor="ls")[1] / 2.3, 1)
        is_latin = bytes(trial.getmask("x")) != bytes(trial.getmask("\U0010fffd"))
        self.font = _load_font(font, round(100 * x_height / (own if is_latin else 45)))
        self.space = max(self.font.getlength(" "), 0.7 * x_height) * random.uniform(0.9, 1.5)
        rise, drop = -self.font.getbbox("dhl", anchor="ls")[1], self.font.getbbox("gpy", anchor="ls")[3]
        self.ascent = (rise if is_latin else 1.7 * x_height) + 0.3 * x_height
        self.descent = 0.7 * (drop if is_latin else x_height) + 0.3 * x_height
        self._missing_glyph = bytes(self.font.getmask("\U0010fffd"))
        self._has_glyph: dict[str, bool] = {}

    def lines(self, words: Iterator[str], width: float) -> Iterator[list["Run"]]:
        line: list[str] = []
        used, skipped = 0.0, 0
        for word in words:
            length = self.font.getlength(word)
            if length > width or not self.can_draw(word):
                if (skipped := skipped + 1) > _MOST_WORDS_SKIPPED:
                    break
                continue
            if used + length > width:
                yield [(self, line)]
                line, used = [], 0.0
            line.append(word)
            used, skipped = used + length + self.space, 0
        if line:
            yield [(self, line)]

    def can_draw(self, text: str) -> bool:
        for letter in set(text) - self._has_glyph.keys():
            self._has_glyph[letter] = bytes(self.font.getmask(letter)) != self._missing_glyph
        return all(map(self._has_glyph.get, text))


Run = tuple[Pen, list[str]]


@dataclass(frozen=True)
class DrawnLine:
    ink: Array
    # The baseline starts at column `reach` of row `reach`.
    reach: int
    length: float


def draw_line(runs: Sequence[Run]) -> DrawnLine:
    reach = round(4 * max(pen.x_height for pen, _ in runs))
    words = [(pen, word) for pen, own in runs for word in own]
    texts = [word for _, word in words]
    order = visual_order(texts) if is_right_to_left(" ".join(texts)) else range(len(words))
    width = 2 * reach + round(1.2 * sum(pen.font.getlength(word) + pen.space for pen, word in words))
    ink, x, end = np.zeros((2 * reach, width), np.uint8), 0.0, 0.0
    for pen, word in (words[index] for index in order):
        length = pen.font.getlength(word)
        layer = Image.new("L", (2 * reach + round(length), 2 * reach))
        ImageDraw.Draw(layer).text((reach, reach), word, fill=255, font=pen.font, anchor="ls")
        # No two words of a hand have quite the same size, slope and slant.
        wide, tall, slope, lean, drift = pen.random.normal(0, pen.unsteadiness, 5).clip(-2, 2) * (
            0.08,
            0.08,
            0.015,
            0.06,
            0.07,
        )
        shape = np.array([[1 + wide, -pen.slant - lean], [slope, 1 + tall]])
        start = (reach + x % 1, reach + drift * pen.x_height - slope * length / 2)
        area = ink[:, int(x) : int(x) + round(1.2 * layer.width)]
        placed = cv2.warpAffine(
            np.asarray(layer), np.column_stack([shape, start - shape @ (reach, reach)]), area.shape[::-1]
        )
        np.maximum(area, placed, out=area)
        end = x + length * (1 + wide)
        x = end + pen.space
    return DrawnLine(ink[:, : 2 * reach + round(end)], reach, end)


@lru_cache(maxsize=256)
def _load_font(path: Path | None, size: int) -> ImageFont.FreeTypeFont:
    if path is None:
        font = ImageFont.load_default(size)
        assert isinstance(font, ImageFont.FreeTypeFont)
        return font
    try:
        return ImageFont.truetype(io.BytesIO(path.read_bytes()), size)
    except OSError as error:
        raise BadInput(f"{path} is not a usable font: {error}") from None
