"""A searchable PDF: the scan, with invisible text lying on its words."""

import ctypes
import io
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pypdfium2 as pdfium
from PIL import ImageFont
from pypdfium2 import raw

from oakgall import geometry
from oakgall.formats.images import write_jpeg
from oakgall.formats.markup import outline_of, xml_text
from oakgall.geometry import Array
from oakgall.intake.pdf import PDFIUM_LOCK, POINTS_PER_INCH
from oakgall.page import lines_of
from oakgall.scan import Scan
from oakgall.v1.page_pb2 import Line, Page

_USUAL_DPI = 300
# The largest page that viewers accept, in points.
_LONGEST_SIDE = 14_400
_LONGEST_JPEG_SIDE = 65_000
# In heights of a word: the font's size, and how far above the bottom its baseline lies.
_FONT_SIZE, _DESCENT = 0.83, 0.2


def write_pdf_page(scan: Scan, page: Page) -> bytes:
    scale = min(POINTS_PER_INCH / (scan.dpi or _USUAL_DPI), _LONGEST_SIDE / max(scan.width, scan.height))
    width, height = scan.width * scale, scan.height * scale
    step = 1 + max(scan.width, scan.height) // _LONGEST_JPEG_SIDE
    jpeg = write_jpeg(Scan(scan.pixels[::step, ::step]))
    words = [word for line in lines_of(page) for word in _words_of(line, page)]
    with PDFIUM_LOCK, pdfium.PdfDocument.new() as document:
        sheet, image = document.new_page(width, height), pdfium.PdfImage.new(document)
        image.load_jpeg(io.BytesIO(jpeg), inline=True)
        image.set_matrix(pdfium.PdfMatrix().scale(width, height))
        sheet.insert_obj(image)
        font = _InvisibleFont(document, "".join(text for text, _ in words))
        for text, corners in words:
            font.write(sheet, text, corners * (scale, -scale) + (0, height))
        sheet.gen_content()
        font.close()
        return _saved(document)


def join_pdfs(pages: Iterable[bytes]) -> Iterator[bytes]:
    with PDFIUM_LOCK:
        document = pdfium.PdfDocument.new()
    try:
        # The lock is not held between pages: making the next one may take long, or need PDFium itself.
        for content in pages:
            with PDFIUM_LOCK, pdfium.PdfDocument(content) as single:
                document.import_pages(single)
        with PDFIUM_LOCK:
            joined = _saved(document)
    finally:
        with PDFIUM_LOCK:
            document.close()
    yield joined


def _saved(document: pdfium.PdfDocument) -> bytes:
    document.save(buffer := io.BytesIO())
    return buffer.getvalue()


def _words_of(line: Line, page: Page) -> list[tuple[str, Array]]:
    """Each word with its top left, bottom left and bottom right corners, as the writing stands."""
    forward = geometry.direction_of(geometry.to_array(line.baseline)) if line.baseline else np.array([1.0, 0.0])
    frame = np.stack([forward, geometry.upward(forward)])
    placed = []
    for item in line.words or [line]:
        turned = outline_of(item, page) @ frame.T
        (start, bottom), (end, top) = turned.min(axis=0), turned.max(axis=0) + 1
        # Readers take words that touch for one.
        inset = min(0.1 * (top - bottom), 0.15 * (end - start))
        start, end = start + inset, end - inset
        if item.text:
            placed.append((xml_text(item.text), np.array([(start, top), (start, bottom), (end, bottom)]) @ frame))
    return placed


class _InvisibleFont:
    """Every character is drawn with one and the same glyph, and never seen. Only the map to Unicode matters,
    so any script and any medieval sign can be searched and copied.
    """

    def __init__(self, document: pdfium.PdfDocument, text: str) -> None:
        self._document = document
        self._codes = {letter: code for code, letter in enumerate(sorted({" ", *text}), 1)}
        entries = "".join(
            f"1 beginbfchar <{code:04X}> <{letter.encode('utf-16-be').hex()}> endbfchar\n"
            for letter, code in self._codes.items()
        )
        to_unicode = (
            "/CIDInit /ProcSet findresource begin 12 dict begin begincmap /CMapName /Oakgall def /CMapType 2 def\n"
            f"1 begincodespacerange <0000> <FFFF> endcodespacerange\n{entries}"
            "endcmap CMapName currentdict /CMap defineresource pop end end"
        )
        face: Any = ImageFont.load_default(10)
        glyphs = (40).to_bytes(2, "big") * (len(self._codes) + 1)
        font_bytes, glyph_bytes = (
            (ctypes.c_uint8 * len(each)).from_buffer_copy(each) for each in (face.font_bytes, glyphs)
        )
        self._font = raw.FPDFText_LoadCidType2Font(
            document, font_bytes, len(font_bytes), to_unicode.encode(), glyph_bytes, len(glyphs)
        )
        advance = ctypes.c_float()
        raw.FPDFFont_GetGlyphWidth(self._font, ord(" "), 1.0, advance)
        self._advance = advance.value

    def write(self, sheet: pdfium.PdfPage, text: str, corners: Array) -> None:
        top_left, bottom_left, bottom_right = corners
        up, across = top_left - bottom_left, (bottom_right - bottom_left) / (len(text) * self._advance)
        codes = [self._codes[letter] for letter in f"{text} "]
        word = raw.FPDFPageObj_CreateTextObj(self._document, self._font, 1.0)
        raw.FPDFText_SetCharcodes(word, (ctypes.c_uint32 * len(codes))(*codes), len(codes))
        raw.FPDFTextObj_SetTextRenderMode(word, raw.FPDF_TEXTRENDERMODE_INVISIBLE)
        raw.FPDFPageObj_Transform(word, *across, *(_FONT_SIZE * up), *(bottom_left + _DESCENT * up))
        raw.FPDFPage_InsertObject(sheet, word)

    def close(self) -> None:
        raw.FPDFFont_Close(self._font)
