"""The predictions table."""

import numpy as np
import polars as pl

from vicinal.graph import Graph
from vicinal.graph.tables import NODE_NAME, named_apart
from vicinal.objectives.base import Objective
from vicinal.persistence.predictor import Predictor


def answered(
    predictor: Predictor, graph: Graph, proba: np.ndarray, moments: np.ndarray | None
) -> tuple[pl.DataFrame, np.ndarray]:
    """Return the table, and each node's value. A row at an early moment is answered as it would have been."""
    table, predicted = _answered_by(predictor.objective, graph, proba)
    if moments is None:
        return table, predicted
    numbers = np.searchsorted([end for end, _ in predictor.earlier], moments[: graph.n_nodes], "right")
    for number, (_, objective) in enumerate(predictor.earlier):
        if (is_own := (numbers == number) & ~graph.labelling.is_known).any():
            then, values = _answered_by(objective, graph, proba)
            table = table.with_columns(
                column.zip_with(pl.Series(is_own), table[column.name])
                for column in then
                if column.name in table.columns
            )
            predicted[is_own] = values[is_own]
    return table, predicted


def _answered_by(objective: Objective, graph: Graph, proba: np.ndarray) -> tuple[pl.DataFrame, np.ndarray]:
    predicted = objective.decide(proba)
    predicted[graph.known] = graph.labels[graph.known]
    return predictions_table(objective, graph, proba, predicted), predicted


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
