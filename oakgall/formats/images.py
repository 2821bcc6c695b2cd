"""Image output."""

import io
from collections.abc import Iterable

import cv2
import numpy as np
from PIL import Image

from oakgall import geometry
from oakgall.page import kind_of, lines_of
from oakgall.scan import Scan
from oakgall.v1.page_pb2 import Page, Point

_OVERLAY_SIDE = 2600
_REGION_COLOURS = {"main": (0, 114, 178), "margin": (0, 158, 115), "table": (86, 180, 233)}
_OTHER_COLOUR, _LINE_COLOUR, _BASELINE_COLOUR = (204, 121, 167), (240, 200, 60), (213, 60, 0)


def write_png(scan: Scan) -> bytes:
    """One bit a pixel, if the image is only black and white."""
    is_bilevel = scan.pixels.ndim == 2 and not cv2.countNonZero(cv2.inRange(scan.pixels, 1, 254))
    image = Image.fromarray(scan.pixels > 0 if is_bilevel else scan.pixels)
    return _encoded(image, "PNG", scan.dpi, compress_level=6 if is_bilevel else 1)


def write_jpeg(scan: Scan, quality: int = 85) -> bytes:
    return _encoded(Image.fromarray(scan.pixels), "JPEG", scan.dpi, quality=quality)


def write_overlay(scan: Scan, page: Page) -> bytes:
    """The page with its regions, numbered in reading order, its lines, and a dot where each baseline starts."""
    factor = min(1.0, _OVERLAY_SIDE / max(scan.width, scan.height))
    size = (max(1, round(scan.width * factor)), max(1, round(scan.height * factor)))
    canvas = cv2.resize(scan.pixels, size, interpolation=cv2.INTER_AREA)
    canvas = canvas if canvas.ndim == 3 else cv2.cvtColor(canvas, cv2.COLOR_GRAY2RGB)
    pen = max(1, round(max(size) / 900))

    def placed(points: Iterable[Point]) -> geometry.Array:
        return np.rint(geometry.to_array(points) * factor).astype(np.int32)

    tinted = canvas.copy()
    for line in lines_of(page):
        if line.polygon:
            cv2.fillPoly(tinted, [placed(line.polygon)], _LINE_COLOUR)
    canvas = cv2.addWeighted(canvas, 0.78, tinted, 0.22, 0)
    for baseline in (placed(line.baseline) for line in lines_of(page) if line.baseline):
        cv2.polylines(canvas, [baseline], False, _BASELINE_COLOUR, pen, cv2.LINE_AA)
        cv2.circle(canvas, baseline[0].tolist(), 2 * pen, _BASELINE_COLOUR, cv2.FILLED, cv2.LINE_AA)
    for number, region in enumerate(page.regions, 1):
        if region.polygon:
            outline, colour = (
                placed(region.polygon),
                _REGION_COLOURS.get(kind_of(region.type) or "", _OTHER_COLOUR),
            )
            cv2.polylines(canvas, [outline], True, colour, pen, cv2.LINE_AA)
            left, top = outline[outline.sum(axis=1).argmin()].tolist()
            label = f"{number} {region.type}"
            cv2.putText(
                canvas, label, (left, max(top - 3 * pen, 12 * pen)), cv2.FONT_HERSHEY_SIMPLEX, 0.45 * pen, colour, pen
            )
    return write_jpeg(Scan(canvas, scan.dpi * factor))


def _encoded(image: Image.Image, kind: str, dpi: float, **options: int) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, kind, **options, **({"dpi": (dpi, dpi)} if dpi else {}))
    return buffer.getvalue()
