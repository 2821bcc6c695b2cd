"""CPU time and memory for a page, through the CLI and REST, and beside kraken's segmenter if it is given."""

import argparse
import json
import socket
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psutil

from benchmarks.measure import OAKGALL, cost_of


def command_line(pages: list[Path], scratch: Path) -> None:
    start = cost_of(*OAKGALL, "run", pages[0], "-o", scratch / "first", "--jobs", 1)
    print(f"one page from a cold start: {start.seconds:.2f} s")
    for number, flags in enumerate((["--jobs", 1], ["--jobs", 2], ["--jobs", 1, "--stages", "htr"])):
        cost = cost_of(*OAKGALL, "run", *pages, "-o", scratch / str(number), *flags)
        print(
            f"run {' '.join(map(str, flags))}: {cost.cpu_seconds / len(pages):.3f} CPU s a page, "
            f"{len(pages) / cost.seconds:.2f} pages a second, {cost.megabytes:.0f} MB"
        )
    steps = [
        step
        for path in (scratch / "0").glob("*.json")
        for step in json.loads(path.read_bytes())["pages"][0]["provenance"]
    ]
    for stage in dict.fromkeys(step["stage"] for step in steps):
        print(f"  {stage}: {sum(step['milliseconds'] for step in steps if step['stage'] == stage) / len(pages):.0f} ms")


def rest(pages: list[Path], scratch: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    began = time.monotonic()
    with (scratch / "log").open("w") as log:
        server = subprocess.Popen([*OAKGALL, "serve", "--port", str(port), "--data", str(scratch / "data")], stderr=log)
    try:
        while "ready on" not in (scratch / "log").read_text() and server.poll() is None:
            time.sleep(0.05)
        print(f"serve until ready: {time.monotonic() - began:.1f} s")
        family = [own := psutil.Process(server.pid), *own.children(recursive=True)]
        before = [sum(each.cpu_times()[:2]) for each in family]
        with (
            httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=300) as client,
            ThreadPoolExecutor(2) as pool,
        ):
            began = time.monotonic()
            list(pool.map(lambda page: client.post("/v1/analyze", content=page.read_bytes()).raise_for_status(), pages))
        spent = [
            (sum(each.cpu_times()[:2]) - earlier) / len(pages) for each, earlier in zip(family, before, strict=True)
        ]
        rate = len(pages) / (time.monotonic() - began)
        print(f"REST, two at once: {sum(spent):.3f} CPU s a page, {rate:.2f} pages a second")
        for process, seconds in zip(family, spent, strict=True):
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = int(status.partition("VmHWM:")[2].split()[0]) / 1000
            print(f"  {' '.join(process.cmdline()[4:6])}: {seconds:.3f} CPU s a page, at most {peak:.0f} MB")
    finally:
        server.terminate()
        server.wait()


def beside_kraken(kraken: Path, pages: list[Path], scratch: Path) -> None:
    """Each is also run on one page alone, and that is subtracted, so that neither pays for its start."""

    def segment(chosen: list[Path]) -> float:
        files = [part for page in chosen for part in ("-i", page, scratch / f"{page.stem}.kraken")]
        return cost_of(kraken, "-d", "cpu", "--threads", 1, *files, "segment", "-bl").cpu_seconds

    def read(chosen: list[Path], stages: str) -> float:
        return cost_of(*OAKGALL, "run", *chosen, "-o", scratch / "beside", "--jobs", 1, "--stages", stages).cpu_seconds

    theirs = (segment(pages) - segment(pages[:1])) / (len(pages) - 1)
    print(f"kraken's segmenter on {len(pages) - 1} pages: {theirs:.1f} CPU s a page")
    for label, stages in (("layout and HTR", "htr"), ("all six stages", "")):
        ours = (read(pages, stages) - read(pages[:1], stages)) / (len(pages) - 1)
        print(f"  {label}: {ours:.2f} CPU s a page, {theirs / ours:.0f} times as fast")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("../shared/data/pages"))
    parser.add_argument("--every", type=int, default=1, help="take every Nth page")
    parser.add_argument("--kraken", type=Path, help="the kraken command, in an environment of its own")
    parser.add_argument("--kraken-every", type=int, default=12, help="take every Nth page for the comparison")
    arguments = parser.parse_args()
    pages = sorted(arguments.folder.rglob("*.jpg"))
    with tempfile.TemporaryDirectory() as name:
        command_line(pages[:: arguments.every], Path(name))
        rest(pages[:: arguments.every], Path(name))
        if arguments.kraken:
            beside_kraken(arguments.kraken, pages[:: arguments.kraken_every], Path(name))


if __name__ == "__main__":
    main()
