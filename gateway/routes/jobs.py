"""/v1/jobs."""

import itertools
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from flask import Response
from flask_openapi3.blueprint import APIBlueprint
from pydantic import BaseModel, ConfigDict, Field

from oakgall.chain import Result, failed_page
from oakgall.errors import BadInput
from oakgall.formats.catalogue import Format, format_named
from oakgall.settings import settings
from oakgall_gateway.errors import Conflict
from oakgall_gateway.jobs.reading import PageImages
from oakgall_gateway.jobs.shapes import ACTIVE, Accepted, JobDetail, JobList, JobRequest, JobStatus
from oakgall_gateway.jobs.store import Job, summary_of
from oakgall_gateway.jobs.submission import Upload, submit
from oakgall_gateway.rendering import ZIP, Sheet, render
from oakgall_gateway.routes import schemas
from oakgall_gateway.routes.analysis import FormatQuery, StagesQuery, named, stages_in_query
from oakgall_gateway.routes.context import BEARER, Gateway, backend, caller, gateway
from oakgall_gateway.routes.uploads import bytes_of, json_of, request, shaped
from oakgall_gateway.state.keys import Caller, Role
from oakgall_gateway.state.tables import jobs

routes = APIBlueprint("jobs", __name__, url_prefix="/v1/jobs", abp_security=BEARER, abp_responses=schemas.PROBLEMS)

# A PDF is put together in memory.
_MOST_PAGES_A_PDF = 500
# In a form, each field of JobRequest is a part: these as text, the others as JSON.
_TEXT_PARTS = ("external_id", "stages", "manifest", "prefix")
_PARTS = {
    "image": {"type": "array", "items": schemas.BINARY},
    "layout": {"type": "array", "items": schemas.BINARY, "description": "PAGE or ALTO. NAME.xml goes with NAME.jpg."},
    **{
        name: {"type": "string", "description": "Text." if name in _TEXT_PARTS else "JSON."}
        for name in JobRequest.model_fields
    },
}
JOB_BODY = {
    "requestBody": {
        "required": True,
        "content": {
            "multipart/form-data": {"schema": {"type": "object", "properties": _PARTS}},
            **schemas.json_content(JobRequest),
            "application/octet-stream": {"schema": schemas.BINARY},
        },
    }
}


class JobPath(BaseModel):
    id: str


class Idempotency(BaseModel):
    key: str | None = Field(
        default=None, alias="Idempotency-Key", description="Repeating a request with it gives the first job."
    )


class Paging(BaseModel):
    model_config = ConfigDict(extra="forbid")

    limit: int = Field(default=100, ge=1, le=1000)
    offset: int = Field(default=0, ge=0, le=10**9)


class ListQuery(Paging):
    status: JobStatus | None = None


class ResultQuery(FormatQuery):
    model_config = ConfigDict(extra="forbid")


@routes.post("", operation_id="create_job", responses={202: Accepted}, openapi_extensions=JOB_BODY)
def create(query: StagesQuery, header: Idempotency) -> tuple[dict[str, str], int, dict[str, str]]:
    """Submit a job
    Uploaded images, image URLs, a IIIF manifest or a prefix. The answer comes once the work is stored.
    """
    return accept(caller(Role.LABEL), query, header)


def accept(
    who: Caller, query: StagesQuery, header: Idempotency, collection_id: str | None = None
) -> tuple[dict[str, str], int, dict[str, str]]:
    uploads = gateway().uploads
    request.max_content_length = int(backend().settings.max_upload_megabytes * 1e6)
    with uploads.admit():
        wanted, images, layouts = _read_request()
        wanted.stages, wanted.options = stages_in_query() or wanted.stages, query.options_over(wanted.options)
        if collection_id and "htr" not in (wanted.stages or backend().services.runners):
            # A collection could not search a page without it.
            wanted.stages = [*(wanted.stages or backend().services.runners), "htr"]
        with uploads.turn(settings().deadline_seconds):
            job = submit(backend(), who, wanted, images, layouts, header.key, collection_id=collection_id)
    return {"id": job.id, "status": job.status}, 202, {"Location": f"/v1/jobs/{job.id}"}


@routes.get("", operation_id="list_jobs", responses={200: JobList})
def newest(query: ListQuery) -> dict[str, Any]:
    """List jobs
    The caller's owner's jobs, newest first.
    """
    found = backend().jobs.newest(caller(Role.READ), query.status, query.limit, query.offset)
    return JobList(jobs=list(map(summary_of, found))).model_dump(mode="json")


@routes.get("/<id>", operation_id="get_job", responses={200: JobDetail})
def detail(path: JobPath) -> dict[str, Any]:
    """Get a job's status
    With its progress, and the cause for each page that failed.
    """
    return backend().jobs.detail(backend().jobs.owned(caller(Role.READ), path.id)).model_dump(mode="json")


@routes.post("/<id>/cancel", operation_id="cancel_job", responses={200: Accepted})
def cancel(path: JobPath) -> dict[str, str]:
    """Cancel a job
    The pages that have been read stay available.
    """
    backend().jobs.cancel(backend().jobs.owned(caller(Role.LABEL), path.id).id)
    return {"id": path.id, "status": "cancelled"}


@routes.post("/<id>/retry", operation_id="retry_job", responses={202: Accepted})
def retry(path: JobPath) -> tuple[dict[str, str], int]:
    """Retry a job
    Reads the pages that failed, or that a cancellation left.
    """
    who = caller(Role.LABEL)
    backend().jobs.retry(backend().jobs.owned(who, path.id).id, who)
    return {"id": path.id, "status": "queued"}, 202


@routes.delete("/<id>", operation_id="delete_job", responses={204: None})
def delete(path: JobPath) -> Response:
    """Delete a job
    With its files and results, whatever its status.
    """
    backend().jobs.delete(jobs.c.id == backend().jobs.owned(caller(Role.ADMIN), path.id).id)
    return Response(status=204)


@routes.get("/<id>/result", operation_id="get_result", responses={200: schemas.Pages})
def result(path: JobPath, query: ResultQuery) -> Response:
    """Get a job's result
    `json`, `txt` and `pdf` hold all pages in order; the other formats, and `pdf` past 500 pages, come as a ZIP.
    In `json` each page also has its
    `external_id`, `metadata` and `error`.
    """
    job, form = backend().jobs.owned(caller(Role.READ), path.id), format_named(query.format)
    if job.status in ACTIVE:
        raise Conflict(f"the job is still {job.status}")
    if not (job.finished or form.shows_failed_pages):
        raise Conflict("none of the job's pages was read; its status has the causes")
    as_zip = is_zipped(query.format, job.total)
    return download(render(_sheets(gateway(), job, form), form, as_zip), job.id, None if as_zip else form)


def is_zipped(format_name: str, page_count: int) -> bool:
    return not format_named(format_name).join or (format_name == "pdf" and page_count > _MOST_PAGES_A_PDF)


def download(chunks: Iterator[bytes], stem: str, form: Format | None) -> Response:
    """Without a format it is a ZIP."""
    return streamed(chunks, stem + (form.suffix if form else ".zip"), form.media_type if form else ZIP)


def streamed(chunks: Iterator[bytes], file_name: str, media_type: str) -> Response:
    with ExitStack() as held:
        held.enter_context(gateway().downloads.admit())
        # The first page is made now, so that a service that is down gets its status and not a broken download.
        response = Response(itertools.chain([next(chunks, b"")], chunks), mimetype=media_type)
        response.call_on_close(held.pop_all().close)
    return named(response, file_name)


def _read_request() -> tuple[JobRequest, list[Upload], list[Upload]]:
    if request.is_json:
        return shaped(JobRequest, json_of(request.whole_body(), "the body")), [], []
    if not request.is_multipart:
        body = request.whole_body()
        with body.open() as file:
            start = file.read(1)
        if start in (b"", b"{"):
            raise BadInput("the body is empty, or is JSON without the header Content-Type: application/json")
        return JobRequest(), [body], []
    request.check_part_names(list(_PARTS))
    fields = {
        name: bytes_of(part).decode(errors="replace") if name in _TEXT_PARTS else json_of(part, f"`{name}`")
        for name in JobRequest.model_fields
        if (part := request.one_part(name))
    }
    return shaped(JobRequest, fields), request.parts("image"), request.parts("layout")


def _sheets(own: Gateway, job: Job, form: Format) -> Iterator[Sheet]:
    backend = own.backend
    images, make_images = PageImages(backend.blobs), backend.services.images_for(form, job.order["options"])
    for stored in backend.jobs.stored_pages(job):
        page = stored.page or failed_page(stored.source.name, stored.error or "")
        pictures = {}
        if form.image and stored.page:
            with own.downloads.turn(settings().deadline_seconds):
                pictures = make_images(images.scan(stored.key, stored.source))
        beside = {"external_id": stored.source.external_id, "metadata": stored.source.metadata, "error": stored.error}
        yield Sheet(
            Result(page, pictures, beside), stored.key.sheet, stored.source.page_count or 1, stored.page is None
        )
