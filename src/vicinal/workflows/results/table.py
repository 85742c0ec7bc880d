"""The predictions table."""

from collections.abc import Collection, Iterable

import numpy as np
import polars as pl

from vicinal.graph import Graph
from vicinal.graph.labels import UNKNOWN


def predictions_table(
    graph: Graph, proba: np.ndarray, predicted: np.ndarray, candidates: np.ndarray | None = None
) -> pl.DataFrame:
    """Return a row a node. A given label is kept, with probability 1 and as the only candidate.

    `predicted` holds class codes, and `candidates` (nodes, classes) flags.
    """
    given = graph.labels != UNKNOWN
    certain = graph.one_hot_labels()
    shown = np.where(given[:, None], certain, proba)
    columns = [
        graph.ids,
        graph.classes.gather(predicted),
        pl.Series("given", given),
        pl.Series("confidence", shown[np.arange(graph.n_nodes), predicted]),
        *probability_columns(graph.classes, shown),
    ]
    if candidates is not None:
        columns.append(_lists_of(graph.classes, np.where(given[:, None], certain > 0, candidates)))
    return named_apart(columns)


def probability_columns(classes: pl.Series, proba: np.ndarray) -> list[pl.Series]:
    return [pl.Series(f"p_{name}", proba[:, code]) for code, name in enumerate(classes.cast(pl.String))]


def named_apart(columns: Iterable[pl.Series]) -> pl.DataFrame:
    """Return a table of `columns`. Of two with one name, the earlier keeps it."""
    named: dict[str, pl.Series] = {}
    for column in columns:
        named[free_name(column.name, named)] = column
    return pl.DataFrame(named)


def free_name(name: str, taken: Collection[str]) -> str:
    """Return `name`, with underscores after it if the user's own columns have taken it."""
    while name in taken:
        name += "_"
    return name


def _lists_of(classes: pl.Series, flags: np.ndarray) -> pl.Series:
    rows, codes = np.nonzero(flags)
    pairs = pl.DataFrame({"row": rows, "candidates": classes.gather(codes)})
    return pairs.group_by("row", maintain_order=True).agg("candidates")["candidates"]
