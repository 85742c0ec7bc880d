"""The unlabelled nodes that an estimate is for, and those of which nothing can be known."""

import numpy as np
import polars as pl
from scipy.sparse.csgraph import connected_components, dijkstra

from vicinal.graph import Graph

_BEYOND_CHANCE = 10  # a kind of node is not missed by chance where this many of its labels were due


def to_predict(graph: Graph) -> np.ndarray:
    """Return the unlabelled nodes, less those of a kind that is never labelled, such as users' products.

    A kind is another table's rows, a side of a bipartite graph, or nodes that have no attributes and no
    link to one another.
    """
    is_known, wanted = graph.labelling.is_known, ~graph.labelling.is_known
    if graph.cases and graph.cases.asked is not None and graph.moments is None:
        return np.flatnonzero(wanted[: graph.n_rows] & graph.cases.asked)
    if graph.context or graph.window:
        return np.flatnonzero(wanted[: graph.n_rows])
    for kind in (_far_side(graph), _bare_kind(graph)):
        if (wanted & ~kind).any() and kind.sum() * is_known.mean() >= _BEYOND_CHANCE:
            wanted &= ~kind
    return np.flatnonzero(wanted)


def beside_known(graph: Graph, count: int) -> int:
    """Return a `count` of unlabelled nodes as if a window had sampled them as it did the labelled."""
    if graph.cases and (whole := graph.cases.whole) and whole.n_labels:
        return round(len(graph.known) * (whole.n_nodes - whole.n_known) / whole.n_labels)
    if graph.window is None or not graph.labelled_share:
        return count
    return round(len(graph.known) * (1 / graph.labelled_share - 1))


def lacks_attributes(graph: Graph, columns: list[str] | None = None) -> np.ndarray:
    """Return which nodes have no value in any of these attribute columns, or in any at all."""
    if columns and not graph.attributes[columns[0]].null_count():  # spares a table of thousands of words
        return np.zeros(graph.n_nodes, bool)
    table = (
        graph.attributes if columns is None else pl.DataFrame([graph.attributes[name] for name in columns])
    )
    bare = np.full(graph.n_nodes, graph.matrix is None or not graph.matrix.shape[1])
    if not table.width or min(table.null_count().row(0)) == 0:
        return bare & (not table.width)
    return bare & table.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy()


def unreached(graph: Graph, columns: list[str]) -> np.ndarray:
    """Return which nodes lie in a component that has no label, and no value in these attribute columns."""
    blank = lacks_attributes(graph, columns) & ~graph.labelling.is_known
    if graph.window or not blank.any():  # a window does not show the components
        return blank & (graph.degrees == 0)
    components = _components(graph)
    return np.bincount(components, ~blank)[components] == 0


def _components(graph: Graph) -> np.ndarray:
    # The adjacency is symmetric, so these are the plain components, found without a transposed copy.
    return connected_components(graph.adjacency, connection="strong")[1]


def _far_side(graph: Graph) -> np.ndarray:
    """Return the nodes an odd number of steps from the labels, if every edge has one end among them."""
    nobody = np.zeros(graph.n_nodes, bool)
    if not graph.n_edges or _are_linked(graph, graph.labelling.is_known):
        return nobody
    steps = dijkstra(graph.adjacency, indices=graph.known, unweighted=True, min_only=True)
    odd, even = (np.nan_to_num(steps, posinf=0.5) % 2 == parity for parity in (1, 0))
    # A component's first label lies on one side whatever the graph, so only the others are evidence.
    agreeing = len(graph.known) - len(np.unique(_components(graph)[graph.known]))
    is_bipartite = agreeing >= _BEYOND_CHANCE and not _are_linked(graph, odd) and not _are_linked(graph, even)
    return odd if is_bipartite else nobody


def _bare_kind(graph: Graph) -> np.ndarray:
    bare = lacks_attributes(graph)
    return bare & (graph.degrees[bare].any() and not bare[graph.known].any() and not _are_linked(graph, bare))


def _are_linked(graph: Graph, among: np.ndarray) -> bool:
    return bool((graph.adjacency @ among.astype(np.float32))[among].any())
