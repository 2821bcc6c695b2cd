"""Reading a page into a collection, and reading it again."""

import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from oakgall import registry
from oakgall.errors import Busy, OakgallError, TooLarge, Unavailable
from oakgall.page import lines_of
from oakgall.plan import StageOptions
from oakgall.scan import Scan
from oakgall.v1.htr_pb2 import LineShape
from oakgall.v1.page_pb2 import Page
from oakgall_gateway.backend import Backend
from oakgall_gateway.collections import labels, metadata, models, scans
from oakgall_gateway.collections.shapes import Origin
from oakgall_gateway.collections.store import LANES, Collection, Leaf, blobs_of, locked, new_id, put_reading, reading_of
from oakgall_gateway.collections.transcript import Transcript, index_again, labels_on, summed_up_page
from oakgall_gateway.errors import NotFound
from oakgall_gateway.jobs import tasks
from oakgall_gateway.jobs.shapes import Order, Source
from oakgall_gateway.jobs.store import Job, PageKey
from oakgall_gateway.search.lattices import LINE_END
from oakgall_gateway.search.tracks import MOST_LINES, Spot, Track, line_key
from oakgall_gateway.state.blobs import StorageFailed
from oakgall_gateway.state.tables import leaves, line_shapes

_KEPT = "it keeps its earlier reading, as reading it again failed"
_MOST_ATTEMPTS = 8
_SECONDS_BETWEEN_ATTEMPTS = 3


def with_model(options: StageOptions, model_id: str | None) -> dict[str, dict[str, Any]]:
    """The options of another engine would mean nothing to the one that the collection's model is for."""
    chosen = {stage: dict(values) for stage, values in options.items()}
    if model_id:
        engine, own = registry.stage("htr").default_engine, chosen.get("htr", {})
        chosen["htr"] = (own if own.get("engine", engine) == engine else {}) | {"engine": engine}
        chosen["htr"]["model"] = models.name_of(model_id)
    return chosen


def _read(
    backend: Backend, owner: str, stages: list[str], options: StageOptions, scan: Scan, name: str, layout: Page | None
) -> Page:
    services, htr = backend.services_of(owner), dict(options.get("htr", {}))
    if services.has_option("htr", str(htr.get("engine", "")), "lattice"):
        htr["lattice"] = True
    steps = services.plan(stages, {**options, "htr": htr}, has_layout=layout is not None)
    return services.run(steps, scan, name, layout).page


@dataclass(frozen=True)
class Accession:
    """A page that has been read for a collection. Its image is stored, and its rows are not yet."""

    id: str
    collection: Collection
    job: Job
    key: PageKey
    origin: Origin
    page: Page
    shapes: list[LineShape]
    # The text that came with it, by line's id.
    supplied: dict[str, str]

    @classmethod
    def read(
        cls, backend: Backend, job: Job, key: PageKey, source: Source, scan: Scan, layout: Page | None
    ) -> "Accession":
        collection, order = backend.collections.owned(job.owner, job.collection_id), Order.model_validate(job.order)
        has_chosen = order.options.get("htr", {}).keys() & {"engine", "model"}
        options = with_model(order.options, None if has_chosen else collection.model_id)
        page = _read(backend, job.owner, order.stages, options, scan, source.name, layout)
        if len(lines_of(page)) > MOST_LINES:
            raise TooLarge(f"a collection's page may have {MOST_LINES} lines")
        supplied, traced = (
            {line.id: line.text for line in lines_of(layout or Page()) if line.text},
            Page(regions=page.regions),
        )
        for line in lines_of(traced):
            # Its script tells which way is up.
            line.text = supplied.get(line.id, line.text)
        shapes, page_id = backend.services.trace_shapes(scan, traced), new_id()
        file = backend.blobs.read(key.image_blob) if source.page_count == 1 else None
        origin = Origin(
            name=source.name,
            external_id=source.external_id,
            metadata=_merged(order.metadata, source.metadata),
            job_id=job.id,
            sheet=key.sheet + 1,
            sheet_count=source.page_count or 1,
            width=scan.width,
            height=scan.height,
            stages=order.stages,
            options=order.options,
            suffix=scans.store(backend.blobs, collection.id, page_id, scan, source.name, file),
        )
        return cls(page_id, collection, job, key, origin, page, shapes, supplied)

    def page_for_the_job(self) -> Page:
        return Transcript(0, self.page, []).page()

    def store(self, backend: Backend, connection: sa.Connection) -> None:
        """In the transaction that ends the job's page, so that it joins the collection exactly once."""
        if (now := locked(connection, self.collection.id)) is None:
            return
        place = {"job_number": self.job.number, "item": self.key.item, "sheet": self.key.sheet}
        leaf = add_leaf(connection, now.id, self.id, self.origin, self.shapes, reading=self.collection.reading, **place)
        put_reading(connection, leaf, self.page)
        for number, line in enumerate(lines_of(self.page)):
            if line.id in self.supplied:
                spot, author = Spot(line_key(leaf, number), 0, LINE_END), labels.Author(self.job.key_id)
                labels.insert(connection, now.id, author, "line", spot, self.supplied[line.id])
        transcript = Transcript(leaf, self.page, list(map(Track.of, self.shapes)), labels_on(connection, leaf))
        transcript.store(connection, now.id, transcript.entries(), is_new=True)
        if now.reading != self.collection.reading:
            backend.jobs.tasks.enqueue(connection, tasks.READ_AGAIN, now.id, now.reading, leaf % LANES, 0)

    def tidy(self, backend: Backend) -> None:
        """Its image goes if the job was cancelled meanwhile, or another worker was quicker."""
        with backend.engine.connect() as connection:
            is_stored = connection.scalar(sa.select(leaves.c.id).where(leaves.c.id == self.id))
        if not is_stored:
            backend.blobs.delete_all(blobs_of(self.collection.id, self.id))


def _merged(of_the_job: Any, of_the_image: Any) -> Any:
    if isinstance(of_the_job, dict) and isinstance(of_the_image, dict):
        return of_the_job | of_the_image
    return of_the_job if of_the_image is None else of_the_image


def add_leaf(
    connection: sa.Connection, collection_id: str, page_id: str, origin: Origin, shapes: list[LineShape], **columns: int
) -> int:
    new = {"id": page_id, "collection_id": collection_id, "origin": origin.model_dump(mode="json"), **columns}
    new |= {"created_at": time.time(), "line_count": len(shapes), "corrected_lines": 0, "gain": 0}
    leaf: int = connection.execute(leaves.insert().returning(leaves.c.number), new).scalar_one()
    metadata.put(connection, collection_id, leaf, origin.metadata)
    if shapes:
        rows = [{"key": line_key(leaf, n), "leaf": leaf, "strokes": each.columns} for n, each in enumerate(shapes)]
        connection.execute(line_shapes.insert(), rows)
    return leaf


def read_next_again(backend: Backend, collection_id: str, reading: int, lane: int, attempt: int) -> None:
    """One page of the lane. The task for the next is stored with its result."""
    collection = backend.collections.find(collection_id)
    if collection is None or collection.reading != reading:
        return
    stale = (leaves.c.collection_id == collection_id, leaves.c.reading < reading)
    with backend.engine.connect() as connection:
        row = connection.execute(sa.select(leaves).where(*stale, leaves.c.number % LANES == lane).limit(1)).first()
        if row is None:
            return
        leaf, page = Leaf.of(row), reading_of(connection, row.number)
    try:
        page = _read_again(backend, collection, leaf, page)
    except StorageFailed:
        raise
    except OakgallError as error:
        if isinstance(error, Busy | Unavailable) and attempt < _MOST_ATTEMPTS:
            # An outage is waited out, however long it lasts.
            attempt += isinstance(error, Unavailable) and not backend.services.not_serving()
            with backend.engine.begin() as connection:
                again = (tasks.READ_AGAIN, collection_id, reading, lane, attempt)
                backend.jobs.tasks.enqueue(connection, *again, delay_seconds=_SECONDS_BETWEEN_ATTEMPTS)
            return
        page.warnings.append(f"{_KEPT}: {error}")
    with suppress(NotFound), backend.collections.changing(collection_id) as (connection, _):
        if connection.execute(
            leaves.update().where(*stale, leaves.c.number == leaf.number).values(reading=reading)
        ).rowcount:
            put_reading(connection, leaf.number, page)
            index_again(connection, collection_id, leaf.number)
        backend.jobs.tasks.enqueue(connection, tasks.READ_AGAIN, collection_id, reading, lane, 0)


def _read_again(backend: Backend, collection: Collection, leaf: Leaf, earlier: Page) -> Page:
    """Every stage that works on lines. The lines themselves stay, as the labels are tied to them."""
    done = (step.stage for step in earlier.provenance if step.stage in backend.services.runners)
    stages = [name for name in done if registry.stage(name).needs]
    if not (stages and lines_of(earlier)):
        return earlier
    layout = Page(regions=earlier.regions)
    options = with_model(leaf.origin.options, collection.model_id)
    fresh = _read(backend, collection.owner, stages, options, scans.scan_of(backend.blobs, leaf), earlier.name, layout)
    if [line.id for line in lines_of(fresh)] != [line.id for line in lines_of(earlier)]:
        raise OakgallError("an engine changed the page's lines")
    redone = [step.stage for step in fresh.provenance]
    page = Page()
    page.CopyFrom(earlier)
    for name in (
        "regions",
        "warnings",
        "provenance",
        *(each for stage in redone for each in registry.stage(stage).adds),
    ):
        if name != "extras":
            page.ClearField(name)
    page.provenance.extend(step for step in earlier.provenance if step.stage not in redone)
    page.warnings.extend(each for each in earlier.warnings if each not in fresh.warnings and not each.startswith(_KEPT))
    del fresh.records[:]
    page.MergeFrom(fresh)
    return summed_up_page(page)
