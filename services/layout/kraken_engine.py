"""kraken's segmenter as a layout engine."""

from importlib.resources import files
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

import numpy as np
from PIL import Image

from oakgall import geometry
from oakgall.engine import Options, Task
from oakgall.kraken_models import KrakenEngine
from oakgall.page import kind_of
from oakgall.stage import Part
from oakgall.v1.page_pb2 import Page, Point

_BUNDLED = "bundled"


class KrakenOptions(Options):
    text_direction: Literal["horizontal-lr", "horizontal-rl", "vertical-lr", "vertical-rl"] = "horizontal-lr"
    """The main direction of the writing, for the reading order."""


class KrakenSegmenter(KrakenEngine[KrakenOptions]):
    """Any kraken segmentation model; by default the one that comes with kraken."""

    options = KrakenOptions
    default_model = _BUNDLED

    def __init__(self, stage: str, model: str | None) -> None:
        from kraken.tasks import SegmentationTaskModel

        self.load(SegmentationTaskModel, Path(str(files("kraken") / "blla.mlmodel" if model == _BUNDLED else model)))

    def run(self, task: Task[KrakenOptions]) -> Part:
        from kraken.configs import SegmentationInferenceConfig

        scan, page = task.scan, Page()
        if min(scan.width, scan.height) < 16:
            return Part(page)
        config = SegmentationInferenceConfig(text_direction=task.options.text_direction, **self.hardware)
        with self.lock:
            found = self.model.predict(Image.fromarray(scan.positive()), config)

        def points(pairs: Any) -> list[Point]:
            return geometry.to_points(np.array(pairs or []).reshape(-1, 2), scan.width, scan.height)

        regions = {
            each.id: (kind_of(kind) or kind, each.boundary) for kind, own in found.regions.items() for each in own
        }
        # kraken orders lines and not regions, so a region that the order leaves and comes back to appears twice.
        runs = [
            (key, list(lines))
            for key, lines in groupby(found.lines, key=lambda line: next(iter(line.regions or []), None))
        ]
        runs += [(key, []) for key in regions if key not in dict(runs)]
        for number, (key, lines) in enumerate(runs, 1):
            kind, boundary = regions.get(key, ("main", []))
            region = page.regions.add(id=f"r{number}", type=kind, polygon=points(boundary))
            for place, line in enumerate(lines, 1):
                region.lines.add(id=f"r{number}l{place}", baseline=points(line.baseline), polygon=points(line.boundary))
        return Part(page)
