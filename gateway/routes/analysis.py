"""Reading a file while the caller waits."""

import tempfile
from collections.abc import Iterator
from typing import IO, Any
from urllib.parse import quote

from flask import Response
from flask_openapi3.blueprint import APIBlueprint
from pydantic import BaseModel, ConfigDict, Field

from oakgall import registry
from oakgall.errors import BadInput, OakgallError, TooLarge
from oakgall.formats.catalogue import FORMATS, format_named, images_for
from oakgall.formats.jsondata import to_data
from oakgall.formats.reading import read_layout
from oakgall.intake import Document, limits
from oakgall.plan import StageOptions, dotted_options, names_in
from oakgall.settings import settings
from oakgall_gateway.jobs.shapes import Order
from oakgall_gateway.jobs.submission import Upload
from oakgall_gateway.rendering import ZIP, Sheet, render, stem_of
from oakgall_gateway.routes import schemas
from oakgall_gateway.routes.context import BEARER, backend, caller, gateway
from oakgall_gateway.routes.uploads import MOST_TEXT_BYTES, bytes_of, json_of, request, shaped
from oakgall_gateway.state.keys import Role

routes = APIBlueprint("analysis", __name__, url_prefix="/v1", abp_security=BEARER, abp_responses=schemas.PROBLEMS)

_PARTS = {
    "image": schemas.BINARY,
    "layout": {**schemas.BINARY, "description": "PAGE or ALTO whose lines are kept."},
    "options": {"type": "string", "description": 'JSON by stage, as in {"htr": {"decoder": "greedy"}}.'},
}
_BODY = {
    "requestBody": {
        "required": True,
        "content": {
            "multipart/form-data": {"schema": {"type": "object", "properties": _PARTS, "required": ["image"]}},
            "application/octet-stream": {"schema": schemas.BINARY},
        },
    }
}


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
    """
    return _answer(stages_in_query(), query)


@routes.post("/<stage>", operation_id="run_stage", responses={200: schemas.Pages}, openapi_extensions=_BODY)
def run_stage(path: StagePath, query: StageQuery) -> Response:
    """Run one stage
    The same as `/v1/analyze` for one stage and what it needs.
    """
    return _answer([path.stage], query)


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


def _answer(stages: list[str], query: StageQuery | AnalysisQuery) -> Response:
    caller(Role.READ)
    form = format_named(query.format)
    request.max_content_length = limits.max_bytes() + (MOST_TEXT_BYTES if request.is_multipart else 1)
    with gateway().analyses.admit():
        image, layout, sent = _read_request()
        options = query.options_over(sent)
        steps = backend().services.plan(stages, options, images_for([query.format]), layout is not None)
        backend().services.check_options(options, left_out=steps)

        def sheets(document: Document) -> Iterator[Sheet]:
            for index in range(count):
                try:
                    scan = document.scan(index)
                    lines = None if layout is None else read_layout(layout, scan, index, count)
                except BadInput as error:
                    raise type(error)(f"page {index + 1}: {error}" if count > 1 else error) from None
                yield Sheet(backend().services.run(steps, scan, image.name, lines), index, count)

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


def _read_request() -> tuple[Upload, bytes | None, StageOptions]:
    if not request.is_multipart:
        return request.whole_body(), None, {}
    request.check_part_names(list(_PARTS))
    image, layout, options = (request.one_part(name) for name in _PARTS)
    if image is None:
        raise BadInput("the form has no `image` part")
    sent = shaped(Order, {"options": json_of(options, "`options`")}).options if options else {}
    return image, bytes_of(layout) if layout else None, sent


def chunks_of(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        yield from iter(lambda: file.read(1_000_000), b"")


def named(response: Response, file_name: str) -> Response:
    response.headers["Content-Disposition"] = f"attachment; filename*=UTF-8''{quote(file_name, safe='')}"
    return response
