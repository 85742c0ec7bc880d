"""Summaries of what surrounds each node, as columns for a model that sees no edges."""

from collections.abc import Callable
from functools import partial

import numpy as np

from vicinal import runtime
from vicinal.features.edges import EdgeProfile, neighbor_means
from vicinal.features.encoder import Encoder
from vicinal.features.operators import normalized_adjacency, with_values
from vicinal.features.reduction import Reduction, reduced
from vicinal.graph import Graph
from vicinal.graph.store import Stored
from vicinal.kernels.neighborhoods import core_numbers, neighbor_extremes, sampled_clustering
from vicinal.kernels.products import product
from vicinal.kernels.threads import spread
from vicinal.scoring.splitters import Splitter

_MOST_COLUMNS_FOR_EXTREMES = 16
_GROUPS = 7
_REACH = (2, 4)


@Stored
def attribute_summaries(
    graph: Graph, encoder: Encoder, reduction: Reduction, profile: EdgeProfile, hops: int
) -> list[np.ndarray]:
    """Return the features' means at each distance up to `hops`, and narrow blocks' extremes one hop out."""
    everyone, *kinds = neighbor_means(graph, profile)
    summaries = []
    for block in (encoder.transform(graph).dense, reduced(graph, encoder, reduction)):
        summaries += [product(kind, block) for kind in kinds]
        if block.shape[1] <= _MOST_COLUMNS_FOR_EXTREMES:
            summaries.append(_extremes(graph, block))
        for _ in range(hops):
            runtime.checkpoint()
            block = product(everyone, block)
            summaries.append(block)
    return summaries


@Stored
def structure(graph: Graph, profile: EdgeProfile) -> np.ndarray:
    """Return degrees, core numbers, clustering and centrality, and the neighbours' means of those."""
    adjacency, (mean, *kinds) = graph.adjacency, neighbor_means(graph, profile)
    cores, clustering = np.empty(graph.n_nodes, np.int64), np.empty(graph.n_nodes, np.float32)
    core_numbers(adjacency.indptr, adjacency.indices, np.argsort(graph.degrees, kind="stable"), cores)
    spread(
        sampled_clustering,
        graph.n_nodes,
        200 * graph.n_nodes,
        adjacency.indptr,
        adjacency.indices,
        clustering,
    )
    counts = [graph.degrees, cores, adjacency.sum(axis=1), *(np.diff(kind.indptr) for kind in kinds)]
    own = np.column_stack([*map(np.log1p, counts), clustering, mean.sum(axis=0)]).astype(np.float32)
    near = product(mean, own)
    return np.hstack([own, near, product(mean, near[:, :1]), _extremes(graph, own[:, :1])])


def label_summaries(
    graph: Graph, profile: EdgeProfile, signal: np.ndarray, seed: int, nodes: np.ndarray | slice = slice(None)
) -> np.ndarray:
    """Return sums and means of `Objective.signal` near each node. See `blind_to_own`."""
    counts = product(with_values(graph.adjacency, np.ones(graph.adjacency.nnz)), signal)
    near = [
        counts,
        shares(counts, 1),
        *(shares(product(mean, signal), 1e-3) for mean in neighbor_means(graph, profile)),
    ]
    return np.hstack([*near, blind_to_own(graph, partial(_diffused, graph), signal, seed, nodes)])


def blind_to_own(
    graph: Graph,
    columns: Callable[[np.ndarray, np.ndarray | slice], np.ndarray],
    signal: np.ndarray,
    seed: int,
    nodes: np.ndarray | slice,
) -> np.ndarray:
    """Return `columns(signal, rows)` for every row, such that none depends on its own node's label.

    Past one hop a label could return to its node, so the labelled nodes are dealt into groups, and each
    group's rows are computed with that group hidden. Only the rows of `nodes` are sure to be.
    """
    far = columns(signal, slice(None))
    wanted = np.zeros(graph.n_nodes, bool)
    wanted[nodes] = True
    groups = Splitter(graph.known, 0 * graph.known).parts(_GROUPS, np.random.default_rng(seed))
    for hidden in (group for group in groups if wanted[group].any()):
        runtime.checkpoint()
        others = signal * np.float32(_GROUPS / (_GROUPS - 1))
        others[hidden] = 0
        far[hidden] = columns(others, hidden)
    return far


def _diffused(graph: Graph, signal: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    reached = []
    for hop in range(1, max(_REACH) + 1):
        signal = product(normalized_adjacency(graph), signal)
        if hop in _REACH:
            reached.append(shares(signal[rows], 0.02))
    return np.hstack(reached)


def shares(sums: np.ndarray, smoothing: float) -> np.ndarray:
    return sums[:, :-1] / (sums[:, -1:] + np.float32(smoothing))


def _extremes(graph: Graph, values: np.ndarray) -> np.ndarray:
    out, adjacency = np.empty((graph.n_nodes, 2 * values.shape[1]), np.float32), graph.adjacency
    arguments = (adjacency.indptr, adjacency.indices, np.array(values, np.float32, order="C"), out)
    spread(
        neighbor_extremes,
        graph.n_nodes,
        adjacency.nnz * values.shape[1],
        *arguments,
        offsets=adjacency.indptr,
    )
    return out
