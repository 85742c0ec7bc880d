"""What fits in memory."""

import sys
from functools import cache

import psutil

from vicinal.errors import InputError
from vicinal.runtime.limits import address_space


@cache
def total_memory() -> int:
    return min(psutil.virtual_memory().total, address_space() or sys.maxsize)


def require_memory(needed_bytes: float, what: str, advice: str) -> None:
    """Refuse work that cannot fit in this machine's memory."""
    if needed_bytes > total_memory():
        raise InputError(
            f"{what} needs about {needed_bytes / 2**30:.1f} GiB of memory, "
            f"and this machine has {total_memory() / 2**30:.1f} GiB. {advice}"
        )
