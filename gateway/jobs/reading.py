"""Reading one page of a job, and what to do when that fails."""

import io
import logging
import threading
import time
from collections import Counter
from functools import lru_cache
from typing import BinaryIO

import numpy as np

from oakgall import geometry, logs, tracing
from oakgall.errors import BadInput, Busy, FetchFailed, OakgallError, TimedOut, Unavailable
from oakgall.formats.markup import box_of, outline_of
from oakgall.formats.reading import read_layout
from oakgall.intake import Document, limits
from oakgall.page import lines_of
from oakgall.scan import Scan
from oakgall.v1.page_pb2 import Page
from oakgall_gateway.backend import Backend
from oakgall_gateway.collections.reading import Accession
from oakgall_gateway.jobs.shapes import Order, Source
from oakgall_gateway.jobs.store import Job, PageKey
from oakgall_gateway.state.blobs import Blobs, StorageFailed

# A page that takes its worker or a service down this often is the cause, and is given up.
_MOST_CRASHES = 8
_MOST_ATTEMPTS = {Unavailable: _MOST_CRASHES, FetchFailed: 3, TimedOut: 2}

log = logging.getLogger(__name__)


class Stopping(BaseException):
    """The worker is shutting down. Not an Exception, which DBOS would record as the task's final outcome."""


class PageImages:
    """The scans of stored pages. A file of many pages stays open, so that it is fetched and indexed once."""

    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._book = lru_cache(maxsize=4)(self._open)

    def scan(self, key: PageKey, source: Source) -> Scan:
        if source.page_count != 1:
            return self._book(key.image_blob).scan(key.sheet)
        with self._open(key.image_blob) as document:
            return document.scan(0)

    def _open(self, name: str) -> Document:
        return Document(self._blobs.open(name))


class PageReader:
    def __init__(self, backend: Backend, stop: threading.Event) -> None:
        self._backend, self._stop, self._images = backend, stop, PageImages(backend.blobs)

    def read(self, key: PageKey) -> Page | Accession | str | None:
        """The page, the cause of its failure, or None if it no longer needs reading."""
        started = self._backend.jobs.start_page(key)
        if started is None:
            return None
        job, source, starts = started
        logs.adopt_request_id(job.request_id)
        if starts > _MOST_CRASHES:
            return f"the worker died {_MOST_CRASHES} times while reading this page; it may need more memory"
        try:
            with tracing.span("page"):
                return self._persist(job, key, source, Order.model_validate(job.order))
        except StorageFailed:
            # Not the page's fault, and no crash. The worker waits for the storage and starts it again.
            self._backend.jobs.forgive_start(key)
            raise
        except OakgallError as error:
            return str(error)

    def _persist(self, job: Job, key: PageKey, source: Source, order: Order) -> Page | Accession:
        attempts: Counter[type] = Counter()
        give_up_at = time.monotonic() + self._backend.settings.patience_seconds
        while True:
            try:
                return self._read_once(job, key, source, order)
            except (Busy, Unavailable, FetchFailed, TimedOut) as error:
                kind = type(error)
                attempts[kind] += 1
                if (
                    kind is StorageFailed
                    or attempts[kind] >= _MOST_ATTEMPTS.get(kind, np.inf)
                    or time.monotonic() > give_up_at
                ):
                    raise
                if kind is not Busy:
                    log.warning(
                        "a page will be tried again",
                        extra={"fields": {"job": key.job_id, "cause": kind.__name__}},
                    )
                self._pause(key, 0.5 if kind is Busy else min(attempts[kind] ** 2, 10))
                # An outage is waited out, and counts as one attempt however long it lasts.
                while kind is Unavailable and time.monotonic() < give_up_at and self._is_outage(source, order):
                    self._pause(key, 1)

    def _is_outage(self, source: Source, order: Order) -> bool:
        steps = self._backend.services.plan(
            order.stages, order.options, has_layout=source.has_layout and not source.fills_regions
        )
        return bool(self._backend.services.not_serving(step.stage.name for step in steps))

    def _pause(self, key: PageKey, seconds: float) -> None:
        if self._stop.wait(seconds):
            self._backend.jobs.forgive_start(key)
            raise Stopping
        if not self._backend.jobs.is_queued(key):
            raise OakgallError("the job was cancelled")

    def _read_once(self, job: Job, key: PageKey, source: Source, order: Order) -> Page | Accession:
        services = self._backend.services_of(job.owner)
        if source.page_count is None:
            self._fetch(key, source)
        scan, layout = self._images.scan(key, source), None
        if source.has_layout:
            layout = read_layout(self._backend.blobs.read(key.layout_blob), scan, key.sheet, source.page_count or 1)
            if source.fills_regions:
                self._fill_regions(layout, scan)
        steps = services.plan(order.stages, order.options, has_layout=source.has_layout)
        accession = Accession.read(self._backend, job, key, source, scan, layout) if job.collection_id else None
        page = accession.page if accession else services.run(steps, scan, source.name, layout).page
        if source.canvas:
            source.canvas.mark(page)
        return accession or page

    def _fetch(self, key: PageKey, source: Source) -> None:
        """Copy the file into the blobs, so that it is fetched once and results can still be drawn on it later."""
        backend = self._backend
        if source.location:
            file: BinaryIO = backend.prefixes.open(*source.location)
            if source.layout_location:
                with backend.prefixes.open(source.location[0], source.layout_location) as layout:
                    backend.blobs.put(key.layout_blob, layout.read())
                source.has_layout = True
        else:
            file = io.BytesIO(
                source.canvas.download(backend.web)
                if source.canvas
                else backend.web.get(source.url or "", limits.max_bytes())
            )
        with Document(file) as document:
            file.seek(0)
            backend.blobs.put(key.image_blob, file.read())
            fetched = source.model_copy(update={"page_count": len(document)})
        backend.jobs.note_fetched(key, fetched)
        source.page_count = fetched.page_count

    def _fill_regions(self, layout: Page, scan: Scan) -> None:
        """Look for lines within each region that has none."""
        services = self._backend.services
        for region in layout.regions:
            left, top, width, height = box_of(outline_of(region, layout))
            if region.lines:
                continue
            if not (width and height):
                raise BadInput(f"the region {region.id} has neither lines nor an area inside the image")
            crop = Scan(np.ascontiguousarray(scan.pixels[top : top + height + 1, left : left + width + 1]))
            for number, line in enumerate(lines_of(services.run(services.plan(["layout"], {}), crop).page), 1):
                baseline, polygon = (
                    geometry.to_points(geometry.to_array(points) + np.array([left, top]), scan.width, scan.height)
                    for points in (line.baseline, line.polygon)
                )
                region.lines.add(id=f"{region.id}l{number}", baseline=baseline, polygon=polygon)
