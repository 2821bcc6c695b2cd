"""Real processes on loopback: the CLI, services, gateways and workers."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest

from oakgall import registry
from oakgall.rpc.client import RemoteStage

ROOT = Path(__file__).parents[2]
OAKGALL = [sys.executable, "-P", "-m", "oakgall"]


def environment(extra=None):
    own = {name: value for name, value in os.environ.items() if not name.startswith(("OAKGALL_", "AWS_", "OTEL_"))}
    return {**own, "OAKGALL_DEVICE": "cpu", **{name: str(value) for name, value in (extra or {}).items()}}


def cli(*arguments, env=None, fails=False):
    done = subprocess.run(
        [*OAKGALL, *map(str, arguments)], capture_output=True, text=True, env=environment(env), timeout=600
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert bool(done.returncode) == fails, done.stderr
    return done


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def until(check, seconds=90):
    """The first true value of check(). The limit is generous: it only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)
    return value


def program(name):
    """The path of a server or tool that is not a Python package. CI installs all of them, and may skip none."""
    folders = [ROOT / ".tools" / "bin", Path(sys.executable).parent, *Path("/usr/lib/postgresql").glob("*/bin")]
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed; .ci/run shows how to get it")
    return found


def answers(url, **options):
    try:
        return httpx.get(url, trust_env=False, **options).is_success
    except httpx.TransportError:
        return False


class Process:
    def __init__(self, command, log, env=None, **options):
        self.command, self.log, self.env, self.options = list(map(str, command)), log, env, options
        self.start()

    def start(self):
        with self.log.open("a") as log:
            self.popen = subprocess.Popen(
                self.command, stdout=log, stderr=log, env=environment(self.env), **self.options
            )

    def wait_for(self, check):
        def alive_and_ready():
            assert self.popen.poll() is None, self.log.read_text()
            return check()

        return until(alive_and_ready)

    def stop(self, how=signal.SIGTERM):
        self.popen.send_signal(how)
        try:
            return self.popen.wait(60)
        except subprocess.TimeoutExpired:
            self.popen.kill()
            raise


class Fleet:
    """Starts Oakgall's processes with shared settings, and stops whatever is left of them."""

    def __init__(self, folder, env=None):
        self.folder, self.processes = folder, []
        self.env = {"OAKGALL_DATA": folder / "data", "OAKGALL_DRAIN_SECONDS": 10, **(env or {})}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.popen.terminate()
        for process in self.processes:
            process.stop()

    def start(self, *arguments, env=None):
        log = self.folder / f"{len(self.processes)}-{arguments[0]}.log"
        self.processes.append(Process([*OAKGALL, *arguments], log, {**self.env, **(env or {})}))
        return self.processes[-1]

    def service(self, stage, *arguments, env=None, wait=True):
        port, metrics_port = free_port(), free_port()
        process = self.start("service", stage, "--port", port, "--metrics-port", metrics_port, *arguments, env=env)
        process.address, process.metrics = f"127.0.0.1:{port}", f"http://127.0.0.1:{metrics_port}/metrics"
        process.remote = RemoteStage(registry.stage(stage), process.address) if stage in registry.stages() else None
        self.env[f"OAKGALL_{stage.upper()}_ADDRESS"] = process.address
        if wait:
            process.wait_for(process.remote.is_serving)
        return process

    def gateway(self, command="gateway", env=None):
        port = free_port()
        process = self.start(command, "--port", port, env=env)
        process.url = f"http://127.0.0.1:{port}"
        process.client = client_of(process.url)
        process.wait_for(lambda: answers(f"{process.url}/{'readyz' if command == 'serve' else 'healthz'}"))
        return process

    def worker(self, env=None):
        process = self.start("worker", env=env)
        process.wait_for(lambda: '"working"' in process.log.read_text())
        return process

    def key(self, *arguments):
        return cli("keys", "create", *arguments, env=self.env).stdout.strip()


def client_of(url, key=None):
    return httpx.Client(
        base_url=url, trust_env=False, timeout=180, headers={"Authorization": f"Bearer {key}"} if key else {}
    )


def ended(client, job_id):
    def check():
        job = client.get(f"/v1/jobs/{job_id}").json()
        return job if job["status"] not in ("queued", "running") else None

    return until(check, 180)


def submitted(client, **request):
    response = client.post("/v1/jobs", **request)
    assert response.status_code == 202, response.text
    return response.json()["id"]


def metric(url, name, **labels):
    from prometheus_client.parser import text_string_to_metric_families

    samples = (
        each
        for family in text_string_to_metric_families(httpx.get(url, trust_env=False).text)
        for each in family.samples
    )
    return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())
