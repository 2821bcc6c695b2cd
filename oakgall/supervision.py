"""Running Oakgall's own commands as child processes."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence

from oakgall.daemon import SUPERVISED
from oakgall.errors import Unavailable
from oakgall.settings import settings


class Child:
    def __init__(
        self, name: str, arguments: Sequence[str], env: Mapping[str, str] | None = None, descriptors: Sequence[int] = ()
    ) -> None:
        self.name, self._arguments, self._env, self._descriptors = name, arguments, env or {}, descriptors
        self.start()

    def start(self) -> None:
        self.started_at = time.monotonic()
        # A session of its own keeps Ctrl-C from it, so that the children can be stopped in the right order.
        # -P keeps a folder named oakgall in the working directory from standing in for the package.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "oakgall", *self._arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=self._descriptors,
            start_new_session=True,
            env={**os.environ, **self._env, SUPERVISED: "1"},
        )

    def wait_until_ready(self) -> None:
        assert self.process.stdout
        if not self.process.stdout.read(1):
            raise Unavailable(f"{self.name} could not start; its message is above")

    @property
    def has_ended(self) -> bool:
        return self.process.poll() is not None


def stop_all(children: Sequence[Child]) -> None:
    for child in children:
        child.process.terminate()
    for child in children:
        try:
            child.process.wait(settings().drain_seconds + 5)
        except subprocess.TimeoutExpired:
            child.process.kill()
