"""The Transkribus processing API, on top of jobs: a process is a job of one page."""

import base64
import uuid
from typing import Any

from flask import Blueprint, Response
from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from oakgall import geometry
from oakgall.errors import BadInput
from oakgall.formats.alto import write_alto
from oakgall.formats.markup import add, inside, new_root, outline_of, points_text, serialise
from oakgall.formats.pagexml import NAMESPACE, write_page_xml
from oakgall.intake import limits
from oakgall.settings import settings
from oakgall.v1.page_pb2 import Page
from oakgall_gateway.errors import NotFound, Unauthorised
from oakgall_gateway.jobs.shapes import ImageEntry, JobRequest
from oakgall_gateway.jobs.store import Job
from oakgall_gateway.jobs.submission import Upload, submit
from oakgall_gateway.routes.context import backend, caller, gateway, is_keyless
from oakgall_gateway.routes.uploads import json_of, request, shaped
from oakgall_gateway.state.keys import TOKEN_SECONDS, Role
from oakgall_gateway.state.tables import jobs

routes = Blueprint("transkribus", __name__)

PREFIXES = ("/auth/", "/processing/")
_AUTH = "/auth/realms/readcoop/protocol/openid-connect"
_PROCESSES = "/processing/v1/processes"
_STATUSES = {
    "queued": "WAITING",
    "running": "RUNNING",
    "finished": "FINISHED",
    "failed": "FAILED",
    "cancelled": "FAILED",
}
_SEVERAL = "the file has several pages; send one page for each process, or use /v1/jobs"
# Base64 is held in memory several times over while it is parsed.
_MOST_BODY_BYTES = 100_000_000


class _Shape(BaseModel):
    """Fields that we have no use for, such as all of lineDetection, are accepted and ignored."""

    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True)


class _Points(_Shape):
    points: str | None = None


class _Line(_Shape):
    id: str | None = None
    coords: _Points | None = None
    baseline: _Points | None = None


class _Region(_Shape):
    id: str | None = None
    coords: _Points | None = None
    lines: list[_Line] | None = Field(default=None, fail_fast=True)


class _Content(_Shape):
    regions: list[_Region] | None = Field(default=None, fail_fast=True)


class _Recognition(_Shape):
    htr_id: int


class _Config(_Shape):
    text_recognition: _Recognition


class _Image(_Shape):
    base64: str | None = None
    image_url: str | None = None


class _Process(_Shape):
    config: _Config
    image: _Image
    content: _Content | None = None


@routes.post(f"{_AUTH}/token")
def token() -> dict[str, Any]:
    keys, grant = backend().keys, request.form.get("grant_type")
    if grant not in ("password", "refresh_token"):
        raise BadInput("grant_type must be password or refresh_token")
    if is_keyless():
        session, access, refresh = str(uuid.uuid4()), "none-needed", "none-needed"
    else:
        secret = request.form.get(grant, "")
        who = keys.caller_with_key(secret) if grant == "password" else keys.caller_with_token(secret, "refresh")
        if who is None:
            # A 401 for a refresh token would have clients refresh again, some of them for ever.
            raise (
                Unauthorised("the password must be an API key")
                if grant == "password"
                else BadInput("the refresh token is not valid")
            )
        keys.count_request(who)
        session, access, refresh = keys.issue_tokens(who, secret if grant == "refresh_token" else None)
    return {
        "access_token": access,
        "expires_in": TOKEN_SECONDS["access"],
        "refresh_token": refresh,
        "refresh_expires_in": TOKEN_SECONDS["refresh"],
        "token_type": "Bearer",
        "not-before-policy": 0,
        "session_state": session,
        "scope": "profile",
    }


@routes.post(f"{_AUTH}/logout")
def logout() -> Response:
    backend().keys.end_session(request.form.get("refresh_token", ""))
    return Response(status=204)


@routes.post(_PROCESSES)
def create() -> dict[str, Any]:
    who, uploading = caller(Role.LABEL), gateway().uploads
    request.max_content_length = _MOST_BODY_BYTES
    with uploading.admit():
        body = request.whole_body()
        with uploading.turn(settings().deadline_seconds):
            process = shaped(_Process, json_of(body, "the body", _MOST_BODY_BYTES))
            image, regions = process.image, process.content and process.content.regions
            if bool(image.base64) == bool(image.image_url):
                raise BadInput("send one of image.base64 and image.imageUrl")
            model = backend().settings.transkribus_models.get(process.config.text_recognition.htr_id)
            wanted = JobRequest(stages=["htr"], options={"htr": {"model": model}} if model else {})
            wanted.images = [ImageEntry(url=image.image_url)] if image.image_url else []
            uploads = [_decoded(image.base64)] if image.base64 else []
            job = submit(backend(), who, wanted, uploads, [_layout(regions)] if regions else [], fills_regions=True)
    return {"processId": job.number, "status": "CREATED"}


@routes.get(f"{_PROCESSES}/<int(max=2147483647):number>")
def status(number: int) -> dict[str, Any]:
    job = _job(number)
    answer: dict[str, Any] = {"processId": number, "status": _status_of(job)}
    if answer["status"] == "FINISHED":
        page = _page_of(job)
        return {
            **answer,
            "model": next((step.model for step in page.provenance if step.stage == "htr"), ""),
            "content": _content(page),
        }
    if answer["status"] == "FAILED":
        answer["message"] = _SEVERAL if job.total > 1 else next(backend().jobs.stored_pages(job)).error
    return answer


@routes.get(f"{_PROCESSES}/<int(max=2147483647):number>/<any(page, alto):kind>")
def markup(number: int, kind: str) -> Response:
    page = _page_of(_job(number))
    return Response(
        write_page_xml(page, edition=2013) if kind == "page" else write_alto(page), mimetype="application/xml"
    )


def _job(number: int) -> Job:
    job = backend().jobs.find(jobs.c.number == number, jobs.c.owner == caller(Role.READ).owner)
    if job is None:
        raise NotFound("there is no such process")
    return job


def _status_of(job: Job) -> str:
    # This API can return one page only, and must not pass the first off as the whole.
    return "FAILED" if job.total > 1 else _STATUSES[job.status]


def _page_of(job: Job) -> Page:
    page = next(backend().jobs.stored_pages(job)).page if _status_of(job) == "FINISHED" else None
    if page is None:
        raise NotFound(f"the process has no result: it is {_status_of(job)}")
    return page


def _decoded(text: str) -> Upload:
    try:
        content = base64.b64decode("".join(text.rpartition(",")[2].split()), validate=True)
    except ValueError:
        raise BadInput("image.base64 is not base64") from None
    limits.check_bytes(len(content))
    return Upload.of(content, "image")


def _layout(regions: list[_Region]) -> Upload:
    """As PAGE without a size, which the reader takes to be in the image's pixels."""
    root = new_root(NAMESPACE, "PcGts")
    page = add(root, "Page")
    for region in regions:
        holder = add(page, "TextRegion", id=region.id)
        add(holder, "Coords", points=region.coords and region.coords.points)
        for line in region.lines or []:
            element = add(holder, "TextLine", id=line.id)
            add(element, "Coords", points=line.coords and line.coords.points)
            add(element, "Baseline", points=line.baseline and line.baseline.points)
    return Upload.of(serialise(root))


def _content(page: Page) -> dict[str, Any]:
    def shape(points: geometry.Array) -> dict[str, str]:
        return {"points": points_text(points)}

    regions = [
        {
            "id": region.id,
            "coords": shape(outline_of(region, page)),
            "lines": [
                {
                    "id": line.id,
                    "coords": shape(outline_of(line, page)),
                    "baseline": shape(inside(line.baseline, page)),
                    "text": line.text,
                }
                for line in region.lines
            ],
        }
        for region in page.regions
    ]
    return {"text": page.text, "regions": regions}
