"""Given labels that look wrong, and nodes worth labelling next."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from vicinal.errors import InputError
from vicinal.explain.evidence import neighbour_labels_in_words, neighbours
from vicinal.explain.suggestions import worth_labelling
from vicinal.graph.excerpts import own_rows
from vicinal.graph.tables import named_apart
from vicinal.scoring.held_out import HeldOut
from vicinal.workflows.explain import keys_of
from vicinal.workflows.output import takes_output
from vicinal.workflows.predict import predict
from vicinal.workflows.results.result import Result

CONTRADICTED, WORTH_LABELLING = "contradicted", "worth labelling"


@takes_output
def review(nodes: Any, edges: Any = None, *, suggest: int = 50, **options: Any) -> pl.DataFrame:
    """Return the given labels that out-of-fold predictions contradict, most suspect first, and then
    `suggest` varied unlabelled nodes that are most worth labelling.

    `options` are those of `predict`: the label column, the model, the seed and so on.
    docs/decisions.md describes the table.
    """
    if suggest < 0:
        raise InputError(f"suggest is a number of nodes, and cannot be {suggest}. Use 0 for no suggestions.")
    return review_table(cross_checked(nodes, edges, **options), suggest)


def cross_checked(nodes: Any, edges: Any = None, **options: Any) -> Result:
    """Return the result of a `predict` that holds every label out once."""
    return predict(nodes, edges, estimate=False, every_label=True, **options)


def review_table(result: Result, suggest: int = 50) -> pl.DataFrame:
    """Return the table of `review` for a result of `cross_checked`, without training again."""
    graph, held_out = own_rows(result.graph), _out_of_fold(result)
    objective = result.predictor.objective
    scores = objective.suspicion(graph, held_out, result.proba)
    rows = np.argsort(-scores, kind="stable")
    rows = rows[scores[rows] > 0.5]
    batch = worth_labelling(result.graph, result.proba, objective.doubt(graph, result.proba), suggest)
    suspects, proba = held_out.nodes[rows], result.proba.copy()
    proba[suspects] = held_out.proba[rows]
    return _table(result, suspects, batch, proba, scores[rows])


def suspicion(result: Result) -> np.ndarray:
    """Return how strongly each node's given label is contradicted, from 0 to 1, in the nodes' order.

    Above one half it is listed: for classes, another is then likelier. It is NaN for a node that has no
    label, or whose label was never held out.
    """
    held_out = _out_of_fold(result)
    scores = np.full(result.graph.n_rows, np.nan)
    scores[held_out.nodes] = result.predictor.objective.suspicion(
        own_rows(result.graph), held_out, result.proba
    )
    return scores


def _out_of_fold(result: Result) -> HeldOut:
    if result.summary["parts"]:
        raise InputError("A review needs the whole graph in memory, and this one was kept in parts.")
    held_out = result.predictor.model.held_out_
    if held_out is None:
        return HeldOut.none(result.graph.labels, result.proba)
    labels = result.graph.labelling
    if held_out.nodes.max() < len(labels.values):
        rows = labels.is_known[held_out.nodes] | (not result.predictor.objective.lacks_negatives)
        nodes, values = held_out.nodes[rows], held_out.labels[rows]
        if (labels.values[nodes] == values).all():
            return replace(held_out, nodes=nodes, labels=values, proba=held_out.proba[rows])
    raise InputError("The model of this result was trained on another graph. Run review on this one.")


def _table(
    result: Result, suspects: np.ndarray, batch: np.ndarray, proba: np.ndarray, scores: np.ndarray
) -> pl.DataFrame:
    graph, nodes, predictor = own_rows(result.graph), np.concatenate([suspects, batch]), result.predictor
    # A review shows the most probable class, whichever one the decision rule would pick.
    objective = predictor.model.objective_ if predictor.objective.cells == "name" else predictor.objective
    likeliest = objective.decide(proba)
    further = [
        column.gather(nodes) for column in objective.further_columns(graph.hide(suspects), proba, likeliest)
    ]
    per_name = [column for column in further if column.name.startswith("p_")]
    columns = [
        *keys_of(result)[nodes],
        objective.label_column(graph.labelling, graph.labels[suspects]).extend_constant(None, len(batch)),
        pl.Series("reason", [CONTRADICTED] * len(suspects) + [WORTH_LABELLING] * len(batch), pl.String),
        pl.Series("suspicion", scores, pl.Float64).extend_constant(None, len(batch)),
        objective.label_column(graph.labelling, likeliest[nodes]).alias("likeliest"),
        *further[: len(further) - len(per_name)],
        pl.Series("neighbours", np.diff(neighbours(result.graph, nodes).indptr)),
        neighbour_labels_in_words(result.graph, nodes).alias("neighbour_labels"),
        *per_name,
    ]
    return named_apart(columns)
