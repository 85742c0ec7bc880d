"""A node's neighbours as a sequence: random orders, PageRank orders, and SwapAug."""

import numpy as np

from vicinal import runtime
from vicinal.features.operators import mean_adjacency
from vicinal.graph import Graph
from vicinal.graph.store import Stored
from vicinal.kernels.lstm_arrays import Sequences
from vicinal.kernels.pagerank import neighbor_pagerank
from vicinal.kernels.sequences import shuffle_neighbors, swap_neighbors
from vicinal.kernels.threads import spread

ORDERS = ("random", "ppr-ascending", "ppr-descending")
_RESTART, _TOLERANCE = 0.15, 1e-4
_PAGERANK_ROWS = 20_000  # Ctrl-C is heard only between blocks


def neighbor_sequences(
    graph: Graph, targets: np.ndarray, order: str, limit: int | None, seed: int
) -> Sequences:
    """Return a sequence for each target, of up to `limit` neighbours: a random or the top-ranked ones."""
    indptr = graph.adjacency.indptr
    counts = indptr[targets + 1] - indptr[targets]
    counts = counts if limit is None else np.minimum(counts, limit)
    targets, offsets = targets.astype(np.int64), _offsets(counts)
    if order == "random":
        entries = np.empty(offsets[-1], indptr.dtype)
        shuffle_neighbors(indptr, targets, offsets, entries, seed)
        return Sequences(targets, offsets, entries)
    ranks = _counting_up(offsets)
    if order == "ppr-ascending":
        ranks = np.repeat(counts, counts) - 1 - ranks
    ranked = _entries_by_pagerank(graph)
    return Sequences(targets, offsets, ranked[np.repeat(indptr[targets], counts) + ranks])


def swap_augment(
    graph: Graph, sequences: Sequences, labels: np.ndarray, rng: np.random.Generator
) -> tuple[Sequences, np.ndarray]:
    """Return as many sequences and labels as were given, but with even classes (the paper's Algorithm 2).

    Every class is topped up to the largest with copies that take some neighbours from another of its
    members, and a sample is drawn from the whole. Only the copies that are drawn get built.
    """
    by_class = np.argsort(labels, kind="stable")
    _, starts, sizes = np.unique(labels[by_class], return_index=True, return_counts=True)
    group, rank = np.divmod(rng.choice(len(sizes) * sizes.max(), len(labels), replace=False), sizes.max())
    copied = rank >= sizes[group]
    bases = by_class[starts[group] + np.where(copied, rng.integers(sizes[group]), rank)]
    donors = np.where(copied, by_class[starts[group] + rng.integers(sizes[group])], -1)
    counts = np.diff(sequences.offsets)[bases]
    offsets = _offsets(counts)
    entries = sequences.entries[np.repeat(sequences.offsets[bases], counts) + _counting_up(offsets)]
    mixed = Sequences(sequences.targets[bases], offsets, entries)
    swap_neighbors(graph.adjacency.indices, sequences, mixed, donors, int(rng.integers(2**31)))
    return mixed, labels[bases]


def pagerank_scores(graph: Graph, tolerance: float = _TOLERANCE) -> np.ndarray:
    """Return, for each entry (i, j) of the adjacency, j's PageRank for walks that restart at i."""
    steps = mean_adjacency(graph)
    scores = np.empty(steps.nnz, np.float32)

    def score_rows(start: int, stop: int, first: int) -> None:
        neighbor_pagerank(
            first + start, first + stop, steps.indptr, steps.indices, steps.data, _RESTART, tolerance, scores
        )

    for first in range(0, graph.n_nodes, _PAGERANK_ROWS):
        runtime.checkpoint()
        rows = min(_PAGERANK_ROWS, graph.n_nodes - first)
        spread(score_rows, rows, rows / tolerance, first)
    return scores


@Stored
def _entries_by_pagerank(graph: Graph) -> np.ndarray:
    rows = np.repeat(np.arange(graph.n_nodes), graph.degrees)
    return np.lexsort((-pagerank_scores(graph), rows)).astype(graph.adjacency.indptr.dtype)


def _offsets(counts: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def _counting_up(offsets: np.ndarray) -> np.ndarray:
    """Return each element's place in its own run."""
    return np.arange(offsets[-1]) - np.repeat(offsets[:-1], np.diff(offsets))
