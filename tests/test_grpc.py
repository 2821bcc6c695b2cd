"""One service alone, as a stock gRPC client sees it."""

import io
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from google.protobuf.descriptor_pool import DescriptorPool
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from PIL import Image as Picture

from oakgall.geometry import to_array
from oakgall.v1 import enhancement_pb2, enhancement_pb2_grpc, htr_pb2, htr_pb2_grpc
from oakgall.v1.page_pb2 import Page
from oakgall.v1.stage_pb2 import EngineChoice, Image, Raster
from tests.support import plugin
from tests.support.pages import book, cer, encoded, numbered
from tests.support.processes import Fleet, cli, metric, program, until


@pytest.fixture(scope="module")
def htr(tmp_path_factory):
    with Fleet(tmp_path_factory.mktemp("htr")) as fleet:
        service = fleet.service("htr")
        service.channel = grpc.insecure_channel(service.address)
        service.stub = htr_pb2_grpc.HtrServiceStub(service.channel)
        yield service


@pytest.fixture
def gated(fleet, tmp_path):
    """An enhancement service with one thread and one place in its queue, whose calls wait until told to go on."""
    service = fleet.service(
        "enhancement", env={**plugin.install(tmp_path), "OAKGALL_THREADS": 1, "OAKGALL_MAX_QUEUED": 1}
    )
    stub = enhancement_pb2_grpc.EnhancementServiceStub(grpc.insecure_channel(service.address))
    engine = EngineChoice(name="gate", options={"folder": str(tmp_path)})
    request = enhancement_pb2.EnhanceRequest(image=Image(encoded=numbered(0)), engine=engine)
    service.call = lambda **options: stub.Enhance.future(request, **options)
    service.open, service.first = (tmp_path / "open").touch, service.call()
    until((tmp_path / "entered-16").exists)
    yield service
    service.open()


def test_a_page_comes_back_with_text_and_provenance(htr, letter):
    # Over gRPC's default limit of 4 MB.
    large = encoded(letter.image, "BMP") + bytes(4_000_000)
    page = htr.stub.Recognize(htr_pb2.RecognizeRequest(image=Image(encoded=large), page=letter.truth)).page
    assert cer(letter.text, page.text) < 3
    assert [(step.stage, step.engine, step.model.partition("@")[0]) for step in page.provenance] == [
        ("htr", "ctc", "default")
    ]
    assert metric(htr.metrics, "oakgall_stage_calls_total", method="Recognize", code="OK") == 1


def test_line_crops_come_back_in_order_each_with_its_status(htr, letter):
    line = letter.truth.regions[0].lines[1]
    outline = to_array(line.polygon)
    crop = letter.image.crop((*(outline.min(axis=0) - 4), *(outline.max(axis=0) + 4)))
    crops = {
        "z": encoded(crop),
        "broken": b"?",
        "blank": encoded(Picture.new("L", (300, 40), 220)),
        "a": encoded(crop.resize((crop.width * 3, crop.height * 3))),
    }
    request = htr_pb2.RecognizeLinesRequest(
        lines=[{"id": name, "image": {"encoded": each}} for name, each in crops.items()]
    )
    results = htr.stub.RecognizeLines(request).results
    assert [each.id for each in results] == list(crops)
    assert [htr_pb2.LineStatus.Name(each.status)[12:] for each in results] == ["OK", "BAD_IMAGE", "NO_TEXT", "OK"]
    assert max(cer(line.text, results[index].text) for index in (0, 3)) < 8
    assert "not an image" in results[1].detail


@pytest.mark.parametrize("degrees", [90, 270])
def test_the_crop_of_a_line_that_runs_up_or_down_is_read(htr, letter, degrees):
    line = letter.truth.regions[0].lines[1]
    outline = to_array(line.polygon)
    crop = letter.image.crop((*(outline.min(axis=0) - 4), *(outline.max(axis=0) + 4))).rotate(degrees, expand=True)
    request = htr_pb2.RecognizeLinesRequest(lines=[{"image": {"encoded": encoded(crop)}}])
    (result,) = htr.stub.RecognizeLines(request).results
    assert (cer(line.text, result.text) < 8, result.confidence > 0.6) == (True, True)
    first, last = (to_array(result.words[index].polygon)[:, 1].mean() for index in (0, -1))
    assert (first > last) == (degrees == 90)


@pytest.mark.parametrize(
    ("changes", "code", "cause"),
    [
        ({"page": Page()}, "FAILED_PRECONDITION", "layout"),
        ({"page": Page(width=800, height=640)}, "FAILED_PRECONDITION", "layout"),
        ({"image": Image()}, "INVALID_ARGUMENT", "no image"),
        ({"image": Image(encoded=numbered(0))}, "INVALID_ARGUMENT", "16 x 16"),
        ({"image": Image(encoded=book([Picture.new("L", (8, 8))] * 2))}, "INVALID_ARGUMENT", "several pages"),
        ({"image": Image(raster=Raster(width=9, height=9, channels=1, pixels=b"x"))}, "INVALID_ARGUMENT", "1 bytes"),
        ({"image": Image(raster=Raster(width=10**5, height=10**5, channels=1))}, "OUT_OF_RANGE", "400 megapixels"),
        ({"engine": EngineChoice(model="/tmp")}, "INVALID_ARGUMENT", "unknown model"),
    ],
)
def test_a_bad_call_gets_a_status_and_a_cause(htr, letter, changes, code, cause):
    with pytest.raises(grpc.RpcError) as refusal:
        htr.stub.Recognize(
            htr_pb2.RecognizeRequest(**{"image": Image(encoded=letter.jpeg), "page": letter.truth, **changes})
        )
    assert (refusal.value.code().name, cause in refusal.value.details()) == (code, True)


def test_health_reflection_and_describe(htr):
    assert (
        HealthStub(htr.channel).Check(HealthCheckRequest(service="oakgall.v1.HtrService")).status
        == HealthCheckResponse.SERVING
    )
    reflected = DescriptorPool(ProtoReflectionDescriptorDatabase(htr.channel)).FindServiceByName(
        "oakgall.v1.HtrService"
    )
    assert list(reflected.methods_by_name) == ["Recognize", "RecognizeLines", "TraceShapes", "Describe"]
    description = htr.stub.Describe(htr_pb2.HtrServiceDescribeRequest()).description
    assert (list(description.engines[0].models), description.limits.max_megapixels) == (["default"], 400)


def test_a_taken_port_and_a_missing_gpu_fail_at_the_start(htr):
    assert "port is taken" in cli("service", "htr", "--port", htr.address.rpartition(":")[2], fails=True).stderr
    no_gpu = {"OAKGALL_DEVICE": "cuda", "CUDA_VISIBLE_DEVICES": ""}
    assert "CUDA" in cli("service", "dating", "--port", 0, "--metrics-port", 0, env=no_gpu, fails=True).stderr


def test_an_encoded_request_gets_a_png(light_service, letter):
    stub = enhancement_pb2_grpc.EnhancementServiceStub(
        grpc.insecure_channel(light_service["OAKGALL_ENHANCEMENT_ADDRESS"])
    )
    response = stub.Enhance(enhancement_pb2.EnhanceRequest(image=Image(encoded=letter.jpeg)))
    assert Picture.open(io.BytesIO(response.image.encoded)).size == letter.image.size


def test_a_full_queue_refuses_and_a_deadline_frees_its_place(gated):
    def queued():
        return metric(gated.metrics, "oakgall_stage_queued")

    assert gated.call(timeout=0.3).code() == grpc.StatusCode.DEADLINE_EXCEEDED
    until(lambda: metric(gated.metrics, "oakgall_stage_seconds_count") == 1)
    assert gated.call(metadata=[("x-oakgall-background", "1")]).code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    second = gated.call()
    until(queued)
    assert gated.call().code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert gated.remote.is_serving()
    gated.open()
    assert (gated.first.code(), second.code()) == (grpc.StatusCode.OK, grpc.StatusCode.OK)


def test_sigterm_lets_a_running_call_finish(gated):
    gated.popen.send_signal(signal.SIGTERM)
    until(lambda: not gated.remote.is_serving())
    gated.open()
    assert (gated.first.result().page.width, gated.popen.wait(60)) == (16, 0)


def test_the_gateway_names_a_service_that_is_slow_or_down_and_sheds_load(fleet, gated):
    limits = {"OAKGALL_DEADLINE_SECONDS": 2, "OAKGALL_THREADS": 1, "OAKGALL_MAX_QUEUED": 0}
    api = fleet.gateway(env={"OAKGALL_SERVICES": "enhancement", **limits}).client
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: api.post("/v1/analyze", content=numbered(0) + bytes(3_000_000)), range(8)))
    assert {each.status_code for each in answers} == {503, 504}
    assert all("enhancement service" in each.text for each in answers if each.status_code == 504)
    assert all("busy" in each.text and each.headers["Retry-After"] for each in answers if each.status_code == 503)
    gated.stop(signal.SIGKILL)
    for response in (api.post("/v1/analyze", content=numbered(0)), api.get("/readyz")):
        assert (response.status_code, "enhancement" in response.json()["detail"]) == (503, True)
    assert api.get("/readyz?services=false").is_success
    gated.start()
    until(lambda: api.post("/v1/analyze", content=numbered(0)).is_success)


def test_mutual_tls_admits_only_clients_with_a_certificate(fleet, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    subject = ["-subj", "/CN=oakgall", "-addext", "subjectAltName=IP:127.0.0.1"]
    make = [
        program("openssl"),
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-keyout",
        key,
        "-out",
        certificate,
        *subject,
    ]
    subprocess.run(make, check=True, capture_output=True)
    fleet.env |= {"OAKGALL_TLS_KEY": key, "OAKGALL_TLS_CERTIFICATE": certificate, "OAKGALL_TLS_CA": certificate}
    service = fleet.service("enhancement", wait=False)
    api = fleet.gateway(env={"OAKGALL_SERVICES": "enhancement"}).client
    service.wait_for(lambda: api.post("/v1/analyze", content=numbered(0)).is_success)
    anonymous = grpc.secure_channel(service.address, grpc.ssl_channel_credentials(certificate.read_bytes()))
    for channel in (anonymous, grpc.insecure_channel(service.address)):
        assert HealthStub(channel).Check.future(HealthCheckRequest(), timeout=30).code() == grpc.StatusCode.UNAVAILABLE


def test_one_trace_spans_the_gateway_and_the_service(fleet, site):
    def spans():
        batches = (ExportTraceServiceRequest.FromString(each.body) for each in site.requests_to("/v1/traces"))
        return {
            span.name: span for batch in batches for own in batch.resource_spans for span in own.scope_spans[0].spans
        }

    site.serve("/v1/traces", b"")
    fleet.env |= {"OTEL_EXPORTER_OTLP_ENDPOINT": site.url, "OTEL_BSP_SCHEDULE_DELAY": 100, "NO_PROXY": "127.0.0.1"}
    fleet.service("enhancement")
    fleet.gateway(env={"OAKGALL_SERVICES": "enhancement"}).client.post("/v1/analyze", content=numbered(0))
    until(lambda: len(spans()) == 2)
    assert spans()["enhancement/Enhance"].parent_span_id == spans()["/v1/analyze"].span_id
