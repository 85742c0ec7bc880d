"""How near to labels a node lies, and the blocks of labelled nodes that keep held-out ones as far."""

from typing import Any

import numpy as np
from scipy.sparse import coo_array, csr_array

from vicinal.graph import Graph
from vicinal.graph.parts import Network, whole_labels
from vicinal.runtime.parted import by_rows

_STEPS = 2  # a bipartite graph needs two to come back to the labelled side
_WALKS, _FEWEST_EACH, _MOST_EACH = 200_000, 2, 32
_LEAST_BLOCKS = 20  # four to a fold
_MOST_ROUNDS = 60


def walks_from(graph: Graph, nodes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Walk at random from each node. Return (steps + 1, nodes, walks) positions in the network."""
    starts = graph.window.nodes[nodes] if graph.window else nodes
    path = [np.repeat(starts[:, None], np.clip(_WALKS // len(nodes), _FEWEST_EACH, _MOST_EACH), axis=1)]
    for _ in range(_STEPS if graph.n_edges else 0):
        lots = rng.random(path[-1].shape)
        path.append(
            _step_in_parts(graph.window.network, path[-1], lots)
            if graph.window
            else _step(graph.adjacency, path[-1], lots)
        )
    return np.array(path)


def labels_met(walks: np.ndarray, owners: Any) -> np.ndarray:
    """Return (nodes, walks): the group of the first label that each walk meets, or -1.

    `owners` holds each labelled node's group, and -1 for the other nodes. A walk passes by its own group.
    """
    own, *later = owners[walks.ravel()].reshape(walks.shape)
    met = np.full(own.shape, -1)
    for found in later:
        met = np.where((met < 0) & (found != own), found, met)
    return met


def owners_of(graph: Graph, groups: Any) -> Any:
    """Return the `groups` of the network's labelled nodes, and -1 for the rest.

    In memory there is a code for each labelled node; in parts, for each node.
    """
    if graph.window:
        return by_rows(lambda labels, own: np.where(labels.is_known, own, -1), whole_labels(graph), groups)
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
            labels_met(walks_from(graph, graph.known[linked], rng), owners_of(graph, groups)),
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


def _step(links: csr_array, at: np.ndarray, lots: np.ndarray) -> np.ndarray:
    """Return the column of the entry that `lots` choose in each of these rows; or the row, if it has none."""
    starts = links.indptr[at]
    degrees = links.indptr[at + 1] - starts
    entries = np.minimum(starts + (lots * degrees).astype(np.int64), links.nnz - 1)
    return np.where(degrees > 0, links.indices[entries], at)


def _step_in_parts(network: Network, at: np.ndarray, lots: np.ndarray) -> np.ndarray:
    """Every node here has a neighbour."""
    (nodes, rows), reached = np.unique(at, return_inverse=True), np.empty_like(at)
    for batch in network.batches(nodes, _MOST_EACH):
        tile, neighbors = network.links(nodes[batch], _MOST_EACH)
        is_own = ((batch.start <= rows) & (rows < batch.stop)).reshape(at.shape)
        reached[is_own] = neighbors[
            _step(tile.adjacency, rows.reshape(at.shape)[is_own] - batch.start, lots[is_own])
        ]
    return reached


def _running_totals(values: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Return the cumulative sums of `values`, apart for each key."""
    order = np.argsort(keys, kind="stable")
    sums, totals = np.cumsum(values[order]), np.empty_like(values)
    totals[order] = sums - (sums - values[order])[np.searchsorted(keys[order], keys[order])]
    return totals
