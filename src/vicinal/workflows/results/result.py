"""What `predict` and `apply` return."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from vicinal.features.drift.changes import Change
from vicinal.graph import Graph
from vicinal.graph.excerpts import own_rows
from vicinal.persistence.predictor import Predictor
from vicinal.scoring.held_out import HeldOut, Trial
from vicinal.text import printable
from vicinal.workflows.results import wording
from vicinal.workflows.results.queue import Queue, queue_of
from vicinal.workflows.results.summary import summarize
from vicinal.workflows.results.table import answered

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    """A graph's predicted labels, and how good they are.

    Attributes:
        predictions: a row a node: its id and label, `given`, and further columns such as `p_<class>`.
            With `top`, the rows of the queue alone.
        table: those columns for every node, even with `top`.
        queue: the rows most worth checking, with `top` or where something rare is sought.
        reasons: with `explain`, the last column of `predictions`.
        summary: counts, the estimate and warnings, as plain JSON values.
        graph: the graph that was labelled, with its labels coded in the model's classes.
        proba: the model's (nodes, classes) probabilities, before given labels are made certain.
        predicted: each node's value, such as its class's code; the given one, where there is one.
        predictor: labels other graphs in the same way.
        trial: the held-out predictions that the estimate was made from, if there is an estimate.
    """

    predictions: pl.DataFrame
    table: pl.DataFrame
    queue: Queue | None = None
    reasons: pl.Series | None = None
    summary: dict[str, Any]
    graph: Graph
    proba: np.ndarray
    predicted: np.ndarray
    predictor: Predictor
    trial: Trial | None = None

    @property
    def rows(self) -> pl.DataFrame | pl.LazyFrame:
        """`predictions`; or, after a run in parts, a scan of them that need not fit in memory."""
        return self.predictions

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
    held_out: HeldOut | None = None,
    top: int | None = None,
    drift: list[Change] | None = None,
) -> Result:
    """Turn the model's probabilities for `graph` into a result.

    `started` is when the run began, by `time.perf_counter`; `notes` are further warnings about it.
    """
    rows, proba = own_rows(graph), proba[: graph.n_rows]
    table, predicted = answered(predictor, rows, proba, graph.moments)
    queue = queue_of(predictor, graph, proba, top, drift or [])
    summary = summarize(predictor, graph, proba, predicted, trial, notes, held_out, queue, drift)
    return Result(
        predictions=queue.rows_of(table) if queue and top else table,
        table=table,
        queue=queue,
        summary=summary | {"seconds": round(time.perf_counter() - started, 3)},
        graph=graph,
        proba=proba,
        predicted=predicted,
        predictor=predictor,
        trial=trial,
    )
