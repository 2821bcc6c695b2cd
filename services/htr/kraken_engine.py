"""kraken's recognisers as an HTR engine."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from oakgall import geometry
from oakgall.engine import Options
from oakgall.errors import BadInput
from oakgall.kraken_models import KrakenEngine
from oakgall.recognition import LineRecogniser, PlacedLine, Readings, summed_up
from oakgall.scan import Scan
from oakgall.v1.page_pb2 import Line


class KrakenRecogniser(KrakenEngine[Options], LineRecogniser[Options]):
    """Any kraken recognition model. None comes with kraken, so one must be named."""

    default_model = ""

    def __init__(self, stage: str, model: str | None) -> None:
        if not model:
            raise BadInput(
                "the kraken engine for htr needs a model: --model htr=FILE, or one in OAKGALL_MODELS_DIR/htr"
            )
        from kraken.tasks import RecognitionTaskModel

        self.load(RecognitionTaskModel, Path(model))

    def read(self, lines: Sequence[PlacedLine], options: Options) -> Readings:
        return Readings(
            [each for scan, own in groupby(lines, key=lambda line: line.scan) for each in self._read(scan, list(own))]
        )

    def _read(self, scan: Scan, lines: list[PlacedLine]) -> list[Line]:
        from kraken.configs import RecognitionInferenceConfig
        from kraken.containers import BaselineLine, Segmentation

        def inside(points: geometry.Array) -> list[tuple[int, int]]:
            return [(point.x, point.y) for point in geometry.to_points(points, scan.width, scan.height)]

        placements = [line.placement for line in lines]
        theirs = [
            BaselineLine(id=str(index), baseline=inside(each.baseline), boundary=inside(each.outline))
            for index, each in enumerate(placements)
        ]
        segmentation = Segmentation("baselines", "page", "horizontal-lr", script_detection=False, lines=theirs)
        segmentation = segmentation.to_bbox() if self.model.seg_type == "bbox" else segmentation
        config = RecognitionInferenceConfig(num_line_workers=0, **self.hardware)
        with self.lock:
            records = {
                record.id: record
                for record in self.model.predict(Image.fromarray(scan.positive()), segmentation, config)
            }
        return [_line(records[line.id], scan) for line in theirs]


def _line(record: Any, scan: Scan) -> Line:
    line = Line()
    for match in re.finditer(r"\S+", record.prediction):
        text, cut, confidence = record[match.start() : match.end()]
        polygon = geometry.to_points(np.array(cut).reshape(-1, 2), scan.width, scan.height)
        line.words.add(text=unicodedata.normalize("NFC", text), confidence=round(float(confidence), 3), polygon=polygon)
    return summed_up(line)
