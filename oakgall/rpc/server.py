"""One gRPC server for any stage: its methods come from the stage's service descriptor."""

import logging
import pkgutil
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import Any

import grpc
import numpy as np
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from oakgall import geometry, logs, registry, tracing
from oakgall.admission import BACKGROUND_HEADER, Admission
from oakgall.cores import worker_threads
from oakgall.errors import BadInput, OakgallError, TimedOut, Unavailable
from oakgall.formats.images import write_png
from oakgall.intake import limits
from oakgall.local import LocalStage
from oakgall.rpc.images import put_raster, to_scan
from oakgall.rpc.metrics import ServiceMetrics
from oakgall.rpc.tls import server_credentials
from oakgall.scan import Scan
from oakgall.settings import settings
from oakgall.v1.page_pb2 import Page, Provenance
from oakgall.v1.stage_pb2 import EngineChoice

# A health service name that stays SERVING while the model loads and while calls drain, for liveness probes.
LIVENESS = "liveness"
_LARGEST_MESSAGE = 2**31 - 1
# For health checks, which must get through when the queue is full, and for the refusals themselves.
_SPARE_THREADS = 8
# Clients look a name up again only when a connection ends. Without this they would never find new replicas.
_CONNECTION_SECONDS = 30
_SECONDS_TO_SEND = 60

Status = health_pb2.HealthCheckResponse
log = logging.getLogger(__name__)


class StageServer:
    def __init__(self, local: LocalStage, address: str) -> None:
        self.local, self.stage = local, local.stage
        self.metrics = ServiceMetrics(self.stage.name)
        self._admission = Admission(f"the {self.stage.name} service", worker_threads(), settings().max_queued)
        self._is_warm = False
        largest = max(limits.max_bytes(), int(3e6 * settings().max_megapixels)) + 2**26
        self._server = grpc.server(
            ThreadPoolExecutor(self._admission.capacity + _SPARE_THREADS),
            options=[
                ("grpc.max_receive_message_length", min(largest, _LARGEST_MESSAGE)),
                ("grpc.max_connection_age_ms", 1000 * _CONNECTION_SECONDS),
                ("grpc.http2.min_ping_interval_without_data_ms", 5000),
                # By default a second server could share the port without a word, and take half of the calls.
                ("grpc.so_reuseport", 0),
            ],
        )
        service = self.stage.service
        handlers = {method.name: self._handler(method) for method in service.methods}
        self._server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service.full_name, handlers)])
        self._health = health.HealthServicer()
        self._health.set(LIVENESS, Status.SERVING)
        self._set_health(Status.NOT_SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        reflection.enable_server_reflection(
            [service.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME], self._server
        )
        self.port = self._listen(address)

    def start(self) -> None:
        """Listens at once, and returns when the model is loaded and has read a page."""
        self._server.start()
        try:
            provenance = _warm_up(self.local)
        except BaseException:
            self._server.stop(None)
            raise
        self.metrics.note_model(provenance.engine, provenance.model)
        self._is_warm = True
        self._set_health(Status.SERVING)

    def stop(self) -> None:
        """Takes no new calls, and lets those that were admitted finish."""
        self._set_health(Status.NOT_SERVING)
        self._server.stop(settings().drain_seconds).wait()

    def _listen(self, address: str) -> int:
        credentials = server_credentials()
        try:
            return (
                self._server.add_secure_port(address, credentials)
                if credentials
                else self._server.add_insecure_port(address)
            )
        except RuntimeError:
            raise Unavailable(
                f"cannot listen on {address}: the port is taken, or the address is not this machine's"
            ) from None

    def _set_health(self, status: Any) -> None:
        for name in ("", self.stage.service.full_name):
            self._health.set(name, status)

    def _handler(self, method: MethodDescriptor) -> "grpc.RpcMethodHandler[Any, Any]":
        response_class: Any = GetMessageClass(method.output_type)
        if method.name == "Describe":
            return grpc.unary_unary_rpc_method_handler(
                lambda *_: response_class(description=self.local.describe()).SerializeToString()
            )
        if method.name in self.stage.calls:
            work = partial(pkgutil.resolve_name(self.stage.calls[method.name]), self.local)
        else:
            work = partial(self._page_call, response_class)
        self.metrics.calls.labels(self.stage.name, method.name, "OK")
        # On the wire a stream of one message is a unary call. As a stream it is read only when its turn has come,
        # so calls that wait hold next to no memory.
        return grpc.stream_unary_rpc_method_handler(partial(self._answer, method, work))

    def _page_call(self, response_class: Any, request: Any) -> Any:
        scan = to_scan(request.image)
        wants_image = bool(self.stage.makes_image) and not request.omit_image
        part = self.local.run(scan, request.page, request.engine, wants_image)
        response = response_class(page=part.page)
        if part.image and request.image.HasField("raster"):
            put_raster(part.image, response.image)
        elif part.image:
            response.image.encoded = write_png(Scan(part.image.pixels, scan.dpi))
        return response

    def _answer(
        self,
        method: MethodDescriptor,
        work: Callable[[Any], Any],
        requests: Iterator[bytes],
        context: grpc.ServicerContext,
    ) -> bytes:
        headers = {key: str(value) for key, value in context.invocation_metadata()}
        logs.adopt_request_id(headers.get(logs.REQUEST_ID_HEADER))
        began, code = time.perf_counter(), "OK"
        try:
            with (
                tracing.span(f"{self.stage.name}/{method.name}", headers),
                self._admission.admit(BACKGROUND_HEADER in headers),
            ):
                return self._serve(method, work, requests, context)
        except OakgallError as error:
            code, cause = error.grpc_code, str(error)
        except grpc.RpcError:
            code, cause = "CANCELLED", "the caller went away"
        except Exception:
            log.exception("%s failed", method.name)
            code, cause = (
                "INTERNAL",
                f"the {self.stage.name} service failed; its log has request {logs.request_id.get()}",
            )
        finally:
            seconds = time.perf_counter() - began
            self.metrics.calls.labels(self.stage.name, method.name, code).inc()
            self.metrics.seconds.labels(self.stage.name, method.name).observe(seconds)
            log.info(method.name, extra={"fields": {"code": code, "milliseconds": round(1000 * seconds)}})
        # Trailers have a size limit, past which the caller would get another error.
        context.abort(grpc.StatusCode[code], cause[:1000])

    def _serve(
        self,
        method: MethodDescriptor,
        work: Callable[[Any], Any],
        requests: Iterator[bytes],
        context: grpc.ServicerContext,
    ) -> bytes:
        if not self._is_warm:
            raise Unavailable(f"the {self.stage.name} service is still loading its model")
        with ExitStack() as turn:
            with self.metrics.queued.track_inprogress():
                turn.enter_context(self._admission.turn(min(context.time_remaining(), settings().deadline_seconds)))
            if not context.is_active():
                raise TimedOut("the caller stopped waiting")
            # A caller that stalls while sending must not keep its place.
            watchdog = threading.Timer(_SECONDS_TO_SEND, context.cancel)
            watchdog.start()
            try:
                request = GetMessageClass(method.input_type).FromString(next(requests, b""))
            except DecodeError:
                raise BadInput(f"the request is not a {method.input_type.full_name}") from None
            finally:
                watchdog.cancel()
            return bytes(work(request).SerializeToString())


def _warm_up(local: LocalStage) -> Provenance:
    """A first call, on something like a line of writing, so that no caller pays for what libraries set up lazily."""
    pixels = np.full((96, 640), 230, np.uint8)
    pixels[40:60, 20:620:8] = pixels[40:60, 21:620:8] = 40
    page, baseline = Page(), np.array([(20, 60), (620, 60)])
    outline = geometry.to_points(geometry.band(baseline, 30, 12), 640, 96)
    page.regions.add(id="r1").lines.add(id="l1", baseline=geometry.to_points(baseline, 640, 96), polygon=outline)
    page.provenance.extend(Provenance(stage=name) for name in registry.stages())
    return local.run(Scan(pixels), page, EngineChoice(), wants_image=False).page.provenance[0]
