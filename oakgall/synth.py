"""Render pages whose truth is known, from any text and fonts: for training, tests and the sample."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from oakgall import geometry
from oakgall.errors import BadInput
from oakgall.geometry import Array
from oakgall.page import text_of
from oakgall.v1.page_pb2 import Page, Point

FONT_SUFFIXES = (".ttf", ".otf", ".woff", ".woff2")
SAMPLE_TEXT = """
Take three ounces of the best oak galls and bruise them in a mortar. Let them stand in a quart of rain water for ten
days, in a warm place, and stir them every morning with a clean stick. Then strain the liquor through a linen cloth,
and add two ounces of green vitriol and one ounce of gum. The ink is pale when it leaves the pen, but it turns black in
the air within a day, and no water will wash it from the page. Keep it in a stone bottle, well stopped, and away from
the frost. If it grows too thick, thin it with a little white wine. What is written with this ink may still be read
when the writer and his house have long been forgotten.
"""

Font = ImageFont.FreeTypeFont


@dataclass(frozen=True)
class Style:
    """How a page looks. The defaults give a clean, upright letter."""

    font: Path | None = None
    x_height: int = 16
    line_gap: float = 3.6
    columns: int = 1
    slant: float = 0.0
    skew_degrees: float = 0.0
    unsteadiness: float = 0.0
    wear: float = 0.2
    margin_note: bool = False
    size: tuple[int, int] = (1200, 1500)

    @classmethod
    def drawn(cls, fonts: Sequence[Path], random: np.random.Generator) -> "Style":
        columns = 1 + int(random.random() < 0.15)
        return cls(
            font=fonts[int(random.integers(len(fonts)))] if fonts else None,
            x_height=int(random.integers(11, 15 if columns > 1 else 20)),
            line_gap=random.uniform(3.0, 5.2),
            columns=columns,
            slant=random.normal(0.05, 0.15) * (random.random() < 0.5),
            skew_degrees=random.normal(0, 1.0),
            unsteadiness=random.random(),
            wear=random.random(),
            margin_note=columns == 1 and random.random() < 0.25,
        )


def render_page(words: Iterator[str], style: Style, random: np.random.Generator) -> tuple[Array, Page]:
    """An RGB page filled with the words, until they or the page run out, and its truth."""
    width, height = style.size
    sheet = _Sheet(style, random)
    left = width * (0.26 if style.margin_note else 0.09)
    gutter = 5 * style.x_height
    column_width = (0.91 * width - left + gutter) / style.columns - gutter
    for column in range(style.columns):
        sheet.write_block(
            "main", words, left + column * (column_width + gutter), 0.1 * height, column_width, 0.92 * height
        )
    if style.margin_note:
        top = random.uniform(0.15, 0.6) * height
        sheet.write_block("margin", words, 0.04 * width, top, 0.17 * width, top + 2.5 * style.line_gap * style.x_height)
    sheet.page.text = text_of(sheet.page)
    ink = cv2.warpAffine(np.asarray(sheet.ink), sheet.turn, style.size).astype(np.float32) / 255
    return _on_paper(ink, style, random), sheet.page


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


class _Sheet:
    def __init__(self, style: Style, random: np.random.Generator) -> None:
        self.style, self.random = style, random
        self.page = Page(width=style.size[0], height=style.size[1])
        self.ink = Image.new("L", style.size)
        self.turn = cv2.getRotationMatrix2D((style.size[0] / 2, style.size[1] / 2), style.skew_degrees, 1)
        trial = _load_font(style.font, 100)
        # Flourished scripts have a small x-height for their size; their capitals must still fit between the lines.
        x_height = max(-trial.getbbox("x", anchor="ls")[1], -trial.getbbox("Hdl", anchor="ls")[1] / 2.3, 1)
        self.font = _load_font(style.font, round(100 * style.x_height / x_height))
        self.space = max(self.font.getlength(" "), 0.7 * style.x_height) * random.uniform(0.9, 1.5)
        self._missing_glyph = bytes(self.font.getmask("\U0010fffd"))
        self._has_glyph: dict[str, bool] = {}

    def write_block(
        self, kind: str, words: Iterator[str], left: float, top: float, width: float, bottom: float
    ) -> None:
        region = self.page.regions.add(id=f"r{len(self.page.regions) + 1}", type=kind)
        outlines = []
        rows = np.arange(top, bottom, self.style.line_gap * self.style.x_height).astype(int)
        for row, chosen in zip(rows, self._lines(words, width), strict=False):
            baseline, outline = self._write_line(chosen, round(left), int(row))
            outlines.append(outline)
            name, text = f"{region.id}l{len(outlines)}", " ".join(chosen)
            region.lines.add(id=name, text=text, baseline=self._points(baseline), polygon=self._points(outline))
        if outlines:
            region.polygon.extend(self._points(geometry.bounding_rectangle(np.vstack(outlines))))
        else:
            del self.page.regions[-1]

    def _lines(self, words: Iterator[str], width: float) -> Iterator[list[str]]:
        line: list[str] = []
        used, skipped = 0.0, 0
        for word in words:
            length = self.font.getlength(word)
            if length > width or not all(map(self._can_draw, word)):
                if (skipped := skipped + 1) > 500:
                    break
                continue
            if used + length > width:
                yield line
                line, used = [], 0.0
            line.append(word)
            used, skipped = used + length + self.space, 0
        if line:
            yield line

    def _can_draw(self, letter: str) -> bool:
        if letter not in self._has_glyph:
            self._has_glyph[letter] = bytes(self.font.getmask(letter)) != self._missing_glyph
        return self._has_glyph[letter]

    def _write_line(self, words: list[str], left: int, row: int) -> tuple[Array, Array]:
        style, reach = self.style, 4 * self.style.x_height
        layer = Image.new("L", (style.size[0], 2 * reach))
        draw, x = ImageDraw.Draw(layer), float(left)
        for word in words:
            drift = self.random.normal(0, 0.07 * style.x_height * style.unsteadiness)
            draw.text((x, reach + drift), word, fill=255, font=self.font, anchor="ls")
            x += self.font.getlength(word) + self.space
        slanted = layer.transform(
            layer.size,
            Image.Transform.AFFINE,
            (1, style.slant, -style.slant * reach, 0, 1, 0),
            Image.Resampling.BILINEAR,
        )
        self.ink.paste(255, (0, row - reach), slanted)
        baseline = np.array([(left, row), (x - self.space, row)])
        ascent = -self.font.getbbox("dhl", anchor="ls")[1] + 0.3 * style.x_height
        descent = self.font.getbbox("gpy", anchor="ls")[3] * 0.7 + 0.3 * style.x_height
        return baseline, geometry.band(baseline, ascent, descent)

    def _points(self, points: Array) -> list[Point]:
        return geometry.to_points(geometry.transform(points, self.turn), *self.style.size)


def _load_font(path: Path | None, size: int) -> Font:
    if path is None:
        font = ImageFont.load_default(size)
        assert isinstance(font, Font)
        return font
    try:
        return ImageFont.truetype(io.BytesIO(path.read_bytes()), size)
    except OSError as error:
        raise BadInput(f"{path} is not a usable font: {error}") from None


def _on_paper(ink: Array, style: Style, random: np.random.Generator) -> Array:
    def clouds(cells: int) -> Array:
        return cv2.resize(random.random((cells, cells), dtype=np.float32), style.size, interpolation=cv2.INTER_CUBIC)

    wear = style.wear
    # A blur and a soft threshold at a wandering level: strokes swell, thin and break as they do under a pen or ribbon.
    level = 0.3 + wear * (0.25 * clouds(250) + 0.2 * clouds(30) - 0.25)
    ink = np.clip((cv2.GaussianBlur(ink, (0, 0), 0.5 + 0.5 * wear) - level) * 2.2 + 0.4, 0, 1) * (ink > 0.01)
    verso = cv2.GaussianBlur(np.roll(ink[:, ::-1], int(random.integers(60)), axis=0), (0, 0), 2)
    darkness = (
        cv2.GaussianBlur(ink, (0, 0), 0.6) * (0.95 - 0.5 * wear * clouds(8)) + 0.2 * wear * random.random() * verso
    )
    light = (1 - 0.2 * wear * clouds(5)) * (1 + 0.03 * wear * random.standard_normal(ink.shape, dtype=np.float32))
    paper, pigment = np.array([236, 224, 198], np.float32), np.array([52, 36, 26], np.float32)
    return np.asarray(np.clip((paper + darkness[..., None] * (pigment - paper)) * light[..., None], 0, 255), np.uint8)
