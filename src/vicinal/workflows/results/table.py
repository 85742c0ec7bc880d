"""The predictions table."""

import numpy as np
import polars as pl

from vicinal.graph import Graph
from vicinal.graph.tables import NODE_NAME, named_apart
from vicinal.objectives.base import Objective


def predictions_table(
    objective: Objective, graph: Graph, proba: np.ndarray, predicted: np.ndarray
) -> pl.DataFrame:
    """Return a row a node: its id, its label, whether that was given, and the objective's own columns."""
    labels = graph.labelling
    keys = graph.cases.keys.head(graph.n_nodes) if graph.cases else pl.DataFrame()
    own = [
        *(keys if keys.width else [graph.ids]),
        objective.label_column(labels, predicted),
        pl.Series("given", labels.is_known),
    ]
    names = [column for column in graph.set_aside if column.name == NODE_NAME]
    return named_apart([*own, *objective.further_columns(graph, proba, predicted), *names])
