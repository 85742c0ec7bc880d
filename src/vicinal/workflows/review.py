"""Given labels that look wrong, and nodes worth labelling next."""

from typing import Any

import numpy as np
import polars as pl

from vicinal.errors import InputError
from vicinal.explain.evidence import neighbour_labels_in_words
from vicinal.explain.suggestions import worth_labelling
from vicinal.graph import Graph
from vicinal.graph.labels import UNKNOWN
from vicinal.objectives.columns import probability_columns
from vicinal.scoring.held_out import HeldOut
from vicinal.workflows.predict import predict
from vicinal.workflows.results.result import Result
from vicinal.workflows.results.table import named_apart

CONTRADICTED, WORTH_LABELLING = "contradicted", "worth labelling"


def review(nodes: Any, edges: Any = None, *, suggest: int = 50, **options: Any) -> pl.DataFrame:
    """Return the given labels that out-of-fold predictions contradict, most suspect first, and then
    `suggest` varied unlabelled nodes that are most worth labelling.

    `options` are those of `predict`: the label column, the model, the seed and so on.
    docs/review.md describes the table.
    """
    if suggest < 0:
        raise InputError(f"suggest is a number of nodes, and cannot be {suggest}. Use 0 for no suggestions.")
    return review_table(cross_checked(nodes, edges, **options), suggest)


def cross_checked(nodes: Any, edges: Any = None, **options: Any) -> Result:
    """Return the result of a `predict` that holds every label out once."""
    return predict(nodes, edges, estimate=False, every_label=True, **options)


def review_table(result: Result, suggest: int = 50) -> pl.DataFrame:
    """Return the table of `review` for a result of `cross_checked`, without training again."""
    graph, held_out = result.graph, _out_of_fold(result)
    scores = _suspicion(held_out)
    rows = np.argsort(-scores, kind="stable")
    rows = rows[scores[rows] > 0.5]
    batch = worth_labelling(graph, result.proba, suggest)
    return _table(
        graph,
        np.concatenate([held_out.nodes[rows], batch]),
        np.vstack([held_out.proba[rows], result.proba[batch]]),
        pl.Series("suspicion", scores[rows]).extend_constant(None, len(batch)),
    )


def suspicion(result: Result) -> np.ndarray:
    """Return how strongly each node's given label is contradicted, from 0 to 1, in the nodes' order.

    Above one half, another class is likelier. It is NaN for a node that has no label, or whose label was
    never held out.
    """
    held_out = _out_of_fold(result)
    scores = np.full(result.graph.n_nodes, np.nan)
    scores[held_out.nodes] = _suspicion(held_out)
    return scores


def _out_of_fold(result: Result) -> HeldOut:
    held_out = result.predictor.model.held_out_
    if held_out is None:
        return HeldOut.none(result.graph.labels, result.proba)
    labels = result.graph.labels
    if held_out.nodes.max() >= len(labels) or (labels[held_out.nodes] != held_out.labels).any():
        raise InputError("The model of this result was trained on another graph. Run review on this one.")
    return held_out


def _suspicion(held_out: HeldOut) -> np.ndarray:
    """Return the likeliest other class's share of the probability that it and the given class have."""
    given = np.arange(len(held_out.labels)), held_out.labels
    others = held_out.proba.copy()
    others[given] = 0
    rival = others.max(axis=1)
    return rival / (rival + held_out.proba[given])


def _table(graph: Graph, nodes: np.ndarray, proba: np.ndarray, scores: pl.Series) -> pl.DataFrame:
    labels = pl.Series(graph.labels[nodes])
    columns = [
        graph.ids.gather(nodes),
        graph.classes.gather(labels.replace(UNKNOWN, None)),
        pl.Series("reason", np.where(labels == UNKNOWN, WORTH_LABELLING, CONTRADICTED), pl.String),
        scores,
        graph.classes.gather(proba.argmax(axis=1)).alias("likeliest"),
        pl.Series("confidence", proba.max(axis=1)),
        pl.Series("neighbours", graph.degrees[nodes]),
        neighbour_labels_in_words(graph, nodes).alias("neighbour_labels"),
        *probability_columns(graph.classes, proba),
    ]
    return named_apart(columns)
