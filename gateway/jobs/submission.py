"""From a request to a stored job."""

import hashlib
import io
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import BinaryIO, cast
from urllib.parse import unquote

import sqlalchemy as sa

from oakgall.errors import BadInput, FetchFailed, OakgallError, TooLarge
from oakgall.intake import Document
from oakgall.intake.iiif import MOST_MANIFEST_BYTES, read_manifest
from oakgall.web import parse_url
from oakgall_gateway.backend import Backend
from oakgall_gateway.errors import Conflict
from oakgall_gateway.jobs.shapes import ImageEntry, JobRequest, Order, Source
from oakgall_gateway.jobs.store import Job, PageKey, blobs_of
from oakgall_gateway.jobs.webhooks import signer_for
from oakgall_gateway.state.keys import Caller, digest_of
from oakgall_gateway.state.tables import jobs


@dataclass(frozen=True)
class Upload:
    name: str
    open: Callable[[], BinaryIO]

    @classmethod
    def of(cls, content: bytes, name: str = "") -> "Upload":
        return cls(name, lambda: io.BytesIO(content))

    def digest(self) -> str:
        with self.open() as file:
            return hashlib.file_digest(cast(io.BufferedReader, file), "sha256").hexdigest()


@dataclass
class _Item:
    source: Source
    image: Upload | None = None
    layout: Upload | None = None


def submit(
    backend: Backend,
    caller: Caller,
    request: JobRequest,
    images: Sequence[Upload] = (),
    layouts: Sequence[Upload] = (),
    idempotency_key: str | None = None,
    fills_regions: bool = False,
    collection_id: str | None = None,
) -> Job:
    """Returns once the job and its files are stored. A file that cannot be read fails later, and alone."""
    key = idempotency_key and digest_of(idempotency_key)
    files = [(each.name, each.digest()) for each in (*images, *layouts)] if key else []
    fingerprint = digest_of(f"{request.model_dump_json()}{files!r}{collection_id or ''}")
    if earlier := _earlier(backend, caller, key, fingerprint):
        return earlier
    items = _items(backend, caller, request, images)
    _pair_layouts(items, layouts)
    _check(backend, caller, request, items)
    job_id = backend.jobs.reserve_id()
    try:
        for number, item in enumerate(items):
            item.source.has_layout, item.source.fills_regions = item.layout is not None, fills_regions
            place = PageKey(job_id, number, 0)
            for name, upload in ((place.image_blob, item.image), (place.layout_blob, item.layout)):
                if upload:
                    with upload.open() as file:
                        backend.blobs.put(name, file)
        order = Order(**{name: getattr(request, name) for name in Order.model_fields})
        sources = [item.source for item in items]
        backend.jobs.create(job_id, caller, order, sources, key or None, fingerprint, collection_id)
    except (OakgallError, OSError, sa.exc.IntegrityError) as error:
        # Not after other database errors: a commit may have gone through although its answer was lost.
        with suppress(OakgallError):
            backend.blobs.delete_all(blobs_of(job_id))
        if isinstance(error, sa.exc.IntegrityError) and (earlier := _earlier(backend, caller, key, fingerprint)):
            return earlier
        raise
    return backend.jobs.owned(caller, job_id)


def _earlier(backend: Backend, caller: Caller, key: str | None, fingerprint: str) -> Job | None:
    job = backend.jobs.find(jobs.c.owner == caller.owner, jobs.c.idempotency_key == key) if key else None
    if job and job.fingerprint != fingerprint:
        raise Conflict("this Idempotency-Key was already used for a different request")
    return job


def _items(backend: Backend, caller: Caller, request: JobRequest, uploads: Sequence[Upload]) -> list[_Item]:
    described = {entry.name: entry for entry in request.images if entry.url is None}
    counts = Counter(upload.name for upload in uploads)
    for name in described:
        if counts[name or ""] != 1 or name is None:
            raise BadInput(
                f"an entry of `images` has no url, and its name {name!r} is not that of exactly one uploaded image"
            )
    items = [_item(described.get(upload.name) or ImageEntry(), upload.name, upload) for upload in uploads]
    for entry in request.images:
        if entry.url is not None:
            items.append(_item(entry, entry.name or unquote(parse_url(entry.url).path).rpartition("/")[2]))
    if request.manifest is not None:
        canvases = read_manifest(backend.web.get(request.manifest, MOST_MANIFEST_BYTES))
        items += [
            _Item(Source(name=f"canvas-{number:04}", canvas=each, external_id=each.id))
            for number, each in enumerate(canvases, 1)
        ]
    if request.prefix is not None:
        items += map(_Item, backend.prefixes.sources(request.prefix, caller.owner, caller.max_queued_pages))
    if not items:
        raise BadInput("the job has no pages: send `image` parts, `images`, a `manifest` or a `prefix`")
    return items


def _item(entry: ImageEntry, name: str, upload: Upload | None = None) -> _Item:
    source = Source(name=name, url=entry.url, external_id=entry.external_id, metadata=entry.metadata)
    if upload:
        source.page_count = 1
        with suppress(BadInput), Document(upload.open()) as document:
            source.page_count = len(document)
    return _Item(source, upload, None if entry.layout is None else Upload.of(entry.layout.encode()))


def _pair_layouts(items: Sequence[_Item], layouts: Sequence[Upload]) -> None:
    """NAME.xml or NAME.alto.xml goes with NAME.jpg. One layout goes with one image whatever their names."""
    by_stem: dict[str, list[_Item]] = {}
    for item in items:
        by_stem.setdefault(PurePosixPath(item.source.name).stem, []).append(item)
    for layout in layouts:
        stem = PurePosixPath(layout.name).stem
        found = items if len(items) == 1 else by_stem.get(stem) or by_stem.get(stem.removesuffix(".alto"), [])
        if len(found) != 1 or found[0].layout:
            raise BadInput(
                f"the layout {layout.name!r} must share its name with exactly one image that has no other layout"
            )
        found[0].layout = layout


def _check(backend: Backend, caller: Caller, request: JobRequest, items: Sequence[_Item]) -> None:
    """Refuse now what would fail every page later."""
    page_count = sum(item.source.page_count or 1 for item in items)
    if page_count > caller.max_queued_pages:
        raise TooLarge(f"the job has {page_count} pages, and this key may have {caller.max_queued_pages} waiting")
    with backend.engine.connect() as connection:
        backend.jobs.check_backlog(connection, caller, page_count)
    has_layouts = all(item.layout or item.source.layout_location for item in items)
    backend.services.plan(request.stages, request.options, has_layout=has_layouts)
    backend.services_of(caller.owner).check_options(request.options)
    urls = [parse_url(item.source.url) for item in items if item.source.url]
    if request.webhook:
        signer_for(request.webhook.secret)
        urls.append(parse_url(request.webhook.url))
    # A courtesy, so a few hosts are enough: every fetch is guarded again when it is made.
    for url in list({url.netloc: url for url in urls}.values())[-5:]:
        with suppress(FetchFailed):
            backend.guard.addresses_for(url)
