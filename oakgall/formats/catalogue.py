"""The output formats, by the names that `--format` and `?format=` take."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from oakgall import registry
from oakgall.chain import Result
from oakgall.formats.alto import write_alto
from oakgall.formats.annotations import write_annotations
from oakgall.formats.hocr import write_hocr
from oakgall.formats.images import write_overlay, write_png
from oakgall.formats.jsondata import to_data, to_json
from oakgall.formats.pagexml import write_page_xml
from oakgall.formats.spreadsheet import write_csv
from oakgall.formats.tei import write_tei
from oakgall.plan import ORIGINAL


@dataclass(frozen=True)
class Format:
    suffix: str
    media_type: str
    write_page: Callable[[Result], bytes]
    # Makes one file of what `write_page` gave for each page. Without it, each page is a file.
    join: Callable[[Iterable[bytes]], Iterator[bytes]] | None = None
    # The image that it needs, if any.
    image: str | None = None

    @property
    def shows_failed_pages(self) -> bool:
        """Whether a page that could not be read keeps its place, as an empty page with a warning."""
        return self.join is not None and self.image is None

    def file_name(self, stem: str, index: int = 0, page_count: int = 1) -> str:
        return stem + (f".{index + 1:04}" if page_count > 1 and not self.join else "") + self.suffix

    def write(self, results: Iterable[Result]) -> bytes:
        """One file: of any number of pages if the format joins them, and otherwise of one."""
        pieces = map(self.write_page, results)
        return b"".join(self.join(pieces) if self.join else pieces)


def _joined(start: bytes, between: bytes, end: bytes) -> Callable[[Iterable[bytes]], Iterator[bytes]]:
    def join(pieces: Iterable[bytes]) -> Iterator[bytes]:
        yield start
        for index, piece in enumerate(pieces):
            yield between + piece if index else piece
        yield end

    return join


# PDFium takes a while to load, so these two import it when they are used.
def _write_pdf_page(result: Result) -> bytes:
    from oakgall.formats.pdf import write_pdf_page

    return write_pdf_page(result.images[ORIGINAL], result.page)


def _join_pdfs(pages: Iterable[bytes]) -> Iterator[bytes]:
    from oakgall.formats.pdf import join_pdfs

    return join_pdfs(pages)


def _png(suffix: str, image: str) -> Format:
    return Format(suffix, "image/png", lambda result: write_png(result.images[image]), image=image)


FORMATS = {
    "json": Format(
        ".json",
        "application/json",
        lambda result: to_json(to_data(result.page) | result.beside),
        _joined(b'{"pages":[', b",", b"]}\n"),
    ),
    "page": Format(".xml", "application/xml", lambda result: write_page_xml(result.page)),
    "alto": Format(".alto.xml", "application/xml", lambda result: write_alto(result.page)),
    "txt": Format(".txt", "text/plain", lambda result: f"{result.page.text}\n".encode(), _joined(b"", b"\f", b"")),
    "hocr": Format(".hocr", "application/xhtml+xml", lambda result: write_hocr(result.page)),
    "tei": Format(".tei.xml", "application/tei+xml", lambda result: write_tei(result.page)),
    "pdf": Format(".pdf", "application/pdf", _write_pdf_page, _join_pdfs, ORIGINAL),
    "annotations": Format(".annotations.json", "application/ld+json", lambda result: write_annotations(result.page)),
    "csv": Format(".csv", "text/csv", lambda result: write_csv(result.page)),
    "binarized": _png(".bin.png", "binarized"),
    "enhanced": _png(".enhanced.png", "enhanced"),
    "overlay": Format(
        ".overlay.jpg", "image/jpeg", lambda result: write_overlay(result.images[ORIGINAL], result.page), image=ORIGINAL
    ),
}


def format_named(name: str) -> Format:
    if name not in FORMATS:
        raise registry.unknown("format", name, FORMATS)
    return FORMATS[name]


def images_for(names: Iterable[str]) -> set[str]:
    return {image for name in names if (image := format_named(name).image)}
