"""Connecting to SQLite or PostgreSQL, and bringing its schema up to date."""

import fcntl
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from oakgall.errors import BadInput, Unavailable
from oakgall_gateway.settings import GatewaySettings

# Any number; every process that migrates must use the same.
_MIGRATION_LOCK = 0x0A6A11
# The database is away, full, or read-only in a failover.
OUTAGES = (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.InternalError, sa.exc.TimeoutError)


def connect(settings: GatewaySettings) -> sa.Engine:
    url = _url_of(settings)
    is_sqlite = url.get_backend_name() == "sqlite"
    engine = sa.create_engine(
        url,
        # An error's message must not quote a transcription or a secret.
        hide_parameters=True,
        pool_pre_ping=not is_sqlite,
        pool_size=8,
        max_overflow=24,
        connect_args={"timeout": 30, "isolation_level": "IMMEDIATE"} if is_sqlite else {"connect_timeout": 5},
    )
    if is_sqlite:
        sa.event.listen(engine, "connect", _configure_sqlite)
    return engine


@contextmanager
def snapshot(engine: sa.Engine) -> Iterator[sa.Connection]:
    """For reading: all its statements see the database as it was at the first."""
    with engine.connect() as connection:
        if engine.name == "sqlite":
            connection.exec_driver_sql("BEGIN DEFERRED")
        else:
            connection.execution_options(isolation_level="REPEATABLE READ")
        yield connection


def migrate(engine: sa.Engine) -> None:
    """Safe to call from every process at once: one does the work while the others wait."""
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError
    from dbos import DBOS

    config = Config()
    config.set_main_option("script_location", "oakgall_gateway.state:migrations")
    try:
        with _migration_lock(engine):
            with engine.begin() as connection:
                if engine.name == "sqlite":
                    connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                    # The driver starts no transaction for schema changes, and a crash would leave half of one.
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                config.attributes["connection"] = connection
                command.upgrade(config, "head")
            DBOS.migrate(engine.url.render_as_string(hide_password=False))
    except CommandError as error:
        raise BadInput(f"the database was written by a later release of Oakgall: {error}") from None
    except sa.exc.DBAPIError as error:
        raise Unavailable(f"cannot use the database {engine.url.set(query={})}: {error.orig}") from None


def _url_of(settings: GatewaySettings) -> sa.URL:
    if settings.database_url is None:
        return sa.URL.create("sqlite", database=str(settings.folder / "oakgall.sqlite"))
    try:
        url = sa.make_url(settings.database_url.get_secret_value())
    except (sa.exc.ArgumentError, ValueError):
        raise BadInput("OAKGALL_DATABASE_URL is not a URL; expected postgresql://USER:PASSWORD@HOST/NAME") from None
    if url.get_backend_name() not in ("postgres", "postgresql"):
        raise BadInput("OAKGALL_DATABASE_URL must start with postgresql://; leave it out for SQLite")
    if settings.storage_url is None:
        # Each machine would keep uploads in a folder of its own, where the others' workers cannot find them.
        raise BadInput(
            "OAKGALL_DATABASE_URL needs OAKGALL_STORAGE_URL too: s3://BUCKET/PREFIX, or file:///FOLDER if all share it"
        )
    return url.set(drivername="postgresql+psycopg")


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA secure_delete = FAST")


@contextmanager
def _migration_lock(engine: sa.Engine) -> Iterator[None]:
    if engine.name == "sqlite":
        with Path(f"{engine.url.database}.lock").open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield
        return
    # No transaction may be open while waiting: DBOS builds indexes concurrently, which waits for all of them.
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        while not connection.scalar(sa.select(sa.func.pg_try_advisory_lock(_MIGRATION_LOCK))):
            time.sleep(0.2)
        try:
            yield
        finally:
            connection.execute(sa.select(sa.func.pg_advisory_unlock(_MIGRATION_LOCK)))
