"""Results as one download: a file, or a ZIP where a format has one file a page."""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from oakgall.chain import Result
from oakgall.formats.catalogue import Format

ZIP = "application/zip"
_FAILURES = "failed-pages.txt"


@dataclass(frozen=True)
class Sheet:
    """One page of a download, with its place in the file that it came from."""

    result: Result
    index: int = 0
    page_count: int = 1
    has_failed: bool = False


def render(sheets: Iterable[Sheet], form: Format, as_zip: bool) -> Iterator[bytes]:
    if as_zip:
        return _zipped(sheets, form)
    pieces = (form.write_page(sheet.result) for sheet in sheets if form.shows_failed_pages or not sheet.has_failed)
    return form.join(pieces) if form.join else pieces


def stem_of(name: str) -> str:
    """A caller's file name without its suffix and its folders, safe to unpack anywhere."""
    stem = PurePosixPath(name.replace("\\", "/")).stem
    return re.sub(r'[\x00-\x1f\x7f<>:"|?*]', "_", stem).strip(". ").encode()[:180].decode(errors="ignore") or "page"


class _Pipe(io.RawIOBase):
    """Takes what zipfile writes. It cannot seek, so zipfile writes strictly forward."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []

    def write(self, content: Any) -> int:
        self._chunks.append(bytes(content))
        return len(content)

    def drain(self) -> bytes:
        chunks, self._chunks = self._chunks, []
        return b"".join(chunks)


def _zipped(sheets: Iterable[Sheet], form: Format) -> Iterator[bytes]:
    pipe, used, failures = _Pipe(), {_FAILURES}, []
    compression = zipfile.ZIP_STORED if form.media_type.startswith("image/") else zipfile.ZIP_DEFLATED
    with zipfile.ZipFile(pipe, "w", compression, compresslevel=1) as archive:
        for number, sheet in enumerate(sheets, 1):
            stem = stem_of(sheet.result.page.name)
            if sheet.has_failed:
                failures.append(f"page {number} ({stem}): {sheet.result.page.warnings[0]}\n")
                continue
            while (name := form.file_name(stem, sheet.index, sheet.page_count)).casefold() in used:
                stem += f"-{number}"
            used.add(name.casefold())
            archive.writestr(name, form.write_page(sheet.result))
            yield pipe.drain()
        if failures:
            archive.writestr(_FAILURES, "".join(failures))
    yield pipe.drain()
