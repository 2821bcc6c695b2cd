"""The layout engine."""

from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from oakgall import geometry
from oakgall.engine import NetworkEngine, Options, Task
from oakgall.stage import Part
from oakgall.v1.page_pb2 import Page
from oakgall_services.layout.lines import find_lines, without_facing_page
from oakgall_services.layout.regions import arrange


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
        page, size = Page(), (task.scan.width, task.scan.height)
        found = find_lines(task.scan, self.network)
        lines = found if task.options.facing_page else without_facing_page(found, task.scan)
        if len(lines) < len(found):
            page.warnings.append(
                f"{len(found) - len(lines)} line ends at the image's edge were taken for the facing page and left out; "
                "the option layout.facing_page=true keeps them"
            )
        blocks = arrange(lines, self.model.config.settings["types"], task.options.columns == "right-to-left")
        for number, block in enumerate(blocks, 1):
            region = page.regions.add(id=f"r{number}", type=block.type)
            outlines = []
            for line in block.lines:
                baseline = geometry.simplify(line.baseline, line.size / 40)
                outlines.append(geometry.band(baseline, line.ascent, line.descent))
                region.lines.add(
                    id=f"{region.id}l{len(outlines)}",
                    baseline=geometry.to_points(baseline, *size),
                    polygon=geometry.to_points(outlines[-1], *size),
                )
            hull = cv2.convexHull(np.vstack(outlines).astype(np.float32)).reshape(-1, 2)
            region.polygon.extend(geometry.to_points(hull, *size))
        return Part(page)
