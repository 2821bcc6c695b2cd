"""A bounded queue in front of a fixed number of working places."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from oakgall.errors import Busy, TimedOut

# gRPC metadata with which a job's calls mark themselves.
BACKGROUND_HEADER = "x-oakgall-background"


class Admission:
    def __init__(self, name: str, working: int, waiting: int) -> None:
        self._name = name
        self.capacity = working + waiting
        self._background_capacity = working + waiting // 2
        self._admitted, self._lock = 0, threading.Lock()
        self._working = threading.BoundedSemaphore(working)

    @contextmanager
    def admit(self, is_background: bool = False) -> Iterator[None]:
        """Refuses at once when the queue is full. Enter it before reading a request, so that refusals cost no memory.

        Background work may fill only half of the queue, which leaves room for callers who are waiting.
        """
        with self._lock:
            if self._admitted >= (self._background_capacity if is_background else self.capacity):
                raise Busy(f"{self._name} is busy: its queue is full; try again shortly")
            self._admitted += 1
        try:
            yield
        finally:
            with self._lock:
                self._admitted -= 1

    @contextmanager
    def turn(self, seconds: float) -> Iterator[None]:
        if not self._working.acquire(timeout=max(0.0, seconds)):
            raise TimedOut(f"{self._name} is too slow: the deadline passed in its queue")
        try:
            yield
        finally:
            self._working.release()
