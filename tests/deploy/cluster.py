"""A real Kubernetes API server, and the chart's pods as local processes."""

import base64
import json
import math
import re
import signal
import subprocess
from contextlib import contextmanager

import grpc
import yaml
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from tests.support.processes import ROOT, Process, answers, free_port, program

CHART = ROOT / "k8s" / "oakgall"


def call(name, *arguments, fails=False, **options):
    done = subprocess.run([program(name), *map(str, arguments)], capture_output=True, text=True, check=False, **options)
    assert bool(done.returncode) == fails, done.stdout + done.stderr
    return done


def values_of(example):
    return [] if example == "default" else ["-f", ROOT / "k8s" / "examples" / f"{example}.yaml"]


def render(example="default", *flags):
    text = call("helm", "template", "oakgall", CHART, "-n", "archive", *values_of(example), *flags).stdout
    return list(filter(None, yaml.safe_load_all(text)))


def of_kind(objects, kind):
    return {each["metadata"]["name"].removeprefix("oakgall-"): each for each in objects if each["kind"] == kind}


@contextmanager
def api_server(folder):
    """Yields the flags that point kubectl and helm at it."""
    clients, peers, port, token = (
        f"http://127.0.0.1:{free_port()}",
        f"http://127.0.0.1:{free_port()}",
        free_port(),
        "test-token",
    )
    etcd = [program("etcd"), f"--data-dir={folder}/etcd", "--unsafe-no-fsync", f"--initial-cluster=default={peers}"]
    etcd += [f"--{flag}={clients}" for flag in ("listen-client-urls", "advertise-client-urls")]
    etcd += [f"--{flag}={peers}" for flag in ("listen-peer-urls", "initial-advertise-peer-urls")]
    call("openssl", "genrsa", "-out", folder / "accounts.key", 2048)
    (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
    settings = {
        "etcd-servers": clients,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "endpoint-reconciler-type": "none",
        "secure-port": port,
        "cert-dir": folder,
        "token-auth-file": folder / "tokens",
        "service-account-issuer": "https://127.0.0.1",
        "service-account-key-file": folder / "accounts.key",
        "service-account-signing-key-file": folder / "accounts.key",
        "service-cluster-ip-range": "10.96.0.0/16",
        # No controller runs to give namespaces their service account.
        "disable-admission-plugins": "ServiceAccount",
    }
    config = {
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "clusters": [
            {"name": "test", "cluster": {"server": f"https://127.0.0.1:{port}", "insecure-skip-tls-verify": True}}
        ],
        "users": [{"name": "test", "user": {"token": token}}],
    }
    (folder / "config").touch(0o600)
    (folder / "config").write_text(json.dumps({"apiVersion": "v1", "kind": "Config", **config}))
    command = [program("kube-apiserver"), *(f"--{name}={value}" for name, value in settings.items())]
    processes = [Process(etcd, folder / "etcd.log"), Process(command, folder / "api.log")]
    try:
        processes[1].wait_for(
            lambda: answers(
                f"https://127.0.0.1:{port}/readyz", verify=False, headers={"Authorization": f"Bearer {token}"}
            )
        )
        yield ["--kubeconfig", folder / "config"]
    finally:
        for process in processes:
            process.stop(signal.SIGKILL)


class LocalPods:
    """Each pod gets a loopback address of its own. Commands, variables, ports and probes are the rendered ones.

    Only what a cluster would provide is filled in: DNS, Secrets, the volume, and a CPU in place of a GPU.
    """

    def __init__(self, fleet, objects, subnet):
        self._objects, self._fleet = objects, fleet
        pods = [each["spec"]["template"] for each in of_kind(objects, "Deployment").values()]
        self._pods = {f"127.0.{subnet}.{number}": pod for number, pod in enumerate(pods, 1)}
        started = [
            (host, each, self._start(host, each))
            for host, pod in self._pods.items()
            for each in pod["spec"]["containers"]
        ]
        for host, container, process in started:
            for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
                process.wait_for(lambda host=host, probe=container[probe]: _passes(host, probe))

    def endpoint(self, service, port_name):
        spec = of_kind(self._objects, "Service")[service]["spec"]
        (host,) = (
            host for host, pod in self._pods.items() if spec["selector"].items() <= pod["metadata"]["labels"].items()
        )
        return next((f"{host}:{port['port']}" for port in spec["ports"] if port["name"] == port_name), None)

    def secret(self, name, key):
        return base64.b64decode(of_kind(self._objects, "Secret")[name.removeprefix("oakgall-")]["data"][key]).decode()

    def _start(self, host, container):
        assert container["command"] == ["oakgall"]
        env = {each["name"]: self._value(each, container) for each in container["env"]} | {"OAKGALL_DEVICE": "cpu"}
        return self._fleet.start(*(each.replace("0.0.0.0", host) for each in container["args"]), env=env)

    def _value(self, variable, container):
        source = variable.get("valueFrom", {})
        if "secretKeyRef" in source:
            return self.secret(**source["secretKeyRef"])
        if "resourceFieldRef" in source:
            return math.ceil(float(container["resources"]["limits"]["cpu"]))
        if address := re.fullmatch(r"dns:///oakgall-(\w+)\.archive\.svc:(\d+)", variable["value"]):
            return f"{self.endpoint(address[1], 'grpc').partition(':')[0]}:{address[2]}"
        if variable["value"].startswith("/data"):
            assert "/data" in [mount["mountPath"] for mount in container["volumeMounts"]]
            return f"{self._fleet.folder}{variable['value']}"
        return variable["value"]


def _passes(host, probe):
    if "httpGet" in probe:
        return answers(f"http://{host}:{probe['httpGet']['port']}{probe['httpGet']['path']}")
    with grpc.insecure_channel(f"{host}:{probe['grpc']['port']}", [("grpc.use_local_subchannel_pool", 1)]) as channel:
        check = HealthStub(channel).Check.future(
            HealthCheckRequest(service=probe["grpc"].get("service", "")), timeout=5
        )
        return check.code() == grpc.StatusCode.OK and check.result().status == HealthCheckResponse.SERVING
