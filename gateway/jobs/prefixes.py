"""The folders and buckets that the operator lets jobs read from."""

import itertools
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from oakgall.errors import BadInput, FetchFailed, TooLarge
from oakgall.intake import SUFFIXES
from oakgall_gateway.errors import Forbidden
from oakgall_gateway.jobs.shapes import Source
from oakgall_gateway.state.blobs import Blobs, StorageFailed

# In an allowed prefix it stands for the caller's owner, which keeps owners out of each other's folders.
_OWNER = "{owner}"

log = logging.getLogger(__name__)


class Prefixes:
    def __init__(self, allowed: Sequence[str]) -> None:
        self._allowed = [_as_url(each).rstrip("/") for each in allowed]

    def sources(self, prefix: str, owner: str, most: int) -> list[Source]:
        """The images below the prefix, by name."""
        wanted = _as_url(prefix).rstrip("/")
        roots = (each.replace(_OWNER, owner) for each in self._allowed)
        root = next((each for each in roots if f"{wanted}/".startswith(f"{each}/")), None)
        below = wanted.removeprefix(root or "").strip("/")
        if root is None or (below and {"", ".", ".."} & set(below.split("/"))) or not below.isprintable():
            raise Forbidden(
                "that prefix is not allowed; the operator lists the allowed ones in OAKGALL_ALLOWED_PREFIXES"
            )
        with _callers_files("the prefix cannot be listed: it is unreachable, or holds a name that is not UTF-8"):
            names = set(itertools.islice(_store_at(root).names(below), 4 * most))
        paths = [path for path in map(PurePosixPath, sorted(names)) if not any(part[0] == "." for part in path.parts)]
        images = [path for path in paths if path.suffix.lower() in SUFFIXES]
        if len(images) > most or len(names) == 4 * most:
            raise TooLarge(f"the prefix holds more than {most} images; send its folders as separate jobs")
        if not images:
            raise BadInput("the prefix holds no images")
        layouts = {path: str(path.with_suffix(".xml")) for path in images}
        return [
            Source(
                name=str(path.relative_to(below)),
                location=(root, str(path)),
                layout_location=layouts[path] if layouts[path] in names else None,
            )
            for path in images
        ]

    def open(self, root: str, name: str) -> BinaryIO:
        if root.startswith("file:") and not (_folder_of(root) / name).resolve().is_relative_to(
            _folder_of(root).resolve()
        ):
            raise Forbidden("the file is a link that leads out of the allowed folder")
        with _callers_files("the file cannot be read from its prefix"):
            return _store_at(root).open(name)


@contextmanager
def _callers_files(message: str) -> Iterator[None]:
    """Trouble with these is no outage of our own storage, which would be waited out for ever."""
    try:
        yield
    except StorageFailed as error:
        log.warning("%s: %s", message, error.__cause__)
        raise FetchFailed(message) from None


def _as_url(prefix: str) -> str:
    return f"file://{prefix}" if prefix.startswith("/") else prefix


def _folder_of(root: str) -> Path:
    return Path(root.removeprefix("file://"))


def _store_at(root: str) -> Blobs:
    return Blobs(_folder_of(root).as_uri() if root.startswith("file:") else root, create=False)
