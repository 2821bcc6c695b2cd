"""Uploaded files, in a folder or an S3 bucket."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import BinaryIO

from obstore.exceptions import BaseError
from obstore.store import LocalStore, ObjectStore, from_url

from oakgall.errors import BadInput, Unavailable, UnreadableFile
from oakgall.intake import limits


class StorageFailed(Unavailable):
    """The cause stays in `__cause__`, for the log: it may name buckets and paths."""


class Blobs:
    def __init__(self, url: str, create: bool = True) -> None:
        """S3 takes its endpoint and credentials from the usual AWS_* variables."""
        try:
            if url.startswith("file:"):
                self._store: ObjectStore = LocalStore.from_url(url, automatic_cleanup=create, mkdir=create)
            else:
                self._store = from_url(url, retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=20)})
        except (BaseError, ValueError, OSError) as error:
            raise BadInput(f"cannot use the storage at {url}: {str(error).partition(chr(10))[0]}") from None

    def put(self, name: str, content: BinaryIO | bytes) -> None:
        """Returns once the content would survive a power cut. A failure leaves no part of it."""
        with _storing():
            self._store.put(name, content, max_concurrency=2)
            if isinstance(self._store, LocalStore):
                root = Path(self._store.prefix or "/")
                for path in (Path(name), *Path(name).parents):
                    descriptor = os.open(root / path, os.O_RDONLY)
                    try:
                        os.fsync(descriptor)
                    finally:
                        os.close(descriptor)

    def open(self, name: str) -> BinaryIO:
        """A seekable copy, held in memory only if it is small."""
        with _storing():
            found = self._store.get(name)
            limits.check_bytes(found.meta["size"])
            copy = tempfile.SpooledTemporaryFile(16_000_000)  # noqa: SIM115
            for chunk in found.stream(min_chunk_size=1_000_000):
                copy.write(chunk)
        copy.seek(0)
        return copy  # type: ignore[return-value]

    def read(self, name: str) -> bytes:
        with self.open(name) as file:
            return file.read()

    def names(self, prefix: str) -> Iterator[str]:
        with _storing():
            for batch in self._store.list(prefix or None):
                yield from (each["path"] for each in batch)

    def delete_all(self, prefix: str) -> None:
        for name in list(self.names(prefix)):
            with _storing(), suppress(FileNotFoundError):
                self._store.delete(name)


@contextmanager
def _storing() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise UnreadableFile("the file is no longer in the storage") from None
    except (BaseError, OSError) as error:
        is_full = "No space left" in str(error)
        raise StorageFailed(f"the server's storage {'is full' if is_full else 'failed'}") from error
