"""A gateway's temporary files. Enter `scratch_folder` before prometheus_client is imported."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def scratch_folder() -> Iterator[None]:
    """The folder for this gateway's uploads and metrics. Those that killed gateways left behind are removed."""
    for stale in Path(tempfile.gettempdir()).glob("oakgall-gateway-*/lock"):
        with suppress(OSError), stale.open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(stale.parent)
    folder, master = Path(tempfile.mkdtemp(prefix="oakgall-gateway-")), os.getpid()
    with (folder / "new").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        (folder / "new").rename(folder / "lock")
        tempfile.tempdir = str(folder)
        # Through files here, gunicorn's processes add up their metrics.
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(folder)
        try:
            yield
        finally:
            # gunicorn's workers leave through here too.
            if os.getpid() == master:
                shutil.rmtree(folder, ignore_errors=True)
