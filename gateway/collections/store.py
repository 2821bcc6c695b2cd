"""Collections and their leaves in the database. Every change first takes the collection's row."""

import re
import secrets
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from oakgall.v1.page_pb2 import Page
from oakgall_gateway.collections import index, metadata
from oakgall_gateway.collections.shapes import CollectionSummary, Origin, PageSummary
from oakgall_gateway.errors import NotFound
from oakgall_gateway.jobs import tasks
from oakgall_gateway.jobs.shapes import ACTIVE
from oakgall_gateway.jobs.store import Jobs
from oakgall_gateway.state.tables import collections, jobs, leaves, readings

Collection = sa.Row[Any]

IN_ORDER = (leaves.c.job_number, leaves.c.item, leaves.c.sheet)
# Pages of one collection that are read again at a time.
LANES = 4


@dataclass(frozen=True)
class Leaf:
    number: int
    id: str
    collection_id: str
    origin: Origin

    @classmethod
    def of(cls, row: sa.Row[Any]) -> "Leaf":
        return cls(row.number, row.id, row.collection_id, Origin.model_validate(row.origin))


def new_id() -> str:
    return secrets.token_hex(16)


def has_id(table: sa.Table, wanted: str) -> sa.ColumnElement[bool]:
    """Text that is no id never reaches the database, which could not take all of it."""
    return table.c.id == wanted if re.fullmatch("[0-9a-f]{32}", wanted) else sa.false()


def blobs_of(collection_id: str, part_id: str = "") -> str:
    """The folder of a collection, or of one of its leaves or models."""
    return f"collections/{collection_id}/{part_id}".rstrip("/")


def locked(connection: sa.Connection, collection_id: str) -> Collection | None:
    # An update and not a select: that locks on SQLite too.
    unchanged = collections.update().where(collections.c.id == collection_id).values(reading=collections.c.reading)
    return connection.execute(unchanged.returning(collections)).first()


def leaf_named(connection: sa.Connection, collection_id: str, page_id: str) -> Leaf:
    own = sa.select(leaves).where(leaves.c.collection_id == collection_id, has_id(leaves, page_id))
    if (row := connection.execute(own).first()) is None:
        raise NotFound("the collection has no such page")
    return Leaf.of(row)


def leaves_numbered(connection: sa.Connection, numbers: Iterable[int]) -> dict[int, Leaf]:
    columns = (leaves.c.number, leaves.c.id, leaves.c.collection_id, leaves.c.origin)
    rows = index.rows_where(connection, sa.select(*columns), leaves.c.number, numbers)
    return {row.number: Leaf.of(row) for row in rows}


def numbers_in_order(connection: sa.Connection, collection_id: str, *conditions: sa.ColumnElement[bool]) -> list[int]:
    own = sa.select(leaves.c.number).where(leaves.c.collection_id == collection_id, *conditions)
    return list(connection.scalars(own.order_by(*IN_ORDER)))


def reading_of(connection: sa.Connection, leaf: int) -> Page:
    stored = connection.execute(sa.select(readings.c.page).where(readings.c.leaf == leaf)).scalar_one()
    return Page.FromString(zlib.decompress(stored))


def put_reading(connection: sa.Connection, leaf: int, page: Page) -> None:
    connection.execute(readings.delete().where(readings.c.leaf == leaf))
    connection.execute(readings.insert().values(leaf=leaf, page=zlib.compress(page.SerializeToString(), 1)))
    hand = page.writer.SerializeToString() if page.writer.embedding else None
    connection.execute(leaves.update().where(leaves.c.number == leaf).values(hand=hand))


class Collections:
    def __init__(self, own_jobs: Jobs) -> None:
        self.engine, self.tasks, self._jobs = own_jobs.engine, own_jobs.tasks, own_jobs

    def create(self, owner: str, name: str) -> Collection:
        new = collections.insert().values(id=new_id(), owner=owner, name=name, created_at=time.time(), reading=0)
        with self.engine.begin() as connection:
            return connection.execute(new.returning(collections)).one()

    def find(self, collection_id: str) -> Collection | None:
        with self.engine.connect() as connection:
            return connection.execute(sa.select(collections).where(has_id(collections, collection_id))).first()

    def owned(self, owner: str, collection_id: str) -> Collection:
        """Another owner's collection is as unknown as one that never was."""
        found = self.find(collection_id)
        if found is None or found.owner != owner:
            raise NotFound("there is no such collection")
        return found

    @contextmanager
    def changing(self, collection_id: str) -> Iterator[tuple[sa.Connection, Collection]]:
        with self.engine.begin() as connection:
            if (collection := locked(connection, collection_id)) is None:
                raise NotFound("the collection has been deleted")
            yield connection, collection

    def newest(self, owner: str, limit: int, offset: int) -> Sequence[Collection]:
        own = sa.select(collections).where(collections.c.owner == owner).order_by(collections.c.created_at.desc())
        with self.engine.connect() as connection:
            return connection.execute(own.limit(limit).offset(offset)).all()

    def summary_of(self, collection: Collection) -> CollectionSummary:
        counts = sa.select(
            sa.func.count().label("pages"),
            sa.func.coalesce(sa.func.sum(leaves.c.line_count), 0).label("lines"),
            sa.func.coalesce(sa.func.sum(leaves.c.corrected_lines), 0).label("corrected_lines"),
            sa.func.count().filter(leaves.c.reading < collection.reading).label("pages_to_read_again"),
        )
        with self.engine.connect() as connection:
            counted = connection.execute(counts.where(leaves.c.collection_id == collection.id)).one()
        return CollectionSummary(**collection._mapping, **counted._mapping)

    def pages(
        self, collection_id: str, filters: Sequence[sa.ColumnElement[bool]], limit: int, offset: int
    ) -> tuple[list[PageSummary], int]:
        own = (leaves.c.collection_id == collection_id, *filters)
        with self.engine.connect() as connection:
            rows = connection.execute(sa.select(leaves).where(*own).order_by(*IN_ORDER).limit(limit).offset(offset))
            found = [PageSummary(**{**row._mapping, **row.origin}, lines=row.line_count) for row in rows]
            return found, connection.execute(sa.select(sa.func.count()).where(*own)).scalar_one()

    def set_metadata(self, collection_id: str, page_id: str, stated: Any) -> None:
        with self.changing(collection_id) as (connection, _):
            leaf = leaf_named(connection, collection_id, page_id)
            origin = leaf.origin.model_copy(update={"metadata": stated}).model_dump(mode="json")
            connection.execute(leaves.update().where(leaves.c.number == leaf.number).values(origin=origin))
            metadata.put(connection, collection_id, leaf.number, stated)

    def read_again(self, connection: sa.Connection, collection: Collection, model_id: str | None) -> None:
        """Within `changing`. The pages stay searchable meanwhile."""
        changed = collections.update().where(collections.c.id == collection.id)
        connection.execute(changed.values(reading=collection.reading + 1, model_id=model_id))
        for lane in range(LANES):
            self.tasks.enqueue(connection, tasks.READ_AGAIN, collection.id, collection.reading + 1, lane, 0)

    def delete_page(self, collection_id: str, page_id: str) -> None:
        """The job that read it has a copy, so it goes with the last of its pages."""
        with self.changing(collection_id) as (connection, _):
            leaf = leaf_named(connection, collection_id, page_id)
            index.remove(connection, collection_id, leaf.number)
            connection.execute(leaves.delete().where(leaves.c.number == leaf.number))
            self.tasks.enqueue(connection, tasks.PURGE_COLLECTION, collection_id, leaf.id)
        is_in_use = sa.exists().where(leaves.c.collection_id == collection_id, leaves.c.job_number == jobs.c.number)
        self._jobs.delete(jobs.c.id == leaf.origin.job_id, jobs.c.status.not_in(ACTIVE), ~is_in_use)

    def delete(self, collection_id: str) -> None:
        # The jobs first and apart: a worker takes a job's row before its collection's.
        while self._jobs.find(jobs.c.collection_id == collection_id):
            self._jobs.delete(jobs.c.collection_id == collection_id)
        with self.engine.begin() as connection:
            connection.execute(collections.delete().where(collections.c.id == collection_id))
            self.tasks.enqueue(connection, tasks.PURGE_COLLECTION, collection_id, "")
