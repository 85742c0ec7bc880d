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
    values = graph.labels[neighbours]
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
        links, known = graph.adjacency[nodes].sign(), graph.labelling.is_known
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
