"""A model folder as one ZIP, known by its SHA-256. That is how a collection's own model reaches any replica."""

import hashlib
import io
import re
import tempfile
import zipfile
import zlib
from pathlib import Path

from oakgall import models
from oakgall.errors import BadInput, OakgallError, TooLarge

_MOST_BYTES, _MOST_FILES = 200_000_000, 100
# What a page's provenance calls such a model.
_NAME = "fine-tuned"


class ModelNotCached(OakgallError):
    grpc_code = "NOT_FOUND"


def pack(folder: Path) -> bytes:
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for path in sorted(folder.glob("[!.]*")):
            if path.is_file() and path.name != models.CHECKPOINT:
                archive.writestr(zipfile.ZipInfo(path.name), path.read_bytes())
    return content.getvalue()


def digest_of(archive: bytes) -> str:
    return hashlib.sha256(archive).hexdigest()


def unpack(digest: str, content: bytes) -> tuple[tempfile.TemporaryDirectory[str], Path]:
    """A temporary folder, and the model's folder within it."""
    if not content:
        raise ModelNotCached("this replica does not have that model; repeat the call with model_archive")
    if digest_of(content) != digest:
        raise BadInput("model_digest is not the SHA-256 of model_archive")
    holder = tempfile.TemporaryDirectory(prefix="oakgall-model-")
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            files = archive.infolist()
            if len(files) > _MOST_FILES or sum(each.file_size for each in files) > _MOST_BYTES:
                raise TooLarge(f"a model's archive may hold {_MOST_FILES} files of {_MOST_BYTES / 1e6:g} MB in all")
            if not all(re.fullmatch(r"\w[\w.-]{0,99}", each.filename) for each in files):
                raise BadInput("a model's archive must hold plain files, and no folders")
            archive.extractall(folder := Path(holder.name, _NAME))
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise BadInput(f"model_archive is not a usable ZIP: {error}") from None
    return holder, folder
