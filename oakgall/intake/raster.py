"""Image files, decoded by Pillow."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import cv2
import numpy as np
from PIL import Image, ImageFile, ImageOps, TiffImagePlugin, UnidentifiedImageError

from oakgall.errors import UnreadableFile
from oakgall.geometry import Array
from oakgall.intake import limits
from oakgall.scan import Scan

# Pillow knows more formats, but some of them start other programs, and no archive scans into them.
_FORMATS = ("JPEG", "PNG", "TIFF", "JPEG2000", "WEBP", "BMP", "GIF", "PPM")
_DEEP_MODES = ("I", "I;16", "I;16B", "I;16L", "I;16N", "F")
_NEW_SUBFILE_TYPE, _REDUCED_OR_MASK = 254, 0b101
_PHOTOMETRIC, _WHITE_IS_ZERO = 262, 0
_X_RESOLUTION = 282
_ROWS_AT_ONCE = 512
_LONGEST_HEADER = 8_000_000

# Flaws in metadata are common and harmless.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")
# The limit in the settings takes its place.
Image.MAX_IMAGE_PIXELS = None


class RasterFile:
    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        with _decoding():
            image = self._open()
            self._frames = _page_frames(image)
        # An open TIFF knows where its pages are. A single image is not kept, as it would hold on to its pixels.
        self._book = image if len(self._frames) > 1 else None

    def __len__(self) -> int:
        return len(self._frames)

    def scan(self, index: int, colour: bool) -> Scan:
        with _decoding():
            image = self._book or self._open()
            image.seek(self._frames[index])
            limits.check_pixels(*image.size)
            dpi = _dpi_of(image)
            is_deep_colour = image.mode in ("RGB", "RGBA") and any(";16" in str(tile.args) for tile in image.tile)
            if image.format == "JPEG2000" and image.mode == "RGB" and self._jpeg_2000_bits() > 8:
                # Pillow's rounding turns the brightest of these values black.
                return Scan(_to_eight_bits(self._all_bits(index)), dpi)
            if not colour:
                image.draft("L", None)
            ImageOps.exif_transpose(image, in_place=True)
            if image.mode in _DEEP_MODES:
                # Pillow applies this tag to shallower images only.
                is_inverted = getattr(image, "tag_v2", {}).get(_PHOTOMETRIC) == _WHITE_IS_ZERO
                pixels = _to_eight_bits(np.asarray(image))
                return Scan(255 - pixels if is_inverted else pixels, dpi)
            pixels = _flatten(image)
            # Pillow keeps the high byte of 16-bit colour, which is nearly black if only 10 to 14 bits are in use.
            is_too_dark = is_deep_colour and _brightest(pixels, 255) < 64
            return Scan(_to_eight_bits(self._all_bits(index)) if is_too_dark else pixels, dpi)

    def _jpeg_2000_bits(self) -> int:
        """The depth of the first component, from the header of the codestream."""
        self._stream.seek(0)
        header = self._stream.read(_LONGEST_HEADER).partition(b"\xff\x4f\xff\x51")[2]
        return (header[38] & 0x7F) + 1 if header else 8

    def _all_bits(self, index: int) -> Array:
        self._stream.seek(0)
        content, frame = np.frombuffer(self._stream.read(), np.uint8), self._frames[index]
        _, frames = cv2.imdecodemulti(content, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR, range=(frame, frame + 1))
        return frames[0][..., ::-1]

    def _open(self) -> ImageFile.ImageFile:
        self._stream.seek(0)
        return Image.open(self._stream, formats=_FORMATS)


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError:
        raise UnreadableFile(
            "not an image: expected JPEG, PNG, TIFF, JPEG 2000, WebP or PDF, or it is cut off"
        ) from None
    except (OSError, SyntaxError, ValueError, EOFError, TypeError, KeyError, IndexError) as error:
        raise UnreadableFile(f"the image is cut off or damaged: {error}") from None


def _page_frames(image: Image.Image) -> list[int]:
    """The frames that are pages, and not the thumbnails or pyramid levels of one."""
    limits.check_pixels(*image.size)
    if not isinstance(image, TiffImagePlugin.TiffImageFile):
        return [0]
    frames: list[int] = []
    previous = (0, 0)
    for frame in range(image.n_frames):
        image.seek(frame)
        halved = all(abs(before / 2 - now) <= 1 for before, now in zip(previous, image.size, strict=True))
        is_level = halved and TiffImagePlugin.TILEWIDTH in image.tag_v2
        if not (is_level or image.tag_v2.get(_NEW_SUBFILE_TYPE, 0) & _REDUCED_OR_MASK):
            frames.append(frame)
            limits.check_pages(len(frames))
        previous = image.size
    return frames or [0]


def _dpi_of(image: Image.Image) -> float:
    # Pillow makes up a resolution for TIFF and EXIF data that state none.
    stated = image.format not in ("TIFF", "JPEG") or image.info.get("jfif_unit") or _X_RESOLUTION in image.getexif()
    dpi = float(image.info.get("dpi", (0,))[0]) if stated else 0.0
    return round(dpi, 1) if 1 < dpi < 100_000 else 0.0


def _brightest(values: Array, saturated: int) -> float:
    """Hot pixels and pure white padding say nothing of the range that the scanner used."""
    step = 1 + max(values.shape) // 1000
    sample = values[::step, ::step]
    sample = sample[np.isfinite(sample) & (sample != saturated)]
    return float(np.percentile(sample, 99.9)) if sample.size else saturated


def _to_eight_bits(values: Array) -> Array:
    # Scanners store 10, 12 or 14 bits in 16 without saying so; only the brightest value tells.
    brightest = _brightest(values, 65535)
    whites = (1, 255, 1023, 4095, 16383, 65535) if values.dtype.kind == "f" else (255, 1023, 4095, 16383, 65535)
    white = next((level for level in whites if brightest <= level), brightest)
    pixels = np.empty(values.shape, dtype=np.uint8)
    for top in range(0, len(values), _ROWS_AT_ONCE):
        rows = np.nan_to_num(values[top : top + _ROWS_AT_ONCE].astype(np.float32))
        pixels[top : top + _ROWS_AT_ONCE] = np.clip(rows * (255 / white) + 0.5, 0, 255)
    return pixels


def _flatten(image: Image.Image) -> Array:
    """Grey or RGB on white paper. Converted in bands, so that a large scan is held only twice."""
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    pixels = np.empty((image.height, image.width) + ((3,) if mode == "RGB" else ()), dtype=np.uint8)
    for top in range(0, image.height, _ROWS_AT_ONCE):
        rows = image.crop((0, top, image.width, min(top + _ROWS_AT_ONCE, image.height)))
        if rows.has_transparency_data:
            rows = Image.alpha_composite(Image.new("RGBA", rows.size, "white"), rows.convert("RGBA"))
        pixels[top : top + _ROWS_AT_ONCE] = np.asarray(rows if rows.mode == mode else rows.convert(mode))
    return pixels
