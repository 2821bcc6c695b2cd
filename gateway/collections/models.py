"""A collection's own recognisers in the database: asking for one, adopting it, and going back."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import sqlalchemy as sa

from oakgall.errors import BadInput, MissingPrerequisite, missing_extra
from oakgall_gateway.collections.shapes import ModelSummary, Trial
from oakgall_gateway.collections.store import Collection, Collections, blobs_of, has_id, new_id
from oakgall_gateway.errors import Conflict, NotFound
from oakgall_gateway.jobs import tasks
from oakgall_gateway.services import OWN_MODEL_PREFIX
from oakgall_gateway.state.blobs import Blobs
from oakgall_gateway.state.tables import collections, models, workers

ModelRow = sa.Row[Any]

FEWEST_LINES = 25
_UNFINISHED = models.c.status.in_(("queued", "training"))


def name_of(model_id: str) -> str:
    return OWN_MODEL_PREFIX + model_id


def archive_of(model: ModelRow, digest: str) -> str:
    """By its digest, as a worker that was taken for dead may still finish a second version of the model."""
    return f"{blobs_of(model.collection_id, model.id)}/{digest}.zip"


def summary_of(model: ModelRow, collection: Collection) -> ModelSummary:
    return ModelSummary(**model._mapping, name=name_of(model.id), is_current=model.id == collection.model_id)


class Models:
    def __init__(self, own: Collections, blobs: Blobs) -> None:
        self._collections, self._engine, self._blobs = own, own.engine, blobs

    def all_of(self, collection_id: str, *conditions: sa.ColumnElement[bool]) -> list[ModelRow]:
        own = sa.select(models).where(models.c.collection_id == collection_id, *conditions)
        with self._engine.connect() as connection:
            return list(connection.execute(own.order_by(models.c.created_at.desc())))

    def one_of(self, collection_id: str, model_id: str) -> ModelRow:
        if not (found := self.all_of(collection_id, has_id(models, model_id))):
            raise NotFound("the collection has no such model")
        return found[0]

    def named_by(self, owner: str, name: str) -> tuple[str, Callable[[], bytes]]:
        """The digest of one of this owner's models, and a way to its archive. Anyone else's is simply unknown."""
        wanted = (has_id(models, name.removeprefix(OWN_MODEL_PREFIX)), models.c.digest.is_not(None))
        own = sa.select(models).join(collections).where(collections.c.owner == owner, *wanted)
        with self._engine.connect() as connection:
            model = connection.execute(own).first()
        if model is None:
            raise BadInput(f"unknown model {name[:80]!r}: none of your collections has adopted it")
        return model.digest, partial(self._blobs.read, archive_of(model, model.digest))

    def request(self, collection: Collection, minutes: float) -> ModelRow:
        with self._engine.connect() as connection:
            if connection.scalar(sa.select(workers.c.id).where(workers.c.can_train)) is None:
                raise missing_extra("no worker that can train is running; a worker for fine-tuning", "torch")
        if (count := self._collections.summary_of(collection).corrected_lines) < FEWEST_LINES:
            raise MissingPrerequisite(f"fine-tuning needs {FEWEST_LINES} corrected lines; the collection has {count}")
        new = {"id": new_id(), "status": "queued", "minutes": minutes, "created_at": time.time(), "starts": 0}
        with self._collections.changing(collection.id) as (connection, _):
            if connection.scalar(sa.select(models.c.id).where(models.c.collection_id == collection.id, _UNFINISHED)):
                raise Conflict("a model is already being trained for this collection; wait for it, or delete it")
            self._collections.tasks.enqueue(connection, tasks.TRAIN, collection.id, new["id"])
            return connection.execute(
                models.insert().values(collection_id=collection.id, **new).returning(models)
            ).one()

    def note(self, model_id: str, **values: object) -> ModelRow | None:
        """None if it has ended or was deleted."""
        noted = models.update().where(models.c.id == model_id, _UNFINISHED).values(**values)
        with self._engine.begin() as connection:
            return connection.execute(noted.returning(models)).first()

    def adopt(self, model: ModelRow, digest: str, trial: Trial, rival_id: str | None) -> bool:
        """False if the model that it beat is no longer the current one."""
        adopted = {"status": "adopted", "digest": digest, "trial": trial.model_dump(), "previous_id": rival_id}
        with self._collections.changing(model.collection_id) as (connection, collection):
            if collection.model_id != rival_id:
                return False
            if connection.execute(models.update().where(models.c.id == model.id, _UNFINISHED).values(adopted)).rowcount:
                self._collections.read_again(connection, collection, model.id)
            return True

    def roll_back(self, collection_id: str) -> None:
        with self._collections.changing(collection_id) as (connection, collection):
            if collection.model_id is None:
                raise Conflict("the collection has adopted no model")
            undone = models.update().where(models.c.id == collection.model_id).values(status="rolled_back")
            self._collections.read_again(
                connection, collection, connection.scalar(undone.returning(models.c.previous_id))
            )

    def delete(self, model: ModelRow) -> None:
        with self._collections.changing(model.collection_id) as (connection, collection):
            if collection.model_id == model.id:
                raise Conflict("the collection is read with this model; roll it back first")
            gone = connection.scalar(models.delete().where(models.c.id == model.id).returning(models.c.previous_id))
            connection.execute(models.update().where(models.c.previous_id == model.id).values(previous_id=gone))
            self._collections.tasks.enqueue(connection, tasks.PURGE_COLLECTION, collection.id, model.id)
