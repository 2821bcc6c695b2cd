"""Reading a file while the caller waits."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO, Any
from urllib.parse import quote

from flask import Response
from flask_openapi3.blueprint import APIBlueprint
from pydantic import BaseModel, ConfigDict, Field

from oakgall import registry
from oakgall.chain import compare_with, page_of_transcript
from oakgall.dates import pooled
from oakgall.errors import BadInput, OakgallError, TooLarge
from oakgall.formats.catalogue import FORMATS, format_named, images_for
from oakgall.formats.jsondata import to_data
from oakgall.formats.reading import read_layout
from oakgall.intake import Document, limits
from oakgall.plan import StageOptions, dotted_options, names_in
from oakgall.references import describe_hand, for_whole_pages, with_passages
from oakgall.settings import settings
from oakgall.v1.page_pb2 import Page
from oakgall.writers import same_hand_chance
from oakgall_gateway.jobs.shapes import Order
from oakgall_gateway.jobs.submission import Upload
from oakgall_gateway.rendering import ZIP, Sheet, render, stem_of
from oakgall_gateway.routes import schemas
from oakgall_gateway.routes.context import BEARER, backend, caller, gateway
from oakgall_gateway.routes.uploads import MOST_TEXT_BYTES, bytes_of, json_of, request, shaped
from oakgall_gateway.services import Services
from oakgall_gateway.state.keys import Role

routes = APIBlueprint("analysis", __name__, url_prefix="/v1", abp_security=BEARER, abp_responses=schemas.PROBLEMS)

_PARTS = {
    "image": schemas.BINARY,
    "layout": {**schemas.BINARY, "description": "PAGE or ALTO whose lines are kept."},
    "transcript": {**schemas.BINARY, "description": "UTF-8 text whose words are placed on the page's lines."},
    "options": {"type": "string", "description": 'JSON by stage, as in {"htr": {"decoder": "greedy"}}.'},
}
_REFERENCE = "reference."


def _form(parts: dict[str, Any], required: list[str], **other_types: Any) -> dict[str, Any]:
    form = {"schema": {"type": "object", "properties": parts, "required": required}}
    return {"requestBody": {"required": True, "content": {"multipart/form-data": form, **other_types}}}


_BODY = _form(_PARTS, ["image"], **{"application/octet-stream": {"schema": schemas.BINARY}})
_TWO_SAMPLES = _form({"image": schemas.BINARY, "other": schemas.BINARY}, ["image", "other"])
_MANY_IMAGES = _form({"image": {"type": "array", "items": schemas.BINARY}}, ["image"])


@dataclass(frozen=True)
class _Sent:
    image: Upload
    layout: bytes | None = None
    transcript: str | None = None
    options: StageOptions = field(default_factory=dict)
    references: dict[str, list[Upload]] = field(default_factory=dict)


class Verification(BaseModel):
    same_hand: float = Field(description="The probability that one hand wrote both, from even odds.")
    model: str


class PooledDate(BaseModel):
    dating: dict[str, Any] | None = Field(description="As a page's; null if no page could be dated.")
    pages: int = Field(description="How many pages it rests on.")
    warnings: list[str]


class OptionsQuery(BaseModel):
    """Any further parameter is an option, as in htr.decoder=greedy."""

    model_config = ConfigDict(extra="allow")

    def options_over(self, sent: StageOptions) -> dict[str, dict[str, Any]]:
        own = dotted_options((self.model_extra or {}).items())
        return {stage: {**sent.get(stage, {}), **own.get(stage, {})} for stage in (*sent, *own)}


class FormatQuery(BaseModel):
    format: str = Field(default="json", json_schema_extra={"enum": list(FORMATS)})


class StagesQuery(OptionsQuery):
    stages: str = Field(default="", description="Comma-separated; all by default. Stages that they need are added.")


class StageQuery(FormatQuery, OptionsQuery):
    pass


class AnalysisQuery(FormatQuery, StagesQuery):
    pass


class StagePath(BaseModel):
    stage: str = Field(json_schema_extra={"enum": list(registry.stages())})


def stages_in_query() -> list[str]:
    return names_in(",".join(request.args.getlist("stages")))


@routes.post("/analyze", operation_id="analyze", responses={200: schemas.Pages}, openapi_extensions=_BODY)
def analyze(query: AnalysisQuery) -> Response:
    """Read a file
    The image is the body, or the part `image` of a form. Options may be added to the query, as in `htr.decoder=greedy`.
    A file of several pages gives a ZIP in the formats that hold one page.
    Parts named `reference.NAME` are samples of known writers, among whom the page's hand is identified.
    """
    return _answer(stages_in_query(), query)


@routes.post("/<stage>", operation_id="run_stage", responses={200: schemas.Pages}, openapi_extensions=_BODY)
def run_stage(path: StagePath, query: StageQuery) -> Response:
    """Run one stage
    The same as `/v1/analyze` for one stage and what it needs.
    """
    return _answer([path.stage], query)


@routes.post("/writer/verify", operation_id="verify", responses={200: Verification}, openapi_extensions=_TWO_SAMPLES)
def verify(query: OptionsQuery) -> dict[str, Any]:
    """Compare two hands
    Of a file with several pages, the first that has enough writing counts.
    """
    with _analysis():
        request.check_part_names(["image", "other"])
        samples = {name: _required(name) for name in ("image", "other")}
        with _reading("writer", query.options_over({})) as read:
            one, other = (describe_hand(f"`{name}`", read([upload]))[0] for name, upload in samples.items())
    return Verification(same_hand=round(same_hand_chance(one, other), 4), model=one.model).model_dump()


@routes.post("/dating/pool", operation_id="pool_dates", responses={200: PooledDate}, openapi_extensions=_MANY_IMAGES)
def pool_dates(query: OptionsQuery) -> dict[str, Any]:
    """Date a document
    One estimate for all the pages of all `image` parts.
    """
    with _analysis():
        request.check_part_names(["image"])
        uploads = request.parts("image") or [_required("image")]
        with _reading("dating", query.options_over({})) as read:
            pages = list(read(uploads))
    dated = [page.dating for page in pages if page.HasField("dating")]
    warnings = [f"page {number}: {warning}" for number, page in enumerate(pages, 1) for warning in page.warnings]
    return PooledDate(
        dating=to_data(pooled(dated)) if dated else None, pages=len(dated), warnings=warnings
    ).model_dump()


@routes.get("/engines", operation_id="engines", responses={200: schemas.Engines})
def engines() -> dict[str, Any]:
    """List the engines
    Each service's engines, models, options and limits. A service that does not answer is named under `unavailable`.
    """
    caller(Role.READ)
    stages, unavailable = [], {}
    for name, runner in backend().services.runners.items():
        try:
            stages.append(to_data(runner.describe()))
        except OakgallError as error:
            unavailable[name] = str(error)
    return {"stages": stages, "unavailable": unavailable}


@contextmanager
def _analysis() -> Iterator[Services]:
    owner = caller(Role.READ).owner
    request.max_content_length = limits.max_bytes() + (MOST_TEXT_BYTES if request.is_multipart else 1)
    with gateway().analyses.admit():
        yield backend().services_of(owner)


@contextmanager
def _reading(stage: str, options: StageOptions) -> Iterator[Callable[[Sequence[Upload]], Iterator[Page]]]:
    """A function that runs one stage on uploads. All its calls share the limit on pages."""
    steps, left = backend().services.plan([stage], options, (), False), backend().settings.max_synchronous_pages

    def read(uploads: Sequence[Upload]) -> Iterator[Page]:
        nonlocal left
        for upload in uploads:
            try:
                with Document(upload.open()) as document:
                    if (left := left - len(document)) < 0:
                        raise TooLarge(f"the samples have over {backend().settings.max_synchronous_pages} pages in all")
                    for index in range(len(document)):
                        yield backend().services.run(steps, document.scan(index), upload.name, None).page
            except BadInput as error:
                raise type(error)(f"{upload.name[:200] or 'a sample'}: {error}") from None

    with gateway().analyses.turn(settings().deadline_seconds):
        yield read


def _answer(stages: list[str], query: StageQuery | AnalysisQuery) -> Response:
    with _analysis() as services:
        form, sent = format_named(query.format), _read_request()
        image, layout, options = sent.image, sent.layout, query.options_over(sent.options)
        needed = ["htr"] * (sent.transcript is not None) + ["writer"] * bool(sent.references)
        own_options = with_passages(options) if sent.references else options
        steps = services.plan(stages and stages + needed, own_options, images_for([query.format]), layout is not None)
        services.check_options(options, left_out=steps)
        references = {}
        if sent.references:
            with _reading("writer", for_whole_pages(options)) as read:
                references = {
                    name: describe_hand(_REFERENCE + name, read(own)) for name, own in sent.references.items()
                }

        def sheets(document: Document) -> Iterator[Sheet]:
            for index in range(count):
                try:
                    scan = document.scan(index)
                    lines = None if layout is None else read_layout(layout, scan, index, count)
                except BadInput as error:
                    raise type(error)(f"page {index + 1}: {error}" if count > 1 else error) from None
                transcript = page_of_transcript(sent.transcript, index, count)
                result = services.run(steps, scan, image.name, lines)
                compare_with(result.page, transcript, references)
                yield Sheet(result, index, count)

        # All of the answer is made before any is sent, so that a failure on the last page still gets its status.
        answer = tempfile.SpooledTemporaryFile(4_000_000)  # noqa: SIM115
        with gateway().analyses.turn(settings().deadline_seconds), Document(image.open()) as document:
            count, most = len(document), backend().settings.max_synchronous_pages
            if count > most:
                raise TooLarge(f"the file has {count} pages; send a file of more than {most} to /v1/jobs")
            as_zip = count > 1 and not form.join
            for chunk in render(sheets(document), form, as_zip):
                answer.write(chunk)
    size = answer.tell()
    answer.seek(0)
    response = Response(
        chunks_of(answer), mimetype=ZIP if as_zip else form.media_type, headers={"Content-Length": str(size)}
    )
    return named(response, stem_of(image.name) + (".zip" if as_zip else form.suffix))


def _read_request() -> _Sent:
    if not request.is_multipart:
        return _Sent(request.whole_body())
    known = [name for name in request.files if name.startswith(_REFERENCE) and name != _REFERENCE]
    request.check_part_names([*_PARTS, *(known or [f"{_REFERENCE}NAME"])])
    layout, transcript, options = (request.one_part(name) for name in ("layout", "transcript", "options"))
    try:
        text = bytes_of(transcript).decode("utf-8-sig") if transcript else None
    except UnicodeDecodeError:
        raise BadInput("the transcript is not UTF-8; save it as UTF-8") from None
    return _Sent(
        _required("image"),
        bytes_of(layout) if layout else None,
        text,
        shaped(Order, {"options": json_of(options, "`options`")}).options if options else {},
        {name.removeprefix(_REFERENCE): request.parts(name) for name in known},
    )


def _required(name: str) -> Upload:
    if (upload := request.one_part(name)) is None:
        raise BadInput(f"the form has no `{name}` part")
    return upload


def chunks_of(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        yield from iter(lambda: file.read(1_000_000), b"")


def named(response: Response, file_name: str) -> Response:
    response.headers["Content-Disposition"] = f"attachment; filename*=UTF-8''{quote(file_name, safe='')}"
    return response
