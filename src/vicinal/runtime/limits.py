"""How many threads this process can afford. The libraries must not be imported before that is settled."""

import ctypes
import os
import sys
from functools import cache

import psutil

from vicinal.errors import InputError

# The libraries read these once, as they are imported.
_THREAD_LIMITS = ("POLARS_MAX_THREADS", "NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")
# Address space that they reserve, but hardly touch: in all, and for each core.
_LIBRARY_BYTES, _CORE_BYTES = 1280 * 2**20, 128 * 2**20
_M_ARENA_MAX = -8


def limit_threads(count: int) -> None:
    """Bound the thread pools of the libraries that are still to be imported."""
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, str(min(count, os.cpu_count() or 1, most_threads()))))


@cache
def address_space() -> int | None:
    """Return the bytes that `ulimit -v` allows, if it is set. Only Linux enforces it."""
    limit = psutil.Process().rlimit(psutil.RLIMIT_AS)[0] if sys.platform == "linux" else -1
    return limit if limit >= 0 else None


@cache
def most_threads() -> int:
    """Return how many threads fit under `ulimit -v`, and hold the libraries to that, or refuse.

    They abort, or retry for ever, when they cannot start a thread or reserve a buffer.
    """
    if (limit := address_space()) is None:
        return sys.maxsize
    needed = max(_LIBRARY_BYTES, psutil.Process().memory_info().vms + _LIBRARY_BYTES // 4)
    if limit < needed:
        raise InputError(
            f"This process may use {limit / 2**30:.1f} GiB of address space, and vicinal's libraries reserve "
            f"{needed / 2**30:.2f} GiB before any data. Raise the limit, as in: ulimit -v {needed // 256}"
        )
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)  # glibc would reserve 64 MiB for each thread
    count = min(1 + (limit - needed) // (4 * _CORE_BYTES), os.cpu_count() or 1)
    for name in _THREAD_LIMITS:
        asked = os.environ.get(name, "")
        os.environ[name] = str(min(count, int(asked)) if asked.isdigit() else count)
    return count
