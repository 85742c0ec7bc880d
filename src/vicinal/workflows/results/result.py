"""What `predict` and `apply` return."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from vicinal.graph import Graph
from vicinal.graph.labels import UNKNOWN
from vicinal.models.ensemble.held_out import HeldOut
from vicinal.persistence.predictor import Predictor
from vicinal.text import printable
from vicinal.workflows.results import wording
from vicinal.workflows.results.estimate import Trial
from vicinal.workflows.results.summary import summarize
from vicinal.workflows.results.table import predictions_table

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    """A graph's predicted labels, and how good they are.

    Attributes:
        predictions: a row a node: its id and label, `given`, `confidence`, and `p_<class>` for each class.
        summary: counts, the estimate and warnings, as plain JSON values.
        graph: the graph that was labelled, with its labels coded in the model's classes.
        proba: the model's (nodes, classes) probabilities, before given labels are made certain.
        predicted: each node's class code; the given one, where there is one.
        predictor: labels other graphs in the same way.
        held_out: the predictions that the estimate was made from, if there is an estimate.
        held_out_predicted: the decision rule's class code for each of their scorable rows.
    """

    predictions: pl.DataFrame
    summary: dict[str, Any]
    graph: Graph
    proba: np.ndarray
    predicted: np.ndarray
    predictor: Predictor
    held_out: HeldOut | None = None
    held_out_predicted: np.ndarray | None = None

    def to_pandas(self) -> pd.DataFrame:
        """Return `predictions` as a pandas frame. Unlike Polars' own method, it needs no PyArrow."""
        import pandas as pd

        return pd.DataFrame(
            {
                column.name: column.to_list() if column.dtype == pl.List else column.to_numpy()
                for column in self.predictions
            }
        )

    def __repr__(self) -> str:
        _, *scores = wording.estimate_table(self.summary) or [[]]
        lines = [
            *self.summary["findings"],
            *(f"  {name}: {value} ({span})" for name, value, span, *_ in scores),
        ]
        return "\n".join(map(printable, [*lines, *self.summary["warnings"]]))

    def _repr_html_(self) -> str:
        return resolve_name("vicinal.report.notebook:summary_html")(self.summary)


def result_of(
    predictor: Predictor,
    graph: Graph,
    proba: np.ndarray,
    started: float,
    trial: Trial | None = None,
    notes: Sequence[str] = (),
) -> Result:
    """Turn the model's probabilities for `graph` into a result.

    `started` is when the run began, by `time.perf_counter`; `notes` are further warnings about it.
    """
    predicted = np.where(graph.labels == UNKNOWN, predictor.rule.decide(proba), graph.labels)
    candidates = predictor.sets.members(proba, predicted) if predictor.sets else None
    predictions = predictions_table(graph, proba, predicted, candidates)
    summary = summarize(predictor, graph, predicted, candidates, trial, notes)
    return Result(
        predictions=predictions,
        summary=summary | {"seconds": round(time.perf_counter() - started, 3)},
        graph=graph,
        proba=proba,
        predicted=predicted,
        predictor=predictor,
        held_out=trial.held_out if trial else None,
        held_out_predicted=trial.predicted if trial else None,
    )
