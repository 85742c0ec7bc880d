"""Summaries of what surrounds each node, as columns for a model that sees no edges."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.sparse import csr_array, vstack

from vicinal import runtime
from vicinal.features.edges import EdgeProfile, neighbor_means
from vicinal.features.encoder import Encoder
from vicinal.features.operators import mean_adjacency, normalized_adjacency, row_normalized
from vicinal.features.reduction import Reduction, features_of, reduced
from vicinal.features.structure import extremes
from vicinal.graph import Graph
from vicinal.graph.labels import Labels
from vicinal.graph.parts import everywhere, unweighted_adjacency, view, whole_labels, worked_out
from vicinal.graph.store import NetworkWide
from vicinal.kernels.products import product
from vicinal.objectives.base import Objective
from vicinal.runtime.parted import by_rows, side_by_side
from vicinal.scoring.splitters import Splitter

_MOST_COLUMNS_FOR_EXTREMES = 16
_MOST_READ = 64  # in parts: the neighbours whose words stand for all, while a model is trained
_GROUPS = 7
_REACH = (2, 4)


@NetworkWide
def feature_means(graph: Graph, encoder: Encoder, compaction: Reduction | None, hops: int) -> np.ndarray:
    """Return the dense features, averaged over each node's neighbours `hops` times."""
    if not hops:
        return everywhere(graph, lambda part: features_of(part, encoder, compaction).dense)
    return product(mean_adjacency(graph), feature_means(graph, encoder, compaction, hops - 1))


@NetworkWide
def network_words(graph: Graph, encoder: Encoder) -> csr_array:
    """Return the sparse features."""
    return everywhere(graph, lambda part: encoder.transform(part).sparse)


def neighbors_words(graph: Graph, encoder: Encoder, nodes: np.ndarray) -> list[csr_array]:
    """Return the factors of the mean of these nodes' neighbours' sparse features."""
    if graph.window is None:
        return [mean_adjacency(graph)[nodes], encoder.transform(graph).sparse]
    if not len(nodes):
        return [encoder.transform(graph).sparse[nodes]]
    network, (own, places) = graph.window.network, np.unique(graph.window.nodes[nodes], return_inverse=True)
    links = (network.links(own[batch], _MOST_READ) for batch in network.batches(own, _MOST_READ))
    means = [row_normalized(tile.adjacency) @ network_words(graph, encoder)[others] for tile, others in links]
    return [vstack(means, format="csr")[places]]


@NetworkWide
def attribute_summaries(
    graph: Graph, encoder: Encoder, reduction: Reduction, profile: EdgeProfile, hops: int
) -> list[np.ndarray]:
    """Return the features' means at each distance up to `hops`, and narrow blocks' extremes one hop out."""
    everyone, *kinds = neighbor_means(graph, profile)
    dense = [feature_means(graph, encoder, None, hop) for hop in range(hops + 1)]
    blocks = [(dense, encoder.transform(graph).dense.shape[1])]
    if width := reduction.components.shape[1]:
        words = [everywhere(graph, lambda part: reduced(part, encoder, reduction))]
        for _ in range(hops):
            runtime.checkpoint()
            words.append(product(everyone, words[-1]))
        blocks.append((words, width))
    summaries = []
    for (block, *means), width in blocks:
        summaries += [product(kind, block) for kind in kinds]
        summaries += [extremes(graph, block)] if width <= _MOST_COLUMNS_FOR_EXTREMES else []
        summaries += means
    return summaries


def label_summaries(
    graph: Graph,
    profile: EdgeProfile,
    objective: Objective,
    prior: np.ndarray,
    seed: int,
    nodes: np.ndarray | slice = slice(None),
) -> np.ndarray:
    """Return sums and means of `Objective.signal` near each of the graph's nodes. See `blind_to_own`."""
    signal = by_rows(objective.signal, whole_labels(graph), prior)

    def near() -> np.ndarray:
        counts = product(unweighted_adjacency(graph), signal)
        means = (by_rows(shares, product(mean, signal), 1e-3) for mean in neighbor_means(graph, profile))
        return side_by_side(counts, by_rows(shares, counts, 1), *means)

    def far(shown: Graph, scale: float, rows: np.ndarray | slice) -> np.ndarray:
        diffused = partial(_diffused, shown, as_shown(signal, graph, shown, scale))
        reached = worked_out(shown, ("far labels", objective, prior, scale), diffused)
        return np.hstack([shares(view(graph, sums)[rows], 0.02) for sums in reached])

    beside = view(graph, worked_out(graph, ("near labels", objective, prior, profile), near))[:]
    return np.hstack([beside, blind_to_own(graph, far, seed, nodes)])


def blind_to_own(
    graph: Graph,
    columns: Callable[[Graph, float, np.ndarray | slice], np.ndarray],
    seed: int,
    nodes: np.ndarray | slice,
) -> np.ndarray:
    """Return `columns(graph, scale, rows)` for every row, such that none depends on its own node's label.

    Past one hop a label could return to its node, so the labelled nodes are dealt into groups. Each group's
    rows are computed with that group hidden, and the other labels scaled up to make up for it. Only the rows
    of `nodes` are sure to be.
    """
    far, count, share = columns(graph, 1.0, slice(None)), _GROUPS, 1.0
    if window := graph.window:
        if not window.leads:  # a given label is not predicted
            return far
        share = window.had_labels.sum() / max(window.network.n_known, 1)
        count, seed = max(2, int(np.ceil(share * _GROUPS))), 0  # so that models share the work
    wanted = np.zeros(graph.n_nodes, bool)
    wanted[nodes] = True
    groups = Splitter(graph.known, 0 * graph.known).parts(count, np.random.default_rng(seed))
    for hidden in (group for group in groups if wanted[group].any()):
        runtime.checkpoint()
        far[hidden] = columns(graph.hide(hidden), count / (count - share), hidden)
    return far


def as_shown(signal: np.ndarray, graph: Graph, shown: Graph, scale: float) -> np.ndarray:
    """Return the graph's `signal` times `scale`, with zeros for the nodes whose labels `shown` hides."""

    def scaled(own: np.ndarray, labels: Labels, left: Labels) -> np.ndarray:
        return own * (np.float32(scale) * (labels.is_known == left.is_known))[:, None]

    return by_rows(scaled, signal, whole_labels(graph), whole_labels(shown))


def _diffused(graph: Graph, signal: np.ndarray) -> list[np.ndarray]:
    reached = []
    for hop in range(1, max(_REACH) + 1):
        signal = product(normalized_adjacency(graph), signal)
        if hop in _REACH:
            reached.append(signal)
    return reached


def shares(sums: np.ndarray, smoothing: float) -> np.ndarray:
    return sums[:, :-1] / (sums[:, -1:] + np.float32(smoothing))
