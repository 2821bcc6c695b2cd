"""What follows from a page's regions, whoever found them: its table rows and its summary."""

from collections import defaultdict

import cv2
import numpy as np

from oakgall import geometry
from oakgall.page import TABLE_ROW, kind_of, lines_of
from oakgall.v1.page_pb2 import Line, Page, Record, RecordField, Region, Summary

_CHARACTERS_A_MINUTE, _SECONDS_A_LINE = 60, 5
_CHARACTERS_A_LINE_HEIGHT = 2.6
_MOST_COLUMNS = 200
_METHOD = (
    f"{_CHARACTERS_A_MINUTE} characters a minute and {_SECONDS_A_LINE} seconds a line, which are assumed rates; "
    "characters that were not read are estimated from the lines' lengths"
)


def table_rows(page: Page) -> list[Record]:
    tables: dict[str, list[Region]] = defaultdict(list)
    for region in page.regions:
        if region.HasField("cell"):
            tables[region.parent_id].append(region)
    records: list[Record] = []
    for cells in tables.values():
        used = sorted({region.cell.column for region in cells})
        # Empty columns keep their place, unless a file's indexes are too far apart to be meant.
        columns = {
            column: place for place, column in enumerate(range(used[-1] + 1) if used[-1] < _MOST_COLUMNS else used)
        }
        rows: dict[int, Record] = {}
        for region in sorted(cells, key=lambda each: each.cell.row):
            if region.cell.row not in rows:
                fields = [RecordField(name=f"column_{place + 1}") for place in range(min(len(columns), _MOST_COLUMNS))]
                rows[region.cell.row] = Record(kind=TABLE_ROW, fields=fields)
            rows[region.cell.row].fields[min(columns[region.cell.column], _MOST_COLUMNS - 1)].region_ids.append(
                region.id
            )
        records += rows.values()
    return records


def summary_of(page: Page) -> Summary:
    lines = lines_of(page)
    characters = sum(len(line.text) or _room_for_characters(line) for line in lines)
    in_tables = sum(
        len(region.lines) for region in page.regions if region.HasField("cell") or kind_of(region.type) == "table"
    )
    pictured = sum(_area(region) for region in page.regions if kind_of(region.type) == "illustration")
    if pictured > sum(_area(region) for region in page.regions if region.lines):
        kind = "illustration"
    else:
        kind = "blank" if not lines else "table" if 2 * in_tables > len(lines) else "text"
    return Summary(
        kind=kind,
        lines=len(lines),
        words=sum(len(line.text.split()) for line in lines),
        records=len(page.records),
        transcription_minutes=round(characters / _CHARACTERS_A_MINUTE + len(lines) * _SECONDS_A_LINE / 60, 1),
        method=_METHOD,
    )


def _area(item: Region | Line) -> float:
    return cv2.contourArea(geometry.to_array(item.polygon).astype(np.float32)) if len(item.polygon) > 2 else 0.0


def _room_for_characters(line: Line) -> float:
    area, length = _area(line), geometry.length_of(geometry.to_array(line.baseline))
    return min(_CHARACTERS_A_LINE_HEIGHT * length * length / area, length / 2) if area else 0.0
