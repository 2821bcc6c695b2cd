"""How many cores this process may really use."""

import math
import os
from pathlib import Path

from oakgall.settings import settings

_CGROUP_QUOTA = Path("/sys/fs/cgroup/cpu.max")


def usable_cores() -> int:
    """The cores that it may run on, capped by a container's CPU limit."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if _CGROUP_QUOTA.exists():
        quota, period = _CGROUP_QUOTA.read_text().split()
        if quota != "max":
            return min(cores, math.ceil(int(quota) / int(period)))
    return cores


def worker_threads() -> int:
    """How many pages this process works on at once."""
    return settings().threads or usable_cores()
