"""A gateway with keys."""

import socket

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from oakgall_gateway.backend import Backend
from oakgall_gateway.settings import GatewaySettings
from oakgall_gateway.state.keys import Role
from tests.support.collections import Collection
from tests.support.pages import numbered
from tests.support.processes import Fleet, cli, client_of, free_port, submitted

FIRST_KEY = "a-first-key-of-more-than-32-characters"


@pytest.fixture(scope="module")
def keyed(tmp_path_factory, light_service):
    """It has no worker, so jobs stay queued."""
    with Fleet(tmp_path_factory.mktemp("keyed"), {**light_service, "OAKGALL_FIRST_KEY": FIRST_KEY}) as fleet:
        gateway = fleet.gateway(env={"OAKGALL_HTTP_WORKERS": 2})
        keys = Backend(GatewaySettings(data=fleet.env["OAKGALL_DATA"])).keys
        gateway.fleet = fleet
        gateway.caller = lambda owner, role="admin", **limits: client_of(
            gateway.url, keys.create(owner, Role(role), **limits)[1]
        )
        yield gateway


def test_everything_but_probes_and_docs_needs_a_key(keyed):
    paths = keyed.client.get("/openapi.json").json()["paths"]
    assert all(keyed.client.get(path).is_success for path in ("/healthz", "/readyz", "/metrics", "/docs"))
    for client in (keyed.client, client_of(keyed.url, "oak_wrong")):
        statuses = {
            client.request(method, path).status_code
            for path in paths
            if path.startswith("/v1")
            for method in paths[path]
        }
        assert statuses == {401}
    assert (
        client_of(keyed.url, FIRST_KEY)
        .post("/v1/analyze", content=numbered(0), headers={"Host": "htr.example"})
        .is_success
    )


def test_data_belongs_to_the_owner_and_roles_limit_what_a_key_does(keyed):
    reader, labeller, admin = (keyed.caller("archive", role) for role in ("read", "label", "admin"))
    stranger, headers = keyed.caller("museum"), {"Idempotency-Key": "1"}
    job_id = submitted(labeller, content=numbered(0), headers=headers)
    path = f"/v1/jobs/{job_id}"
    assert submitted(stranger, content=numbered(0), headers=headers) != job_id
    assert job_id not in stranger.get("/v1/jobs").text
    calls = [("GET", ""), ("GET", "/result"), ("POST", "/cancel"), ("POST", "/retry"), ("DELETE", "")]
    assert {stranger.request(method, path + rest).status_code for method, rest in calls} == {404}
    assert [reader.request(method, path + rest).status_code for method, rest in calls] == [200, 409, 403, 403, 403]
    assert [labeller.request(method, path + rest).status_code for method, rest in calls] == [200, 409, 200, 202, 403]
    assert (reader.post("/v1/jobs", content=numbered(0)).status_code, admin.delete(path).status_code) == (403, 204)


def test_a_collection_is_its_owners_alone_and_roles_limit_what_a_key_does(keyed):
    reader, labeller = (keyed.caller("library", role) for role in ("read", "label"))
    collection, stranger = Collection(labeller), keyed.caller("museum")
    calls = [
        (method, path.replace("{id}", collection.id))
        for path, methods in keyed.client.get("/openapi.json").json()["paths"].items()
        if path.startswith("/v1/collections/")
        for method in methods
    ]
    assert {stranger.request(*call).json()["detail"] for call in calls} == {"there is no such collection"}
    assert collection.id not in stranger.get("/v1/collections").text
    assert [reader.request(*call).status_code == 403 for call in calls] == [method != "get" for method, _ in calls]
    forbidden = [path.removeprefix(collection.path) for *_, path in calls if labeller.delete(path).status_code == 403]
    assert set(forbidden) == {"", "/pages/{page_id}", "/models/{model_id}"}


def test_without_a_worker_that_can_train_the_refusal_names_the_extra(keyed):
    assert "pip install 'oakgall[torch]'" in Collection(keyed.caller("library")).post("/models", 422)["detail"]


def test_limits_answer_429_with_retry_after(keyed):
    hasty, greedy = keyed.caller("a", requests_per_minute=3), keyed.caller("b", max_queued_pages=2)
    # Seven, so that a new minute may start among them.
    refusals = [each for _ in range(7) if (each := hasty.get("/v1/jobs")).status_code == 429]
    assert 1 <= len(refusals) <= 4
    job_id = submitted(greedy, files=[("image", numbered(0))] * 2)
    refusals.append(greedy.post("/v1/jobs", content=numbered(0)))
    assert all(each.status_code == 429 and 0 < int(each.headers["Retry-After"]) <= 60 for each in refusals)
    greedy.post(f"/v1/jobs/{job_id}/cancel")
    assert greedy.post("/v1/jobs", content=numbered(0)).status_code == 202


def test_a_key_is_stored_and_logged_nowhere_and_can_be_revoked(keyed):
    key = keyed.fleet.key("--owner", "rotating")
    client = client_of(keyed.url, key)
    assert client.get("/v1/jobs").is_success
    assert not any(key.encode() in path.read_bytes() for path in keyed.fleet.folder.rglob("*") if path.is_file())
    listed = cli("keys", "list", env=keyed.fleet.env).stdout.splitlines()
    cli("keys", "revoke", next(line.split()[0] for line in listed if "rotating" in line), env=keyed.fleet.env)
    assert client.get("/v1/jobs").status_code == 401


@pytest.mark.parametrize("command", ["gateway", "serve"])
def test_without_a_key_it_refuses_to_leave_loopback(tmp_path, command):
    assert (
        "oakgall keys create"
        in cli(command, "--host", "0.0.0.0", "--port", free_port(), "--data", tmp_path, fails=True).stderr
    )


def test_a_stalled_or_garbled_request_holds_no_thread_and_logs_no_key(keyed):
    for rest in ("Content-Length: 99999\r\n\r\nhalf", f"Authorization Bearer {FIRST_KEY}\r\n\r\n"):
        with socket.create_connection(("127.0.0.1", int(keyed.url.rpartition(":")[2])), timeout=40) as client:
            client.sendall(f"POST /v1/jobs HTTP/1.1\r\nHost: localhost\r\n{rest}".encode())
            assert client.makefile("rb").read().startswith(b"HTTP/1.1 40")
    assert FIRST_KEY not in keyed.log.read_text()


def test_a_taken_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in cli("serve", "--port", taken.getsockname()[1], "--data", tmp_path, fails=True).stderr


def test_schemathesis_gets_no_server_error_and_no_reply_outside_the_schema(keyed, letter):
    client = keyed.caller("fuzzer", requests_per_minute=10**6)
    specification = client.get("/openapi.json").json()
    # Generated URLs and prefixes are left out, so that the gateway is never asked to look up a name.
    for schema in (
        specification["components"]["schemas"]["JobRequest"],
        *(
            specification["paths"][path]["post"]["requestBody"]["content"]["multipart/form-data"]["schema"]
            for path in ("/v1/jobs", "/v1/collections/{id}/pages")
        ),
    ):
        for name in ("images", "manifest", "webhook"):
            del schema["properties"][name]
    schema = schemathesis.openapi.from_dict(specification)
    checks = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
    call = {"base_url": keyed.url, "headers": {"Authorization": client.headers["Authorization"]}, "checks": checks}
    job_id, collection_id, count = submitted(client, content=numbered(0)), Collection(client).id, 0
    for operation in (each.ok() for each in schema.get_all_operations()):

        @settings(derandomize=True, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck))
        @given(
            st.one_of([operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]),
            st.booleans(),
        )
        def fuzz(case, is_known):
            nonlocal count
            if is_known and "id" in (case.path_parameters or {}) and case.method != "DELETE":
                case.path_parameters["id"] = job_id if "jobs" in case.path else collection_id
            case.call_and_validate(**call)
            count += 1

        fuzz()
    assert count > 200
