"""The same pages through each way of calling Oakgall."""

import json
import socket
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx
import psutil

from benchmarks.measure import OAKGALL, cost_of
from oakgall import Reader, registry
from oakgall.chain import run_chain
from oakgall.formats.catalogue import FORMATS
from oakgall.intake import read_one_page
from oakgall.plan import plan
from oakgall.rpc.client import RemoteStage


@dataclass
class Timing:
    """Of all the pages together."""

    seconds: float
    cpu_seconds: float
    megabytes: float
    latencies: Sequence[float] = ()
    stage_milliseconds: Counter[str] = field(default_factory=Counter)


def _stage_times(answers: Sequence[bytes]) -> Counter[str]:
    times = Counter[str]()
    for step in (step for answer in answers for page in json.loads(answer)["pages"] for step in page["provenance"]):
        times[step["stage"]] += step["milliseconds"]
    return times


def peak_megabytes(process: psutil.Process) -> float:
    return int(Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1000


def _timed(call: Callable[[Any], bytes], items: Sequence[Any], at_once: int, processes: list[psutil.Process]) -> Timing:
    def one(item: Any) -> tuple[bytes, float]:
        start = time.monotonic()
        return call(item), time.monotonic() - start

    for process in processes:
        # Starts the peak anew.
        Path(f"/proc/{process.pid}/clear_refs").write_text("5")
    before, began = sum(sum(each.cpu_times()[:2]) for each in processes), time.monotonic()
    with ThreadPoolExecutor(at_once) as pool:
        answers, latencies = zip(*pool.map(one, items), strict=True)
    seconds, spent = time.monotonic() - began, sum(sum(each.cpu_times()[:2]) for each in processes) - before
    return Timing(seconds, spent, sum(map(peak_megabytes, processes)), latencies, _stage_times(answers))


def library(files: Sequence[Path], at_once: int, stages: Sequence[str] = ()) -> Timing:
    reader = Reader(stages)
    reader.load()
    return _timed(lambda path: FORMATS["json"].write(reader.read(path)), files, at_once, [psutil.Process()])


def command_line(files: Sequence[Path], at_once: int) -> Timing:
    with tempfile.TemporaryDirectory() as output:
        cost = cost_of(*OAKGALL, "run", *files, "-o", output, "--jobs", at_once)
        times = _stage_times([path.read_bytes() for path in Path(output).glob("*.json")])
    return Timing(cost.seconds, cost.cpu_seconds, cost.megabytes, (), times)


class Server:
    """A running `oakgall serve`."""

    def __init__(self, process: psutil.Process, port: int, seconds_to_start: float) -> None:
        self.family, self.seconds_to_start = [process, *process.children(recursive=True)], seconds_to_start
        self.services = {each.cmdline()[5]: each for each in self.family if each.cmdline()[4] == "service"}
        self._client = httpx.Client(base_url=f"http://127.0.0.1:{port}/v1", trust_env=False, timeout=600)

    def grpc(self, files: Sequence[Path], at_once: int) -> Timing:
        runners = {name: RemoteStage(registry.stage(name), each.cmdline()[-1]) for name, each in self.services.items()}

        def read(path: Path) -> bytes:
            return FORMATS["json"].write([run_chain(plan(), runners, read_one_page(path))])

        return _timed(read, files, at_once, [psutil.Process(), *self.services.values()])

    def rest(self, files: Sequence[Path], at_once: int) -> Timing:
        def post(path: Path) -> bytes:
            return self._client.post("/analyze", content=path.read_bytes()).raise_for_status().content

        return _timed(post, files, at_once, self.family)

    def job(self, files: Sequence[Path], _: int) -> Timing:
        def run(paths: Sequence[Path]) -> bytes:
            parts = [("image", (path.name, path.read_bytes())) for path in paths]
            place = f"/jobs/{self._client.post('/jobs', files=parts).raise_for_status().json()['id']}"
            while self._client.get(place).json()["status"] in ("queued", "running"):
                time.sleep(0.25)
            return self._client.get(f"{place}/result").raise_for_status().content

        timing = _timed(run, [files], 1, self.family)
        timing.latencies = ()
        return timing


@contextmanager
def serving(folder: Path) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    began, command = time.monotonic(), [*OAKGALL, "serve", "--port", str(port), "--data", str(folder / "data")]
    with (folder / "log").open("w") as log, subprocess.Popen(command, stderr=log) as process:
        try:
            while "ready on" not in (folder / "log").read_text() and process.poll() is None:
                time.sleep(0.05)
            yield Server(psutil.Process(process.pid), port, time.monotonic() - began)
        finally:
            process.terminate()
