"""Products of a sparse matrix whose rows have an entry or two, such as a tile.

`product` would guess wrong at the end of every row, and visit the empty ones. This goes entry by entry.
"""

import numpy as np
from scipy.sparse import csr_array

from vicinal.kernels.buffers import aligned_zeros
from vicinal.kernels.simd import EDGE, LANES, fma, helper, kernel, load, store
from vicinal.kernels.threads import spread


def blank_sums(rows: int, width: int) -> np.ndarray:
    """Return zeros, with each row padded to whole vectors: a partial store would stall the next load."""
    return aligned_zeros(rows, 4 if width <= 4 else 8 if width <= 8 else -(-width // LANES) * LANES)


def add_product(matrix: csr_array, rows: np.ndarray, dense: np.ndarray, sums: np.ndarray) -> None:
    """Add `matrix @ dense` to what `blank_sums` gave. `rows` holds each entry's row."""
    arrays = matrix.indptr, rows, matrix.indices, matrix.data, np.ascontiguousarray(dense, np.float32), sums
    spread(_add_rows, len(sums), len(rows) * -(-dense.shape[1] // LANES), *arrays, offsets=matrix.indptr)


@helper
def _add(
    dense: np.ndarray, column: int, weight: float, sums: np.ndarray, row: int, at: int, part: int, whole: int
) -> None:
    store(sums, row, at, whole, fma(load(dense, column, at, part), weight, load(sums, row, at, whole)))


@kernel
def _add_rows(
    start: int, stop: int, indptr: np.ndarray, rows: np.ndarray, columns: np.ndarray, data: np.ndarray,
    dense: np.ndarray, sums: np.ndarray,
) -> None:  # fmt: skip
    first, last, width = np.uint64(indptr[start]), np.uint64(indptr[stop]), dense.shape[1]
    if width <= 4:
        for entry in range(first, last):
            _add(dense, columns[entry], data[entry], sums, rows[entry], 0, -4, 4)
    elif width <= 8:
        for entry in range(first, last):
            _add(dense, columns[entry], data[entry], sums, rows[entry], 0, -8, 8)
    else:
        for entry in range(first, last):
            for at in range(0, width, LANES):
                _add(dense, columns[entry], data[entry], sums, rows[entry], at, EDGE, LANES)
