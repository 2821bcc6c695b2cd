"""What the long-running processes have in common."""

import _thread
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from prometheus_client import CollectorRegistry, start_http_server

from oakgall.allocator import keep_freed_memory
from oakgall.errors import Unavailable
from oakgall.logs import log_as_json
from oakgall.tracing import start_tracing

# Set for a supervisor's children. Their standard input closes when it dies, and their standard output tells it
# that they are ready.
SUPERVISED = "OAKGALL_SUPERVISED"

_to_supervisor: int | None = None


def start_daemon(component: str, is_traced: bool = True) -> None:
    global _to_supervisor
    # By default each of a server's many threads gets a heap of its own, which stays as large as its largest page.
    keep_freed_memory(arenas=1)
    log_as_json(component)
    if is_traced:
        start_tracing(component)
    if os.environ.pop(SUPERVISED, None):
        threading.Thread(target=_end_with_supervisor, daemon=True).start()
        # What an engine prints joins the log, and is not taken for the signal.
        _to_supervisor = os.dup(sys.stdout.fileno())
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())


def announce_ready() -> None:
    if _to_supervisor is not None:
        with suppress(BrokenPipeError):
            os.write(_to_supervisor, b".")


def _end_with_supervisor() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


@contextmanager
def stop_request() -> Iterator[threading.Event]:
    """An event that Ctrl-C or SIGTERM sets, in place of ending the process."""
    stop = threading.Event()
    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    # From another thread: a handler may interrupt the main one while that holds the event's lock.
    previous = {number: signal.signal(number, lambda *_: _thread.start_new_thread(stop.set, ())) for number in signals}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def serve_metrics(registry: CollectorRegistry, host: str, port: int) -> None:
    try:
        start_http_server(port, host.strip("[]"), registry)
    except (OSError, OverflowError) as error:
        raise Unavailable(f"cannot serve metrics on port {port}: {error}") from None
