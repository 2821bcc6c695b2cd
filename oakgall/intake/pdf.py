"""PDF pages, rendered by PDFium at the resolution of the scan inside them."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import numpy as np
import pypdfium2 as pdfium

from oakgall.errors import UnreadableFile
from oakgall.geometry import Array
from oakgall.intake import limits
from oakgall.scan import Scan

POINTS_PER_INCH = 72
_DPI_WITHOUT_A_SCAN = 300
# PDFium is not thread-safe, even across documents.
PDFIUM_LOCK = threading.RLock()


class PdfFile:
    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        with self._document() as document:
            self._count = len(document)
        limits.check_pages(self._count)

    def __len__(self) -> int:
        return self._count

    def scan(self, index: int, colour: bool) -> Scan:
        with self._document() as document:
            page = document[index]
            scale = _pixels_per_point(page)
            width, height = (max(1, round(side * scale)) for side in page.get_size())
            limits.check_pixels(width, height)
            pixels = _render(page, width, height)
            if not np.ptp(pixels[::8, ::8]):
                # PDFium draws nothing for an image that it cannot decode, which would pass for a blank leaf.
                for image in page.get_objects(filter=[pdfium.raw.FPDF_PAGEOBJ_IMAGE]):
                    image.get_bitmap().close()
            return Scan(pixels, round(scale * POINTS_PER_INCH, 1))

    @contextmanager
    def _document(self) -> Iterator[pdfium.PdfDocument]:
        # Opened anew for each page: an open document keeps every image that it has read.
        with PDFIUM_LOCK:
            try:
                self._stream.seek(0)
                with pdfium.PdfDocument(self._stream) as document:
                    yield document
            except pdfium.PdfiumError as error:
                raise UnreadableFile(f"the PDF is cut off, damaged or locked by a password: {error}") from None


def _render(page: pdfium.PdfPage, width: int, height: int) -> Array:
    raw = pdfium.raw
    bitmap = pdfium.PdfBitmap.new_native(width, height, raw.FPDFBitmap_BGR, rev_byteorder=True)
    bitmap.fill_rect((255, 255, 255, 255), 0, 0, width, height)
    # A hair inside the bitmap. PDFium rounds an image's box outward, and one pixel too many would blur all of the scan.
    inset = 0.05
    across, down = (width - 2 * inset) / page.get_width(), (height - 2 * inset) / page.get_height()
    matrix, clip = raw.FS_MATRIX(across, 0, 0, down, inset, inset), raw.FS_RECTF(0, 0, width, height)
    raw.FPDF_RenderPageBitmapWithMatrix(bitmap, page, matrix, clip, raw.FPDF_ANNOT | raw.FPDF_REVERSE_BYTE_ORDER)
    pixels = np.array(bitmap.to_numpy())
    bitmap.close()
    return pixels


def _pixels_per_point(page: pdfium.PdfPage) -> float:
    """The finest resolution among the images that make up the scan; a logo or a stamp does not count."""
    page_area = page.get_width() * page.get_height()
    images = []
    for image in page.get_objects(filter=[pdfium.raw.FPDF_PAGEOBJ_IMAGE]):
        area, holder = 1.0, image
        while holder is not None:
            matrix = holder.get_matrix()
            area *= abs(matrix.a * matrix.d - matrix.b * matrix.c)
            holder = holder.container
        if area:
            images.append((area, math.sqrt(math.prod(image.get_px_size()) / area)))
    if sum(area for area, _ in images) < 0.25 * page_area:
        return _DPI_WITHOUT_A_SCAN / POINTS_PER_INCH
    largest = max(area for area, _ in images)
    return max(scale for area, scale in images if area >= 0.25 * largest)
