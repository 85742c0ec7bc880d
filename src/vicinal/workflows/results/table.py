"""The predictions table."""

from collections.abc import Collection, Iterable

import numpy as np
import polars as pl

from vicinal.graph import Graph
from vicinal.graph.tables import NODE_NAME
from vicinal.objectives.base import Objective


def predictions_table(
    objective: Objective, graph: Graph, proba: np.ndarray, predicted: np.ndarray
) -> pl.DataFrame:
    """Return a row a node: its id, its label, whether that was given, and the objective's own columns."""
    labels = graph.labelling
    own = [graph.ids, objective.label_column(labels, predicted), pl.Series("given", labels.is_known)]
    names = [column for column in graph.set_aside if column.name == NODE_NAME]
    return named_apart([*own, *objective.further_columns(graph, proba, predicted), *names])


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
