"""Jobs and their pages in the database.

A page goes from waiting to queued, when it is handed to DBOS, and then to finished or failed. Every change first takes
the job's row, and a result is written only into a page that is still queued. So a page may be computed twice, but it
is counted and stored once.
"""

import secrets
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from oakgall import logs
from oakgall.v1.page_pb2 import Page
from oakgall_gateway.errors import Conflict, NotFound, OverLimit
from oakgall_gateway.jobs import tasks
from oakgall_gateway.jobs.shapes import ACTIVE, JobDetail, JobSummary, Order, PageError, Progress, Source
from oakgall_gateway.state.keys import Caller
from oakgall_gateway.state.tables import jobs, keys, pages

Job = sa.Row[Any]

# Pages of one job that are with DBOS at a time. It keeps a submission quick whatever its size.
_WINDOW = 100
_ROWS_AT_ONCE = 50
_IN_ORDER = (pages.c.item, pages.c.sheet)
_PENDING_PAGES = sa.func.coalesce(sa.func.sum(jobs.c.total - jobs.c.finished - jobs.c.failed), 0)


@dataclass(frozen=True)
class PageKey:
    job_id: str
    item: int
    sheet: int

    @property
    def row(self) -> sa.ColumnElement[bool]:
        return sa.and_(pages.c.job_id == self.job_id, pages.c.item == self.item, pages.c.sheet == self.sheet)

    @property
    def image_blob(self) -> str:
        return f"{blobs_of(self.job_id)}/{self.item}.image"

    @property
    def layout_blob(self) -> str:
        return f"{blobs_of(self.job_id)}/{self.item}.layout"


@dataclass(frozen=True)
class StoredPage:
    key: PageKey
    source: Source
    # One of the two is set.
    page: Page | None
    error: str | None


def blobs_of(job_id: str) -> str:
    return f"jobs/{job_id}"


class Jobs:
    def __init__(self, engine: sa.Engine) -> None:
        self.engine, self.tasks = engine, tasks.Tasks(engine)

    def reserve_id(self) -> str:
        """If the gateway dies before the job is stored, whatever was uploaded for it is removed a day later."""
        job_id = secrets.token_hex(16)
        with self.engine.begin() as connection:
            self.tasks.enqueue(connection, tasks.PURGE, job_id, delay_seconds=86_400)
        return job_id

    def create(
        self,
        job_id: str,
        caller: Caller,
        order: Order,
        sources: Sequence[Source],
        idempotency_key: str | None,
        fingerprint: str,
        collection_id: str | None,
    ) -> None:
        rows = [
            _page_row(job_id, item, sheet, source)
            for item, source in enumerate(sources)
            for sheet in range(source.page_count or 1)
        ]
        with self.engine.begin() as connection:
            connection.execute(
                jobs.insert().values(
                    id=job_id,
                    owner=caller.owner,
                    key_id=caller.key_id,
                    status="queued",
                    order=order.model_dump(mode="json"),
                    request_id=logs.request_id.get(),
                    idempotency_key=idempotency_key,
                    fingerprint=fingerprint,
                    collection_id=collection_id,
                    total=len(rows),
                    webhook_status="pending" if order.webhook else None,
                    created_at=time.time(),
                )
            )
            self.check_backlog(connection, caller, 0)
            connection.execute(pages.insert(), rows)
            self._release(connection, job_id)

    def check_backlog(self, connection: sa.Connection, caller: Caller, more_pages: int) -> None:
        # Holding the key's row makes submissions that arrive together count each other.
        connection.execute(sa.select(keys.c.id).where(keys.c.id == caller.key_id).with_for_update(key_share=True))
        pending = connection.scalar(
            sa.select(_PENDING_PAGES).where(jobs.c.status.in_(ACTIVE), jobs.c.key_id == caller.key_id)
        )
        if pending + more_pages > caller.max_queued_pages:
            raise OverLimit(f"this key may have {caller.max_queued_pages} pages waiting; wait until some are read", 30)

    def find(self, *conditions: sa.ColumnElement[bool]) -> Job | None:
        with self.engine.connect() as connection:
            return connection.execute(sa.select(jobs).where(*conditions)).first()

    def owned(self, caller: Caller, job_id: str) -> Job:
        """Another owner's job is as unknown as one that never was."""
        job = (
            self.find(jobs.c.id == job_id, jobs.c.owner == caller.owner)
            if job_id.isascii() and job_id.isalnum()
            else None
        )
        if job is None:
            raise NotFound("there is no such job")
        return job

    def newest(self, caller: Caller, status: str | None, limit: int, offset: int) -> Sequence[Job]:
        query = sa.select(jobs).where(jobs.c.owner == caller.owner, *([jobs.c.status == status] if status else []))
        with self.engine.connect() as connection:
            return connection.execute(query.order_by(jobs.c.number.desc()).limit(limit).offset(offset)).all()

    def backlog(self) -> int:
        with self.engine.connect() as connection:
            return int(connection.scalar(sa.select(_PENDING_PAGES).where(jobs.c.status.in_(ACTIVE))))

    def detail(self, job: Job) -> JobDetail:
        if not job.failed:
            return JobDetail(**dict(summary_of(job)), errors=[])
        place = sa.func.row_number().over(order_by=_IN_ORDER).label("place")
        placed = (
            sa.select(place, pages.c.status, pages.c.source, pages.c.error).where(pages.c.job_id == job.id).subquery()
        )
        with self.engine.connect() as connection:
            failed = connection.execute(
                sa.select(placed).where(placed.c.status == "failed").order_by(placed.c.place)
            ).all()
        errors = [
            PageError(page=row.place, name=row.source["name"], external_id=row.source["external_id"], detail=row.error)
            for row in failed
        ]
        return JobDetail(**dict(summary_of(job)), errors=errors)

    def stored_pages(self, job: Job) -> Iterator[StoredPage]:
        """In order, a few at a time, so that a slow download holds neither memory nor a connection."""
        after, count = (-1, -1), 0
        while True:
            query = sa.select(pages).where(pages.c.job_id == job.id, sa.tuple_(*_IN_ORDER) > after)
            with self.engine.connect() as connection:
                rows = connection.execute(query.order_by(*_IN_ORDER).limit(_ROWS_AT_ONCE)).all()
            for row in rows:
                page = None if row.result is None else Page.FromString(zlib.decompress(row.result))
                error = None if page else row.error or "the job was cancelled"
                yield StoredPage(PageKey(job.id, row.item, row.sheet), Source.model_validate(row.source), page, error)
                after, count = (row.item, row.sheet), count + 1
            if len(rows) < _ROWS_AT_ONCE:
                break
        if count < job.total:
            raise NotFound("the job was deleted while its result was being sent")

    def cancel(self, job_id: str) -> None:
        with self.engine.begin() as connection:
            job = self._lock(connection, job_id)
            if job and job.status in ACTIVE:
                connection.execute(
                    pages.update().where(pages.c.job_id == job_id, pages.c.status == "queued").values(status="waiting")
                )
                self._end(connection, job, "cancelled")
            elif job and job.status != "cancelled":
                raise Conflict(f"the job has already {job.status}")

    def retry(self, job_id: str, caller: Caller) -> None:
        """Read the pages that failed, or that a cancellation left, again."""
        with self.engine.begin() as connection:
            job = self._lock(connection, job_id)
            if job is None or job.status in ACTIVE or job.finished == job.total:
                raise Conflict("only a job that has ended with unread pages can be retried")
            self.check_backlog(connection, caller, job.total - job.finished)
            unread = pages.update().where(pages.c.job_id == job_id, pages.c.status != "finished")
            connection.execute(unread.values(status="waiting", error=None, starts=0))
            webhook_status = job.webhook_status and "pending"
            self._set(
                connection,
                job_id,
                status="queued",
                failed=0,
                ended_at=None,
                key_id=caller.key_id,
                webhook_status=webhook_status,
            )
            self._release(connection, job_id)

    def delete(self, *conditions: sa.ColumnElement[bool]) -> None:
        """The rows go at once. The blobs go as a task, which outlasts a crash."""
        chosen = sa.select(jobs.c.id).where(*conditions).limit(_WINDOW)
        with self.engine.begin() as connection:
            for job_id in connection.scalars(
                jobs.delete().where(jobs.c.id.in_(chosen), *conditions).returning(jobs.c.id)
            ).all():
                self.tasks.enqueue(connection, tasks.PURGE, job_id)

    def start_page(self, key: PageKey) -> tuple[Job, Source, int] | None:
        """The job, the page's source and how often it has now been started; None if it no longer needs reading."""
        with self.engine.begin() as connection:
            job = self._lock(connection, key.job_id)
            started = pages.update().where(key.row, pages.c.status == "queued").values(starts=pages.c.starts + 1)
            row = connection.execute(started.returning(pages.c.source, pages.c.starts)).first()
            if job is None or row is None:
                return None
            self._set(connection, key.job_id, status="running")
            return job, Source.model_validate(row.source), row.starts

    def is_queued(self, key: PageKey) -> bool:
        with self.engine.connect() as connection:
            return bool(connection.scalar(sa.select(pages.c.status).where(key.row)) == "queued")

    def forgive_start(self, key: PageKey) -> None:
        """For a page that its worker gave back in good order: that start was no crash."""
        with self.engine.begin() as connection:
            connection.execute(pages.update().where(key.row, pages.c.starts > 0).values(starts=pages.c.starts - 1))

    def note_fetched(self, key: PageKey, source: Source) -> None:
        """The file is in the blobs now. Its further pages join the job."""
        with self.engine.begin() as connection:
            job = self._lock(connection, key.job_id)
            if job is None:
                self.tasks.enqueue(connection, tasks.PURGE, key.job_id)
            elif connection.scalar(sa.select(pages.c.source).where(key.row))["page_count"] is None:
                connection.execute(pages.update().where(key.row).values(source=source.model_dump(mode="json")))
                further = [_page_row(job.id, key.item, sheet, source) for sheet in range(1, source.page_count or 1)]
                if further:
                    connection.execute(pages.insert(), further)
                    self._set(connection, job.id, total=job.total + len(further))
                if further and job.status in ACTIVE:
                    self._release(connection, job.id)

    def end_page(self, key: PageKey, outcome: Page | str, along: Callable[[sa.Connection], None] | None = None) -> None:
        """`outcome` is the result, or the cause of the failure. `along` is done with it, or not at all."""
        status, stored = (
            ("failed", {"error": outcome})
            if isinstance(outcome, str)
            else ("finished", {"result": zlib.compress(outcome.SerializeToString(), 1)})
        )
        with self.engine.begin() as connection:
            job = self._lock(connection, key.job_id)
            ended = connection.execute(
                pages.update().where(key.row, pages.c.status == "queued").values(status=status, **stored)
            )
            if job is None or not ended.rowcount:
                return
            if along:
                along(connection)
            self._set(connection, job.id, **{status: jobs.c[status] + 1})
            if job.finished + job.failed + 1 < job.total:
                self._release(connection, job.id)
            else:
                self._end(connection, job, "finished" if job.finished or status == "finished" else "failed")

    def note_webhook(self, job_id: str, status: str) -> None:
        with self.engine.begin() as connection:
            self._set(connection, job_id, webhook_status=status)

    def _lock(self, connection: sa.Connection, job_id: str) -> Job | None:
        # An update and not a select: that locks on SQLite too.
        return connection.execute(
            jobs.update().where(jobs.c.id == job_id).values(total=jobs.c.total).returning(jobs)
        ).first()

    def _set(self, connection: sa.Connection, job_id: str, **values: object) -> None:
        connection.execute(jobs.update().where(jobs.c.id == job_id).values(**values))

    def _release(self, connection: sa.Connection, job_id: str) -> None:
        """Hand waiting pages to DBOS until the job's window is full."""
        queued = (
            connection.scalar(sa.select(sa.func.count()).where(pages.c.job_id == job_id, pages.c.status == "queued"))
            or 0
        )
        waiting = (
            sa.select(*_IN_ORDER).where(pages.c.job_id == job_id, pages.c.status == "waiting").order_by(*_IN_ORDER)
        )
        for item, sheet in connection.execute(waiting.limit(max(0, _WINDOW - queued))).all():
            connection.execute(pages.update().where(PageKey(job_id, item, sheet).row).values(status="queued"))
            self.tasks.enqueue(connection, tasks.READ_PAGE, job_id, item, sheet)

    def _end(self, connection: sa.Connection, job: Job, status: str) -> None:
        now = time.time()
        self._set(connection, job.id, status=status, ended_at=now)
        if job.webhook_status:
            self.tasks.enqueue(connection, tasks.NOTIFY, job.id, now, 0)


def summary_of(job: Job) -> JobSummary:
    return JobSummary(
        id=job.id,
        status=job.status,
        external_id=job.order["external_id"],
        metadata=job.order["metadata"],
        progress=Progress(total=job.total, finished=job.finished, failed=job.failed),
        created_at=datetime.fromtimestamp(job.created_at, UTC),
        ended_at=job.ended_at and datetime.fromtimestamp(job.ended_at, UTC),
        webhook_status=job.webhook_status,
    )


def _page_row(job_id: str, item: int, sheet: int, source: Source) -> dict[str, object]:
    return {
        "job_id": job_id,
        "item": item,
        "sheet": sheet,
        "status": "waiting",
        "source": source.model_dump(mode="json"),
    }
