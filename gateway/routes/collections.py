"""/v1/collections: the collections themselves, their pages and their exports."""

import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Literal

import sqlalchemy as sa
from flask import Response
from flask_openapi3.blueprint import APIBlueprint
from pydantic import BaseModel, ConfigDict, Field

from oakgall.chain import Result
from oakgall.formats.catalogue import FORMATS, Format, format_named
from oakgall.formats.images import write_jpeg
from oakgall.settings import settings
from oakgall_gateway.collections import exports, metadata, scans, shapes
from oakgall_gateway.collections.hands import Hands
from oakgall_gateway.collections.store import Collection, Leaf, leaf_named
from oakgall_gateway.collections.transcript import Transcript
from oakgall_gateway.errors import Conflict
from oakgall_gateway.jobs.shapes import Accepted
from oakgall_gateway.rendering import ZIP, Sheet, render, stem_of
from oakgall_gateway.routes import jobs, schemas
from oakgall_gateway.routes.analysis import StagesQuery, chunks_of
from oakgall_gateway.routes.context import BEARER, Gateway, backend, caller, gateway
from oakgall_gateway.routes.uploads import Shape, json_of, request, shaped
from oakgall_gateway.search.tracks import line_key
from oakgall_gateway.state.database import snapshot
from oakgall_gateway.state.keys import Caller, Role
from oakgall_gateway.state.tables import labels, leaves

_MOST_BODY_BYTES = 4_000_000


def blueprint(name: str) -> APIBlueprint:
    return APIBlueprint(
        name, __name__, url_prefix="/v1/collections", abp_security=BEARER, abp_responses=schemas.PROBLEMS
    )


routes = blueprint("collections")


class CollectionPath(BaseModel):
    id: str


class PagePath(CollectionPath):
    page_id: str


class Filters(BaseModel):
    """Any further parameter is a filter: metadata.NAME=VALUE, min.NAME=NUMBER or max.NAME=NUMBER."""

    model_config = ConfigDict(extra="allow")

    def conditions(self, collection: Collection) -> list[sa.ColumnElement[bool]]:
        further = {name: values for name, values in request.args.lists() if name not in type(self).model_fields}
        return metadata.conditions(collection.id, further)


class PagesQuery(jobs.Paging, Filters):
    model_config = Filters.model_config


class ExportQuery(Filters):
    what: Literal["transcriptions", "index", "ground_truth"] = "transcriptions"
    format: str = Field(default="txt", json_schema_extra={"enum": list(FORMATS)}, description="Of transcriptions.")


def opened(path: CollectionPath, role: Role) -> tuple[Caller, Collection]:
    who = caller(role)
    return who, backend().collections.owned(who.owner, path.id)


@contextmanager
def turn() -> Iterator[None]:
    """For work that takes more than a moment."""
    with gateway().searches.admit(), gateway().searches.turn(settings().deadline_seconds):
        yield


@contextmanager
def looking_at(path: CollectionPath) -> Iterator[tuple[sa.Connection, Collection]]:
    _, collection = opened(path, Role.READ)
    with turn(), snapshot(backend().engine) as connection:
        yield connection, collection


def body_of(shape: type[Shape]) -> Shape:
    request.max_content_length = _MOST_BODY_BYTES
    body = request.whole_body()
    with body.open() as file:
        is_empty = not file.read(1)
    return shaped(shape, {} if is_empty else json_of(body, "the body"))


def answer(content: BaseModel, status: int = 200, location: str | None = None) -> Response:
    headers = {"Location": location} if location else {}
    return Response(content.model_dump_json(), status, headers, mimetype="application/json")


@routes.post(
    "",
    operation_id="create_collection",
    responses={201: shapes.CollectionSummary},
    openapi_extensions=schemas.json_body(shapes.NewCollection),
)
def create() -> Response:
    """Create a collection"""
    who, own = caller(Role.LABEL), backend().collections
    collection = own.create(who.owner, body_of(shapes.NewCollection).name)
    return answer(own.summary_of(collection), 201, f"/v1/collections/{collection.id}")


@routes.get("", operation_id="list_collections", responses={200: shapes.CollectionList})
def newest(query: jobs.Paging) -> Response:
    """List collections
    The caller's owner's, newest first.
    """
    found = backend().collections.newest(caller(Role.READ).owner, query.limit, query.offset)
    return answer(shapes.CollectionList(collections=list(map(backend().collections.summary_of, found))))


@routes.get("/<id>", operation_id="get_collection", responses={200: shapes.CollectionSummary})
def detail(path: CollectionPath) -> Response:
    """Get a collection's counts"""
    return answer(backend().collections.summary_of(opened(path, Role.READ)[1]))


@routes.delete("/<id>", operation_id="delete_collection", responses={204: None})
def delete(path: CollectionPath) -> Response:
    """Delete a collection
    With its pages, labels, models and jobs.
    """
    backend().collections.delete(opened(path, Role.ADMIN)[1].id)
    return Response(status=204)


@routes.post("/<id>/pages", operation_id="add_pages", responses={202: Accepted}, openapi_extensions=jobs.JOB_BODY)
def add_pages(path: CollectionPath, query: StagesQuery, header: jobs.Idempotency) -> Any:
    """Add pages
    Takes what `/v1/jobs` takes, and answers with that job. The text of a supplied layout becomes labels.
    """
    who, collection = opened(path, Role.LABEL)
    return jobs.accept(who, query, header, collection.id)


@routes.get("/<id>/pages", operation_id="list_pages", responses={200: shapes.PageList})
def list_pages(path: CollectionPath, query: PagesQuery) -> Response:
    """List pages
    In the order in which they were sent. Filters: `metadata.NAME=VALUE`, `min.NAME=NUMBER` and `max.NAME=NUMBER`.
    """
    _, collection = opened(path, Role.READ)
    found, total = backend().collections.pages(collection.id, query.conditions(collection), query.limit, query.offset)
    return answer(shapes.PageList(pages=found, total=total))


@routes.get("/<id>/pages/<page_id>", operation_id="get_page", responses={200: schemas.Pages})
def get_page(path: PagePath, query: jobs.ResultQuery) -> Response:
    """Get a page
    With its labels in place. In `json` it also has its `id`, `external_id` and `metadata`, each line's version in
    `versions`, and the ids of the lines that are `corrected`.
    """
    with looking_at(path) as (connection, collection):
        leaf, form = leaf_named(connection, collection.id, path.page_id), format_named(query.format)
        transcript = Transcript.load(connection, leaf.number)
        if transcript.reading.writer.embedding:
            transcript.reading.writer.CopyFrom(Hands(connection, collection.id).with_matches(leaf.id)[0])
    chunks = render(_sheets(gateway(), [(leaf, transcript)], form), form, as_zip=False)
    return jobs.download(chunks, stem_of(leaf.origin.name), form)


@routes.get(
    "/<id>/pages/<page_id>/image", operation_id="get_page_image", responses={200: schemas.files_of("image/jpeg")}
)
def get_image(path: PagePath) -> Response:
    """Get a page's image for a browser
    Upright, and reduced to 9 megapixels if it is larger.
    """
    with looking_at(path) as (connection, collection):
        view = scans.view_of(backend().blobs, leaf_named(connection, collection.id, path.page_id))
        return Response(write_jpeg(view), mimetype="image/jpeg")


@routes.put(
    "/<id>/pages/<page_id>/metadata",
    operation_id="set_metadata",
    responses={204: None},
    openapi_extensions=schemas.json_body(shapes.NewMetadata),
)
def set_metadata(path: PagePath) -> Response:
    """Replace a page's metadata"""
    _, collection = opened(path, Role.LABEL)
    backend().collections.set_metadata(collection.id, path.page_id, body_of(shapes.NewMetadata).metadata)
    return Response(status=204)


@routes.delete("/<id>/pages/<page_id>", operation_id="delete_page", responses={204: None})
def delete_page(path: PagePath) -> Response:
    """Delete a page
    With its image, labels and index entries. Its job is deleted with the last of that job's pages.
    """
    backend().collections.delete_page(opened(path, Role.ADMIN)[1].id, path.page_id)
    return Response(status=204)


@routes.get(
    "/<id>/export",
    operation_id="export",
    responses={200: schemas.files_of(ZIP, "text/csv", "text/plain", "application/json", "application/pdf")},
)
def export(path: CollectionPath, query: ExportQuery) -> Response:
    """Export
    `transcriptions` in any format; the word `index` as CSV; or the labels as `ground_truth` for `oakgall train`.
    It takes the filters of the list of pages.
    """
    (_, collection), own, form = opened(path, Role.READ), gateway(), format_named(query.format)
    filters, stem = query.conditions(collection), stem_of(f"{collection.name}.")
    if query.what == "ground_truth":
        filters.append(sa.exists().where(labels.c.leaf == leaves.c.number))
    pages = exports.transcripts(backend().engine, collection.id, *filters)
    if query.what == "index":
        return jobs.streamed(exports.word_index(pages), f"{stem}-index.csv", "text/csv")
    if query.what == "ground_truth":
        return jobs.download(_zipped(exports.ground_truth(backend().blobs, pages)), f"{stem}-ground-truth", None)
    _, total = backend().collections.pages(collection.id, filters, 0, 0)
    if not (total or form.shows_failed_pages):
        raise Conflict("there are no pages to export")
    as_zip = jobs.is_zipped(query.format, total)
    return jobs.download(render(_sheets(own, pages, form), form, as_zip), stem, None if as_zip else form)


def _sheets(own: Gateway, pages: Iterable[tuple[Leaf, Transcript]], form: Format) -> Iterator[Sheet]:
    for leaf, transcript in pages:
        origin, pictures = leaf.origin, {}
        if form.image:
            with own.downloads.turn(settings().deadline_seconds):
                make_images = own.backend.services.images_for(form, origin.options)
                pictures = make_images(scans.scan_of(own.backend.blobs, leaf))
        ids = [line.id for line in transcript.lines]
        beside = {
            "id": leaf.id,
            "external_id": origin.external_id,
            "metadata": origin.metadata,
            "versions": {each: transcript.versions[line_key(leaf.number, number)] for number, each in enumerate(ids)},
            "corrected": [ids[number] for number in sorted(transcript.corrected)],
        }
        yield Sheet(Result(transcript.page(), pictures, beside), origin.sheet - 1, origin.sheet_count)


def _zipped(files: Iterable[tuple[str, bytes]]) -> Iterator[bytes]:
    with tempfile.TemporaryFile() as content:
        with zipfile.ZipFile(content, "w") as archive:
            for name, file in files:
                archive.writestr(name, file)
        content.seek(0)
        yield from chunks_of(content)
