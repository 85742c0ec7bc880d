"""Personalised PageRank by local pushes (Andersen, Chung and Lang 2006)."""

import numpy as np

from vicinal.kernels.simd import kernel


@kernel
def neighbor_pagerank(
    start: int,
    stop: int,
    indptr: np.ndarray,
    indices: np.ndarray,
    steps: np.ndarray,
    restart: float,
    tolerance: float,
    scores: np.ndarray,
) -> None:
    """Set scores[entry (i, j)] to j's PageRank for walks that restart at i, for rows i in [start, stop).

    `steps` holds the walk's transition probabilities. A node is pushed while its residue is above
    `tolerance` times its degree, so a row costs its degree plus at most 1 / (restart * tolerance).
    """
    nodes = len(indptr) - 1
    rank, residue = np.zeros(nodes), np.zeros(nodes)
    reached, queue = np.empty(nodes, np.int64), np.empty(nodes + 1, np.int64)
    for source in range(start, stop):
        reached[0] = queue[0] = source
        residue[source], count, head, tail = 1.0, 1, 0, 1
        while head != tail:
            node, head = queue[head], (head + 1) % len(queue)
            mass, residue[node] = residue[node], 0.0
            rank[node] += restart * mass
            for entry in range(indptr[node], indptr[node + 1]):
                other, share = indices[entry], (1 - restart) * mass * steps[entry]
                if share > 0 and residue[other] == 0 and rank[other] == 0:
                    reached[count] = other
                    count += 1
                limit = tolerance * (indptr[other + 1] - indptr[other])
                if residue[other] <= limit < residue[other] + share:
                    queue[tail], tail = other, (tail + 1) % len(queue)
                residue[other] += share
        for entry in range(indptr[source], indptr[source + 1]):
            scores[entry] = rank[indices[entry]] + restart * residue[indices[entry]]
        for at in range(count):
            rank[reached[at]] = residue[reached[at]] = 0.0
