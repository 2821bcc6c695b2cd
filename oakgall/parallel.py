"""Pages in parallel, in threads or in copies of this process."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from oakgall.errors import OakgallError

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_OWN_THREADS = Path("/proc/self/task")
# In a worker: what to do for the item with a given index.
_task: Callable[[int], Any]


def in_parallel(work: Callable[[Item], Outcome], items: Iterable[Item], threads: int) -> Iterator[Outcome]:
    """Like `map`, in order. It runs only a little ahead of its consumer, so memory does not grow with the input."""
    yield from map(work, items) if threads == 1 else _in_order(ThreadPoolExecutor(threads), work, items, 2 * threads)


def in_processes(work: Callable[[Item], Outcome], items: Sequence[Item], workers: int) -> Iterator[Outcome]:
    """The same without waiting for the interpreter lock. What `work` changes in memory may be lost.

    Forked workers share the loaded models. Forking is safe only with no other thread, such as a GPU driver's, so
    otherwise threads do the work.
    """
    workers = min(workers, len(items))
    if workers < 2 or not _OWN_THREADS.exists() or len(list(_OWN_THREADS.iterdir())) > 1:
        yield from in_parallel(work, items, max(workers, 1))
        return
    pool = ProcessPoolExecutor(
        workers, multiprocessing.get_context("fork"), _start_worker, (lambda index: work(items[index]),)
    )
    try:
        yield from _in_order(pool, _do_task, range(len(items)), 4 * workers)
    except BrokenExecutor:
        raise OakgallError("a worker was killed, perhaps for lack of memory; try fewer --jobs") from None


def _in_order(pool: Executor, work: Callable[[Item], Outcome], items: Iterable[Item], ahead: int) -> Iterator[Outcome]:
    pending = deque[Future[Outcome]]()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(task: Callable[[int], Any]) -> None:
    global _task
    _task = task
    # Ctrl-C reaches every process of the terminal, and the parent alone answers it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _do_task(index: int) -> Any:
    return _task(index)
