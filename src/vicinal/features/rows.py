"""Which rows to learn from, and how many to encode at a time."""

from collections.abc import Iterator

import numpy as np

from vicinal.runtime import checkpoint

_SAMPLE_CELLS = 4_000_000
_CHUNK_CELLS = 1_000_000


def sample_rows(n_rows: int, width: int) -> np.ndarray:
    """Return the sorted positions of a repeatable sample of a table; of a small table, every row."""
    size = max(5_000, _SAMPLE_CELLS // max(width, 20))
    if n_rows <= size:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False))


def row_chunks(n_rows: int, width: int, first: int = 0) -> Iterator[slice]:
    """Yield slices that cover a table from row `first`, each small enough to keep the temporaries modest."""
    step = max(2_000, _CHUNK_CELLS // max(width, 10))
    for start in range(first, n_rows, step):
        checkpoint()
        yield slice(start, min(start + step, n_rows))
