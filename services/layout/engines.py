"""The layout engine."""

from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from oakgall import geometry
from oakgall.engine import NetworkEngine, Options, Task
from oakgall.geometry import Array
from oakgall.page import ENTRY, ENTRY_FIELDS
from oakgall.stage import Part
from oakgall.v1.page_pb2 import Page, Point
from oakgall_services.layout.lines import find_lines, without_facing_page
from oakgall_services.layout.regions import Arrangement, arrange


class BaselineOptions(Options):
    columns: Literal["left-to-right", "right-to-left"] = "left-to-right"
    """The order in which columns, and the pages of a spread, are read."""
    facing_page: bool = False
    """Keep the strip of cut-off lines that a scan has caught of the page opposite."""


class BaselineEngine(NetworkEngine[BaselineOptions]):
    """A network finds baselines with their heights, directions and types; geometry groups and orders them."""

    options = BaselineOptions
    built_in_models = Path(__file__).parent / "models"
    architecture = "oakgall.networks.unet:UNet"

    def run(self, task: Task[BaselineOptions]) -> Part:
        types = self.model.config.settings["types"]
        page, finds = Page(width=task.scan.width, height=task.scan.height), find_lines(task.scan, self.network, types)
        lines = finds.lines if task.options.facing_page else without_facing_page(finds.lines, task.scan)
        if len(lines) < len(finds.lines):
            page.warnings.append(
                f"{len(finds.lines) - len(lines)} line ends at the image's edge were taken for the facing page "
                "and left out; the option layout.facing_page=true keeps them"
            )
        _add_regions(page, arrange(lines, types, task.scan, task.options.columns == "right-to-left"))
        for kind, outline in finds.areas:
            page.regions.add(id=f"r{len(page.regions) + 1}", type=kind, polygon=_points(outline, page))
        return Part(page)


def _add_regions(page: Page, arrangement: Arrangement) -> None:
    ids = {block: f"r{number}" for number, block in enumerate(arrangement.blocks, 1)}
    cell_outlines, table = list[Array](), None
    for block, name in ids.items():
        beside = arrangement.beside.get(block)
        region = page.regions.add(id=name, type=block.type, beside_id=beside and ids[beside])
        if not block.lines:
            table = region
            continue
        outlines = []
        for line in block.lines:
            baseline = geometry.simplify(line.baseline, line.size / 40)
            outlines.append(geometry.band(baseline, line.ascent, line.descent))
            region.lines.add(
                id=f"{name}l{len(outlines)}", baseline=_points(baseline, page), polygon=_points(outlines[-1], page)
            )
        region.polygon.extend(_points(_hull(outlines), page))
        if table and block.cell:
            region.parent_id, (region.cell.row, region.cell.column) = table.id, block.cell
            cell_outlines += outlines
    if table:
        table.polygon.extend(_points(_hull(cell_outlines), page))
    for entry in arrangement.entries:
        record = page.records.add(kind=ENTRY, continued=entry.continued, runs_on=entry.runs_on)
        for name, blocks in zip(ENTRY_FIELDS, entry.fields, strict=True):
            record.fields.add(name=name, region_ids=[ids[block] for block in blocks])


def _hull(outlines: list[Array]) -> Array:
    return cv2.convexHull(np.vstack(outlines).astype(np.float32)).reshape(-1, 2)


def _points(points: Array, page: Page) -> list[Point]:
    return geometry.to_points(points, page.width, page.height)
