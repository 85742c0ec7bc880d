"""The predictions table."""

from collections.abc import Collection

import numpy as np
import polars as pl

from vicinal.graph import UNKNOWN, Graph


def predictions_table(
    graph: Graph, proba: np.ndarray, predicted: np.ndarray, candidates: np.ndarray | None = None
) -> pl.DataFrame:
    """Return a row a node. A given label is kept, with probability 1 and as the only candidate.

    `predicted` holds class codes, and `candidates` (nodes, classes) flags.
    """
    given = graph.labels != UNKNOWN
    certain = graph.one_hot_labels()
    shown = np.where(given[:, None], certain, proba)
    added = [
        pl.Series("given", given),
        pl.Series("confidence", shown[np.arange(graph.n_nodes), predicted]),
        *(pl.Series(f"p_{name}", shown[:, code]) for code, name in enumerate(graph.classes.cast(pl.String))),
    ]
    if candidates is not None:
        added.append(_lists_of(graph.classes, np.where(given[:, None], certain > 0, candidates)))
    columns = {graph.ids.name: graph.ids}
    for column in (graph.classes.gather(predicted), *added):
        columns[free_name(column.name, columns)] = column
    return pl.DataFrame(columns)


def free_name(name: str, taken: Collection[str]) -> str:
    """Return `name`, with underscores after it if the user's own columns have taken it."""
    while name in taken:
        name += "_"
    return name


def _lists_of(classes: pl.Series, flags: np.ndarray) -> pl.Series:
    rows, codes = np.nonzero(flags)
    pairs = pl.DataFrame({"row": rows, "candidates": classes.gather(codes)})
    return pairs.group_by("row", maintain_order=True).agg("candidates")["candidates"]
