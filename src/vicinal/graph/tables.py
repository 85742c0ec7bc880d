"""What a graph is a view of: a table for each kind of node, and the edge records as they were read."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

NODE_NAME = "node name"  # the set-aside column of names, such as yEd draws, that go with the predictions


@dataclass(frozen=True, eq=False)
class NodeTable:
    """The nodes of one kind: their own ids, each one's position in the graph, and their columns."""

    kind: str
    ids: pl.Series
    nodes: np.ndarray
    columns: pl.DataFrame = field(default_factory=pl.DataFrame)


@dataclass(frozen=True, eq=False)
class EdgeRecords:
    """A row a record, unmerged, between positions in the graph. A type may be null.

    `read_columns` reads the records' other columns, which cost nothing until then.
    """

    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None = None
    types: pl.Series | None = None
    read_columns: Callable[[], pl.DataFrame] = pl.DataFrame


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
