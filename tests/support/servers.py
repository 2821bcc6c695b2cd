"""Servers that are not Oakgall: PostgreSQL, S3, and a web server that plays archives and webhook receivers."""

import os
import signal
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx

from tests.support.processes import Process, answers, free_port, program


@contextmanager
def postgres():
    # PostgreSQL refuses to run as root.
    account = {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        data, port = Path(folder, "data"), free_port()
        setup = [program("initdb"), "-D", data, "-U", "oakgall", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(setup, check=True, capture_output=True, **account)
        server = Process(
            [program("postgres"), "-D", data, "-p", port, "-h", "127.0.0.1", "-k", ""], Path(folder, "log"), **account
        )
        probe = [program("pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(port)]
        server.is_ready = lambda: subprocess.run(probe, check=False).returncode == 0
        server.url = f"postgresql://oakgall@127.0.0.1:{port}/postgres"
        try:
            server.wait_for(server.is_ready)
            yield server
        finally:
            server.stop(signal.SIGINT)


@contextmanager
def s3():
    """SeaweedFS with a bucket named scans. Yields the variables that reach it."""
    with tempfile.TemporaryDirectory() as folder:
        ports = {
            f"{part}.port{kind}": free_port() for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
        }
        flags = ["-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-dir={folder}", "-master.volumeSizeLimitMB=256"]
        flags += [
            "-volume.max=20",
            "-volume.minFreeSpace=0",
            "-master.telemetry=false",
            "-s3.port.iceberg=0",
        ]
        flags += [f"-{name}={port}" for name, port in ports.items()]
        credentials = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test-secret"}
        server = Process([program("weed"), "server", *flags], Path(folder, "log"), credentials, cwd=folder)
        filer, endpoint = (f"http://127.0.0.1:{ports[name]}" for name in ("filer.port", "s3.port"))
        try:
            server.wait_for(lambda: answers(f"{endpoint}/healthz"))
            httpx.post(f"{filer}/buckets/scans/", trust_env=False).raise_for_status()
            yield {**credentials, "AWS_ENDPOINT_URL": endpoint, "AWS_ALLOW_HTTP": "true", "AWS_REGION": "us-east-1"}
        finally:
            server.stop(signal.SIGKILL)


class Site:
    """`routes` maps a path to bytes, to (status, headers, bytes), or to a function of the handler that gives either."""

    def __init__(self):
        site = self
        self.routes, self.requests = {}, []

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                site.requests.append(self)
                answer = site.routes.get(self.path, (404, {}, b""))
                answer = answer(self) if callable(answer) else answer
                if answer is not None:
                    status, headers, body = (200, {}, answer) if isinstance(answer, bytes) else answer
                    self.send_response(status)
                    for name, value in {"Content-Length": len(body), **headers}.items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(body)

            do_POST = do_GET

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.port = self._server.server_port
        self.host, self.url = f"127.0.0.1:{self.port}", f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def serve(self, path, answer):
        self.routes[path] = answer
        return self.url + path

    def requests_to(self, path):
        return [request for request in self.requests if request.path == path]
