"""The trigram index, in plain tables so that SQLite and PostgreSQL answer alike.

A page that is new or has changed is loose: its postings are one row, which every query reads. When too many are loose,
the oldest become a segment, which has a row for each gram. Those rows never change: a page that has changed since
is struck out of the segment's members, by a minus before its number. A segment is taken apart when most are struck
out, and when one of its pages is deleted, so that nothing of that page stays behind.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import sqlalchemy as sa

from oakgall.geometry import Array
from oakgall_gateway.search.matching import Query
from oakgall_gateway.search.tracks import line_key
from oakgall_gateway.search.trigrams import COST_BITS, POSTING, evidence_of, grams_of
from oakgall_gateway.state.tables import loose_postings, postings, segments

PAGES_A_SEGMENT = 64
# Databases limit the parameters of a statement.
_VALUES_AT_ONCE = 2000
# A phrase's later words may stand on the next line.
_WORTH_ON_THE_NEXT_LINE = 0.9


def rows_where(
    connection: sa.Connection, query: sa.Select[*tuple[Any, ...]], column: sa.Column[Any], values: Iterable[int]
) -> Iterator[sa.Row[*tuple[Any, ...]]]:
    remaining = iter(sorted(set(values)))
    while some := list(islice(remaining, _VALUES_AT_ONCE)):
        yield from connection.execute(query.where(column.in_(some))).all()


def put(connection: sa.Connection, collection_id: str, leaf: int, line_count: int, own: Array, is_new: bool) -> None:
    if not (is_new or _drop_loose(connection, leaf)):
        for number, stored in _segments(connection, collection_id).items():
            if leaf in stored[:, 0]:
                members = stored.copy()
                members[stored[:, 0] == leaf, 0] = -leaf
                connection.execute(
                    segments.update().where(segments.c.number == number).values(members=members.tobytes())
                )
                if 2 * np.count_nonzero(members[:, 0] < 0) > len(members):
                    _take_apart(connection, collection_id, number, members)
    _loosen(connection, collection_id, leaf, line_count, own)
    _gather(connection, collection_id, leaf)


def remove(connection: sa.Connection, collection_id: str, leaf: int) -> None:
    for number, members in _segments(connection, collection_id).items():
        if leaf in np.abs(members[:, 0]):
            _take_apart(connection, collection_id, number, members)
    _drop_loose(connection, leaf)
    while _gather(connection, collection_id, leaf):
        pass


def _drop_loose(connection: sa.Connection, leaf: int) -> bool:
    return bool(connection.execute(loose_postings.delete().where(loose_postings.c.leaf == leaf)).rowcount)


def _take_apart(connection: sa.Connection, collection_id: str, number: int, members: Array) -> None:
    stored = sa.select(postings.c.gram, postings.c.entries).where(postings.c.segment == number)
    rows = connection.execute(stored.order_by(postings.c.gram)).all()
    connection.execute(segments.delete().where(segments.c.number == number))
    whole = np.empty(sum(len(content) for _, content in rows) // 4, POSTING)
    whole["gram"] = np.repeat([gram for gram, _ in rows], [len(content) // 4 for _, content in rows])
    whole["entry"] = _entries(b"".join(content for _, content in rows))
    owners = np.repeat(np.arange(len(members), dtype=np.uint8), members[:, 1])[whole["entry"] >> COST_BITS]
    whole["entry"] -= _offsets(members[:, 1])[owners]
    parts = np.split(whole[owners.argsort(kind="stable")], np.bincount(owners, minlength=len(members)).cumsum())
    for (leaf, line_count), own in zip(members.tolist(), parts, strict=False):
        if leaf > 0:
            _loosen(connection, collection_id, leaf, line_count, own)


def candidates(
    connection: sa.Connection, collection_id: str, query: Query, allowed: Sequence[int] | None, count: int
) -> Iterator[list[int]]:
    """The keys of the lines that share a gram with the query, the likeliest first, `count` at a time."""
    first, *later = query.text.split()
    words = [grams_of(f" {word} ") for word in (first, *later)[:-1]]
    words.append(grams_of(query.pattern[query.pattern.rstrip().rindex(" ") :]))
    members, entries = _look_up(connection, collection_id, sorted({gram for word in words for gram in word}))
    ends = members[:, 1].cumsum()
    evidence, *others = (evidence_of([entries[gram] for gram in word], int(members[:, 1].sum())) for word in words)
    for other in others:
        evidence += np.maximum(other, _WORTH_ON_THE_NEXT_LINE * np.roll(other, -1))
    evidence *= np.repeat(members[:, 0] > 0 if allowed is None else np.isin(members[:, 0], allowed), members[:, 1])
    remaining = np.flatnonzero(evidence)
    while len(remaining):
        order = np.argpartition(-evidence[remaining], min(count, len(remaining) - 1))
        chosen, remaining = remaining[order[:count]], remaining[order[count:]]
        pages = ends.searchsorted(chosen, side="right")
        yield list(map(line_key, members[pages, 0].tolist(), (chosen - ends[pages] + members[pages, 1]).tolist()))


def _look_up(connection: sa.Connection, collection_id: str, grams: list[int]) -> tuple[Array, dict[int, Array]]:
    """All pages with their counts of lines, and each gram's entries, with the lines counted through those pages."""
    known = _segments(connection, collection_id)
    loose = connection.execute(sa.select(loose_postings).where(loose_postings.c.collection_id == collection_id)).all()
    offsets = _offsets([*(each[:, 1].sum() for each in known.values()), *(row.line_count for row in loose)]).tolist()
    offset_of = dict(zip(known, offsets, strict=False))
    pieces: dict[int, list[tuple[bytes, int]]] = defaultdict(list)
    wanted = sa.select(postings.c.segment, postings.c.gram, postings.c.entries).where(postings.c.gram.in_(grams))
    for segment, gram, content in rows_where(connection, wanted, postings.c.segment, known):
        pieces[gram].append((content, offset_of[segment]))
    for row, offset in zip(loose, offsets[len(known) :], strict=True):
        own = np.frombuffer(row.postings, POSTING)
        bounds = np.ascontiguousarray(own["gram"]).searchsorted(np.array([grams, np.add(grams, 1)]).T)
        for gram, (start, end) in zip(grams, bounds.tolist(), strict=True):
            pieces[gram].append((own["entry"][start:end].tobytes(), offset))
    entries = {
        gram: _entries(b"".join(content for content, _ in pieces[gram]))
        + np.repeat(np.array([each for _, each in pieces[gram]], int), [len(each) // 4 for each, _ in pieces[gram]])
        for gram in grams
    }
    unsegmented = np.array([(row.leaf, row.line_count) for row in loose], int).reshape(-1, 2)
    return np.vstack([*known.values(), unsegmented]), entries


def _segments(connection: sa.Connection, collection_id: str) -> dict[int, Array]:
    rows = connection.execute(sa.select(segments).where(segments.c.collection_id == collection_id).order_by("number"))
    return {row.number: np.frombuffer(row.members, "<i8").reshape(-1, 2) for row in rows}


def _entries(content: bytes) -> Array:
    return np.frombuffer(content, POSTING["entry"])


def _offsets(line_counts: Sequence[int] | Array) -> Array:
    """What each part adds to its entries when the parts are put end to end."""
    counts = np.array(line_counts, int)
    return np.asarray((counts.cumsum() - counts) << COST_BITS).astype(np.uint32)


def _loosen(connection: sa.Connection, collection_id: str, leaf: int, line_count: int, own: Array) -> None:
    row = {"leaf": leaf, "collection_id": collection_id, "line_count": line_count, "postings": own.tobytes()}
    connection.execute(loose_postings.insert(), row)


def _gather(connection: sa.Connection, collection_id: str, busy_leaf: int) -> bool:
    """Whether it made a segment. The page that is being worked on stays loose, as it is likely to change again."""
    others = (loose_postings.c.collection_id == collection_id, loose_postings.c.leaf != busy_leaf)
    if connection.execute(sa.select(sa.func.count()).where(*others)).scalar_one() < PAGES_A_SEGMENT:
        return False
    rows = connection.execute(sa.select(loose_postings).where(*others).order_by("leaf").limit(PAGES_A_SEGMENT)).all()
    members = np.array([(row.leaf, row.line_count) for row in rows], "<i8")
    whole = np.frombuffer(b"".join(row.postings for row in rows), POSTING)
    entries = whole["entry"] + np.repeat(
        _offsets(members[:, 1]), [len(row.postings) // POSTING.itemsize for row in rows]
    )
    order = whole["gram"].argsort(kind="stable")
    grams, content = whole["gram"][order], entries[order].astype(POSTING["entry"]).tobytes()
    starts = np.flatnonzero(np.diff(grams, prepend=-1))
    new = segments.insert().values(collection_id=collection_id, members=members.tobytes())
    number = connection.execute(new.returning(segments.c.number)).scalar_one()
    bounds = zip(grams[starts].tolist(), (4 * starts).tolist(), [*(4 * starts[1:]).tolist(), None], strict=False)
    if gathered := [{"segment": number, "gram": gram, "entries": content[start:end]} for gram, start, end in bounds]:
        connection.execute(postings.insert(), gathered)
    connection.execute(loose_postings.delete().where(loose_postings.c.leaf.in_(members[:, 0].tolist())))
    return True
