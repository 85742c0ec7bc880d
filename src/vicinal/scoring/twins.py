"""Records that were entered more than once: equal attributes, and nearly the same neighbours."""

import numpy as np
import polars as pl
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from vicinal.graph import Graph

_LEAST_OVERLAP = 0.6  # Jaccard's, between two nodes' neighbours
_MOST_COPIES = 8  # more nodes than this are a common type, such as a hub's leaves
_RARE = 3  # attributes that no more nodes than this have can tell twins by themselves
_ORDERS = 3
_MOST_CELLS = 10_000_000  # of a ready-made matrix, read at once


def twin_groups(graph: Graph, nodes: np.ndarray) -> np.ndarray:
    """Return a code for each of `nodes`, which its twins among them share."""
    rows = graph.adjacency[nodes]
    links = csr_array((np.ones(rows.nnz, np.float32), rows.indices, rows.indptr), shape=rows.shape)
    _, records, counts = np.unique(_digests(graph, nodes), return_inverse=True, return_counts=True)
    degrees, is_rare, pairs = np.diff(links.indptr), counts[records] <= _RARE, []
    if counts.max() == 1:
        return np.arange(len(nodes))
    # Sorted by their least neighbour under a random order, nodes with like neighbours lie side by side.
    ranks = np.random.default_rng(0).random((_ORDERS, graph.n_nodes))
    least = np.zeros((_ORDERS, len(nodes)))
    for turn, rank in enumerate(ranks):
        least[turn, degrees > 0] = np.minimum.reduceat(rank[links.indices], links.indptr[:-1][degrees > 0])
    for turn in range(_ORDERS):
        order = np.lexsort((links @ ranks[0], *np.roll(least, turn, axis=0), records))
        equal = records[order[:-1]] == records[order[1:]]
        first, second = order[:-1][equal], order[1:][equal]
        shared = (links[first] * links[second]).sum(axis=1)
        alike = shared >= _LEAST_OVERLAP * (degrees[first] + degrees[second] - shared)
        pairs.append(np.stack([first, second])[:, alike | is_rare[first]])
    ends = np.hstack(pairs)
    groups = connected_components(coo_array((np.ones(ends.shape[1]), ends), shape=(len(nodes),) * 2))[1]
    is_common = np.bincount(groups)[groups] > _MOST_COPIES
    return np.unique(np.where(is_common, -1 - np.arange(len(nodes)), groups), return_inverse=True)[1]


def _digests(graph: Graph, nodes: np.ndarray) -> np.ndarray:
    """Return a number for each node, which those with equal attributes share."""
    digests = np.zeros(len(nodes), np.uint64)
    if graph.attributes.width:
        table = graph.attributes[nodes]
        # A column that no two nodes share, such as a record's number, would hide every twin.
        repeating = [column for column in table if column.n_unique() < len(nodes)]
        digests += pl.DataFrame(repeating or table).hash_rows().to_numpy()
    if graph.matrix is not None and graph.matrix.shape[1]:
        weights = np.random.default_rng(0).random(graph.matrix.shape[1])
        chunks = np.array_split(nodes, 1 + len(nodes) * graph.matrix.shape[1] // _MOST_CELLS)
        digests += np.concatenate([(graph.matrix[rows] * weights).sum(axis=1) for rows in chunks]).view(
            np.uint64
        )
    return digests
