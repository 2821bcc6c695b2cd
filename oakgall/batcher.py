"""Gathers the inputs of many threads into batches, for a device that is fast only on many at once."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field

import numpy as np

from oakgall.geometry import Array

# Starts the work on a batch, and returns a function that waits for its output. Starting may raise MemoryError.
Start = Callable[[Array], Callable[[], Array]]

_IDLE_SECONDS = 10


@dataclass(frozen=True, eq=False)
class _Job:
    inputs: Array
    arrived: float = field(default_factory=time.monotonic)
    result: Future[Array] = field(default_factory=Future)


class Batcher:
    """Inputs of one shape are joined. None waits longer than `wait_seconds` for company."""

    def __init__(self, start: Start, most_values: int, wait_seconds: float) -> None:
        self._start, self._most_values, self._wait_seconds = start, most_values, wait_seconds
        self._waiting: dict[tuple[int, ...], list[_Job]] = {}
        self._changed = threading.Condition()
        self._is_running = False

    def submit(self, inputs: Array) -> Future[Array]:
        job = _Job(inputs)
        with self._changed:
            self._waiting.setdefault(inputs.shape[1:], []).append(job)
            # The thread ends when it is idle, so that a model that is no longer used can be freed.
            if not self._is_running:
                self._is_running = True
                threading.Thread(target=self._serve, name="batcher", daemon=True).start()
            self._changed.notify()
        return job.result

    def _serve(self) -> None:
        finish: Callable[[], None] | None = None
        # The next batch is gathered and copied while the device works on the last.
        while (jobs := self._gather(is_busy=finish is not None)) or finish:
            following = self._begin(jobs) if jobs else None
            if finish:
                finish()
            finish = following

    def _gather(self, is_busy: bool) -> list[_Job]:
        with self._changed:
            if not self._changed.wait_for(lambda: self._waiting, 0 if is_busy else _IDLE_SECONDS):
                self._is_running = is_busy
                return []
            shape, jobs = min(self._waiting.items(), key=lambda item: item[1][0].arrived)
            left = 0 if is_busy else jobs[0].arrived + self._wait_seconds - time.monotonic()
            self._changed.wait_for(lambda: sum(job.inputs.size for job in jobs) >= self._most_values, max(0, left))
            count = max(
                1, int(np.searchsorted(np.cumsum([job.inputs.size for job in jobs]), self._most_values, "right"))
            )
            taken, jobs[:] = jobs[:count], jobs[count:]
            if not jobs:
                del self._waiting[shape]
            return taken

    def _begin(self, jobs: list[_Job]) -> Callable[[], None]:
        try:
            wait = self._started(np.concatenate([job.inputs for job in jobs]))
        except Exception as error:
            self._fail(jobs, error)
            return lambda: None

        def finish() -> None:
            try:
                outputs = np.split(wait(), np.cumsum([len(job.inputs) for job in jobs])[:-1])
            except Exception as error:
                self._fail(jobs, error)
            else:
                for job, output in zip(jobs, outputs, strict=True):
                    job.result.set_result(output)

        return finish

    def _started(self, inputs: Array) -> Callable[[], Array]:
        """Out of memory, it goes in halves, and later batches are no larger than those."""
        try:
            return self._start(inputs)
        except MemoryError:
            if len(inputs) == 1:
                raise
        self._most_values = min(self._most_values, inputs.size // 2)
        output = np.concatenate([self._started(half)() for half in np.array_split(inputs, 2)])
        return lambda: output

    @staticmethod
    def _fail(jobs: list[_Job], error: Exception) -> None:
        for job in jobs:
            job.result.set_exception(error)
