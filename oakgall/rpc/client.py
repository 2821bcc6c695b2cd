"""A stage behind gRPC."""

import json
import time
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health_pb2, health_pb2_grpc

from oakgall import logs, tracing
from oakgall.admission import BACKGROUND_HEADER
from oakgall.errors import BadInput, Busy, MissingPrerequisite, OakgallError, TimedOut, TooLarge, Unavailable
from oakgall.model_archives import ModelNotCached
from oakgall.rpc.images import put_raster, to_scan
from oakgall.rpc.tls import channel_credentials
from oakgall.scan import Scan
from oakgall.settings import settings
from oakgall.stage import Part, Stage
from oakgall.v1.page_pb2 import Page
from oakgall.v1.stage_pb2 import Description, EngineChoice

_ERRORS = {
    kind.grpc_code: kind for kind in (BadInput, TooLarge, MissingPrerequisite, Busy, ModelNotCached, OakgallError)
}
# Stages keep no state, so a call that one replica dropped or refused is safe to give to the next.
# gRPC's own retries would not do it: they give up on requests as large as an image.
_RETRIED = ("UNAVAILABLE", "CANCELLED", "RESOURCE_EXHAUSTED")
_PAUSES = (0.0, 0.05, 0.25)
_PROBE_SECONDS = 2.0
_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    ("grpc.service_config", json.dumps({"loadBalancingConfig": [{"round_robin": {}}]})),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.dns_min_time_between_resolutions_ms", 2000),
    # A node that vanishes closes no connection. Pings notice it before the deadline would.
    ("grpc.keepalive_time_ms", 15_000),
    ("grpc.http2.max_pings_without_data", 0),
    # Scans must not wander through whatever proxy the environment names for the web.
    ("grpc.enable_http_proxy", 0),
]


class RemoteStage:
    def __init__(self, stage: Stage, address: str, is_background: bool = False) -> None:
        """`address` is a gRPC target. Calls are spread over all the replicas that it resolves to."""
        self.stage = stage
        self._marks = [(BACKGROUND_HEADER, "1")] if is_background else []
        credentials = channel_credentials()
        self._channel = (
            grpc.secure_channel(address, credentials, _OPTIONS)
            if credentials
            else grpc.insecure_channel(address, _OPTIONS)
        )

    def run(self, scan: Scan, page: Page, choice: EngineChoice, wants_image: bool) -> Part:
        method = self.stage.service.methods[0]
        request_class: Any = GetMessageClass(method.input_type)
        request = request_class(page=page, engine=choice)
        put_raster(scan, request.image)
        # Worked out once here, and not by each service.
        request.image.raster.negative = scan.is_negative()
        if self.stage.makes_image:
            request.omit_image = not wants_image
        response = self._call(method, request, settings().deadline_seconds)
        return Part(response.page, to_scan(response.image) if wants_image else None)

    def call(self, name: str, request: Any) -> Any:
        """One of the service's further methods."""
        return self._call(self.stage.service.methods_by_name[name], request, settings().deadline_seconds)

    def describe(self) -> Description:
        method = self.stage.service.methods_by_name["Describe"]
        description: Description = self._call(
            method, GetMessageClass(method.input_type)(), 5 * _PROBE_SECONDS
        ).description
        return description

    def is_serving(self) -> bool:
        health: Any = health_pb2_grpc.HealthStub(self._channel)
        try:
            answer = health.Check(health_pb2.HealthCheckRequest(), timeout=_PROBE_SECONDS)
        except grpc.RpcError:
            return False
        return bool(answer.status == answer.SERVING)

    def close(self) -> None:
        self._channel.close()

    def _call(self, method: MethodDescriptor, request: Any, seconds: float) -> Any:
        send: grpc.UnaryUnaryMultiCallable[bytes, bytes] = self._channel.unary_unary(
            f"/{self.stage.service.full_name}/{method.name}"
        )
        headers = ((logs.REQUEST_ID_HEADER, logs.request_id.get()), *tracing.outgoing_headers().items(), *self._marks)
        content, deadline = request.SerializeToString(), time.monotonic() + seconds
        # A job's worker counts its own attempts, which stops a page that crashes a service from felling every replica.
        for pause in (*(() if self._marks else _PAUSES), None):
            try:
                return GetMessageClass(method.output_type).FromString(
                    send(content, deadline - time.monotonic(), headers)
                )
            except grpc.RpcError as error:
                code, details = error.code().name, error.details() or ""
            if code not in _RETRIED or pause is None:
                break
            time.sleep(pause)
        if code == "DEADLINE_EXCEEDED":
            raise TimedOut(f"the {self.stage.name} service did not answer within {seconds:g} s")
        if code in _ERRORS:
            raise _ERRORS[code](details)
        raise Unavailable(f"the {self.stage.name} service is unavailable ({code})")
