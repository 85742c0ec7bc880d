"""In a network that is kept in parts, bringing nodes together with the neighbours that an LSTM reads."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from vicinal.features.encoder import Encoder
from vicinal.features.matrix import Features
from vicinal.features.neighborhoods import feature_means, network_words
from vicinal.features.reduction import Reduction
from vicinal.graph import Graph
from vicinal.graph.parts import view, with_neighbors
from vicinal.graph.store import NetworkWide, Stored
from vicinal.models.base import Task

_MOST_STEPS = 1000  # of a hub. The LSTM has forgotten the first long before the last.
_BATCHES_TAUGHT, _OF_EACH_CLASS = 2, 8


def halos(graph: Graph, rows: np.ndarray, max_neighbors: int | None) -> Iterator[tuple[Graph, np.ndarray]]:
    """Yield a graph in which to read each batch of these sorted rows, and their positions in it."""
    if graph.window is None:
        yield graph, rows
        return
    most, unlabelled = _most(max_neighbors), graph.hide(graph.known)
    for batch in graph.window.network.batches(graph.window.nodes[rows], most):
        yield with_neighbors(unlabelled, rows[batch], most), np.arange(len(rows[batch]))


def task_in_halo(task: Task, max_neighbors: int | None) -> Task:
    """Return the task for as many of its labelled nodes as fit in memory with their neighbours."""
    graph, most = task.graph, _most(max_neighbors)
    if graph.window is None:
        return task
    rare, others = task.objective.splitter(graph.labelling).take(_OF_EACH_CLASS, task.rng)[::-1]
    rows = np.r_[rare, task.rng.permutation(np.r_[others, task.validation])]
    steps = np.cumsum(np.minimum(graph.degrees[rows], most) + 1)
    rows = np.sort(rows[steps <= _BATCHES_TAUGHT * graph.window.network.most_entries])
    is_kept = np.isin(task.validation, rows)
    return replace(
        task,
        graph=with_neighbors(graph, rows, most),
        validation=np.searchsorted(rows, task.validation[is_kept]),
        validation_labels=task.validation_labels[is_kept],
    )


@Stored
def features_in_halo(graph: Graph, encoder: Encoder, compaction: Reduction | None) -> Features:
    dense, *words = (view(graph, block)[:] for block in network_features(graph, encoder, compaction))
    sparse = words[0] if words else csr_array((graph.n_nodes, 0), dtype=np.float32)
    sparse.indices, sparse.indptr = sparse.indices.astype(np.int32), sparse.indptr.astype(np.int32)
    return Features(dense, sparse, ())


@NetworkWide
def network_features(graph: Graph, encoder: Encoder, compaction: Reduction | None) -> list:
    """Return the dense block, and the sparse one if there is one."""
    has_words = not compaction and any(coder.sparse for coder in encoder.coders)
    words = [network_words(graph, encoder)] if has_words else []
    return [feature_means(graph, encoder, compaction, 0), *words]


def _most(max_neighbors: int | None) -> int:
    """An even spread of at most twice as many has at least as many."""
    return min(2 * (max_neighbors or _MOST_STEPS), _MOST_STEPS)
