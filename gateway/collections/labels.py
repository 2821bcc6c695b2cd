"""What people have said of a collection. A label is only ever added or withdrawn, and no model touches one."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import sqlalchemy as sa

from oakgall.errors import BadInput, TooLarge
from oakgall_gateway.collections.index import rows_where
from oakgall_gateway.collections.metadata import short_digest
from oakgall_gateway.collections.places import Places, spot_named
from oakgall_gateway.collections.shapes import Label, LabelKind, NewLabels
from oakgall_gateway.collections.store import has_id, leaf_named, new_id
from oakgall_gateway.collections.transcript import (
    EDITS,
    LabelRow,
    Transcript,
    index_again,
    spot_of,
    versions_in,
)
from oakgall_gateway.errors import Conflict, NotFound
from oakgall_gateway.search.folding import fold
from oakgall_gateway.search.lattices import LINE_END
from oakgall_gateway.search.matching import MOST_LETTERS, Query
from oakgall_gateway.search.tracks import Spot, line_key, line_under
from oakgall_gateway.state.tables import labels

# Each is indexed again while the collection is held.
_MOST_PAGES_EDITED = 20


@dataclass(frozen=True)
class Author:
    key_id: str
    name: str | None = None

    @property
    def shown(self) -> str:
        return self.name or self.key_id or "local"


def term_of(collection_id: str, query: Query) -> str:
    return short_digest(collection_id, query.pattern)


def insert(
    connection: sa.Connection, collection_id: str, author: Author, kind: LabelKind, spot: Spot, text: str
) -> LabelRow:
    is_searchable = kind != "line" and 0 < len(fold(text)) <= MOST_LETTERS
    new = {
        "id": new_id(),
        "collection_id": collection_id,
        "leaf": spot.leaf,
        "line": spot.line,
        "start": spot.start,
        "end": spot.end,
        "kind": kind,
        "text": text,
        "term": term_of(collection_id, Query.parse(text)) if is_searchable else None,
        "author": author.shown,
        "key_id": author.key_id,
        "created_at": time.time(),
    }
    return connection.execute(labels.insert().returning(labels), new).one()


def bearing_on(connection: sa.Connection, collection_id: str, query: Query) -> list[LabelRow]:
    """Oldest first. One that a later edit has overruled no longer counts."""
    later = labels.alias()
    is_overruled = sa.exists().where(
        later.c.leaf == labels.c.leaf,
        later.c.line == labels.c.line,
        later.c.number > labels.c.number,
        later.c.kind.in_(EDITS),
        later.c.withdrawn_at.is_(None),
        (labels.c.start + labels.c.end).between(2 * later.c.start, 2 * later.c.end) | (later.c.kind == "line"),
    )
    own = sa.select(labels).where(labels.c.term == term_of(collection_id, query), labels.c.withdrawn_at.is_(None))
    return list(connection.execute(own.where(~is_overruled).order_by(labels.c.number)))


def add(connection: sa.Connection, collection_id: str, key_id: str, new: NewLabels) -> list[LabelRow]:
    """Within `Collections.changing`, so all are stored or none."""
    author = Author(key_id, new.author)
    if not (new.confirm or new.reject or new.words or new.lines):
        raise BadInput("send `confirm` or `reject` with their `query`, or `words`, or `lines`")
    stored = _judge(connection, collection_id, author, new) if new.confirm or new.reject else []
    edits = _checked_edits(connection, collection_id, new)
    stored += [insert(connection, collection_id, author, *edit) for edit in edits]
    for leaf in {spot.leaf for _, spot, _ in edits}:
        index_again(connection, collection_id, leaf)
    return stored


def _judge(connection: sa.Connection, collection_id: str, author: Author, new: NewLabels) -> list[LabelRow]:
    """The same verdict again gives the label that is there."""
    if new.query is None:
        raise BadInput("`confirm` and `reject` need the `query` that the hits are judged by")
    by_line: dict[int, list[LabelRow]] = {}
    for label in bearing_on(connection, collection_id, Query.parse(new.query)):
        by_line.setdefault(spot_of(label).key, []).append(label)
    stored = []
    verdicts: dict[LabelKind, list[str]] = {"confirmed": new.confirm, "rejected": new.reject}
    for kind, hit_ids in verdicts.items():
        for hit_id in hit_ids:
            spot = spot_named(connection, collection_id, hit_id)
            known = next((each for each in by_line.get(spot.key, ()) if spot_of(each).meets(spot)), None)
            if known and (known.kind == "rejected") != (kind == "rejected"):
                raise Conflict(f"the hit {hit_id} has the opposite label {known.id}; withdraw that first")
            stored.append(known or insert(connection, collection_id, author, kind, spot, new.query))
            by_line.setdefault(spot.key, []).append(stored[-1])
    return stored


def _checked_edits(connection: sa.Connection, collection_id: str, new: NewLabels) -> list[tuple[LabelKind, Spot, str]]:
    if len({each.page_id for each in new.lines} | {each.page_id for each in new.words}) > _MOST_PAGES_EDITED:
        raise TooLarge(f"one request may label the words and lines of {_MOST_PAGES_EDITED} pages")

    @cache
    def transcript_of(page_id: str) -> Transcript:
        return Transcript.load(connection, leaf_named(connection, collection_id, page_id).number)

    edits: list[tuple[LabelKind, Spot, str]] = []
    for line in new.lines:
        own = transcript_of(line.page_id)
        number = next((number for number, each in enumerate(own.lines) if each.id == line.line_id), None)
        if number is None:
            raise NotFound(f"the page has no line {line.line_id[:80]!r}")
        _check_version(own, number, line.version)
        edits.append(("line", Spot(line_key(own.leaf, number), 0, LINE_END), line.text))
    if len({spot for _, spot, _ in edits}) < len(edits):
        raise BadInput("the request corrects one line twice")
    for word in new.words:
        own = transcript_of(word.page_id)
        if (found := line_under(word.box.outline(), own.tracks)) is None:
            raise BadInput(f"the box of the word {word.text!r} lies on no line of the page")
        spot = Spot(line_key(own.leaf, found[0]), *found[1:])
        is_taken = any(each.kind in EDITS and spot_of(each).meets(spot) for each in own.standing.get(spot.line, ()))
        if is_taken or word.version is not None:
            _check_version(own, spot.line, word.version or 0)
        edits.append(("word", spot, word.text))
    return edits


def _check_version(transcript: Transcript, number: int, stated: int) -> None:
    if (version := transcript.versions[line_key(transcript.leaf, number)]) != stated:
        line_id = transcript.lines[number].id[:80]
        raise Conflict(f"the line {line_id!r} is at version {version}, not {stated}; fetch the page again")


def withdraw(connection: sa.Connection, collection_id: str, key_id: str, label_id: str) -> None:
    own = (labels.c.collection_id == collection_id, has_id(labels, label_id))
    label = connection.execute(sa.select(labels).where(*own)).first()
    if label is None:
        raise NotFound("the collection has no such label")
    if label.withdrawn_at is None:
        withdrawn = labels.update().where(labels.c.number == label.number)
        connection.execute(withdrawn.values(withdrawn_at=time.time(), withdrawn_by=Author(key_id).shown))
        if label.kind in EDITS:
            index_again(connection, collection_id, label.leaf)


def described(connection: sa.Connection, rows: Sequence[LabelRow]) -> list[Label]:
    places = Places(connection, map(spot_of, rows))
    edits = rows_where(connection, sa.select(labels).where(labels.c.kind.in_(EDITS)), labels.c.leaf, places.leaves)
    versions = versions_in(list(edits))
    return [Label(**row._mapping, **places.fields_of(spot_of(row)), version=versions[spot_of(row).key]) for row in rows]
