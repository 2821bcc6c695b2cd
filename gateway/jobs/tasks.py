"""Handing work to DBOS, in the same transaction as the change that calls for it."""

from typing import Any

import sqlalchemy as sa
from dbos import DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions, WorkflowStatus

APPLICATION = "oakgall"
# DBOS would derive a version from the code, and leave an older version's work waiting for ever. Tasks carry only ids
# and keep their state in our tables, so any release can run them. Keep the names below and their arguments stable.
VERSION = "1"
READ_PAGE, NOTIFY, PURGE = "read_page", "notify", "purge"
READ_AGAIN, TRAIN, PURGE_COLLECTION = "read_again", "train", "purge_collection"
# Pages are partitioned by job, and DBOS takes from the partitions at random: a large job cannot starve a small one.
PAGES, CHORES = "pages", "chores"
# Only workers with the [torch] extra listen to this one.
TRAINING = "training"
_QUEUES = {READ_PAGE: PAGES, READ_AGAIN: PAGES, TRAIN: TRAINING}
# JSON, where the default would be pickles.
SERIALIZER = DBOSPortableJSONSerializer()


class Tasks:
    def __init__(self, engine: sa.Engine) -> None:
        self.client = DBOSClient(
            system_database_engine=engine,
            application_name=APPLICATION,
            serializer=SERIALIZER,
            lazy=True,
            retry_connection_errors=False,
        )

    def enqueue(
        self, connection: sa.Connection, name: str, subject: str, *arguments: Any, delay_seconds: float = 0
    ) -> None:
        """`subject` is the id of a job or a collection."""
        options = EnqueueOptions(workflow_name=name, queue_name=_QUEUES.get(name, CHORES), app_version=VERSION)
        if options["queue_name"] == PAGES:
            options["queue_partition_key"] = subject
        if delay_seconds:
            options["delay_seconds"] = delay_seconds
        self.client.enqueue_in_transaction(connection, options, subject, *arguments)

    def again(self, connection: sa.Connection, task: WorkflowStatus) -> None:
        self.enqueue(connection, task.name, *(task.input["args"] if task.input else ()), delay_seconds=5)
