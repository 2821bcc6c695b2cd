"""Collections, with their pages, index, labels, writers and models."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_PARENTS: dict[str, tuple[str, Any]] = {
    "collection_id": ("collections.id", sa.String(32)),
    "leaf": ("leaves.number", sa.Integer),
    "segment": ("segments.number", sa.Integer),
}


def _parent(name: str, primary_key: bool = False) -> sa.Column[Any]:
    target, kind = _PARENTS[name]
    key = sa.ForeignKey(target, ondelete="CASCADE")
    return sa.Column(name, kind, key, nullable=False, primary_key=primary_key, index=not primary_key)


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _numbered() -> list[sa.Column[Any]]:
    return [
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("id", sa.String(32), nullable=False, unique=True),
        _parent("collection_id"),
    ]


def _line_key() -> sa.Column[Any]:
    return sa.Column("key", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True, autoincrement=False)


def upgrade() -> None:
    op.add_column("jobs", sa.Column("collection_id", sa.String(32), index=True))
    op.add_column("workers", sa.Column("can_train", sa.Boolean))
    op.create_table(
        "collections",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("owner", sa.String(100), nullable=False, index=True),
        *_required(sa.JSON, "name"),
        *_required(sa.Double, "created_at"),
        sa.Column("model_id", sa.String(32)),
        *_required(sa.Integer, "reading"),
    )
    op.create_table(
        "leaves",
        *_numbered(),
        *_required(sa.Integer, "job_number", "item", "sheet", "reading", "line_count", "corrected_lines"),
        *_required(sa.Double, "created_at", "gain"),
        *_required(sa.JSON, "origin"),
        sa.Column("hand", sa.LargeBinary),
        sqlite_autoincrement=True,
    )
    op.create_table("readings", _parent("leaf", primary_key=True), *_required(sa.LargeBinary, "page"))
    op.create_table(
        "facts",
        _parent("leaf"),
        *_required(sa.String(32), "name", "value"),
        sa.Column("amount", sa.Double),
        sa.Index("ix_facts_name", "name", "value"),
    )
    op.create_table(
        "lines",
        _line_key(),
        _parent("leaf"),
        sa.Column("following", sa.Integer),
        *_required(sa.JSON, "id", "text"),
        *_required(sa.LargeBinary, "track", "lattice"),
    )
    op.create_table("line_shapes", _line_key(), _parent("leaf"), *_required(sa.LargeBinary, "strokes"))
    op.create_table(
        "loose_postings",
        _parent("leaf", primary_key=True),
        _parent("collection_id"),
        *_required(sa.Integer, "line_count"),
        *_required(sa.LargeBinary, "postings"),
    )
    op.create_table(
        "segments",
        sa.Column("number", sa.Integer, primary_key=True),
        _parent("collection_id"),
        *_required(sa.LargeBinary, "members"),
    )
    op.create_table(
        "postings",
        _parent("segment", primary_key=True),
        sa.Column("gram", sa.Integer, primary_key=True, autoincrement=False),
        *_required(sa.LargeBinary, "entries"),
    )
    op.create_table(
        "labels",
        *_numbered(),
        _parent("leaf"),
        *_required(sa.Integer, "line", "start", "end"),
        *_required(sa.String(10), "kind"),
        *_required(sa.JSON, "text", "author"),
        sa.Column("term", sa.String(32), index=True),
        *_required(sa.String(12), "key_id"),
        *_required(sa.Double, "created_at"),
        sa.Column("withdrawn_at", sa.Double),
        sa.Column("withdrawn_by", sa.String(12)),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "writer_samples", _parent("leaf", primary_key=True), _parent("collection_id"), *_required(sa.JSON, "name")
    )
    op.create_table(
        "models",
        sa.Column("id", sa.String(32), primary_key=True),
        _parent("collection_id"),
        *_required(sa.String(12), "status"),
        *_required(sa.Double, "minutes", "created_at"),
        *_required(sa.Integer, "starts"),
        sa.Column("digest", sa.String(64)),
        sa.Column("previous_id", sa.String(32)),
        sa.Column("trial", sa.JSON),
        sa.Column("error", sa.JSON),
    )
