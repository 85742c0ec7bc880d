"""Cutting held-out nodes' edges, so that they can stand for nodes that have few neighbours."""

from dataclasses import dataclass

import numpy as np

from vicinal.graph import Graph
from vicinal.graph.excerpts import without_edges
from vicinal.graph.store import Stored

_MOST_STRETCH = 3  # labelled nodes of a degree may stand for up to this many times their own share
_LEAST_LACK = 0.02


def lacking_degrees(labelled: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return those of the `wanted` degrees, in order, for which too few `labelled` ones can stand.

    Degrees are compared in ranges that double. Only low ones count, since no edge can be added.
    """
    wanted = np.sort(wanted)
    own, ranges = (np.frexp(degrees)[1] for degrees in (labelled, wanted))
    supply = _MOST_STRETCH * np.bincount(own, minlength=ranges.max() + 1) * len(wanted) / len(labelled)
    lacking = np.clip(1 - supply[ranges] / np.bincount(ranges)[ranges], 0, 1) * (wanted < np.median(labelled))
    lacking[wanted < labelled.min()] = 1
    picked = wanted[np.diff(np.floor(np.cumsum(lacking)), prepend=0) > 0]
    return picked if len(picked) >= _LEAST_LACK * len(wanted) else picked[:0]


@dataclass(frozen=True, eq=False)
class Cut:
    """The `degrees` that these `nodes` are to be left with."""

    nodes: np.ndarray
    degrees: np.ndarray

    @staticmethod
    def of(
        graph: Graph, fold: np.ndarray, lacking: np.ndarray, share: float, rng: np.random.Generator
    ) -> "Cut":
        """Give a random `share` of the fold the `lacking` degrees, rank for rank."""
        nodes = rng.permutation(fold)[: round(share * len(fold))]
        nodes = nodes[np.argsort(graph.degrees[nodes], kind="stable")]
        return Cut(
            nodes, lacking[((np.arange(len(nodes)) + 0.5) * len(lacking) // max(len(nodes), 1)).astype(int)]
        )


@Stored
def thinned(graph: Graph, cut: Cut) -> Graph:
    """Return the graph, without labels, in which the nodes of `cut` have lost edges at random."""
    links, degrees = graph.adjacency, graph.degrees
    is_cut, allowed = np.zeros(graph.n_nodes, bool), degrees.copy()
    is_cut[cut.nodes], allowed[cut.nodes] = True, cut.degrees
    entries = np.flatnonzero(np.repeat(is_cut, degrees))
    rows, columns = np.searchsorted(links.indptr, entries, "right") - 1, links.indices[entries]
    # Both ends rank an edge by the same lot, so two nodes that are cut tend to keep the same edges.
    lots = np.random.default_rng(0).random(graph.n_nodes)
    order = np.lexsort(((lots[rows] + lots[columns]) % 1, rows))
    lost = order[entries - links.indptr[rows] >= allowed[rows]]
    return without_edges(graph.hide(graph.known), rows[lost], columns[lost])
