"""Time and memory for each interface and kind of input, and beside kraken's segmenter if it is given."""

import argparse
import multiprocessing
import os
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from benchmarks import interfaces
from benchmarks.inputs import make_inputs
from benchmarks.interfaces import Timing
from benchmarks.measure import OAKGALL, cost_of
from oakgall import registry

KINDS = ("one line", "usual pages", "dense folio", "100 megapixels", "ten times as many")
INTERFACES = ("library", "CLI", "gRPC", "REST", "job")
Outcome = TypeVar("Outcome")


def apart(work: Callable[..., Outcome], *arguments: Any) -> Outcome:
    """In a fresh process, so that it neither inherits memory nor leaves any."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def report(label: str, timing: Timing, pages: int) -> None:
    latencies = (
        "/".join(f"{each:.2f}" for each in np.percentile(timing.latencies, (50, 95))) if timing.latencies else ""
    )
    stages = " ".join(f"{timing.stage_milliseconds[name] / pages:.0f}" for name in registry.stages())
    figures = f"{timing.cpu_seconds / pages:.3f} | {pages / timing.seconds:.2f} | {latencies} | {timing.megabytes:.0f}"
    print(f"| {label} | {figures} | {stages} |", flush=True)


def beside_kraken(kraken: Path, pages: Sequence[Path], scratch: Path) -> None:
    """Each is also run on one page alone, and that is subtracted, so that neither pays for its start."""

    def segment(chosen: Sequence[Path]) -> float:
        files = [part for page in chosen for part in ("-i", page, scratch / f"{page.stem}.kraken")]
        return cost_of(kraken, "-d", "cpu", "--threads", 1, *files, "segment", "-bl").cpu_seconds

    def read(chosen: Sequence[Path], stages: str) -> float:
        return cost_of(*OAKGALL, "run", *chosen, "-o", scratch / "beside", "--jobs", 1, "--stages", stages).cpu_seconds

    theirs = (segment(pages) - segment(pages[:1])) / (len(pages) - 1)
    print(f"kraken's segmenter on {len(pages) - 1} pages: {theirs:.1f} CPU s a page")
    for label, stages in (("layout and HTR", "htr"), ("all six stages", "")):
        ours = (read(pages, stages) - read(pages[:1], stages)) / (len(pages) - 1)
        print(f"  {label}: {ours:.2f} CPU s a page, {theirs / ours:.0f} times as fast")


def compare(scratch: Path, kinds: Sequence[str], chosen: Sequence[str]) -> None:
    usual = sorted((scratch / "usual pages").iterdir())
    print(f"one page from a cold start: {interfaces.command_line(usual[:1], 1).seconds:.2f} s")
    with interfaces.serving(scratch) as server:
        print(f"serve until ready: {server.seconds_to_start:.1f} s")
        print(f"| | CPU s a page | Pages a second | Latency p50/p95 | Peak MB | ms: {' '.join(registry.stages())} |")
        ways = (partial(apart, interfaces.library), interfaces.command_line, server.grpc, server.rest, server.job)
        timings = {}
        for kind in kinds:
            files = sorted((scratch / kind).iterdir())
            for name in chosen:
                timings[kind, name] = ways[INTERFACES.index(name)](files, 2)
                report(f"{kind}, {name}", timings[kind, name], len(files))
                if (kind, name) == ("usual pages", "REST"):
                    peaks = {stage: round(interfaces.peak_megabytes(each)) for stage, each in server.services.items()}
                    print(f"  peak MB of each service: {peaks}")
            if {"library", "REST"} <= {*chosen}:
                ratio = timings[kind, "REST"].cpu_seconds / timings[kind, "library"].cpu_seconds
                print(f"  REST against library: {ratio - 1:+.0%} CPU")


def two_cores_against_one(files: Sequence[Path]) -> None:
    allowed = sorted(os.sched_getaffinity(0))
    for name, way in (("CLI", interfaces.command_line), ("library", partial(apart, interfaces.library))):
        seconds = []
        for count in (1, 2):
            os.sched_setaffinity(0, allowed[:count])
            timing = way(files, count)
            report(f"{name} on {count} of the cores", timing, len(files))
            seconds.append(timing.seconds)
        print(f"  two cores against one: {seconds[0] / seconds[1]:.2f}")
    os.sched_setaffinity(0, allowed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("../shared/data/pages"))
    parser.add_argument("--every", type=int, default=8, help="take every Nth page as the usual ones")
    parser.add_argument("--inputs", nargs="*", choices=KINDS, default=KINDS)
    parser.add_argument("--interfaces", nargs="*", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--kraken", type=Path, help="the kraken command, in an environment of its own")
    parser.add_argument("--kraken-every", type=int, default=14, help="take every Nth page for the comparison")
    arguments = parser.parse_args()
    os.environ.update(OPENBLAS_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1")
    with tempfile.TemporaryDirectory() as name:
        apart(make_inputs, arguments.folder, arguments.every, Path(name))
        compare(Path(name), arguments.inputs, arguments.interfaces)
        if "ten times as many" in arguments.inputs:
            two_cores_against_one(sorted(Path(name, "ten times as many").iterdir()))
        if arguments.kraken:
            beside_kraken(
                arguments.kraken, sorted(arguments.folder.rglob("*.jpg"))[:: arguments.kraken_every], Path(name)
            )


if __name__ == "__main__":
    main()
