"""What the long-running processes have in common."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, start_http_server

from oakgall.errors import Unavailable
from oakgall.logs import log_as_json
from oakgall.tracing import start_tracing

# Set by `oakgall serve` for its children, whose standard input is then a pipe that closes when it dies.
SUPERVISED = "OAKGALL_SUPERVISED"


def start_daemon(component: str, is_traced: bool = True) -> None:
    log_as_json(component)
    if is_traced:
        start_tracing(component)
    if os.environ.pop(SUPERVISED, None):
        threading.Thread(target=_end_with_supervisor, daemon=True).start()


def _end_with_supervisor() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


@contextmanager
def stop_request() -> Iterator[threading.Event]:
    """An event that Ctrl-C or SIGTERM sets, in place of ending the process."""
    stop = threading.Event()
    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, lambda *_: stop.set()) for number in signals}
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
