"""Running the gateway under gunicorn."""

import ipaddress
import logging
import os
import socket
import threading
from typing import Any

from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from oakgall.daemon import announce_ready
from oakgall.errors import BadInput, Unavailable
from oakgall.settings import settings
from oakgall.tracing import start_tracing
from oakgall_gateway.settings import GatewaySettings

# For probes, status calls and refusals, which must get through when both queues are full.
_SPARE_THREADS = 16


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def prepare_state(own: GatewaySettings) -> bool:
    """Bring the database up to date, and say whether it has keys."""
    from oakgall_gateway.state.database import connect, migrate
    from oakgall_gateway.state.keys import Keys

    engine = connect(own)
    migrate(engine)
    keys = Keys(engine, own)
    keys.add_first_key()
    has_keys = keys.exist()
    engine.dispose()
    return has_keys


def listen(own: GatewaySettings, host: str, port: int) -> socket.socket:
    """The listening socket. Beyond loopback, it is refused unless there are keys."""
    try:
        # IPv4 first, for a name such as localhost that has both.
        family, *_, address = min(socket.getaddrinfo(host.strip("[]") or "0.0.0.0", port, type=socket.SOCK_STREAM))
    except OSError as error:
        raise BadInput(f"cannot listen on {host}: {error.strerror}") from None
    if not is_loopback(str(address[0])) and not prepare_state(own):
        raise BadInput(f"refusing to listen on {host} without an API key; create one with `oakgall keys create`")
    try:
        return socket.create_server(address[:2], family=family, backlog=1024, dualstack_ipv6=address[0] == "::")
    except OSError as error:
        raise Unavailable(f"cannot listen on {host}:{port}: {os.strerror(error.errno or 0)}") from None


def run_gateway(own: GatewaySettings, listener: socket.socket) -> None:
    from oakgall_gateway.app import admissions, create_app
    from oakgall_gateway.backend import Backend

    is_local = is_loopback(listener.getsockname()[0])
    lifeline, held_by_master = os.pipe()

    def end_with_master() -> None:
        # Left alone, the processes of a killed gateway would hold its port against the one that replaces it.
        os.close(held_by_master)
        os.read(lifeline, 1)
        os._exit(1)

    options = {
        "post_fork": lambda _, __: threading.Thread(target=end_with_master, daemon=True).start(),
        "bind": f"fd://{listener.detach()}",
        "workers": own.http_workers,
        "worker_class": "gthread",
        "threads": sum(each.capacity for each in admissions(own)) + _SPARE_THREADS,
        "graceful_timeout": int(settings().drain_seconds),
        "timeout": 120,
        # Longer than load balancers keep an idle connection, or they would send requests into one that is closing.
        "keepalive": 75,
        "logger_class": _RootLogger,
        "control_socket_disable": True,
        "post_worker_init": lambda _: announce_ready(),
    }

    class Application(BaseApplication):  # type: ignore[misc]
        def load_config(self) -> None:
            for name, value in options.items():
                self.cfg.set(name, value)

        def load(self) -> Any:
            # In each process after its fork: neither gRPC channels nor database connections survive one.
            start_tracing("gateway")
            return create_app(Backend(own), is_local)

    Application().run()


class _RootLogger(Logger):  # type: ignore[misc]
    def setup(self, _: object) -> None:
        self.loglevel = logging.WARNING
        self.error_log.propagate = True

    def warning(self, message: str, *arguments: object, **options: object) -> None:
        # gunicorn quotes a malformed header or request line, which may hold a key.
        if message.startswith("Invalid request"):
            message, arguments = "a request was not valid HTTP", ()
        super().warning(message, *arguments, **options)
