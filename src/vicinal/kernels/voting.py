"""Label propagation's conjugate gradients."""

from functools import partial

import numpy as np
from scipy.sparse import csr_array

from vicinal import runtime
from vicinal.kernels.buffers import aligned_zeros
from vicinal.kernels.simd import EDGE, LANES, fma, helper, kernel, load, store, summing_kernel, zeros
from vicinal.kernels.threads import spread

_RUN = 2048  # rows are reordered within runs this long, which stay in the cache
_LONG = 32  # in a row with more entries, one wrong guess at its end costs little


def solved(
    links: csr_array,
    values: np.ndarray,
    totals: np.ndarray,
    inverses: np.ndarray,
    tolerance: float,
    steps: int,
) -> np.ndarray:
    """Move `values`, in place, until totals * values = links @ values. Those of the free rows start at zero.

    `inverses` is 1 / totals in the free rows, and zero in those that are held still.
    """
    arrays, width = (links.indptr, links.indices, links.data.astype(np.float32, copy=False)), values.shape[1]
    free = np.flatnonzero(inverses)
    _by_degree(links.indptr, free.copy(), free)
    offsets, work = np.cumsum(np.diff(links.indptr)[free]), 2 * links.nnz * -(-width // LANES)
    pull = partial(spread, _pull_rows, len(free), work, free, *arrays, totals, offsets=offsets)
    residual, direction, pulled = aligned_zeros(3, *values.shape)
    pull(values, residual)
    by_cell, size = np.repeat(inverses.astype(np.float32), width), 0.0
    flat = [each.reshape(-1) for each in (pulled, direction, residual, values)]
    for _ in range(steps + 1):
        runtime.checkpoint()
        size, is_moving = _descend(by_cell, *flat, size, float(tolerance))
        if not (is_moving and size):
            break
        pull(direction, pulled)
    return values


def heard(
    links: csr_array, rows: np.ndarray, values: np.ndarray, inverses: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return these rows of links @ values, and of (links * links) @ inverses as a column."""
    sums, echoes = np.zeros((len(rows), values.shape[1]), np.float32), np.zeros((len(rows), 1), np.float32)
    _hear(rows, links.indptr, links.indices, links.data, values, inverses, sums, echoes)
    return sums, echoes


@kernel
def _hear(
    rows: np.ndarray, indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, values: np.ndarray,
    inverses: np.ndarray, sums: np.ndarray, echoes: np.ndarray,
) -> None:  # fmt: skip
    for at, row in enumerate(rows):
        for entry in range(indptr[row], indptr[row + 1]):
            other, weight = indices[entry], data[entry]
            echoes[at, 0] += weight * weight * inverses[other]
            for column in range(values.shape[1]):
                sums[at, column] += weight * values[other, column]


@kernel
def _by_degree(indptr: np.ndarray, rows: np.ndarray, ordered: np.ndarray) -> None:
    """Bring together nearby rows of equal length, so that the processor foresees where each one ends."""
    starts = np.empty(_LONG + 2, np.int64)
    for first in range(0, len(rows), _RUN):
        starts[:] = 0
        for row in rows[first : first + _RUN]:
            starts[min(indptr[row + 1] - indptr[row], _LONG) + 1] += 1
        for length in range(_LONG):
            starts[length + 1] += starts[length]
        for row in rows[first : first + _RUN]:
            length = min(indptr[row + 1] - indptr[row], _LONG)
            ordered[first + starts[length]] = row
            starts[length] += 1


@helper
def _pull(
    rows: np.ndarray, links: tuple[np.ndarray, ...], totals: np.ndarray, values: np.ndarray, out: np.ndarray,
    at: int, width: int,
) -> None:  # fmt: skip
    indptr, indices, data = links
    for signed in rows:
        row, one = np.uint64(signed), np.uint64(1)
        entry, end = np.uint64(indptr[row]), np.uint64(indptr[row + one])
        even = odd = zeros(width)  # two sums, as each addition waits for the last
        while entry + one < end:
            even = fma(load(values, indices[entry], at, width), data[entry], even)
            odd = fma(load(values, indices[entry + one], at, width), data[entry + one], odd)
            entry += one + one
        if entry < end:
            even = fma(load(values, indices[entry], at, width), data[entry], even)
        store(out, row, at, width, even + odd - load(values, row, at, width) * totals[row])


@kernel
def _pull_rows(
    start: int, stop: int, rows: np.ndarray, indptr: np.ndarray, indices: np.ndarray, data: np.ndarray,
    totals: np.ndarray, values: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    """Set rows[start:stop] of `out` to those of links @ values - totals * values."""
    links, columns = (indptr, indices, data), values.shape[1]
    if columns <= 4:
        _pull(rows[start:stop], links, totals, values, out, 0, -4)
    elif columns <= 8:
        _pull(rows[start:stop], links, totals, values, out, 0, -8)
    else:
        for first in range(start, stop, 16):  # their neighbours stay in the cache from one part to the next
            some, at = rows[first : min(first + 16, stop)], 0
            while columns - at > LANES:
                _pull(some, links, totals, values, out, at, -32)
                at += 32
            if at < columns:
                _pull(some, links, totals, values, out, at, EDGE)


@summing_kernel
def _descend(
    inverses: np.ndarray, pulled: np.ndarray, direction: np.ndarray, residual: np.ndarray,
    solution: np.ndarray, size: float, tolerance: float,
) -> tuple[float, bool]:  # fmt: skip
    """Step along `direction`, for which `_pull_rows` gave `pulled`, and turn it for the next step.

    All arrays are flat. `size` is the residual's last preconditioned square, or zero at the start. Return the
    new one, and whether any gap is still over `tolerance`.
    """
    curvature = np.float32(0)
    for at in range(len(inverses)):
        curvature -= direction[at] * pulled[at]
    if size and curvature <= 0:
        return size, False
    step, new_size = np.float32(size / curvature if size else 0), np.float32(0)
    for at in range(len(inverses)):
        residual[at] += step * pulled[at]
        new_size += residual[at] * residual[at] * inverses[at]
    # The gaps over the tolerance are summed, since a maximum would not vectorise.
    turn, excess = np.float32(new_size / size if size else 0), np.float32(0)
    for at in range(len(inverses)):
        gap = residual[at] * inverses[at]
        solution[at] += step * direction[at]
        direction[at] = gap + turn * direction[at]
        excess += abs(gap) if abs(gap) > np.float32(tolerance) else np.float32(0)
    return float(new_size), bool(excess > 0)
