"""What speaks for and against a node's label."""

import numpy as np
import polars as pl

from vicinal.graph import Graph
from vicinal.graph.labels import UNKNOWN


def neighbour_labels(graph: Graph, nodes: np.ndarray) -> pl.DataFrame:
    """Count the given labels among the neighbours of `nodes`.

    Return `row` (a position in `nodes`), class `code` and `count`: by row, the commonest class first.
    """
    rows, neighbours = graph.adjacency[nodes].tocoo().coords
    return (
        pl.DataFrame({"row": rows, "code": graph.labels[neighbours]})
        .filter(pl.col("code") != UNKNOWN)
        .group_by("row", "code")
        .len("count")
        .sort("row", "count", "code", descending=[False, True, False])
    )


def neighbour_labels_in_words(graph: Graph, nodes: np.ndarray) -> pl.Series:
    """Return a text such as "theory (3), systems (1)" for each node; null if no neighbour has a label."""
    counts = neighbour_labels(graph, nodes)
    texts = (
        counts.with_columns(name=graph.classes.cast(pl.String).gather(counts["code"]))
        .group_by("row", maintain_order=True)
        .agg(text=pl.format("{} ({})", "name", "count").str.join(", "))
    )
    return pl.repeat(None, len(nodes), dtype=pl.String, eager=True).scatter(texts["row"], texts["text"])
