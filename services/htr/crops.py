"""`RecognizeLines`: crops of single lines, as integrators have them."""

from dataclasses import replace

import numpy as np

from oakgall import geometry
from oakgall.engine import OwnOptions
from oakgall.errors import BadInput
from oakgall.intake import limits
from oakgall.local import LocalStage
from oakgall.recognition import LineRecogniser, PlacedLine
from oakgall.rpc.images import to_scan
from oakgall.scan import Scan
from oakgall.strips import place_crop
from oakgall.v1.htr_pb2 import (
    LINE_STATUS_BAD_IMAGE,
    LINE_STATUS_NO_TEXT,
    LINE_STATUS_OK,
    RecognizeLinesRequest,
    RecognizeLinesResponse,
)

_SIDEWAYS_SHAPE = 2
# A lone figure is as tall as that too, and looks like a dash from the side.
_FEWEST_LETTERS_SIDEWAYS = 3


def recognize_lines(stage: LocalStage, request: RecognizeLinesRequest) -> RecognizeLinesResponse:
    response, placed, pixels = RecognizeLinesResponse(), [], 0
    for crop in request.lines:
        result = response.results.add(id=crop.id, status=LINE_STATUS_NO_TEXT)
        try:
            scan = to_scan(crop.image).grey()
        except BadInput as error:
            result.status, result.detail = LINE_STATUS_BAD_IMAGE, str(error)
            continue
        # All crops are held at once, so together they get the limit of one image.
        limits.check_pixels(pixels := pixels + scan.pixels.size, 1)
        if placement := place_crop(scan):
            placed.append((result, PlacedLine(scan, placement)))
    with stage.call(request.engine) as call:
        if not isinstance(call.engine, LineRecogniser):
            raise BadInput(f"the htr engine {call.provenance.engine!r} reads only whole pages")
        readings = call.engine.read([_best_way_up(line, call.engine, call.options) for _, line in placed], call.options)
    for (result, _), line in zip(placed, readings.lines, strict=True):
        if line.text:
            result.status, result.text, result.confidence = LINE_STATUS_OK, line.text, line.confidence
            result.words.extend(line.words)
    response.provenance.CopyFrom(call.provenance)
    return response


def _best_way_up(upright: PlacedLine, engine: LineRecogniser[OwnOptions], options: OwnOptions) -> PlacedLine:
    """The line of a tall crop may run down or up, as notes in a margin do."""
    scan, ways = upright.scan, [upright]
    if scan.height <= _SIDEWAYS_SHAPE * scan.width:
        return upright
    for turns in (1, 3):
        if place := place_crop(Scan(np.ascontiguousarray(np.rot90(scan.pixels, turns)))):
            back = geometry.unturning(scan.width, scan.height, turns)
            baseline, outline = (geometry.transform(each + 0.5, back) - 0.5 for each in (place.baseline, place.outline))
            ways.append(PlacedLine(scan, replace(place, baseline=baseline, outline=outline)))

    # Each is read alone, or the nonsense of the wrong ways would count against the right one.
    def sure_letters(way: PlacedLine) -> float:
        (line,) = engine.read([way], options).lines
        return line.confidence * len(line.text) * (way is upright or len(line.text) >= _FEWEST_LETTERS_SIDEWAYS)

    return max(ways, key=sure_letters)
