"""Files in, pixels out. Every interface decodes through this package."""

import io
import threading
from pathlib import Path
from types import TracebackType
from typing import BinaryIO, Protocol, Self

from oakgall.errors import UnreadableFile
from oakgall.intake import limits
from oakgall.intake.raster import RasterFile
from oakgall.scan import Scan

SUFFIXES = frozenset(
    {
        ".jpg",
        ".jpeg",
        ".jfif",
        ".jpe",
        ".png",
        ".tif",
        ".tiff",
        ".jp2",
        ".j2k",
        ".jpx",
        ".jpf",
        ".webp",
        ".pdf",
        ".bmp",
        ".gif",
    }
    | {".pbm", ".pgm", ".ppm", ".pnm"}
)


class _Pages(Protocol):
    def __len__(self) -> int: ...
    def scan(self, index: int, colour: bool) -> Scan: ...


class Document:
    """A file of one or more pages, each decoded when it is asked for. The content decides the format, not the name."""

    def __init__(self, source: Path | bytes | BinaryIO) -> None:
        self._stream = _stream_of(source)
        self._lock = threading.Lock()
        try:
            self._pages = _pages_of(self._stream)
        except BaseException:
            self.close()
            raise

    def __len__(self) -> int:
        return len(self._pages)

    def scan(self, index: int, colour: bool = True) -> Scan:
        """Without `colour` the decoder may skip it, where that is faster."""
        with self._lock:
            return self._pages.scan(index, colour)

    def close(self) -> None:
        self._stream.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.close()


def read_one_page(source: Path | bytes, colour: bool = True) -> Scan:
    with Document(source) as document:
        if len(document) != 1:
            raise UnreadableFile(f"the file has several pages ({len(document)}); send one page at a time")
        return document.scan(0, colour)


def _stream_of(source: Path | bytes | BinaryIO) -> BinaryIO:
    if isinstance(source, Path):
        try:
            return source.open("rb")
        except OSError as error:
            raise UnreadableFile(f"cannot open the file: {error.strerror}") from None
    return io.BytesIO(source) if isinstance(source, bytes) else source


def _pages_of(stream: BinaryIO) -> _Pages:
    size = stream.seek(0, io.SEEK_END)
    if not size:
        raise UnreadableFile("the file is empty")
    limits.check_bytes(size)
    stream.seek(0)
    if stream.read(1024).lstrip(b"\xef\xbb\xbf\x00 \t\r\n").startswith(b"%PDF-"):
        from oakgall.intake.pdf import PdfFile  # PDFium takes a while to load, and most files are images.

        return PdfFile(stream)
    return RasterFile(stream)
