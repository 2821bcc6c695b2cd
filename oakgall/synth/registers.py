"""Tables, and the double pages of civil registers, with their records as truth."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice, pairwise

import numpy as np

from oakgall.geometry import Array
from oakgall.page import ENTRY, ENTRY_FIELDS
from oakgall.synth.pen import Pen, Run
from oakgall.synth.sheet import Sheet
from oakgall.synth.style import Style
from oakgall.v1.page_pb2 import Page, Record, RecordField, Region


def render_table(words: Iterator[str], style: Style, random: np.random.Generator) -> tuple[Array, Page]:
    """A heading row, then rows that begin with a running number. Half of all tables are ruled."""
    style = replace(style, x_height=min(style.x_height, 13), curl=0)
    sheet, (width, height) = Sheet(style, random), style.size
    shares = np.concatenate([[1.0], random.choice([1.0, 1.2, 2.2, 3.5], int(random.integers(2, 6)))])
    walls = (0.06 + 0.88 * np.concatenate([[0], shares.cumsum()]) / shares.sum()) * width
    is_ruled, top, number = random.random() < 0.5, 0.08 * height, int(random.integers(1, 400))
    padding = (0.8 if is_ruled else 1.6) * style.x_height
    tops, most_lines = [top], int(random.integers(1, 4))
    while tops[-1] + (most_lines + 1) * sheet.gap < 0.95 * height:
        row, used = len(tops) - 1, 1
        for column, (left, right) in enumerate(pairwise(walls)):
            room = right - left - 2 * padding
            if not row:
                lines = list(islice(sheet.press.lines(words, room), 1))
            elif shares[column] > 2:
                lines = list(islice(sheet.hand.lines(words, room), int(random.integers(most_lines)) + 1))
            else:
                figure = random.integers(1, 10 ** random.integers(1, 4)) if column else number + row
                lines = [[(sheet.hand, [str(figure)])]] if not column or random.random() < 0.85 else []
            if cell := sheet.write("table", lines, left + padding, tops[-1] + 0.75 * sheet.gap):
                cell.cell.row, cell.cell.column, used = row, column, max(used, len(lines))
        tops.append(tops[-1] + (used + 0.2) * sheet.gap)
    if is_ruled:
        for wall in walls:
            sheet.rule((wall, top), (wall, tops[-1]))
        for level in tops if random.random() < 0.6 else tops[:2]:
            sheet.rule((walls[0], level), (walls[-1], level), width=1)
    return sheet.finish()


def render_register(words: Iterator[str], style: Style, random: np.random.Generator) -> tuple[Array, Page]:
    """Numbered entries with a name in the margin, and below some names a later note at any angle."""
    x_height, line_gap = int(random.integers(10, 13)), min(style.line_gap, 4.0)
    style = replace(style, x_height=x_height, line_gap=line_gap, skew_degrees=style.skew_degrees / 2, size=(2100, 1500))
    return _Register(Sheet(style, random), words).fill()


class _Register:
    def __init__(self, sheet: Sheet, words: Iterator[str]) -> None:
        self.sheet, self.words, self.random = sheet, words, sheet.random
        self.half = sheet.style.size[0] / 2
        self.margin = self.random.uniform(0.26, 0.32) * self.half
        self.is_form, self.spacing = self.random.random() < 0.4, self.random.choice([0, 0.5, 1.2])
        self.number, self.prefix = int(self.random.integers(1, 300)), ["No"][: self.random.integers(2)]

    def fill(self) -> tuple[Array, Page]:
        sheet, random, height = self.sheet, self.random, self.sheet.style.size[1]
        lines_left = int(random.integers(2, 6)) if random.random() < 0.35 else 0
        record = self._record(continued=True) if lines_left else None
        sheet.rule((self.half, 0), (self.half, height), shade=int(random.integers(60, 200)), width=5)
        is_ruled = random.random() < 0.5
        for left in (0, self.half):
            top, bottom = 0.07 * height, 0.95 * height
            if is_ruled:
                sheet.rule((left + self.margin - 12, 0.03 * height), (left + self.margin - 12, 0.97 * height), width=1)
            while (room := int((bottom - top) / sheet.gap) + 1) >= (1 if lines_left else 3):
                count = min(room, lines_left or (wanted := int(random.integers(6, 14))))
                if record is None or not lines_left:
                    record, lines_left = self._record(), wanted
                    self._write_margin(record, left + 0.05 * self.half, top, count)
                lines_left -= count
                lines = [self._body_line(0.94 * self.half - self.margin) for _ in range(count - (not lines_left))]
                last = [] if lines_left else [self._body_line(random.uniform(0.15, 0.45) * self.half)]
                _add(record.fields[2], sheet.write("main", [*lines, *last], left + self.margin, top))
                record.runs_on |= bool(lines_left)
                top += (count + self.spacing) * sheet.gap
        return sheet.finish()

    def _record(self, continued: bool = False) -> Record:
        fields = [RecordField(name=name) for name in ENTRY_FIELDS]
        return self.sheet.page.records.add(kind=ENTRY, fields=fields, continued=continued)

    def _body_line(self, width: float) -> list[Run]:
        share = self.random.uniform(0.25, 0.6) if self.is_form and width > 300 else 0
        printed = next(self.sheet.press.lines(self.words, share * width), []) if share else []
        used = sum(pen.font.getlength(word) + pen.space for pen, words in printed for word in words)
        return [*printed, *next(self.sheet.hand.lines(self.words, width - used), [])]

    def _write_margin(self, record: Record, left: float, top: float, rows: int) -> None:
        sheet, random, gap = self.sheet, self.random, self.sheet.gap
        width = self.margin - 0.09 * self.half
        self.number += 1
        number = [[(sheet.hand, [*self.prefix, str(self.number)])]]
        _add(record.fields[0], sheet.write("numbering", number, left + random.uniform(0, 0.4) * width, top))
        names = (word.capitalize() for word in self.words if len(word) > 4 and word.isalpha())
        name = list(
            chain(*(islice(sheet.hand.lines(islice(names, 1), width), 1) for _ in range(random.integers(1, 3))))
        )
        _add(record.fields[1], sheet.write("margin", name, left, top + gap))
        top, room = top + (len(name) + 1.2) * gap, (rows - len(name) - 2.4) * gap
        if room < 2 * gap or random.random() < 0.4:
            return
        pen = Pen(sheet.style.later_font, 0.8 * sheet.style.x_height, random, random.normal(0, 0.15), 0.6)
        degrees, own_gap = random.choice([0, 0, 90, -90, random.uniform(-25, 25)]), 0.75 * gap
        if abs(degrees) == 90:
            left, top = (left + own_gap, top + room) if degrees > 0 else (left + width - own_gap, top)
            lines = islice(pen.lines(self.words, room), int(random.integers(2, 5)))
        else:
            rise = width * np.sin(np.radians(degrees))
            lines = islice(pen.lines(self.words, 0.85 * width), min(5, max(0, int((room - abs(rise)) / own_gap))))
            top += 0.6 * gap + max(rise, 0)
        _add(record.fields[3], sheet.write("margin", lines, left, top, degrees, own_gap))


def _add(field: RecordField, region: Region | None) -> None:
    if region:
        field.region_ids.append(region.id)
