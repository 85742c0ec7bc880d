"""Sharing a GIL-free kernel's rows among threads."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from vicinal import runtime

# Waking a thread takes about as long as this many vector operations.
_WORK_PER_THREAD = 150_000


@cache
def _pool(_process: int) -> ThreadPoolExecutor:
    """Return this process's pool: a forked child inherits none of its parent's threads."""
    return ThreadPoolExecutor(os.cpu_count())


def spread(
    kernel: Callable[..., None], rows: int, work: float, *arguments: Any, offsets: np.ndarray | None = None
) -> None:
    """Call `kernel(start, stop, *arguments)` on ranges that cover `rows`.

    `work` is the whole job's rough count of vector operations. Rows of unequal cost are balanced by
    their running total, `offsets`. The kernel's result must not depend on the ranges.
    """
    parts = int(min(runtime.threads(), rows, work / _WORK_PER_THREAD))
    if parts < 2:
        kernel(0, rows, *arguments)
        return
    if offsets is None:
        cuts = [rows * part // parts for part in range(parts)]
    else:
        shares = np.arange(parts) * int(offsets[-1]) // parts
        cuts = np.searchsorted(offsets, shares.astype(offsets.dtype)).tolist()
    first, *others = pairwise([*cuts, rows])
    pending = [_pool(os.getpid()).submit(kernel, *bounds, *arguments) for bounds in others]
    kernel(*first, *arguments)
    for future in pending:
        future.result()
