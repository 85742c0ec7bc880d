"""How near to labels a node lies, and the blocks of labelled nodes that keep held-out ones as far."""

import numpy as np
from scipy.sparse import coo_array

from vicinal.graph import Graph

_STEPS = 2  # a bipartite graph needs two to come back to the labelled side
_WALKS, _FEWEST_EACH, _MOST_EACH = 200_000, 2, 32
_LEAST_BLOCKS = 20  # four to a fold
_MOST_ROUNDS = 60


def labels_met(graph: Graph, nodes: np.ndarray, owners: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Walk at random from each node; return (nodes, walks): the group of the first label met, or -1.

    `owners` holds each labelled node's group, and -1 for the other nodes. A walk passes by its own group.
    """
    links, degrees = graph.adjacency, np.diff(graph.adjacency.indptr)
    at = np.repeat(nodes[:, None], np.clip(_WALKS // len(nodes), _FEWEST_EACH, _MOST_EACH), axis=1)
    own, met = owners[at], np.full(at.shape, -1)
    for _ in range(_STEPS if links.nnz else 0):
        entries = links.indptr[at] + (rng.random(at.shape) * degrees[at]).astype(np.int64)
        at = np.where(degrees[at] > 0, links.indices[np.minimum(entries, links.nnz - 1)], at)
        met = np.where((met < 0) & (owners[at] != own), owners[at], met)
    return met


def owners_of(graph: Graph, groups: np.ndarray) -> np.ndarray:
    """Spread a code for each labelled node over all the nodes, with -1 for the rest."""
    owners = np.full(graph.n_nodes, -1)
    owners[graph.known] = groups
    return owners


def blocks(graph: Graph, groups: np.ndarray, exposure: float, rng: np.random.Generator) -> np.ndarray:
    """Merge near `groups` of the labelled nodes, until only this share of their walks meet another group.

    In each round half of the groups, drawn at random, join the one that they meet most for its size.
    """
    linked, largest = graph.degrees[graph.known] > 0, len(groups) / _LEAST_BLOCKS
    for _ in range(_MOST_ROUNDS):
        met, sizes = (
            labels_met(graph, graph.known[linked], owners_of(graph, groups), rng),
            np.bincount(groups),
        )
        if (excess := (met >= 0).sum() - exposure * met.size) <= 0:
            break
        starts = np.broadcast_to(groups[linked, None], met.shape)[met >= 0]
        meetings = coo_array((np.ones(len(starts)), (starts, met[met >= 0])), shape=(len(sizes),) * 2)
        pairs = (meetings + meetings.T).tocoo()
        fits, stays = sizes[pairs.row] + sizes[pairs.col] <= largest, rng.random(len(sizes)) < 0.5
        if not fits.any():
            break
        guests, hosts, walks = (
            part[fits & ~stays[pairs.row] & stays[pairs.col]] for part in (pairs.row, pairs.col, pairs.data)
        )
        order = np.argsort(-walks / sizes[guests] / sizes[hosts], kind="stable")
        order = order[np.sort(np.unique(guests[order], return_index=True)[1])]
        order = order[sizes[hosts[order]] + _running_totals(sizes[guests[order]], hosts[order]) <= largest]
        order = order[np.cumsum(walks[order]) - walks[order] < excess]
        merged = np.arange(len(sizes))
        merged[guests[order]] = hosts[order]
        groups = np.unique(merged[groups], return_inverse=True)[1]
    return groups


def _running_totals(values: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Return the cumulative sums of `values`, apart for each key."""
    order = np.argsort(keys, kind="stable")
    sums, totals = np.cumsum(values[order]), np.empty_like(values)
    totals[order] = sums - (sums - values[order])[np.searchsorted(keys[order], keys[order])]
    return totals
