"""Measures of each node's surroundings, in time linear in the edges."""

import numpy as np

from vicinal.kernels.hashing import below
from vicinal.kernels.simd import helper, kernel

PAIRS = 64


@kernel
def neighbor_extremes(
    start: int, stop: int, indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, out: np.ndarray
) -> None:
    """Write each column's least and greatest value among a node's neighbours, if it has any."""
    columns = values.shape[1]
    for node in range(start, stop):
        for column in range(columns if indptr[node + 1] > indptr[node] else 0):
            least = greatest = values[indices[indptr[node]], column]
            for entry in range(indptr[node], indptr[node + 1]):
                value = values[indices[entry], column]
                least, greatest = min(least, value), max(greatest, value)
            out[node, column], out[node, columns + column] = least, greatest


@helper
def _pair(node: int, degree: int, number: int) -> tuple[int, int]:
    """Return the places of two of a node's neighbours: each pair in turn, or a draw if there are many."""
    exact = degree * (degree - 1) <= PAIRS
    one = number % degree if exact else below(node, 2 * number, degree)
    gap = number // degree if exact else below(node, 2 * number + 1, degree - 1)
    return one, (one + 1 + gap) % degree


@kernel
def sampled_pairs(nodes: np.ndarray, indptr: np.ndarray, indices: np.ndarray, out: np.ndarray) -> None:
    """Write as columns the pairs that `sampled_clustering` tests, given the rows of these `nodes` alone."""
    filled = 0
    for row, node in enumerate(nodes):
        first, degree = indptr[row], int(indptr[row + 1] - indptr[row])
        for pair in range(min(degree * (degree - 1), PAIRS)):
            one, other = _pair(node, degree, pair)
            out[0, filled], out[1, filled] = indices[first + one], indices[first + other]
            filled += 1


@kernel
def sampled_clustering(
    start: int, stop: int, indptr: np.ndarray, indices: np.ndarray, out: np.ndarray
) -> None:
    """Write the share of a node's pairs of neighbours that are linked, from a sample if there are many."""
    for node in range(start, stop):
        first, degree = indptr[node], int(indptr[node + 1] - indptr[node])
        pairs, linked = min(degree * (degree - 1), PAIRS), 0
        for pair in range(pairs):
            one, other = _pair(node, degree, pair)
            source, target = indices[first + one], indices[first + other]
            low, high = np.int64(indptr[source]), np.int64(indptr[source + 1])
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if indices[middle] <= target else (low, middle)
            linked += indices[low] == target
        out[node] = linked / max(pairs, 1)


@kernel
def core_numbers(indptr: np.ndarray, indices: np.ndarray, queue: np.ndarray, cores: np.ndarray) -> None:
    """Peel nodes in order of remaining degree (Batagelj and Zaversnik 2003), from a `queue` sorted by it."""
    places, starts = np.empty(len(queue), np.int64), np.empty(len(queue), np.int64)
    for place in range(len(queue) - 1, -1, -1):
        node = queue[place]
        cores[node] = indptr[node + 1] - indptr[node]
        places[node] = starts[cores[node]] = place
    for node in queue:
        for other in indices[indptr[node] : indptr[node + 1]]:
            if cores[other] > cores[node]:
                front = starts[cores[other]]
                displaced = queue[front]
                queue[front], queue[places[other]] = other, displaced
                places[displaced] = places[other]
                places[other] = front
                starts[cores[other]] += 1
                cores[other] -= 1
                if cores[queue[front - 1]] != cores[other]:
                    starts[cores[other]] = front
