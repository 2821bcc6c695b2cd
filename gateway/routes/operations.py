"""Probes, metrics and the API's own documentation. None of them needs a key, and none shows anyone's data."""

from collections.abc import Iterator
from contextlib import suppress
from importlib.resources import files
from typing import Any

import sqlalchemy as sa
from flask import Response, current_app, send_from_directory
from flask_openapi3.blueprint import APIBlueprint
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector
from pydantic import BaseModel, Field

from oakgall.errors import Unavailable
from oakgall_gateway.routes import schemas
from oakgall_gateway.routes.context import backend

routes = APIBlueprint("operations", __name__, abp_responses=schemas.PROBLEMS)

_DOCS_PAGE = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<title>Oakgall API</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="docs/css/swagger-ui.css">
<div id="api"></div>
<script src="docs/js/swagger-ui-bundle.js"></script>
<script src="docs/start.js"></script>
</html>
"""
_DOCS_SCRIPT = 'SwaggerUIBundle({url: "openapi.json", dom_id: "#api", validatorUrl: null});\n'


class ReadinessQuery(BaseModel):
    services: bool = Field(default=True, description="false asks only whether jobs can be stored and fetched.")


@routes.get("/healthz", operation_id="health", responses={200: schemas.Status})
def health() -> dict[str, str]:
    """Is the gateway alive?"""
    return {"status": "ok"}


@routes.get("/readyz", operation_id="readiness", responses={200: schemas.Status})
def readiness(query: ReadinessQuery) -> dict[str, str]:
    """Can it read a page?
    Asks the database and every service. The answer 503 names those that are not serving.
    """
    backend().keys.exist()
    if query.services and (missing := backend().services.not_serving()):
        raise Unavailable(f"these services are not serving: {', '.join(missing)}")
    return {"status": "ready"}


class _Backlog(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        # The other metrics matter most when the database is away.
        with suppress(sa.exc.SQLAlchemyError):
            yield GaugeMetricFamily(
                "oakgall_job_backlog_pages", "Pages of all jobs that are still to be read.", backend().jobs.backlog()
            )


@routes.get(
    "/metrics", operation_id="metrics", responses={200: {"content": {"text/plain": {"schema": {"type": "string"}}}}}
)
def metrics() -> Response:
    """Prometheus metrics
    Summed over all of this gateway's processes.
    """
    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    registry.register(_Backlog())
    return Response(generate_latest(registry), content_type=CONTENT_TYPE_PLAIN_0_0_4)


@routes.get("/openapi.json", doc_ui=False)
def specification() -> Any:
    return current_app.api_doc  # type: ignore[attr-defined]


@routes.get("/docs", doc_ui=False)
def docs() -> str:
    return _DOCS_PAGE


def _docs_file(name: str) -> Response:
    if name == "start.js":
        return Response(_DOCS_SCRIPT, mimetype="text/javascript")
    return send_from_directory(str(files("flask_openapi3_swagger") / "templates" / "swagger"), name)


routes.add_url_rule("/docs/<path:name>", view_func=_docs_file)
