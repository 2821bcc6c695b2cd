"""Running a command and reading what it cost."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass

OAKGALL = [sys.executable, "-P", "-m", "oakgall"]


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float


def cost_of(*command: object) -> Cost:
    began = time.monotonic()
    process = subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(map(str, command))}")
    return Cost(time.monotonic() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000)
