"""`oakgall serve` on a fresh folder, and a collection on it."""

import argparse
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx

from benchmarks.measure import OAKGALL
from oakgall.page import lines_of
from oakgall.training.corpus import Sample, find_samples
from oakgall.v1.page_pb2 import Page
from oakgall_gateway.search.folding import fold

SERVICES = "layout,htr,writer"


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("pages", nargs="+", type=Path, help="Folders of images with their truth.")
    return parser


def truths_in(folders: Sequence[Path]) -> dict[Sample, Page]:
    return {sample: sample.load()[1] for sample in find_samples(folders)}


def long_words(text: str) -> list[str]:
    return [word for word in fold(text).split() if len(word) >= 5 and word.isalpha()]


def words_of(page: Page) -> list[str]:
    return [word for line in lines_of(page) for word in long_words(line.text)]


@contextmanager
def serving() -> Iterator[httpx.Client]:
    """OAKGALL_DATABASE_URL chooses PostgreSQL. The settings stay in this process's environment."""
    with tempfile.TemporaryDirectory() as folder:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        os.environ.setdefault("OAKGALL_DATA", folder)
        os.environ.setdefault("OAKGALL_STORAGE_URL", Path(os.environ["OAKGALL_DATA"], "blobs").as_uri())
        os.environ.update(OAKGALL_SERVICES=SERVICES, OAKGALL_LOG_LEVEL="warning")
        client = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=600)
        with subprocess.Popen([*OAKGALL, "serve", "--port", str(port)]) as server:
            try:
                while server.poll() is None:
                    with suppress(httpx.TransportError):
                        if client.get("/readyz").is_success:
                            break
                    time.sleep(0.5)
                yield client
            finally:
                client.close()
                server.terminate()


class Collection:
    def __init__(self, client: httpx.Client) -> None:
        self.client = client
        self.id = client.post("/v1/collections", json={"name": "benchmark"}).json()["id"]

    def get(self, rest: str, **query: Any) -> Any:
        return self.client.get(f"/v1/collections/{self.id}{rest}", params=query).raise_for_status().json()

    def post(self, rest: str, **body: Any) -> Any:
        return self.client.post(f"/v1/collections/{self.id}{rest}", json=body).raise_for_status().json()

    def add(self, images: Sequence[Path], layouts: Sequence[tuple[str, bytes]] = ()) -> None:
        files = [("image", (path.name, path.read_bytes())) for path in images] + [("layout", each) for each in layouts]
        job = self.client.post(f"/v1/collections/{self.id}/pages", files=files).raise_for_status().json()
        while job["status"] in ("queued", "running"):
            time.sleep(1)
            job = self.client.get(f"/v1/jobs/{job['id']}").json()
        if job["errors"]:
            raise SystemExit(str(job["errors"]))
