"""What collections store, on SQLite and on PostgreSQL."""

import zlib
from contextlib import nullcontext

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext

from oakgall.v1.htr_pb2 import LineShape
from oakgall.v1.page_pb2 import Page, Writer
from oakgall_gateway.backend import Backend
from oakgall_gateway.collections import finder, index, labels, metadata, shapes
from oakgall_gateway.collections.finder import Finder
from oakgall_gateway.collections.hands import Hands
from oakgall_gateway.collections.reading import add_leaf
from oakgall_gateway.collections.store import leaf_named, new_id, put_reading
from oakgall_gateway.collections.transcript import Transcript, index_again
from oakgall_gateway.jobs.shapes import Order, Source
from oakgall_gateway.search.matching import Query
from oakgall_gateway.search.tracks import Spot, Track, line_key
from oakgall_gateway.search.trigrams import grams_of
from oakgall_gateway.settings import GatewaySettings
from oakgall_gateway.state import tables
from oakgall_gateway.state.database import migrate, snapshot
from tests.support import servers

SHAPE = LineShape(columns=bytes(range(32)) * 9, baseline=[{"x": 0, "y": 50}, {"x": 99, "y": 50}], ascent=9, descent=3)
STORED_PAGE = Page(name="old.jpg", text="as it was")


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def backend(request, tmp_path_factory):
    """Its database was filled by the release before collections, and then migrated."""
    folder = tmp_path_factory.mktemp("state")
    with servers.postgres() if request.param == "postgresql" else nullcontext() as server:
        own = Backend(
            GatewaySettings(data=folder, database_url=getattr(server, "url", None), storage_url=folder.as_uri())
        )
        fill_as_revision_0001(own.engine)
        migrate(own.engine)
        yield own
        own.engine.dispose()


def fill_as_revision_0001(engine):
    config, old = Config(), sa.MetaData()
    config.set_main_option("script_location", "oakgall_gateway.state:migrations")
    job = {"id": "old", "owner": "default", "key_id": "", "status": "finished", "request_id": "", "fingerprint": ""}
    job |= {"order": Order().model_dump(), "total": 1, "finished": 1, "failed": 0, "created_at": 1, "ended_at": 2}
    page = {"job_id": "old", "item": 0, "sheet": 0, "status": "finished", "source": Source(name="old.jpg").model_dump()}
    page |= {"starts": 1, "result": zlib.compress(STORED_PAGE.SerializeToString())}
    key = {"id": "k", "digest": "d", "owner": "default", "role": "read", "created_at": 1, "minute": 0, "requests": 0}
    with engine.begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "0001")
        old.reflect(connection)
        for name, row in {"keys": key, "jobs": job, "pages": page, "workers": {"id": "w", "beats": 1}}.items():
            connection.execute(old.tables[name].insert(), row)


class Shelf:
    """A collection whose pages are given as text, as from an engine without lattices."""

    def __init__(self, backend):
        self.backend, self.id, self.count = backend, backend.collections.create("default", "shelf").id, 0

    def add(self, *texts, hand=None):
        self.count += 1
        lines = [{"id": f"l{n}", "text": text, "confidence": 0.5} for n, text in enumerate(texts)]
        page, page_id = Page(width=100, height=100, regions=[{"lines": lines}], writer=hand), new_id()
        origin = shapes.Origin(
            **{"name": str(self.count), "metadata": {"n": self.count}, "job_id": "", "sheet": 1, "sheet_count": 1},
            **{"width": 100, "height": 100, "suffix": "", "stages": [], "options": {}},
        )
        with self.backend.collections.changing(self.id) as (connection, _):
            place = {"job_number": 0, "item": self.count, "sheet": 0, "reading": 0}
            leaf = add_leaf(connection, self.id, page_id, origin, [SHAPE] * len(texts), **place)
            put_reading(connection, leaf, page)
            transcript = Transcript(leaf, page, [Track.of(SHAPE)] * len(texts))
            transcript.store(connection, self.id, transcript.entries(), is_new=True)
        return page_id

    def label(self, **new):
        with self.backend.collections.changing(self.id) as (connection, _):
            return labels.described(connection, labels.add(connection, self.id, "", shapes.NewLabels(**new)))

    def hits(self, typed, limit=1000, offset=0, **filters):
        with snapshot(self.backend.engine) as connection:
            finder = Finder(connection, self.id, metadata.conditions(self.id, filters))
            return [hit for hit in finder.by_string(Query.parse(typed), limit, offset).hits if hit.score > 0.5]

    def names(self, typed, **filters):
        return sorted(int(hit.page_name) for hit in self.hits(typed, **filters))


def rows_in(backend, table, *conditions):
    with backend.engine.connect() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(table).where(*conditions))


def test_the_migration_keeps_what_was_stored_and_builds_the_tables(backend):
    job = backend.jobs.owned(backend.keys.local_caller, "old")
    assert [each.page for each in backend.jobs.stored_pages(job)] == [STORED_PAGE]
    assert (job.collection_id, len(backend.keys.all())) == (None, 1)
    with backend.engine.connect() as connection:
        options = {"include_name": lambda name, kind, _: kind != "table" or name in tables.metadata.tables}
        assert compare_metadata(MigrationContext.configure(connection, opts=options), tables.metadata) == []


def test_pages_are_found_changed_and_deleted_in_and_out_of_segments(backend, monkeypatch):
    monkeypatch.setattr(index, "PAGES_A_SEGMENT", 4)
    shelf, other = Shelf(backend), Shelf(backend)
    other.add("common ground")
    ids = [shelf.add(*["filler"] * (n % 3), f"common {'zyxwv' if n == 2 else 'word'}") for n in range(1, 12)]
    shelf.add()
    assert rows_in(backend, tables.segments) == 2
    assert (shelf.names("common"), shelf.names("zyxwv")) == (list(range(1, 12)), [2])
    assert shelf.names("common", **{"min.n": ["4"], "max.n": ["5"]}) == [4, 5]
    shelf.label(lines=[{"page_id": ids[5], "line_id": "l0", "text": "mended"}])
    assert (shelf.names("mended"), 6 in shelf.names("common")) == ([6], False)
    shelf.label(query="word", confirm=[shelf.hits("word")[-1].id])
    assert shelf.hits("word")[0].status == "confirmed"
    is_rare = tables.postings.c.gram.in_(grams_of("zyxwv"))
    assert rows_in(backend, tables.postings, is_rare) == 3
    shelf.label(lines=[{"page_id": ids[1], "line_id": "l2", "text": "common"}])
    assert shelf.names("zyxwv") == []
    backend.collections.delete_page(shelf.id, ids[1])
    assert (shelf.names("common"), rows_in(backend, tables.postings, is_rare)) == ([1, 3, 4, 5, 7, 8, 9, 10, 11], 0)
    for page_id in ids[2:] * 2:
        with backend.collections.changing(shelf.id) as (connection, _):
            index_again(connection, shelf.id, leaf_named(connection, shelf.id, page_id).number)
    assert (shelf.names("common"), shelf.names("mended")) == ([1, 3, 4, 5, 7, 8, 9, 10, 11], [6])
    assert rows_in(backend, tables.segments) <= 4
    assert backend.collections.summary_of(backend.collections.find(shelf.id)).corrected_lines == 1
    for each in (shelf, other):
        backend.collections.delete(each.id)
    own = [table for name, table in tables.metadata.tables.items() if name not in ("keys", "jobs", "pages", "workers")]
    assert {rows_in(backend, table) for table in own} == {0}


def test_pages_of_hits_neither_overlap_nor_miss_any_over_several_rounds(backend):
    shelf = Shelf(backend)
    for _ in range(3):
        shelf.add(*["a common word", "comment"] * 250)
    ids = [hit.id for offset in range(0, 800, 200) for hit in shelf.hits("common", 200, offset)]
    assert len(ids) == len(set(ids)) == 750
    backend.collections.delete(shelf.id)


def test_far_from_an_example_only_the_lines_that_read_like_it_are_compared(backend, monkeypatch):
    monkeypatch.setattr(finder, "_PAGES_NEAR_AN_EXAMPLE", 2)
    shelf = Shelf(backend)
    first, *_ = [shelf.add(text) for text in ("example", "near", "far", "exemple")]
    with snapshot(backend.engine) as connection:
        spot = Spot(line_key(leaf_named(connection, shelf.id, first).number, 0), 0, 1000)
        hits = Finder(connection, shelf.id, []).by_example(SHAPE.columns, spot, "example", 10, 0).hits
    assert sorted(hit.line_text for hit in hits) == ["example", "exemple", "near"]
    backend.collections.delete(shelf.id)


def test_a_right_to_left_line_is_searched_in_logical_order_and_placed_from_the_right(backend):
    shelf = Shelf(backend)
    page_id = shelf.add("אבגד הוזח טיכל", "read as latin")
    shelf.label(lines=[{"page_id": page_id, "line_id": "l1", "text": "מנסע 1750 פצקר"}])
    for first, last in (("אבג*", "טיכל"), ("מנסע 1750", "פצקר")):
        (right,), (left,) = shelf.hits(first), shelf.hits(last)
        assert left.box.x + left.box.width <= right.box.x + 2
    assert left.line_text == "מנסע 1750 פצקר"
    backend.collections.delete(shelf.id)


def test_hands_of_another_writer_model_are_left_out(backend):
    shelf = Shelf(backend)
    old, new, asked = (
        shelf.add("a", hand=Writer(embedding=vector, model=model, slope=9, midpoint=0.4))
        for vector, model in [([1], "old"), ([0, 1], "new"), ([0, 1], "new")]
    )
    with backend.collections.changing(shelf.id) as (connection, _):
        hands = Hands(connection, shelf.id)
        for name, page_id in {"first": old, "second": new}.items():
            hands.enrol(name, [page_id])
        answers = [hands.identify(asked), hands.alike(asked, 9), hands.groups(0.5)]
    assert [each.left_out for each in answers] == [1, 1, 1]
    assert [each.name for each in answers[0].matches] == answers[2].groups[0].writers == ["second"]
    backend.collections.delete(shelf.id)
