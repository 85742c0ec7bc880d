"""Second-order random walks (Grover and Leskovec 2016), by rejection sampling."""

import numpy as np

from vicinal.kernels.hashing import uniform
from vicinal.kernels.simd import helper, kernel

END = -1  # fills the rest of a walk that met a dead end


@helper
def _last_at_most(values: np.ndarray, low: int, high: int, limit: float) -> int:
    """Return the last position in [low, high) of sorted `values` that is at most `limit`, else `low`."""
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if values[middle] <= limit else (low, middle)
    return low


@helper
def _entry(indptr: np.ndarray, indices: np.ndarray, source: int, target: int) -> int:
    """Return where the edge is stored, or -1."""
    low, high = np.int64(indptr[source]), np.int64(indptr[source + 1])
    found = _last_at_most(indices, low, high, target)
    return found if low < high and indices[found] == target else -1


@kernel
def fill_walks(
    indptr: np.ndarray,
    indices: np.ndarray,
    running: np.ndarray,
    p: float,
    q: float,
    seeds: np.ndarray,
    walks: np.ndarray,
) -> None:
    """Continue each row of `walks` from its first node, on the random stream of its own seed.

    `running` is the running total of the edge weights, from zero. An edge's weight is divided by `p` if it
    leads back, and by `q` if it leads to a node that the last one has no edge to. The way back is drawn
    exactly and the others by rejection, so a step takes O(max(q, 1/q) log degree) whatever `p` is.
    """
    bound = max(1.0, 1.0 / q)
    for row in range(len(walks)):
        draws, previous, node = 0, np.int64(END), np.int64(walks[row, 0])
        walks[row, 1:] = END
        for step in range(1, walks.shape[1]):
            low, high = np.int64(indptr[node]), np.int64(indptr[node + 1])
            if low == high:
                break
            back = _entry(indptr, indices, node, previous)
            back_weight = running[back + 1] - running[back] if back >= 0 else 0.0
            onward = bound * (running[high] - running[low] - back_weight)
            while True:
                draws += 2
                draw = uniform(seeds[row], draws) * (onward + back_weight / p)
                if draw >= onward and back >= 0:
                    chosen = previous
                    break
                point = running[low] + draw / bound
                if back >= 0 and point >= running[back]:
                    point += back_weight
                chosen = np.int64(indices[_last_at_most(running, low, high, point)])
                if step == 1 or q == 1:
                    break
                bias = 1.0 if _entry(indptr, indices, previous, chosen) >= 0 else 1.0 / q
                if uniform(seeds[row], draws + 1) * bound < bias:
                    break
            walks[row, step] = chosen
            previous, node = node, chosen
