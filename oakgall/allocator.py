"""Keeps freed memory for the next page."""

import ctypes
import platform

from oakgall.cores import usable_cores

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8


def keep_freed_memory(arenas: int | None = None) -> None:
    """By default glibc hands each image's memory back to the kernel, which must then clear it again for the next.

    In the services that took an eighth of all processor time. What is kept is bounded for each arena, so they are few.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_TRIM_THRESHOLD, 100 * 2**20)
        mallopt(_ARENA_MAX, arenas or max(1, usable_cores() // 2))
