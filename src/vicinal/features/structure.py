"""The shape of the network around each node."""

from functools import partial

import numpy as np
from scipy.sparse import csr_array

from vicinal.features.edges import EdgeProfile, neighbor_means
from vicinal.features.operators import by_row, counts, sums
from vicinal.graph import Graph
from vicinal.graph.parts import Network, whole_adjacency, whole_degrees
from vicinal.graph.store import NetworkWide
from vicinal.kernels.neighborhoods import (
    PAIRS,
    core_numbers,
    neighbor_extremes,
    sampled_clustering,
    sampled_pairs,
)
from vicinal.kernels.products import product
from vicinal.kernels.threads import spread
from vicinal.runtime.parted import Parted, by_rows, for_parts, saved, side_by_side

_MOST_ROUNDS = 50  # in parts; only along a long chain does a core number take more to settle


@NetworkWide
def structure(graph: Graph, profile: EdgeProfile) -> np.ndarray:
    """Return degrees, core numbers, clustering and centrality, and the neighbours' means of those."""
    adjacency, degrees, (mean, *kinds) = (
        whole_adjacency(graph),
        whole_degrees(graph),
        neighbor_means(graph, profile),
    )
    cores, clustering = _cohesion(graph) if profile.cohesion else [by_rows(np.zeros_like, degrees)] * 2
    strengths = saved(by_row(adjacency, sums))
    if graph.window:  # the adjacency is symmetric, so this sums the columns of `mean`
        centrality = product(adjacency, by_rows(lambda own: (own > 0) / np.maximum(own, 1e-30), strengths))
    else:
        centrality = mean.sum(axis=0)
    sizes = (
        by_rows(np.log1p, each)
        for each in (degrees, cores, strengths, *(by_row(kind, counts) for kind in kinds))
    )
    own = saved(by_rows(lambda block: block.astype(np.float32), side_by_side(*sizes, clustering, centrality)))
    near = product(mean, own)
    return side_by_side(
        own, near, product(mean, by_rows(_first, near)), extremes(graph, by_rows(_first, own))
    )


def extremes(graph: Graph, values: np.ndarray) -> np.ndarray:
    """Return each column's least and greatest value among a node's neighbours; its own if it has none."""
    if graph.window:
        return Parted(
            graph.window.network.division, partial(_extremes_in_part, graph.window.network, saved(values))
        )  # type: ignore[return-value]
    return _extremes(graph.adjacency, values, np.hstack([values, values], dtype=np.float32))


def _extremes_in_part(network: Network, values: Parted, part: int) -> np.ndarray:
    own = values.part(part)
    found, is_met = np.hstack([own, own], dtype=np.float32), np.zeros(len(own), bool)
    for other, tile in network.adjacency.tiles_of(part):
        new = _extremes(tile.adjacency, values.part(other), found.copy())
        for half, choose, known in zip(
            np.hsplit(new, 2), (np.minimum, np.maximum), np.hsplit(found, 2), strict=True
        ):
            choose(half, known, out=half, where=is_met[:, None])
        found, is_met = new, is_met | (counts(tile.adjacency) > 0)
    return found


def _extremes(links: csr_array, values: np.ndarray, out: np.ndarray) -> np.ndarray:
    arguments = (links.indptr, links.indices, np.array(values, np.float32, order="C"), out)
    spread(neighbor_extremes, len(out), links.nnz * values.shape[1], *arguments, offsets=links.indptr)
    return out


def _first(block: np.ndarray) -> np.ndarray:
    return block[:, :1]


@NetworkWide
def _cohesion(graph: Graph) -> list:
    """Return the core numbers and the clustering coefficients."""
    if graph.window:
        network = graph.window.network
        return [_cores_in_parts(network), Parted(network.division, partial(_clustering_in_part, network))]
    links, size = graph.adjacency, graph.n_nodes
    cores, clustering = np.empty(size, np.int64), np.empty(size, np.float32)
    core_numbers(links.indptr, links.indices, np.argsort(graph.degrees, kind="stable"), cores)
    spread(sampled_clustering, size, 200 * size, links.indptr, links.indices, clustering)
    return [cores, clustering]


def _cores_in_parts(network: Network) -> Parted:
    """Start from the degrees, and take the h-index of the neighbours' values until none changes."""
    cores = network.degrees
    for _ in range(_MOST_ROUNDS):
        last, cores = cores, Parted(network.division, partial(_h_indices, network, cores)).saved()
        if all(for_parts(np.array_equal, last, cores)):
            break
    return cores


def _h_indices(network: Network, values: Parted, part: int) -> np.ndarray:
    nodes, found = network.division.nodes(part), []
    for batch in network.batches(nodes):
        tile, neighbors = network.links(nodes[batch])
        offsets, rows = tile.adjacency.indptr, tile.adjacency.tocoo().row.astype(np.int64)
        falling = (rows << 32) - np.sort((rows << 32) - values[neighbors][tile.adjacency.indices])
        found.append(np.bincount(rows, falling > np.arange(len(rows)) - offsets[rows], len(offsets) - 1))
    return np.concatenate(found).astype(np.int32)


def _clustering_in_part(network: Network, part: int) -> np.ndarray:
    nodes, found = network.division.nodes(part), []
    for batch in network.batches(nodes, cost=4):
        tile, neighbors = network.links(nodes[batch])
        degrees = counts(tile.adjacency).astype(np.int64)
        sizes = np.minimum(degrees * (degrees - 1), PAIRS)
        pairs = np.empty((2, sizes.sum()), np.int32)
        links = tile.adjacency
        links = csr_array((links.data, neighbors[links.indices], links.indptr), (len(sizes), network.n_nodes))
        sampled_pairs(nodes[batch], links.indptr, links.sorted_indices().indices, pairs)
        owners = np.repeat(np.arange(len(sizes)), sizes)
        found.append(
            np.bincount(owners, network.adjacency.are_linked(*pairs), len(sizes)) / np.maximum(sizes, 1)
        )
    return np.concatenate(found)
