"""Pages in parallel. Threads are enough: the work is in libraries that release the interpreter lock."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def in_parallel(work: Callable[[Item], Outcome], items: Iterable[Item], threads: int) -> Iterator[Outcome]:
    """Like `map`, in order. It runs only a little ahead of its consumer, so memory does not grow with the input."""
    if threads == 1:
        yield from map(work, items)
        return
    pool, pending = ThreadPoolExecutor(threads), deque[Future[Outcome]]()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
