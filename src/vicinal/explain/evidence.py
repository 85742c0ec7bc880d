"""What speaks for and against a node's label."""

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from vicinal.explain.clues import only, rows_of
from vicinal.graph import Graph
from vicinal.graph.excerpts import without_edges
from vicinal.graph.labels import UNKNOWN

_MOST_SHARERS = 25  # a row that more are linked to, such as a merchant, makes no neighbours of them


def _is_shared_by_few(graph: Graph) -> np.ndarray:
    """Flag the rows of other tables that are linked to a few of the labelled table's."""
    sharers = np.bincount(
        graph.adjacency.indices[: graph.adjacency.indptr[graph.n_rows]], minlength=graph.n_nodes
    )
    return (np.arange(graph.n_nodes) >= graph.n_rows) & (sharers > 1) & (sharers <= _MOST_SHARERS)


def without_busy_things(graph: Graph) -> Graph:
    """Keep the links to rows of other tables that a few nodes share, unless that leaves too little to see."""
    things = graph.n_rows + np.flatnonzero(~_is_shared_by_few(graph)[graph.n_rows :])
    rows, others = graph.adjacency[things].nonzero()
    pruned = without_edges(graph, things[rows], others) if len(rows) else graph
    return pruned if np.count_nonzero(pruned.degrees[: graph.n_rows]) > graph.n_rows / 10 else graph


def neighbours(graph: Graph, nodes: np.ndarray) -> csr_array:
    """Return (nodes, all nodes): 1 for each row that is linked, or shares a rare row of another table."""
    links = graph.adjacency[nodes].sign()
    if not graph.context:
        return links
    near = (links + only(links, _is_shared_by_few(graph)[links.indices]) @ graph.adjacency).sign()
    return only(near, (near.indices < graph.n_rows) & (near.indices != nodes[rows_of(near)]))


def neighbour_labels(graph: Graph, nodes: np.ndarray) -> pl.DataFrame:
    """Count the given labels among the neighbours of `nodes`.

    Return `row` (a position in `nodes`), class `code` and `count`: by row, the commonest class first.
    """
    rows, others = neighbours(graph, nodes).tocoo().coords
    values = graph.labels[others]
    if values.ndim == 2:
        entries, values = np.nonzero(values > 0)
        rows = rows[entries]
    # Positives have one name.
    return (
        pl.DataFrame({"row": rows, "code": np.minimum(values, len(graph.classes) - 1)})
        .filter(pl.col("code") != UNKNOWN)
        .group_by("row", "code")
        .len("count")
        .sort("row", "count", "code", descending=[False, True, False])
    )


def neighbour_labels_in_words(graph: Graph, nodes: np.ndarray) -> pl.Series:
    """Return a text such as "theory (3), systems (1)" for each node; null if no neighbour has a label."""
    if graph.labels.dtype.kind == "f":
        links, known = neighbours(graph, nodes), graph.labelling.is_known
        pairs = zip(links @ np.where(known, graph.labels, 0), (links @ known).astype(int), strict=True)
        return pl.Series(
            [f"mean {total / count:.4g} ({count})" if count else None for total, count in pairs],
            dtype=pl.String,
        )
    counts = neighbour_labels(graph, nodes)
    texts = (
        counts.with_columns(name=graph.classes.cast(pl.String).gather(counts["code"]))
        .group_by("row", maintain_order=True)
        .agg(text=pl.format("{} ({})", "name", "count").str.join(", "))
    )
    return pl.repeat(None, len(nodes), dtype=pl.String, eager=True).scatter(texts["row"], texts["text"])
