"""A folder of results in which Oakgall replaces only what it wrote itself."""

import hashlib
import json
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from oakgall.errors import BadInput
from oakgall.files import write_atomically

LEDGER = ".oakgall-outputs"


class OutputFolder:
    """A ledger in the folder records the hash and the source of each file written.

    A file whose hash is not there is someone's scan, ground truth or correction, and stays as it is.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = threading.Lock()
        self._sources: dict[str, dict[str, Sequence[str]]] = {}
        ledger = folder / LEDGER
        if folder.exists() and not folder.is_dir():
            raise BadInput(f"{folder} is a file; the output needs a folder")
        for line in ledger.read_text(encoding="ascii", errors="replace").splitlines() if ledger.exists() else []:
            # A line that a crash cut short only leaves its file protected.
            with suppress(ValueError):
                name, digest, source = json.loads(line)
                self._sources.setdefault(name, {})[digest] = source

    def source_of(self, name: str) -> Sequence[str] | None:
        """What the file was made from, if Oakgall wrote it and nobody has changed it since."""
        path = self.folder / name
        if name not in self._sources or not path.is_file():
            return None
        with path.open("rb") as file:
            return self._sources[name].get(hashlib.file_digest(file, "sha256").hexdigest())

    def is_result(self, path: Path) -> bool:
        """Whether Oakgall made this file from another, so that a second run over the same folder does not read it."""
        path, folder = path.resolve(), self.folder.resolve()
        return path.is_relative_to(folder) and bool(self.source_of(path.relative_to(folder).as_posix()))

    def check(self, names: Iterable[str]) -> None:
        for name in names:
            path = self.folder / name
            if (path.exists() or path.is_symlink()) and self.source_of(name) is None:
                raise BadInput(f"{path} was not written by Oakgall, or was changed since; move it or choose another -o")

    def write(self, files: Mapping[str, bytes], source: Sequence[str] = ()) -> None:
        try:
            self.check(files)
            for name, content in files.items():
                (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                digest = hashlib.sha256(content).hexdigest()
                # The ledger first: a crash in between must not leave a file of ours that looks foreign.
                with self._lock, (self.folder / LEDGER).open("a", encoding="ascii") as ledger:
                    ledger.write(json.dumps([name, digest, source]) + "\n")
                    self._sources.setdefault(name, {})[digest] = source
                write_atomically(self.folder / name, content)
        except OSError as error:
            raise BadInput(f"cannot write into {self.folder}: {error.strerror}") from None
