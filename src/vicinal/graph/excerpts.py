"""Small parts of a large graph, to draw or to experiment on."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from vicinal.graph import Graph
from vicinal.graph.adjacency import entries_of
from vicinal.graph.database import Events

# For each walk: how many steps may find no new node, before it starts again elsewhere.
_PATIENCES = (300,) * 10 + (100, 50, 25, 12) * 2
_COST_OF_A_START = 3  # a restart counts as much as a class's count being off by this many nodes


def typical_sample(graph: Graph, classes: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Return the sorted positions of `size` linked nodes, or of the whole graph if it is no larger.

    Of several random walks, it is the one that best keeps the graph's mix of `classes` in few pieces.
    """
    if graph.n_nodes <= size:
        return np.arange(graph.n_nodes)
    degrees = graph.degrees
    linked = np.flatnonzero(degrees)
    if len(linked) <= size:
        return linked
    expected = np.bincount(classes) * size / len(classes)
    walks = [_walk(graph, degrees, linked, size, patience, rng) for patience in _PATIENCES]
    costs = [
        np.abs(np.bincount(classes[nodes], minlength=len(expected)) - expected).sum()
        + _COST_OF_A_START * starts
        for nodes, starts in walks
    ]
    return walks[np.argmin(costs)][0]


def _walk(
    graph: Graph, degrees: np.ndarray, linked: np.ndarray, size: int, patience: int, rng: np.random.Generator
) -> tuple[np.ndarray, int]:
    """Walk until `size` nodes are met; return them, and the number of places where the walk started."""
    adjacency, node, starts, idle = graph.adjacency, rng.choice(linked), 1, 0
    met = {node}
    while len(met) < size:
        if idle > patience:
            node, starts = rng.choice(linked), starts + 1
        else:
            neighbour = adjacency.indices[adjacency.indptr[node] + rng.integers(degrees[node])]
            # The Metropolis rule, without which hubs would fill the sample.
            if rng.random() < degrees[node] / degrees[neighbour]:
                node = neighbour
        idle = idle + 1 if node in met else 0
        met.add(node)
    return np.array(sorted(met)), starts


def surroundings(graph: Graph, centres: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Return the sorted positions of `centres` and of the nodes fewest links from them, up to `size`."""
    reached = np.zeros(graph.n_nodes, bool)
    ring, room = centres, size
    while len(ring):
        reached[ring] = True
        room -= len(ring)
        if room <= 0:
            break
        beyond = np.unique(graph.adjacency[ring].indices)
        ring = rng.permutation(beyond[~reached[beyond]])[:room]
    return np.flatnonzero(reached)


def subgraph(graph: Graph, nodes: np.ndarray) -> Graph:
    """Return the graph of the nodes at these sorted positions, with the edges among them."""
    rows = graph.adjacency[nodes]
    # Find each kept entry's position in the whole adjacency, to look up its direction and type.
    shifts = np.repeat(graph.adjacency.indptr[nodes] - rows.indptr[:-1], np.diff(rows.indptr))
    entries = csr_array((shifts + np.arange(rows.nnz), rows.indices, rows.indptr), rows.shape)[:, nodes].data
    return graph.with_entries(
        rows[:, nodes],
        entries,
        ids=graph.ids[nodes],
        labelling=graph.labelling.of(nodes),
        attributes=graph.attributes[nodes] if graph.attributes.width else graph.attributes,
        matrix=None if graph.matrix is None else graph.matrix[nodes],
        set_aside=pl.DataFrame(),
        node_tables=(),
        edge_records=(),
        database=None,
        cases=None,
        events=graph.events and partial(_events_among, graph.events, nodes),
        context=int((nodes >= graph.n_rows).sum()),
    )


def own_rows(graph: Graph) -> Graph:
    """Return the part of the graph that is predicted: all but its context."""
    if not graph.context:
        return graph
    rows = subgraph(replace(graph, attributes=pl.DataFrame()), np.arange(graph.n_rows))
    return replace(
        rows, database=graph.database, cases=graph.cases, set_aside=graph.set_aside.head(graph.n_rows)
    )


def _events_among(
    events: Callable[..., Events], nodes: np.ndarray, rows: np.ndarray, *options: object
) -> Events:
    return events(nodes[rows], *options)


def without_edges(graph: Graph, sources: np.ndarray, targets: np.ndarray) -> Graph:
    """Return the graph without the edges between these pairs of neighbours."""
    links = graph.adjacency
    kept = np.ones(links.nnz, bool)
    kept[entries_of(links, np.r_[sources, targets], np.r_[targets, sources])] = False
    starts = np.r_[0, np.cumsum(kept)][links.indptr].astype(links.indptr.dtype)
    return graph.with_entries(csr_array((links.data[kept], links.indices[kept], starts), links.shape), kept)
