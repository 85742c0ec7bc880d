"""What fits in memory."""

import ctypes
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path

import psutil

from vicinal.errors import InputError
from vicinal.runtime.limits import address_space

LEAST_CAP = 768 * 2**20  # Python and the libraries take most of this
_NEAR = 0.7
_cap: ContextVar[int] = ContextVar("cap", default=sys.maxsize)


@contextmanager
def capped(memory: int | str | None) -> Iterator[None]:
    """Hold the block's run to `memory`: bytes, or text such as "8GiB". None leaves it what there is."""
    token = _cap.set(_cap.get() if memory is None else bytes_in(memory))
    try:
        yield
    finally:
        _cap.reset(token)


def bytes_in(memory: int | str) -> int:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([kmgt])(i?b?)|b?)", str(memory).strip().lower())
    if not found:
        raise InputError(f"--memory takes a size such as 8GiB or 1500MB, not {memory!r}.")
    number, prefix, unit = found.groups()
    size = int(float(number) * (1000 if unit == "b" else 1024) ** " kmgt".index(prefix or " "))
    if size < LEAST_CAP:
        raise InputError(f"--memory must be at least {LEAST_CAP >> 20}MiB, and {memory} is less.")
    return size


def total_memory() -> int:
    """Return the bytes that this run may use."""
    return min(_cap.get(), _machine_memory())


def require_memory(needed_bytes: float, what: str, advice: str) -> None:
    """Refuse work that cannot fit."""
    if needed_bytes > total_memory():
        limit = "--memory allows" if total_memory() < _machine_memory() else "this machine has"
        raise InputError(
            f"{what} needs about {needed_bytes / 2**30:.1f} GiB of memory, "
            f"and {limit} {total_memory() / 2**30:.1f} GiB. {advice}"
        )


def give_back(*, always: bool = False) -> None:
    """Near the cap, return freed memory to the system. glibc would keep it for the thread that freed it."""
    is_near = always or psutil.Process().memory_info().rss > _NEAR * total_memory()
    if is_near and sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


@cache
def _machine_memory() -> int:
    return min(psutil.virtual_memory().total, address_space() or sys.maxsize, *container_limits())


def container_limits(root: Path = Path("/")) -> Iterator[int]:
    """Yield the limits of this process's control group and those above it, in version 2 or 1."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers and "memory" not in controllers.split(","):
                continue
            own = Path(group.lstrip("/"))
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            for folder in (own, *own.parents):
                with suppress(OSError, ValueError):  # no limit is spelled "max"
                    yield int((root / "sys/fs/cgroup" / controllers / folder / name).read_text())
