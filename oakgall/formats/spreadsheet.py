"""CSV that a spreadsheet opens as it is: UTF-8 with a byte order mark, and text that is never taken for a formula."""

import csv
import io
from collections.abc import Iterable, Sequence

from oakgall.page import ENTRY, ENTRY_FIELDS
from oakgall.v1.page_pb2 import Page


def write_csv(page: Page) -> bytes:
    """A row for each table row or register entry; on a page without either, for each line."""
    if not page.records:
        lines = (
            [region.id, region.type, line.id, line.text, line.confidence]
            for region in page.regions
            for line in region.lines
        )
        return to_csv([["region", "type", "line", "text", "confidence"], *lines])
    rows: list[Sequence[object]] = [[*ENTRY_FIELDS, "continued", "runs_on"]] if page.records[0].kind == ENTRY else []
    for record in page.records:
        marks = [int(record.continued), int(record.runs_on)] if record.kind == ENTRY else []
        rows.append([*(field.text for field in record.fields), *marks])
    return to_csv(rows)


def to_csv(rows: Iterable[Sequence[object]], goes_on: bool = False) -> bytes:
    """Rows that go on from earlier ones get no byte order mark."""
    buffer = io.StringIO()
    # Quoted, so that a program which splits at semicolons or tabs finds no cell of its own inside ours.
    csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_as_text, row) for row in rows)
    return buffer.getvalue().encode("utf-8" if goes_on else "utf-8-sig")


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
