"""The database's tables. A change here needs a migration; a test compares the two.

Whatever a caller wrote is stored as JSON, which can hold any text on every database. Times are Unix seconds.
"""

from typing import Any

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
    # The collection that its pages join, if any.
    sa.Column("collection_id", sa.String(32), index=True),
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
    sa.Column("can_train", sa.Boolean),
)


def _part_of(parent: str, name: str, primary_key: bool = False) -> sa.Column[Any]:
    """A reference to the row with which this one is deleted."""
    key = sa.ForeignKey(parent, ondelete="CASCADE")
    return sa.Column(name, key, nullable=False, primary_key=primary_key, index=not primary_key)


collections = sa.Table(
    "collections",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("owner", sa.String(100), nullable=False, index=True),
    sa.Column("name", sa.JSON, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    # The adopted recogniser, if any.
    sa.Column("model_id", sa.String(32)),
    # Counts up whenever every page is to be read again.
    sa.Column("reading", sa.Integer, nullable=False),
)

# The pages of collections. They outlive the jobs that read them.
leaves = sa.Table(
    "leaves",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("id", sa.String(32), nullable=False, unique=True),
    _part_of("collections.id", "collection_id"),
    sa.Column("job_number", sa.Integer, nullable=False),
    sa.Column("item", sa.Integer, nullable=False),
    sa.Column("sheet", sa.Integer, nullable=False),
    # A `collections.shapes.Origin`.
    sa.Column("origin", sa.JSON, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("reading", sa.Integer, nullable=False),
    sa.Column("line_count", sa.Integer, nullable=False),
    sa.Column("corrected_lines", sa.Integer, nullable=False),
    # What correcting one of its lines is expected to teach.
    sa.Column("gain", sa.Double, nullable=False),
    # An oakgall.v1.Writer.
    sa.Column("hand", sa.LargeBinary),
    sqlite_autoincrement=True,
)

readings = sa.Table(
    "readings",
    metadata,
    _part_of("leaves.number", "leaf", primary_key=True),
    # The services' oakgall.v1.Page, with its lattices and without labels, compressed with zlib.
    sa.Column("page", sa.LargeBinary, nullable=False),
)

# A page's metadata, for filters. Names and values are digests, which fit any column and any index.
facts = sa.Table(
    "facts",
    metadata,
    _part_of("leaves.number", "leaf"),
    # Of the collection's id and the name.
    sa.Column("name", sa.String(32), nullable=False),
    sa.Column("value", sa.String(32), nullable=False),
    sa.Column("amount", sa.Double),
    sa.Index("ix_facts_name", "name", "value"),
)

# The page's number and the line's, in one. SQLite stores rows by their key only if it is called INTEGER.
_LINE_KEY = sa.BigInteger().with_variant(sa.Integer, "sqlite")

lines = sa.Table(
    "lines",
    metadata,
    sa.Column("key", _LINE_KEY, primary_key=True, autoincrement=False),
    _part_of("leaves.number", "leaf"),
    sa.Column("id", sa.JSON, nullable=False),
    # The number of the line on which its text goes on.
    sa.Column("following", sa.Integer),
    sa.Column("track", sa.LargeBinary, nullable=False),
    # These two include the labels.
    sa.Column("text", sa.JSON, nullable=False),
    sa.Column("lattice", sa.LargeBinary, nullable=False),
)

# Apart from `lines`, as most searches do not need them.
line_shapes = sa.Table(
    "line_shapes",
    metadata,
    sa.Column("key", _LINE_KEY, primary_key=True, autoincrement=False),
    _part_of("leaves.number", "leaf"),
    sa.Column("strokes", sa.LargeBinary, nullable=False),
)

# The trigram index. A page is either loose or in one segment; see `collections/index.py`.
loose_postings = sa.Table(
    "loose_postings",
    metadata,
    _part_of("leaves.number", "leaf", primary_key=True),
    _part_of("collections.id", "collection_id"),
    sa.Column("line_count", sa.Integer, nullable=False),
    sa.Column("postings", sa.LargeBinary, nullable=False),
)

segments = sa.Table(
    "segments",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    _part_of("collections.id", "collection_id"),
    # Pairs of a page's number, which is negative if it is struck out, and its count of lines.
    sa.Column("members", sa.LargeBinary, nullable=False),
)

postings = sa.Table(
    "postings",
    metadata,
    _part_of("segments.number", "segment", primary_key=True),
    sa.Column("gram", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("entries", sa.LargeBinary, nullable=False),
)

labels = sa.Table(
    "labels",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("id", sa.String(32), nullable=False, unique=True),
    _part_of("collections.id", "collection_id"),
    _part_of("leaves.number", "leaf"),
    sa.Column("line", sa.Integer, nullable=False),
    # Along the line, as in a lattice.
    sa.Column("start", sa.Integer, nullable=False),
    sa.Column("end", sa.Integer, nullable=False),
    sa.Column("kind", sa.String(10), nullable=False),
    sa.Column("text", sa.JSON, nullable=False),
    # A digest of the collection's id and the query that the label bears on.
    sa.Column("term", sa.String(32), index=True),
    sa.Column("author", sa.JSON, nullable=False),
    sa.Column("key_id", sa.String(12), nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("withdrawn_at", sa.Double),
    sa.Column("withdrawn_by", sa.String(12)),
    sqlite_autoincrement=True,
)

writer_samples = sa.Table(
    "writer_samples",
    metadata,
    _part_of("leaves.number", "leaf", primary_key=True),
    _part_of("collections.id", "collection_id"),
    sa.Column("name", sa.JSON, nullable=False),
)

models = sa.Table(
    "models",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    _part_of("collections.id", "collection_id"),
    sa.Column("status", sa.String(12), nullable=False),
    sa.Column("minutes", sa.Double, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("starts", sa.Integer, nullable=False),
    # The SHA-256 of its archive.
    sa.Column("digest", sa.String(64)),
    # The model that it replaced, to which a rollback returns.
    sa.Column("previous_id", sa.String(32)),
    # A `collections.shapes.Trial`.
    sa.Column("trial", sa.JSON(none_as_null=True)),
    sa.Column("error", sa.JSON(none_as_null=True)),
)
