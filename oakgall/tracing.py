"""OpenTelemetry traces across the chain. They are on when OTEL_EXPORTER_OTLP_ENDPOINT is set."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from oakgall.errors import missing_extra

_is_on = False


def start_tracing(component: str) -> None:
    global _is_on
    if not os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT"):
        return
    try:
        from opentelemetry import trace
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        raise missing_extra("OTEL_EXPORTER_OTLP_ENDPOINT", "otel") from None
    provider = TracerProvider(resource=Resource.create({"service.name": f"oakgall-{component}"}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    _is_on = True


@contextmanager
def span(name: str, incoming_headers: Mapping[str, str] | None = None) -> Iterator[None]:
    if not _is_on:
        yield
        return
    from opentelemetry import propagate, trace

    parent = propagate.extract(incoming_headers) if incoming_headers else None
    with trace.get_tracer("oakgall").start_as_current_span(name, parent):
        yield


def outgoing_headers() -> dict[str, str]:
    headers: dict[str, str] = {}
    if _is_on:
        from opentelemetry import propagate

        propagate.inject(headers)
    return headers
