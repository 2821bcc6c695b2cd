"""`oakgall serve`: the services, the gateway and a worker as child processes."""

import logging
import os
import socket
import tempfile
import threading
import time
from pathlib import Path

from oakgall import registry
from oakgall.cli.flags import address_of
from oakgall.supervision import Child, stop_all
from oakgall_gateway.settings import GatewaySettings

log = logging.getLogger(__name__)


def supervise(own: GatewaySettings, listener: socket.socket, stop: threading.Event) -> None:
    names = [registry.stage(name).name for name in own.services or registry.stages()]
    # Sockets in a private folder: no port can be taken, and no other user can go round the gateway's keys.
    with tempfile.TemporaryDirectory(prefix="oakgall-") as folder:
        addresses = {name: f"unix:{Path(folder, name)}" for name in names}
        env = {f"OAKGALL_{name.upper()}_ADDRESS": address for name, address in addresses.items()}
        env |= {name: "" for name in os.environ if name.startswith("OAKGALL_TLS_")}
        env |= {"OAKGALL_DATA": str(own.data), "OAKGALL_METRICS_PORT": "0", "TMPDIR": folder}
        front = [Child("gateway", ["gateway", "--socket", str(listener.fileno())], env, [listener.fileno()])]
        back = [Child(name, ["service", name, "--host", address], env) for name, address in addresses.items()]
        front.append(Child("worker", ["worker"], env))
        try:
            for child in (*back, *front):
                child.wait_until_ready()
            log.info(
                "ready on http://%s, with the API's documentation at /docs", address_of(*listener.getsockname()[:2])
            )
            while not stop.wait(0.2):
                for child in (*front, *back):
                    if child.has_ended and time.monotonic() > child.started_at + 1:
                        log.error("%s ended with status %d, and is started again", child.name, child.process.returncode)
                        child.start()
        finally:
            listener.close()
            stop_all(front)
            stop_all(back)
