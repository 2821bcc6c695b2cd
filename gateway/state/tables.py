"""The database's tables. A change here needs a migration; a test compares the two.

Whatever a caller wrote is stored as JSON, which can hold any text on every database. Times are Unix seconds.
"""

import sqlalchemy as sa

metadata = sa.MetaData()

keys = sa.Table(
    "keys",
    metadata,
    sa.Column("id", sa.String(12), primary_key=True),
    sa.Column("digest", sa.String(64), nullable=False, unique=True),
    sa.Column("owner", sa.String(100), nullable=False),
    sa.Column("role", sa.String(10), nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("revoked_at", sa.Double),
    sa.Column("requests_per_minute", sa.Integer),
    sa.Column("max_queued_pages", sa.Integer),
    # The minute of the key's latest request, and how many it has made in that minute.
    sa.Column("minute", sa.Integer, nullable=False, default=0),
    sa.Column("requests", sa.Integer, nullable=False, default=0),
)

# What Transkribus clients get in exchange for a key.
tokens = sa.Table(
    "tokens",
    metadata,
    sa.Column("digest", sa.String(64), primary_key=True),
    sa.Column("key_id", sa.ForeignKey("keys.id"), nullable=False),
    sa.Column("session", sa.String(36), nullable=False, index=True),
    sa.Column("kind", sa.String(10), nullable=False),
    sa.Column("expires_at", sa.Double, nullable=False, index=True),
)

jobs = sa.Table(
    "jobs",
    metadata,
    # Orders the jobs, and is the process id of the Transkribus API.
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("id", sa.String(32), nullable=False, unique=True),
    sa.Column("owner", sa.String(100), nullable=False),
    sa.Column("key_id", sa.String(12), nullable=False),
    sa.Column("status", sa.String(10), nullable=False),
    sa.Column("order", sa.JSON, nullable=False),
    sa.Column("request_id", sa.String(64), nullable=False),
    sa.Column("idempotency_key", sa.String(64)),
    sa.Column("fingerprint", sa.String(64), nullable=False),
    sa.Column("total", sa.Integer, nullable=False),
    sa.Column("finished", sa.Integer, nullable=False, default=0),
    sa.Column("failed", sa.Integer, nullable=False, default=0),
    sa.Column("webhook_status", sa.String(10)),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("ended_at", sa.Double, index=True),
    sa.UniqueConstraint("owner", "idempotency_key", name="uq_jobs_idempotency"),
    sa.Index("ix_jobs_owner", "owner", "number"),
    sa.Index("ix_jobs_status", "status", "key_id"),
    # Or SQLite would give a deleted job's number to the next one.
    sqlite_autoincrement=True,
)

pages = sa.Table(
    "pages",
    metadata,
    sa.Column("job_id", sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    # Which of the job's files, and which of that file's pages.
    sa.Column("item", sa.Integer, primary_key=True),
    sa.Column("sheet", sa.Integer, primary_key=True),
    sa.Column("status", sa.String(10), nullable=False),
    sa.Column("source", sa.JSON, nullable=False),
    sa.Column("starts", sa.Integer, nullable=False, default=0),
    sa.Column("error", sa.JSON(none_as_null=True)),
    # An oakgall.v1.Page, compressed with zlib.
    sa.Column("result", sa.LargeBinary),
    sa.Index("ix_pages_status", "job_id", "status", "item", "sheet"),
)

workers = sa.Table(
    "workers",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("beats", sa.BigInteger, nullable=False),
)
