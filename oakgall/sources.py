"""The inputs of `oakgall run`: files, the files in folders, and IIIF manifests."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Protocol
from urllib.parse import unquote, urlsplit

from oakgall.errors import BadInput
from oakgall.intake import SUFFIXES, Document, read_one_page
from oakgall.scan import Scan
from oakgall.v1.page_pb2 import Page


class Source(Protocol):
    # The file's name, below the folder that was given. Outputs mirror it.
    name: PurePosixPath
    # A source is the same as an earlier run's if it is in the same place, or has the same content.
    place: str
    digest: str
    page_count: int

    def scan(self, index: int) -> Scan: ...

    def mark(self, index: int, page: Page) -> None:
        """Record on the page where it came from."""
        return


class FileSource(Source):
    def __init__(self, path: Path, name: PurePosixPath) -> None:
        self._path, self.name, self.place = path, name, str(path.parent.resolve() / path.name)
        with Document(path) as document:
            self.page_count = len(document)
        with path.open("rb") as file:
            self.digest = hashlib.file_digest(file, "sha256").hexdigest()

    def scan(self, index: int) -> Scan:
        return read_one_page(self._path) if self.page_count == 1 else _book(self._path, self.digest).scan(index)


@lru_cache(maxsize=2)
def _book(path: Path, digest: str) -> Document:
    """Files that wait their turn hold nothing open. The one being read stays open, so that it is indexed once."""
    return Document(path)


class ManifestSource(Source):
    def __init__(self, location: str) -> None:
        # The HTTP client takes a while to load.
        from oakgall.intake.iiif import MOST_MANIFEST_BYTES, read_manifest
        from oakgall.web import Web, shown

        self._web = Web()
        if is_url(location):
            content, self.place = self._web.get(location, MOST_MANIFEST_BYTES), shown(location)
            self.name = PurePosixPath(_name_from(location))
        else:
            content, self.place = Path(location).read_bytes(), str(Path(location).resolve())
            self.name = PurePosixPath(Path(location).name)
        self._canvases = read_manifest(content)
        self.page_count, self.digest = len(self._canvases), hashlib.sha256(content).hexdigest()
        if urlsplit(location).query:
            self.place += f"?{hashlib.sha256(location.encode()).hexdigest()}"

    def scan(self, index: int) -> Scan:
        return read_one_page(self._canvases[index].download(self._web))

    def mark(self, index: int, page: Page) -> None:
        self._canvases[index].mark(page)


def is_url(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def files_in(folder: Path, left_out: Path) -> Iterator[Path]:
    """Files at any depth, without hidden ones and without the folder `left_out`."""

    def refuse(error: OSError) -> None:
        raise BadInput(f"cannot list {error.filename}: {error.strerror}")

    seen = {left_out.resolve(), folder.resolve()}
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        targets = {each: Path(parent, each).resolve() for each in sorted(folders) if each[0] != "."}
        folders[:] = [each for each, target in targets.items() if target not in seen]
        seen.update(targets.values())
        yield from (Path(parent, each) for each in sorted(names) if each[0] != ".")


def images_in(places: Iterable[Path]) -> list[Path]:
    """The files, and the images in the folders, in the order in which a person would number them."""
    found = []
    for place in places:
        images = (
            [path for path in files_in(place, place) if path.suffix.lower() in SUFFIXES] if place.is_dir() else [place]
        )
        if not images:
            raise BadInput(f"{place} holds no images")
        found += sorted(images, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)))
    return found


def _name_from(url: str) -> str:
    """The last part of the path, made safe as a file's name."""
    last = unquote(urlsplit(url).path.rstrip("/").rpartition("/")[2])
    safe = "".join(each if each.isalnum() or each in "-_." else "_" for each in last).strip(".")[:100]
    return f"{safe.removesuffix('.json') or 'manifest'}.json"
