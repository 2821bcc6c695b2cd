"""Files as archives, scanners and phones save them."""

import io
import struct
import zlib

import cv2
import numpy as np
import pypdfium2
import pytest
from PIL import Image, ImageOps

from oakgall.errors import TooLarge, UnreadableFile
from oakgall.intake import Document, read_one_page
from tests.support.pages import Letter, book, cer, encoded

LETTER = Letter()
PAGE, GREY = LETTER.image, LETTER.image.convert("L")
LEVELS = np.asarray(GREY)
HOT = np.arange(LEVELS.size).reshape(LEVELS.shape) == 0
BILEVEL = Image.fromarray(LEVELS > 150)


def turned(kind, **options):
    exif = Image.Exif()
    exif[0x0112] = 6
    return encoded(PAGE.rotate(90, expand=True), kind, exif=exif, **options)


def tiff(**options):
    tifffile = pytest.importorskip("tifffile")
    with tifffile.TiffWriter(buffer := io.BytesIO(), bigtiff=options.pop("bigtiff", False)) as writer:
        for level in options.pop("levels"):
            writer.write(level, **options)
    return buffer.getvalue()


SAME = {
    "lzw": lambda: encoded(PAGE, "TIFF", compression="tiff_lzw"),
    "jpeg 2000": lambda: encoded(PAGE, "JPEG2000"),
    "webp": lambda: encoded(PAGE, "WEBP", quality=95),
    "progressive": lambda: encoded(PAGE, "JPEG", quality=95, progressive=True),
    "cmyk": lambda: encoded(PAGE.convert("CMYK"), "JPEG", quality=95),
    "palette": lambda: encoded(PAGE.quantize(256)),
    "pdf": lambda: encoded(PAGE, "PDF", resolution=137, quality=95),
    "16 bits": lambda: encoded(Image.fromarray(LEVELS.astype(np.uint16) * 257), "TIFF"),
    "16 bits in png": lambda: encoded(Image.fromarray(LEVELS.astype(np.uint16) * 257)),
    "12 bits in 16": lambda: encoded(Image.fromarray(LEVELS.astype(np.uint16) * 16), "TIFF"),
    "16-bit colour": lambda: tiff(levels=[LETTER.pixels.astype(np.uint16) * 257]),
    "12-bit colour in 16": lambda: tiff(levels=[LETTER.pixels.astype(np.uint16) * 16]),
    "16 bits, white is zero": lambda: tiff(levels=[65535 - LEVELS.astype(np.uint16) * 257], photometric="miniswhite"),
    "12 bits with a hot pixel": lambda: encoded(
        Image.fromarray(np.where(HOT, 65535, LEVELS * 16.0).astype(np.uint16)), "TIFF"
    ),
    "12-bit jpeg 2000": lambda: cv2.imencode(".jp2", LETTER.pixels[..., ::-1].astype(np.uint16) * 16)[1].tobytes(),
    "floats": lambda: encoded(Image.fromarray(LEVELS.astype(np.float32) / 255), "TIFF"),
    "pyramid": lambda: tiff(levels=[LEVELS, LEVELS[::2, ::2], LEVELS[::4, ::4]], tile=(128, 128), bigtiff=True),
    "ink as alpha": lambda: encoded(Image.merge("LA", (Image.new("L", PAGE.size), ImageOps.invert(GREY)))),
    "exif in jpeg": lambda: turned("JPEG", quality=95),
    "exif in tiff": lambda: turned("TIFF"),
    "exif in compressed tiff": lambda: turned("TIFF", compression="tiff_lzw"),
}
NEAR = {
    "sideways": lambda: encoded(PAGE.rotate(90, expand=True)),
    "sideways the other way": lambda: encoded(PAGE.rotate(270, expand=True)),
    "upside down": lambda: encoded(PAGE.rotate(180)),
    "skewed": lambda: encoded(PAGE.rotate(6, Image.BICUBIC, expand=True, fillcolor=(230, 220, 195))),
    "half size": lambda: encoded(PAGE.reduce(2)),
    "master scan": lambda: encoded(PAGE.resize((4000, 3200), Image.BICUBIC), "JPEG"),
    "negative": lambda: encoded(ImageOps.invert(GREY)),
    "on black cloth": lambda: encoded(ImageOps.expand(PAGE, 260, fill=(18, 18, 20))),
    "g4, black is zero": lambda: encoded(BILEVEL, "TIFF", compression="group4"),
    "g4, white is zero": lambda: encoded(BILEVEL, "TIFF", compression="group4", tiffinfo={262: 0}),
}


@pytest.mark.parametrize("form", SAME)
def test_the_pixels_are_the_originals(form):
    grey = read_one_page(SAME[form]()).grey().pixels
    assert grey.shape == LEVELS.shape
    assert np.abs(grey.astype(int) - LEVELS).mean() < 2.5


@pytest.mark.parametrize("form", NEAR)
def test_the_text_is_the_originals(reader, form):
    assert cer(LETTER.text, next(reader.read(NEAR[form]())).page.text) < 6


def test_a_spread_is_read_page_by_page(reader):
    right = Letter(first_word=44)
    page = next(reader.read(encoded(Image.fromarray(np.hstack([LETTER.pixels, right.pixels]))))).page
    assert cer(f"{LETTER.text}\n{right.text}", page.text) < 5


@pytest.mark.parametrize("kind", ["TIFF", "PDF"])
def test_every_page_of_a_file_is_there(kind):
    # The second has half the size of the first, as a pyramid's level would.
    with Document(book([Image.new("L", (side, side), 200) for side in (64, 32, 50)], kind)) as document:
        assert [document.scan(index).width for index in (2, 0, 1)] == [50, 64, 32]
        assert len(document) == 3


@pytest.mark.parametrize("dpi", [72, 137, 300, 400, 600])
@pytest.mark.parametrize("size", [(800, 640), (791, 613)])
def test_a_pdfs_scan_is_not_resampled(dpi, size):
    page = PAGE.crop((0, 0, *size))
    from_pdf, from_jpeg = (
        read_one_page(encoded(page, kind, resolution=dpi, quality=95)).pixels for kind in ("PDF", "JPEG")
    )
    assert np.abs(from_pdf.astype(int) - from_jpeg).max() <= 2


def test_a_pdfs_rotation_is_applied():
    document = pypdfium2.PdfDocument(encoded(PAGE.rotate(90, expand=True), "PDF", resolution=300, quality=95))
    document[0].set_rotation(90)
    document.save(turned_back := io.BytesIO())
    assert np.abs(read_one_page(turned_back.getvalue()).pixels.astype(int) - LETTER.pixels).mean() < 2


def test_the_resolution_is_kept_and_never_made_up():
    assert [read_one_page(encoded(GREY, kind, dpi=(400, 400))).dpi for kind in ("PNG", "JPEG", "TIFF")] == [400] * 3
    assert [read_one_page(each).dpi for each in (encoded(GREY), encoded(GREY, "TIFF"), turned("JPEG"))] == [0] * 3


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "JPEG2000", "PDF"])
def test_a_file_that_is_cut_off_is_refused(kind):
    content = encoded(PAGE, kind)
    with pytest.raises(UnreadableFile, match="cut off"):
        read_one_page(content[: len(content) // 2])


def test_white_in_a_deep_jpeg_2000_stays_white():
    assert read_one_page(cv2.imencode(".jp2", np.full((64, 64, 3), 65535, np.uint16))[1].tobytes()).pixels.min() > 250


def test_a_damaged_scan_in_a_pdf_is_no_blank_leaf():
    content = encoded(PAGE, "PDF")
    start = content.index(b"\xff\xd8")
    with pytest.raises(UnreadableFile, match="damaged"):
        read_one_page(content[:start] + bytes(600) + content[start + 600 :])


def test_a_book_that_is_cut_off_does_not_lose_pages_in_silence():
    content = book([GREY] * 3, compression="tiff_lzw")
    with pytest.raises(UnreadableFile, match="cut off"), Document(content[: len(content) // 2]) as document:
        [document.scan(index) for index in range(len(document))]


def test_too_many_pixels_are_refused_from_the_header():
    header = b"IHDR" + struct.pack(">IIBBBBB", 30_000, 30_000, 8, 0, 0, 0, 0)
    content = encoded(GREY)
    with pytest.raises(TooLarge, match="400 megapixels"):
        Document(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])


@pytest.mark.parametrize("kind", ["TIFF", "PDF"])
@pytest.mark.parametrize("limit", [{"max_pages": 2}, {"max_megabytes": 0.001}, {"max_megapixels": 0.1}])
def test_the_operator_sets_the_limits(configure, kind, limit):
    content = book([GREY] * 3, kind)
    configure(**limit)
    with pytest.raises(TooLarge, match=next(iter(limit)).upper()):
        Document(content).scan(0)
