"""`oakgall serve`: the services, the gateway and a worker as child processes."""

import http.client
import logging
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from oakgall import registry
from oakgall.cli.flags import address_of
from oakgall.daemon import SUPERVISED
from oakgall.errors import Unavailable
from oakgall.settings import settings
from oakgall_gateway.services import Services
from oakgall_gateway.settings import GatewaySettings

log = logging.getLogger(__name__)


class _Child:
    def __init__(self, name: str, arguments: Sequence[str], descriptors: Sequence[int] = ()) -> None:
        self.name, self._arguments, self._descriptors = name, arguments, descriptors
        self.start()

    def start(self) -> None:
        self.started_at = time.monotonic()
        # A session of its own keeps Ctrl-C from it, so that the children can be stopped in the right order.
        # -P keeps a folder named oakgall in the working directory from standing in for the package.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "oakgall", *self._arguments],
            stdin=subprocess.PIPE,
            pass_fds=self._descriptors,
            start_new_session=True,
            env={**os.environ, SUPERVISED: "1"},
        )


def supervise(own: GatewaySettings, listener: socket.socket, stop: threading.Event) -> None:
    names = [registry.stage(name).name for name in own.services or registry.stages()]
    # Sockets in a private folder: no port can be taken, and no other user can go round the gateway's keys.
    with tempfile.TemporaryDirectory(prefix="oakgall-") as folder:
        addresses = {name: f"unix:{Path(folder, name)}" for name in names}
        for variable in [each for each in os.environ if each.startswith("OAKGALL_TLS_")]:
            del os.environ[variable]
        os.environ.update({f"OAKGALL_{name.upper()}_ADDRESS": address for name, address in addresses.items()})
        os.environ.update(OAKGALL_DATA=str(own.data), OAKGALL_METRICS_PORT="0", TMPDIR=folder)
        settings.cache_clear()
        front = [_Child("gateway", ["gateway", "--socket", str(listener.fileno())], [listener.fileno()])]
        back = [_Child(name, ["service", name, "--host", address]) for name, address in addresses.items()]
        front.append(_Child("worker", ["worker"]))
        try:
            _wait_until_ready([*front, *back], Services(names), listener, stop)
            while not stop.wait(0.2):
                for child in (*front, *back):
                    if child.process.poll() is not None and time.monotonic() > child.started_at + 1:
                        log.error("%s ended with status %d, and is started again", child.name, child.process.returncode)
                        child.start()
        finally:
            listener.close()
            _stop(front)
            _stop(back)


def _wait_until_ready(
    children: Sequence[_Child], services: Services, listener: socket.socket, stop: threading.Event
) -> None:
    host, port = listener.getsockname()[:2]
    while not stop.wait(0.1):
        for child in children:
            if child.process.poll() is not None:
                raise Unavailable(f"{child.name} could not start; its message is above")
        if not services.not_serving() and _answers({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port):
            log.info("ready on http://%s, with the API's documentation at /docs", address_of(host, port))
            return


def _answers(host: str, port: int) -> bool:
    with closing(http.client.HTTPConnection(host, port, timeout=1)) as connection, suppress(OSError):
        connection.request("GET", "/readyz")
        return connection.getresponse().status == 200
    return False


def _stop(children: Sequence[_Child]) -> None:
    for child in children:
        child.process.terminate()
    for child in children:
        try:
            child.process.wait(settings().drain_seconds + 5)
        except subprocess.TimeoutExpired:
            child.process.kill()
