"""Searching a collection, and labelling it."""

import re

import sqlalchemy as sa
from flask import Response
from pydantic import BaseModel, ConfigDict, Field

from oakgall import geometry
from oakgall.errors import BadInput
from oakgall_gateway.collections import labels, scans, shapes, suggestions
from oakgall_gateway.collections.finder import Finder
from oakgall_gateway.collections.places import Places, spot_named
from oakgall_gateway.collections.store import leaf_named
from oakgall_gateway.collections.transcript import Transcript
from oakgall_gateway.routes import schemas
from oakgall_gateway.routes.collections import (
    CollectionPath,
    Filters,
    answer,
    blueprint,
    body_of,
    looking_at,
    opened,
    turn,
)
from oakgall_gateway.routes.context import backend
from oakgall_gateway.routes.jobs import Paging
from oakgall_gateway.search.folding import fold
from oakgall_gateway.search.lattices import LINE_END
from oakgall_gateway.search.matching import Query
from oakgall_gateway.search.tracks import Spot, line_key, line_under
from oakgall_gateway.state import tables
from oakgall_gateway.state.keys import Role

routes = blueprint("search")


class SearchQuery(Filters):
    q: str = Field(default="", max_length=200, description="A word or a phrase. A star at its end makes it a prefix.")
    near: bool = Field(default=False, description="Also other spellings, as of a name.")
    unlabelled: bool = Field(default=False, description="Leave out what has been confirmed or transcribed.")
    page_id: str = Field(default="", description="With `box`, in place of `q`: search by example.")
    box: str = Field(default="", description="x,y,width,height on that page.")
    limit: int = Field(default=100, ge=1, le=1000)
    offset: int = Field(default=0, ge=0, le=10_000)


class HitPath(CollectionPath):
    hit_id: str


class LabelPath(CollectionPath):
    label_id: str


class LabelsQuery(Paging):
    page_id: str | None = None
    kind: shapes.LabelKind | None = None
    withdrawn: bool = Field(default=False, description="Also those that were withdrawn.")


class SuggestionsQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    limit: int = Field(default=20, ge=1, le=200)


@routes.get("/<id>/search", operation_id="search", responses={200: shapes.Hits})
def search(path: CollectionPath, query: SearchQuery) -> Response:
    """Search
    By string with `q`, or by example with `page_id` and `box`. It takes the filters of the list of pages.
    """
    with looking_at(path) as (connection, collection):
        finder = Finder(connection, collection.id, query.conditions(collection))
        if bool(query.q) == bool(query.page_id or query.box):
            raise BadInput("send either `q`, or `page_id` and `box`")
        if query.q and not fold(query.q):
            return answer(shapes.Hits(hits=[], has_more=False, method="recogniser"))
        if query.q:
            return answer(
                finder.by_string(Query.parse(query.q, query.near), query.limit, query.offset, query.unlabelled)
            )
        return answer(finder.by_example(*_example(connection, collection.id, finder, query), query.limit, query.offset))


def _example(
    connection: sa.Connection, collection_id: str, finder: Finder, query: SearchQuery
) -> tuple[bytes, Spot, str]:
    if not re.fullmatch(r"[0-9]{1,7}(,[0-9]{1,7}){3}", query.box):
        raise BadInput("`box` must be x,y,width,height in whole pixels")
    leaf = leaf_named(connection, collection_id, query.page_id)
    outline = shapes.Box(**dict(zip(shapes.Box.model_fields, map(int, query.box.split(",")), strict=True))).outline()
    transcript = Transcript.load(connection, leaf.number)
    if found := line_under(outline, transcript.tracks):
        spot = Spot(line_key(leaf.number, found[0]), *found[1:])
        return finder.strokes_of([spot.key])[spot.key], spot, transcript.text_at(spot)
    # Layout found no line there, so the box is traced as one more.
    page = transcript.page()
    page.regions.add().lines.add(polygon=geometry.to_points(outline, page.width, page.height))
    strokes = backend().services.trace_shapes(scans.scan_of(backend().blobs, leaf), page)[-1].columns
    if not strokes:
        raise BadInput("the box is too small, or lies outside the page")
    return strokes, Spot(line_key(leaf.number, 0), 0, LINE_END), ""


@routes.get("/<id>/snippets/<hit_id>", operation_id="get_snippet", responses={200: schemas.files_of("image/jpeg")})
def snippet(path: HitPath) -> Response:
    """Get a hit's snippet"""
    with looking_at(path) as (connection, collection):
        spot = spot_named(connection, collection.id, path.hit_id)
        places = Places(connection, [spot])
        image = scans.snippet_of(backend().blobs, places.leaf_of(spot), places.outlines_of(spot))
    return Response(image, mimetype="image/jpeg")


@routes.post(
    "/<id>/labels",
    operation_id="add_labels",
    responses={201: shapes.LabelList},
    openapi_extensions=schemas.json_body(shapes.NewLabels),
)
def add_labels(path: CollectionPath) -> Response:
    """Add labels
    Confirm and reject hits, label words and correct lines. All are stored, or none. A stale edit gets 409.
    """
    who, collection = opened(path, Role.LABEL)
    new = body_of(shapes.NewLabels)
    with turn(), backend().collections.changing(collection.id) as (connection, _):
        stored = labels.described(connection, labels.add(connection, collection.id, who.key_id, new))
    return answer(shapes.LabelList(labels=stored), 201)


@routes.get("/<id>/labels", operation_id="list_labels", responses={200: shapes.LabelList})
def list_labels(path: CollectionPath, query: LabelsQuery) -> Response:
    """List labels
    Newest first.
    """
    column = tables.labels.c
    with looking_at(path) as (connection, collection):
        chosen = sa.select(tables.labels).where(column.collection_id == collection.id).order_by(column.number.desc())
        if query.page_id is not None:
            chosen = chosen.where(column.leaf == leaf_named(connection, collection.id, query.page_id).number)
        if query.kind:
            chosen = chosen.where(column.kind == query.kind)
        if not query.withdrawn:
            chosen = chosen.where(column.withdrawn_at.is_(None))
        rows = connection.execute(chosen.limit(query.limit).offset(query.offset)).all()
        return answer(shapes.LabelList(labels=labels.described(connection, rows)))


@routes.delete("/<id>/labels/<label_id>", operation_id="withdraw_label", responses={204: None})
def withdraw_label(path: LabelPath) -> Response:
    """Withdraw a label
    It stays in the history, and whatever it replaced counts again.
    """
    who, collection = opened(path, Role.LABEL)
    with turn(), backend().collections.changing(collection.id) as (connection, _):
        labels.withdraw(connection, collection.id, who.key_id, path.label_id)
    return Response(status=204)


@routes.get("/<id>/suggestions", operation_id="suggest", responses={200: shapes.Suggestions})
def suggest(path: CollectionPath, query: SuggestionsQuery) -> Response:
    """What to label next
    Pages, lines and words, each best first.
    """
    with looking_at(path) as (connection, collection):
        return answer(suggestions.suggest(connection, collection.id, query.limit))
