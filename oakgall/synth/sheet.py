"""A page being written, with its truth."""

from collections.abc import Iterable, Iterator, Sequence

import cv2
import numpy as np

from oakgall import geometry
from oakgall.geometry import Array
from oakgall.page import fill_in_text
from oakgall.synth.paper import on_paper
from oakgall.synth.pen import Pen, Run, draw_line
from oakgall.synth.style import Style
from oakgall.v1.page_pb2 import Page, Point, Region


class Sheet:
    def __init__(self, style: Style, random: np.random.Generator) -> None:
        self.style, self.random, self.gap = style, random, style.line_gap * style.x_height
        self.page = Page(width=style.size[0], height=style.size[1])
        self.ink = np.zeros(style.size[::-1], np.uint8)
        self.hand = Pen(style.font, style.x_height, random, style.slant, style.unsteadiness)
        self.press = Pen(style.print_font, style.x_height, random, 0, None)
        self._turn = cv2.getRotationMatrix2D((style.size[0] / 2, style.size[1] / 2), style.skew_degrees, 1)

    def write(
        self, kind: str, lines: Iterable[Sequence[Run]], left: float, top: float, degrees: float = 0, gap: float = 0
    ) -> Region | None:
        """A block whose first baseline starts at (left, top), turned anticlockwise about that point."""
        region, outlines = Region(id=f"r{len(self.page.regions) + 1}", type=kind), list[Array]()
        turn = cv2.getRotationMatrix2D((0, 0), degrees, 1)[:, :2]
        # A font for another script may lack even the digits, and would draw boxes for them.
        drawable = ([(pen, words) for pen, words in runs if pen.can_draw("".join(words))] for runs in lines)
        for row, runs in enumerate(filter(None, drawable)):
            drawn, start = draw_line(runs), turn @ (0, row * (gap or self.gap)) + (left, top)
            self._paste(drawn.ink, np.column_stack([turn, start - turn @ (drawn.reach, drawn.reach)]))
            baseline = np.linspace(start, start + turn[:, 0] * drawn.length, 9 if self.style.curl else 2)
            outlines.append(geometry.band(baseline, *np.max([(pen.ascent, pen.descent) for pen, _ in runs], axis=0)))
            line = region.lines.add(
                id=f"{region.id}l{row + 1}", baseline=self._points(baseline), polygon=self._points(outlines[-1])
            )
            for pen, words in runs:
                for word in words:
                    line.words.add(text=word, production=pen.production)
            line.text = " ".join(word.text for word in line.words)
        return self._keep(region, geometry.bounding_rectangle(np.vstack(outlines))) if outlines else None

    def rule(self, start: tuple[float, float], end: tuple[float, float], shade: int = 255, width: int = 2) -> None:
        cv2.line(
            self.ink,
            np.rint(start).astype(int).tolist(),
            np.rint(end).astype(int).tolist(),
            (shade,),
            width,
            cv2.LINE_AA,
        )

    def stamp(self, words: Iterator[str], x: float, y: float, radius: float) -> None:
        axes = (round(radius * self.random.choice([1, 1.5])), round(radius))
        for share in (1, 0.9, 0.55):
            cv2.ellipse(self.ink, (round(x), round(y)), [round(share * each) for each in axes], 0, 0, 360, (220,), 2)
        pen = Pen(self.style.print_font, radius / 7, self.random, 0, None)
        letters = "".join(next(words, "") for _ in range(8)).upper()[:22]
        for place, letter in enumerate(letters):
            angle, drawn = 2 * np.pi * place / len(letters), draw_line([(pen, [letter])])
            turn = cv2.getRotationMatrix2D((drawn.reach, drawn.reach), -np.degrees(angle), 1)
            turn[:, 2] += np.array([x, y]) + 0.62 * np.array(axes) * (np.sin(angle), -np.cos(angle)) - drawn.reach
            self._paste(drawn.ink, turn)
        self._keep(Region(type="stamp"), geometry.rectangle(x - axes[0], y - axes[1], x + axes[0], y + axes[1]))

    def picture(self, left: float, top: float, right: float, bottom: float) -> None:
        """Shapes, outlined and hatched as in a woodcut."""
        area = self.ink[round(top) : round(bottom), round(left) : round(right)]
        cells = self.random.standard_normal(self.random.integers(4, 12, 2), dtype=np.float32)
        shapes = cv2.resize(cells, area.shape[::-1], interpolation=cv2.INTER_CUBIC)
        hatching = np.sin(np.indices(area.shape).sum(axis=0) * self.random.uniform(0.4, 0.9) + 9 * shapes)
        area[:] = 255 * ((np.abs(shapes % 0.8 - 0.4) < 0.04) | (hatching + shapes > 0.9))
        cv2.rectangle(area, (0, 0), area.shape[::-1], (255,), 6)
        self._keep(Region(type="illustration"), geometry.rectangle(left, top, right, bottom))

    def finish(self) -> tuple[Array, Page]:
        fill_in_text(self.page)
        if self.style.curl:
            columns, rows = np.meshgrid(*(np.arange(side, dtype=np.float32) for side in self.style.size))
            self.ink = cv2.remap(self.ink, columns, rows - self._sag(columns[0]).astype(np.float32), cv2.INTER_LINEAR)
        ink = cv2.warpAffine(self.ink, self._turn, self.style.size).astype(np.float32) / 255
        return on_paper(ink, self.style.wear, self.random), self.page

    def _keep(self, region: Region, outline: Array) -> Region:
        region.id = f"r{len(self.page.regions) + 1}"
        region.polygon.extend(self._points(outline))
        self.page.regions.append(region)
        return self.page.regions[-1]

    def _paste(self, layer: Array, affine: Array) -> None:
        corners = geometry.transform(geometry.rectangle(0, 0, *layer.shape[::-1]), affine)
        (left, top), (right, bottom) = np.maximum([corners.min(axis=0), corners.max(axis=0)], 0).astype(int)
        if (area := self.ink[top:bottom, left:right]).size:
            np.maximum(area, cv2.warpAffine(layer, affine - [[0, 0, left], [0, 0, top]], area.shape[::-1]), out=area)

    def _sag(self, x: Array) -> Array:
        return np.asarray(self.style.curl * self.style.x_height * np.sin(1.5 * np.pi * x / self.style.size[0]))

    def _points(self, points: Array) -> list[Point]:
        bent = points + np.outer(self._sag(points[:, 0]), (0, 1))
        return geometry.to_points(geometry.transform(bent, self._turn), *self.style.size)
