"""Request bodies, kept on disk while a request lasts."""

import io
import json
import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any, TypeVar

import flask
from pydantic import BaseModel, ValidationError

from oakgall.errors import BadInput, TooLarge
from oakgall_gateway.jobs.submission import Upload

Shape = TypeVar("Shape", bound=BaseModel)

MOST_TEXT_BYTES = 50_000_000
_MOST_JSON_BYTES = 10_000_000


class _Part(io.FileIO):
    """Werkzeug rewinds a part when it is complete. This one closes then, so a thousand parts hold no descriptors."""

    def seek(self, *_: int) -> int:
        self.close()
        return 0


class Request(flask.Request):
    _folder: tempfile.TemporaryDirectory[str] | None = None
    _part: _Part | None = None
    _part_count = 0

    def _get_file_stream(self, *_: Any, **__: Any) -> IO[bytes]:
        self._folder = self._folder or tempfile.TemporaryDirectory(prefix="oakgall-")
        self._part_count += 1
        self._part = _Part(Path(self._folder.name, str(self._part_count)), "w")
        return self._part

    def _get_stream_for_parsing(self) -> Any:
        """Werkzeug keeps a form's plain fields in memory, and limits each but not their sum."""
        stream, in_memory = super()._get_stream_for_parsing(), 0

        def read(size: int = -1) -> bytes:
            nonlocal in_memory
            chunk = stream.read(size)
            in_memory += len(chunk) if self._part is None or self._part.closed else 0
            if in_memory > MOST_TEXT_BYTES:
                raise TooLarge(
                    f"the form's plain fields are over {MOST_TEXT_BYTES / 1e6:g} MB in all; send them as files"
                )
            return chunk

        return SimpleNamespace(read=read)

    def close(self) -> None:
        super().close()
        if self._folder:
            self._folder.cleanup()

    @property
    def is_multipart(self) -> bool:
        return self.mimetype == "multipart/form-data"

    def whole_body(self) -> Upload:
        """The body as it is, whatever its Content-Type says: curl calls every upload a form."""
        with self._get_file_stream() as file:
            shutil.copyfileobj(self.stream, file)
        return _upload("", file)

    def parts(self, name: str) -> list[Upload]:
        """Sent as files or, if they are text, as plain fields."""
        if name == "image" and name in self.form:
            raise BadInput("the `image` part must be sent as a file, with a filename: curl -F image=@page.jpg")
        files = [_upload(each.filename or "", each.stream) for each in self.files.getlist(name)]
        return files + [Upload.of(text.encode()) for text in self.form.getlist(name)]

    def one_part(self, name: str) -> Upload | None:
        parts = self.parts(name)
        if len(parts) > 1:
            raise BadInput(f"the request has {len(parts)} `{name}` parts; send one, or use /v1/jobs for many pages")
        return parts[0] if parts else None

    def check_part_names(self, known: list[str]) -> None:
        for name in (*self.files, *self.form):
            if name not in known:
                raise BadInput(f"unknown part {str(name)[:80]!r}; choose from: {', '.join(known)}")


request: Request = flask.request  # type: ignore[assignment]


def _upload(name: str, file: Any) -> Upload:
    return Upload(name, lambda: Path(file.name).open("rb"))


def bytes_of(upload: Upload, most: int = MOST_TEXT_BYTES) -> bytes:
    with upload.open() as file:
        if file.seek(0, io.SEEK_END) > most:
            raise TooLarge(f"a text or JSON part is over the limit of {most / 1e6:g} MB")
        file.seek(0)
        return file.read()


def json_of(upload: Upload, what: str, most: int = _MOST_JSON_BYTES) -> Any:
    try:
        data = json.loads(bytes_of(upload, most))
        # Python's parser lets through NaN and halves of surrogate pairs, which could never be sent back.
        json.dumps(data, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{what} is not valid JSON: {error}") from None
    return data


def shaped(shape: type[Shape], data: object) -> Shape:
    try:
        return shape.model_validate(data)
    except ValidationError as error:
        raise invalid(error) from None


def invalid(error: ValidationError) -> BadInput:
    causes = (f"{'.'.join(map(str, each['loc']))[:200] or 'the body'}: {each['msg']}" for each in error.errors()[:5])
    return BadInput("; ".join(causes))
