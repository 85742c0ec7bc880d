"""Elementwise and row-wise steps of the full-batch networks, each in one pass over memory."""

import numpy as np

from vicinal.kernels.hashing import mix
from vicinal.kernels.simd import EDGE, LANES, flush, fma, keep_where, kernel, load, sqrt, store, total, zeros


@kernel
def _thin(values: np.ndarray, rate: float, seed: int, first: int) -> None:
    threshold, scale = np.uint32(rate * 2**32), np.float32(1 / (1 - rate))
    for at in range(len(values)):
        values[at] *= scale * np.float32(mix(seed, first + at) >= threshold)


def thinned(values: np.ndarray, rate: float, seed: int) -> np.ndarray:
    """Return `values` after dropout: a share `rate` are zero, and the rest are scaled to make up for it."""
    out = values.copy()
    _thin(out, rate, seed, 0)
    return out


@kernel
def activate(start: int, stop: int, values: np.ndarray, bias: np.ndarray, rate: float, seed: int) -> None:
    """Add the bias, then apply ReLU and dropout, in place."""
    columns = values.shape[1]
    for row in range(start, stop):
        for at in range(0, columns, LANES):
            shifted = load(values, row, at, EDGE) + load(bias, 0, at, EDGE)
            store(values, row, at, EDGE, keep_where(shifted, shifted))
    if rate:
        _thin(values.reshape(-1)[start * columns : stop * columns], rate, seed, start * columns)


@kernel
def activate_backward(
    errors: np.ndarray, outputs: np.ndarray, rate: float, out: np.ndarray, bias: np.ndarray
) -> None:
    """Carry `errors` back through `activate` into `out`, and add their column sums to `bias`."""
    scale = 1 / (1 - rate)
    for row in range(len(errors)):
        for at in range(0, errors.shape[1], LANES):
            passed = keep_where(load(errors, row, at, EDGE) * scale, load(outputs, row, at, EDGE))
            store(out, row, at, EDGE, passed)
            store(bias, 0, at, EDGE, load(bias, 0, at, EDGE) + passed)


@kernel
def normalize(start: int, stop: int, values: np.ndarray, out: np.ndarray, scales: np.ndarray) -> None:
    """Scale each row to a root mean square of one."""
    columns = values.shape[1]
    for row in range(start, stop):
        squares = zeros(LANES)
        for at in range(0, columns, LANES):
            part = load(values, row, at, EDGE)
            squares = fma(part, part, squares)
        scale = scales[row] = np.float32(1) / np.sqrt(total(squares) / np.float32(columns) + np.float32(1e-5))
        for at in range(0, columns, LANES):
            store(out, row, at, EDGE, load(values, row, at, EDGE) * scale)


@kernel
def normalize_backward(
    start: int, stop: int, errors: np.ndarray, outputs: np.ndarray, scales: np.ndarray, add_to: np.ndarray
) -> None:
    columns = errors.shape[1]
    for row in range(start, stop):
        overlaps = zeros(LANES)
        for at in range(0, columns, LANES):
            overlaps = fma(load(errors, row, at, EDGE), load(outputs, row, at, EDGE), overlaps)
        overlap = total(overlaps) / np.float32(-columns)
        for at in range(0, columns, LANES):
            passed = fma(load(outputs, row, at, EDGE), overlap, load(errors, row, at, EDGE))
            store(add_to, row, at, EDGE, fma(passed, scales[row], load(add_to, row, at, EDGE)))


@kernel
def adam(
    start: int, stop: int, weights: np.ndarray, gradient: np.ndarray, means: np.ndarray, squares: np.ndarray,
    average: np.ndarray, step: int, rate: float, decay: float, blend: float,
) -> None:  # fmt: skip
    """Take an Adam step on rows of 16 weights, move `average` toward them, and clear the gradient."""
    stride, scale = rate / (1 - 0.9**step), 1 / np.sqrt(1 - 0.999**step)
    for row in range(start, stop):
        weight = load(weights, row, 0, LANES)
        slope = flush(fma(weight, decay, load(gradient, row, 0, LANES)), 1e-15)
        mean = flush(fma(load(means, row, 0, LANES), 0.9, slope * 0.1), 1e-20)
        square = fma(load(squares, row, 0, LANES), 0.999, slope * slope * 0.001)
        weight = flush(weight - mean * stride / fma(sqrt(square), scale, 1e-8), 1e-12)
        store(means, row, 0, LANES, mean)
        store(squares, row, 0, LANES, square)
        store(weights, row, 0, LANES, weight)
        store(
            average,
            row,
            0,
            LANES,
            flush(fma(load(average, row, 0, LANES) - weight, 1 - blend, weight), 1e-12),
        )
        store(gradient, row, 0, LANES, zeros(LANES))
