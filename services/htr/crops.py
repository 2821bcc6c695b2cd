"""`RecognizeLines`: crops of single lines, as integrators have them."""

from oakgall.errors import BadInput
from oakgall.intake import limits
from oakgall.local import LocalStage
from oakgall.recognition import LineRecogniser, PlacedLine
from oakgall.rpc.images import to_scan
from oakgall.strips import place_crop
from oakgall.v1.htr_pb2 import (
    LINE_STATUS_BAD_IMAGE,
    LINE_STATUS_NO_TEXT,
    LINE_STATUS_OK,
    RecognizeLinesRequest,
    RecognizeLinesResponse,
)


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
        readings = call.engine.read([line for _, line in placed], call.options)
    for (result, _), line in zip(placed, readings.lines, strict=True):
        if line.text:
            result.status, result.text, result.confidence = LINE_STATUS_OK, line.text, line.confidence
            result.words.extend(line.words)
    response.provenance.CopyFrom(call.provenance)
    return response
