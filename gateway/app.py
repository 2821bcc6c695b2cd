"""The Flask application: what happens around every request."""

import errno
import json
import logging
import socket
import time
from contextlib import ExitStack, suppress
from http import HTTPStatus

from flask import Response, g
from flask_openapi3.models.info import Info
from flask_openapi3.models.schema import Schema
from flask_openapi3.openapi import OpenAPI
from prometheus_client import Counter, Histogram
from pydantic import ValidationError
from pydantic.json_schema import models_json_schema
from werkzeug.exceptions import HTTPException, MethodNotAllowed, RequestEntityTooLarge

from oakgall import __version__, logs, tracing
from oakgall.admission import Admission
from oakgall.cores import worker_threads
from oakgall.errors import OakgallError
from oakgall.rpc.metrics import SECONDS
from oakgall.settings import settings
from oakgall_gateway.backend import Backend
from oakgall_gateway.errors import OverLimit
from oakgall_gateway.routes import (
    analysis,
    collections,
    jobs,
    models,
    operations,
    schemas,
    search,
    transkribus,
    web,
    writers,
)
from oakgall_gateway.routes.context import Gateway
from oakgall_gateway.routes.uploads import MOST_TEXT_BYTES, Request, invalid, request
from oakgall_gateway.settings import GatewaySettings
from oakgall_gateway.state.blobs import StorageFailed
from oakgall_gateway.state.database import OUTAGES

_TRANSFERS = 4
_SILENT_SECONDS = 60
_QUIET = ("/healthz", "/readyz", "/metrics")
_METHODS = ("GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS")
_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; "
    "style-src 'self' 'unsafe-inline'; frame-ancestors 'none'",
}
_REQUESTS = Counter("oakgall_http_requests", "Requests by outcome.", ["route", "method", "status"])
_SECONDS = Histogram("oakgall_http_seconds", "Time until the answer starts.", ["route", "method"], buckets=SECONDS)

log = logging.getLogger(__name__)


def admissions(own: GatewaySettings) -> list[Admission]:
    # Twice the cores: a page spends most of its time in the services.
    working, waiting = own.pages_at_once or 2 * worker_threads(), settings().max_queued
    return [Admission("the gateway", places, waiting) for places in (working, working, _TRANSFERS, _TRANSFERS)]


def create_app(backend: Backend, is_local: bool) -> OpenAPI:
    app = OpenAPI(
        __name__,
        info=Info(title="Oakgall", version=__version__, description="What is written, when, and by whom."),
        security_schemes={"key": {"type": "http", "scheme": "bearer"}},
        validation_error_status=400,
        validation_error_model=schemas.Problem,
        validation_error_callback=_invalid_parameters,
        doc_ui=False,
        static_folder=None,
    )
    app.request_class = Request
    app.json.sort_keys = False  # type: ignore[attr-defined]
    app.url_map.merge_slashes = False
    # Routes that take files raise the first of these for themselves.
    app.config.update(
        MAX_CONTENT_LENGTH=100_000, MAX_FORM_MEMORY_SIZE=MOST_TEXT_BYTES, MAX_FORM_PARTS=3 * settings().max_pages
    )
    app.extensions["oakgall"] = Gateway(backend, is_local, *admissions(backend.settings))
    for module in (analysis, jobs, collections, search, writers, models, operations):
        app.register_api(module.routes)
    for plain in (transkribus.routes, web.routes):
        app.register_blueprint(plain)
    _, bodies = models_json_schema([(each, "validation") for each in schemas.BODIES], ref_template=schemas.REFERENCE)
    app.components_schemas.update({name: Schema(**each) for name, each in bodies["$defs"].items()})
    app.before_request(_begin)
    app.after_request(_finish)
    app.teardown_request(lambda _: g.get("spans", ExitStack()).close())
    app.register_error_handler(Exception, _failure)
    return app


def _begin() -> None:
    logs.adopt_request_id(request.headers.get(logs.REQUEST_ID_HEADER))
    _limit_silence(_SILENT_SECONDS)
    g.began, g.spans = time.perf_counter(), ExitStack()
    if request.path not in _QUIET:
        g.spans.enter_context(tracing.span(_route(), {name.lower(): value for name, value in request.headers}))


def _limit_silence(seconds: float) -> None:
    """gunicorn waits for ever for a client that stops sending or reading, and each such client holds a thread."""
    request.environ["gunicorn.socket"].settimeout(seconds)


def _route() -> str:
    """The pattern and not the path, which would give every job a label of its own."""
    return request.url_rule.rule if request.url_rule else "unknown"


def _finish(response: Response) -> Response:
    response.headers.update({**_HEADERS, "X-Request-ID": logs.request_id.get()})
    response.headers.setdefault("Cache-Control", "no-store")
    seconds, method = time.perf_counter() - g.began, request.method if request.method in _METHODS else "other"
    _REQUESTS.labels(_route(), method, response.status_code).inc()
    _SECONDS.labels(_route(), method).observe(seconds)
    if request.path not in _QUIET:
        fields = {"method": method, "route": _route(), "status": response.status_code, "key_id": g.get("key_id", "")}
        log.info("request", extra={"fields": {**fields, "milliseconds": round(1000 * seconds)}})
    return response


def _invalid_parameters(error: ValidationError) -> Response:
    return _failure(invalid(error))


def _failure(error: Exception) -> Response:
    status, detail = _explain(error)
    if isinstance(error, StorageFailed) or (status >= 500 and not isinstance(error, OakgallError)):
        log.error("a request failed", exc_info=error)
    problem = schemas.Problem(
        title=HTTPStatus(status).phrase, status=status, detail=detail, request_id=logs.request_id.get()
    )
    if request.path.startswith(transkribus.PREFIXES):
        response = Response(json.dumps({"statusCode": status, "message": detail}), status, mimetype="application/json")
    else:
        response = Response(json.dumps(dict(problem)), status, mimetype=schemas.PROBLEM)
    if status in (429, 503):
        response.retry_after = error.retry_seconds if isinstance(error, OverLimit) else 2
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    if isinstance(error, MethodNotAllowed):
        response.allow = error.valid_methods
    _discard_body()
    return response


def _explain(error: Exception) -> tuple[int, str]:
    if isinstance(error, OakgallError):
        return error.http_status, str(error).encode(errors="replace").decode()
    if isinstance(error, RequestEntityTooLarge):
        limit = (request.max_content_length or 0) / 1e6
        return 413, f"the request is over the limit of {limit:.3g} MB, or has too many parts"
    if isinstance(error, HTTPException):
        return error.code or 500, f"{request.method} {request.path[:200]!r}: {error.description}"
    if isinstance(error, OUTAGES):
        return 503, "the server's disk is full" if "disk is full" in str(error) else "the database is unavailable"
    if isinstance(error, TimeoutError):
        return 400, f"the request's body stopped arriving for {_SILENT_SECONDS} s"
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return 503, "the server's disk is full"
    return 500, "the gateway failed; its log has the cause under this request's id"


def _discard_body() -> None:
    """A client that is still sending when the connection closes sees a reset, and never our answer."""
    give_up_at = time.monotonic() + 2
    _limit_silence(2)
    with suppress(OSError):
        while time.monotonic() < give_up_at:
            if not request.environ["wsgi.input"].read(16_384):
                return
    with suppress(OSError):
        request.environ["gunicorn.socket"].shutdown(socket.SHUT_RD)
