"""Products of a tall matrix, sparse or dense, with a narrow dense one.

Each output element is summed in one fixed order, so results do not depend on the thread count.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from vicinal.kernels.buffers import aligned_empty, aligned_zeros
from vicinal.kernels.simd import EDGE, LANES, REGISTER, fma, helper, kernel, load, store, zeros
from vicinal.kernels.threads import spread

Matrix: TypeAlias = np.ndarray | csr_array

# Four rows of sums this wide fill half the registers of AVX-512, or else of AVX2.
_TILE = 2 * REGISTER
_ODD_TILE = 3 * REGISTER
_STRIP = 2 * LANES  # threads share a scatter by columns
_DEPTH = 128  # inner terms a pass, so that the right-hand rows stay in the cache


def product(
    matrix: Matrix,
    dense: np.ndarray,
    add_to: np.ndarray | None = None,
    allocate: Callable[..., np.ndarray] = aligned_empty,
) -> np.ndarray:
    """Return `matrix @ dense` as float32; with `add_to`, add it to that array in place."""
    if not hasattr(matrix, "shape"):  # it is in parts
        assert add_to is None
        return matrix @ dense
    dense = np.ascontiguousarray(dense, np.float32)
    rows, inner = matrix.shape
    if dense.ndim == 1:
        return product(matrix, dense[:, None])[:, 0]
    if inner != len(dense):
        raise ValueError(f"cannot multiply shapes {matrix.shape} and {dense.shape}")
    out = allocate(rows, dense.shape[1]) if add_to is None else add_to
    vectors = -(-dense.shape[1] // LANES)
    adding = add_to is not None
    if not isinstance(matrix, np.ndarray):
        arrays = _csr_arrays(matrix)
        spread(
            _gather_rows, rows, 2 * len(arrays[1]) * vectors, *arrays, dense, out, adding, offsets=arrays[0]
        )
    else:
        left = matrix.astype(np.float32, copy=False)
        spread(dense_rows, rows, left.size * vectors / 3, left, dense, out, adding)
    return out


def transposed_product(matrix: Matrix, dense: np.ndarray, add_to: np.ndarray | None = None) -> np.ndarray:
    """Return `matrix.T @ dense` as float32, without building the transpose."""
    if isinstance(matrix, np.ndarray):
        return product(matrix.T, dense, add_to)
    if matrix.shape[0] != len(dense):
        raise ValueError(f"cannot multiply shapes {matrix.shape[::-1]} and {dense.shape}")
    dense = np.ascontiguousarray(dense, np.float32)
    out = aligned_zeros(matrix.shape[1], dense.shape[1]) if add_to is None else add_to
    arrays, strips = _csr_arrays(matrix), -(-dense.shape[1] // _STRIP)
    spread(_scatter_strips, strips, 4 * len(arrays[1]) * strips, *arrays, dense, out)
    return out


def _csr_arrays(matrix: csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    matrix = matrix.tocsr()
    return matrix.indptr, matrix.indices, matrix.data.astype(np.float32, copy=False)


@helper
def _gather(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    dense: np.ndarray,
    out: np.ndarray,
    adding: bool,
    row: int,
    at: int,
    width: int,
) -> None:
    sums = load(out, row, at, width) if adding else zeros(width)
    for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
        sums = fma(load(dense, indices[entry], at, width), data[entry], sums)
    store(out, row, at, width, sums)


@kernel
def _gather_rows(
    start: int,
    stop: int,
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    dense: np.ndarray,
    out: np.ndarray,
    adding: bool,
) -> None:
    columns = dense.shape[1]
    for row in range(start, stop):
        at = 0
        while at + 64 <= columns:
            _gather(indptr, indices, data, dense, out, adding, row, at, 64)
            at += 64
        if at + 32 <= columns:
            _gather(indptr, indices, data, dense, out, adding, row, at, 32)
            at += 32
        while at < columns:
            _gather(indptr, indices, data, dense, out, adding, row, at, EDGE)
            at += LANES


@helper
def _scatter(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    dense: np.ndarray,
    out: np.ndarray,
    row: int,
    at: int,
    width: int,
) -> None:
    values = load(dense, row, at, width)
    for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
        column = indices[entry]
        store(out, column, at, width, fma(values, data[entry], load(out, column, at, width)))


@kernel
def _scatter_strips(
    start: int,
    stop: int,
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    dense: np.ndarray,
    out: np.ndarray,
) -> None:
    end = min(stop * _STRIP, dense.shape[1])
    for row in range(len(dense)):
        at = start * _STRIP
        while at + _STRIP <= end:
            _scatter(indptr, indices, data, dense, out, row, at, _STRIP)
            at += _STRIP
        while at < end:
            _scatter(indptr, indices, data, dense, out, row, at, EDGE)
            at += LANES


@helper
def _tile(
    left: np.ndarray,
    right: np.ndarray,
    out: np.ndarray,
    adding: bool,
    rows: tuple[Any, ...],
    terms: tuple[Any, ...],
    at: int,
    width: int,
) -> None:
    """Sum four rows at once, so that each load of `right` serves four products."""
    a, b, c, d = rows
    sum_a = sum_b = sum_c = sum_d = zeros(width)
    if adding:
        sum_a, sum_b = load(out, a, at, width), load(out, b, at, width)
        sum_c, sum_d = load(out, c, at, width), load(out, d, at, width)
    for term in range(np.uint64(terms[0]), np.uint64(terms[1])):
        values = load(right, term, at, width)
        sum_a = fma(values, left[a, term], sum_a)
        sum_b = fma(values, left[b, term], sum_b)
        sum_c = fma(values, left[c, term], sum_c)
        sum_d = fma(values, left[d, term], sum_d)
    store(out, a, at, width, sum_a)
    store(out, b, at, width, sum_b)
    store(out, c, at, width, sum_c)
    store(out, d, at, width, sum_d)


@kernel
def dense_rows(
    start: int, stop: int, left: np.ndarray, right: np.ndarray, out: np.ndarray, adding: bool
) -> None:
    """Set or add to out[start:stop] the product of those rows of `left` with the top of `right`."""
    inner, columns = left.shape[1], out.shape[1]
    for first in range(0, max(inner, 1), _DEPTH):
        terms = (first, min(first + _DEPTH, inner))
        for row in range(start, stop, 4):
            last = stop - 1  # past the end, a tile repeats the last row
            rows = (
                np.uint64(row),
                np.uint64(min(row + 1, last)),
                np.uint64(min(row + 2, last)),
                np.uint64(min(row + 3, last)),
            )
            at = 0
            if columns % _TILE == REGISTER and columns >= _ODD_TILE:
                _tile(left, right, out, adding or first > 0, rows, terms, at, _ODD_TILE)
                at += _ODD_TILE
            while at + _TILE <= columns:
                _tile(left, right, out, adding or first > 0, rows, terms, at, _TILE)
                at += _TILE
            while at < columns:
                _tile(left, right, out, adding or first > 0, rows, terms, at, EDGE)
                at += LANES
