"""The worker: runs DBOS's tasks, and takes over those of workers that fell silent."""

import logging
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import sqlalchemy as sa
from dbos import DBOS
from dbos import error as dbos_error
from prometheus_client import Counter

from oakgall.cores import worker_threads
from oakgall.daemon import announce_ready
from oakgall.settings import settings
from oakgall_gateway.backend import Backend
from oakgall_gateway.collections import store as collections
from oakgall_gateway.collections.reading import Accession, read_next_again
from oakgall_gateway.collections.training import Trainer, can_train
from oakgall_gateway.jobs import tasks, webhooks
from oakgall_gateway.jobs.reading import PageReader, Stopping
from oakgall_gateway.jobs.store import PageKey, blobs_of
from oakgall_gateway.state.blobs import StorageFailed
from oakgall_gateway.state.database import OUTAGES
from oakgall_gateway.state.tables import jobs, workers

Outcome = TypeVar("Outcome")

_BEATS_A_TAKEOVER = 8
_CHORES_AT_ONCE = 8
_PAGES = Counter("oakgall_job_pages", "Pages of jobs by outcome.", ["outcome"])

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, backend: Backend, stop: threading.Event) -> None:
        self._backend, self._stop, self._reader = backend, stop, PageReader(backend, stop)
        # New at every start, so a restart needs no case of its own: the earlier self is one more silent worker.
        self._id = secrets.token_hex(16)
        # For each other worker, its last count of beats and when, by our own clock, that was first seen.
        self._heard: dict[str, tuple[int, float]] = {}
        self._can_train = can_train()
        for outcome in ("finished", "failed"):
            _PAGES.labels(outcome)

    def run(self) -> None:
        self._beat()
        self._launch()
        log.info("working")
        announce_ready()
        while not self._stop.is_set():
            try:
                self._beat()
                self._take_over()
                self._tidy()
            except sa.exc.SQLAlchemyError as error:
                log.warning("the database is unavailable: %s", type(error).__name__)
                # The others could not beat either.
                self._heard.clear()
            self._stop.wait(self._backend.settings.takeover_seconds / _BEATS_A_TAKEOVER)
        DBOS.destroy(workflow_completion_timeout_sec=int(settings().drain_seconds))
        # With the row gone, the others take over what is left at once.
        with suppress(sa.exc.SQLAlchemyError), self._backend.engine.begin() as connection:
            connection.execute(workers.delete().where(workers.c.id == self._id))

    def _launch(self) -> None:
        engine = self._backend.engine
        DBOS(
            config={
                "name": tasks.APPLICATION,
                "application_version": tasks.VERSION,
                "executor_id": self._id,
                "system_database_url": engine.url.render_as_string(hide_password=False),
                "system_database_engine": engine,
                "serializer": tasks.SERIALIZER,
                "run_migrations": False,
                "log_level": "WARNING",
            }
        )

        @DBOS.workflow(name=tasks.READ_PAGE)
        def read_page(job_id: str, item: int, sheet: int) -> None:
            step(self._read_page, PageKey(job_id, item, sheet))

        @DBOS.workflow(name=tasks.NOTIFY)
        def notify(job_id: str, ended_at: float, attempt: int) -> None:
            step(self._until_stored, webhooks.notify, self._backend, job_id, ended_at, attempt)

        @DBOS.workflow(name=tasks.PURGE)
        def purge(job_id: str) -> None:
            step(self._until_stored, self._purge, job_id)

        @DBOS.workflow(name=tasks.READ_AGAIN)
        def read_again(collection_id: str, reading: int, lane: int, attempt: int) -> None:
            step(self._until_stored, read_next_again, self._backend, collection_id, reading, lane, attempt)

        @DBOS.workflow(name=tasks.TRAIN)
        def train(collection_id: str, model_id: str) -> None:
            step(self._until_stored, Trainer(self._backend, self._stop).train, collection_id, model_id)

        @DBOS.workflow(name=tasks.PURGE_COLLECTION)
        def purge_collection(collection_id: str, part_id: str) -> None:
            step(self._until_stored, self._backend.blobs.delete_all, collections.blobs_of(collection_id, part_id))

        @DBOS.step(name="step")
        def step(work: Callable[..., None], *arguments: Any) -> None:
            work(*arguments)

        DBOS.listen_queues([tasks.PAGES, tasks.CHORES, *([tasks.TRAINING] if self._can_train else [])])
        DBOS.launch()
        # One more than the cores: a page spends part of its time in the database and on the wire.
        at_once = self._backend.settings.pages_at_once or worker_threads() + 1
        # No job gets all the places, so one whose images come slowly leaves room for the others.
        DBOS.register_queue(
            tasks.PAGES, worker_concurrency=2 * at_once, partition_worker_concurrency=at_once, polling_interval_sec=0.1
        )
        DBOS.register_queue(tasks.CHORES, worker_concurrency=_CHORES_AT_ONCE, polling_interval_sec=0.5)
        DBOS.register_queue(tasks.TRAINING, worker_concurrency=1, polling_interval_sec=1)

    def _read_page(self, key: PageKey) -> None:
        try:
            outcome = self._until_stored(self._reader.read, key)
        except Exception:
            # Whatever happened, the page must end, or its job would run for ever.
            log.exception("a page failed", extra={"fields": {"job": key.job_id}})
            outcome = "the worker failed on this page; its log has the cause"
        if isinstance(outcome, Accession):
            along = partial(outcome.store, self._backend)
            self._until_stored(self._backend.jobs.end_page, key, outcome.page_for_the_job(), along)
            self._until_stored(outcome.tidy, self._backend)
        elif outcome is not None:
            self._until_stored(self._backend.jobs.end_page, key, outcome)
        if outcome is not None:
            _PAGES.labels("failed" if isinstance(outcome, str) else "finished").inc()

    def _purge(self, job_id: str) -> None:
        if self._backend.jobs.find(jobs.c.id == job_id) is None:
            self._backend.blobs.delete_all(blobs_of(job_id))

    def _until_stored(self, work: Callable[..., Outcome], *arguments: Any) -> Outcome:
        """While the database or the storage is away there is nowhere to record a failure, so the work waits."""
        while True:
            try:
                return work(*arguments)
            except (*OUTAGES, StorageFailed) as error:
                log.warning("waiting for the database or the storage: %s", type(error).__name__)
                if self._stop.wait(2):
                    raise Stopping from None

    def _beat(self) -> None:
        with self._backend.engine.begin() as connection:
            if not connection.execute(
                workers.update().where(workers.c.id == self._id).values(beats=workers.c.beats + 1)
            ).rowcount:
                connection.execute(workers.insert().values(id=self._id, beats=0, can_train=self._can_train))

    def _take_over(self) -> None:
        """Mistaking a slow worker for a dead one costs only some work done twice."""
        client, now = self._backend.jobs.tasks.client, time.monotonic()
        # The tasks first: a worker that starts in between then has its row by the time that the rows are read.
        running = client.list_workflows(status="PENDING", load_input=False, load_output=False)
        with self._backend.engine.begin() as connection:
            beats = dict(connection.execute(sa.select(workers.c.id, workers.c.beats)).tuples().all())
            self._heard = {
                name: heard if (heard := self._heard.get(name)) and heard[0] == count else (count, now)
                for name, count in beats.items()
            }
            alive = {
                name
                for name, (_, since) in self._heard.items()
                if now - since < self._backend.settings.takeover_seconds
            }
            for name in beats.keys() - alive:
                connection.execute(workers.delete().where(workers.c.id == name, workers.c.beats == beats[name]))
        for task in running:
            if task.executor_id not in alive:
                log.warning("taking over from a silent worker", extra={"fields": {"task": task.name}})
                with suppress(dbos_error.DBOSNonExistentWorkflowError):
                    client.resume_workflow(
                        task.workflow_id, queue_name=task.queue_name, queue_partition_key=task.queue_partition_key
                    )

    def _tidy(self) -> None:
        client = self._backend.jobs.tasks.client
        done = client.list_workflows(status="SUCCESS", limit=1000, load_input=False, load_output=False)
        # A task that ended in an error has left a page queued, a webhook unsent or a file undeleted.
        broken = client.list_workflows(status="ERROR", limit=100, load_output=False)
        for task in broken:
            with self._backend.engine.begin() as connection:
                self._backend.jobs.tasks.again(connection, task)
        if done or broken:
            client.delete_workflows([task.workflow_id for task in (*done, *broken)])
        if days := self._backend.settings.retention_days:
            self._backend.jobs.delete(jobs.c.ended_at < time.time() - 86_400 * days)
