"""A fitted way to label graphs, and what it gives."""

from __future__ import annotations

import html
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from vicinal.graph import UNKNOWN, Graph
from vicinal.scoring.conformal import ConformalSets
from vicinal.scoring.decision import Rule
from vicinal.workflows import wording
from vicinal.workflows.summary import summarize
from vicinal.workflows.table import predictions_table
from vicinal.workflows.text import printable

if TYPE_CHECKING:
    import pandas as pd

    from vicinal.models.base import Estimator
    from vicinal.models.held_out import HeldOut
    from vicinal.workflows.estimate import Trial


@dataclass(frozen=True, eq=False, kw_only=True)
class Predictor:
    """All that is needed to label a graph with no training. A model file stores it.

    Attributes:
        model: fitted and calibrated.
        name: the model's name, as in `--model`.
        label_name: the user's name for the label column.
        reading: the options with which the training graph was read.
        rule: how probabilities become one class.
        sets: how they become a set of candidates, if that was asked for.
    """

    model: Estimator
    name: str
    label_name: str
    reading: dict[str, Any]
    rule: Rule
    sets: ConformalSets | None = None

    def label(self, graph: Graph) -> Result:
        """Label any graph. The labels that it brings are kept, and inform the rest."""
        started = time.perf_counter()
        graph = self.model.in_own_classes(graph)
        graph = graph.with_labels(graph.labels, graph.classes.alias(self.label_name))
        return self.result(graph, self.model.predict_proba(graph), started)

    def result(
        self,
        graph: Graph,
        proba: np.ndarray,
        started: float,
        trial: Trial | None = None,
        notes: Sequence[str] = (),
    ) -> Result:
        """Turn the model's probabilities for `graph` into a result.

        `started` is when the run began, by `time.perf_counter`; `notes` are further warnings about it.
        """
        predicted = np.where(graph.labels == UNKNOWN, self.rule.decide(proba), graph.labels)
        candidates = self.sets.members(proba, predicted) if self.sets else None
        predictions = predictions_table(graph, proba, predicted, candidates)
        summary = summarize(self, graph, predicted, candidates, trial, notes)
        return Result(
            predictions=predictions,
            summary=summary | {"seconds": round(time.perf_counter() - started, 3)},
            graph=graph,
            proba=proba,
            predicted=predicted,
            predictor=self,
            held_out=trial.held_out if trial else None,
            held_out_predicted=trial.predicted if trial else None,
        )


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
        tables = wording.estimate_table(self.summary), wording.class_table(self.summary)
        return (
            f"<div>{_tagged('p', self.summary['findings'])}"
            + "".join(_html_table(*table) for table in tables if table)
            + f"<ul>{_tagged('li', self.summary['warnings'])}</ul></div>"
        )


def _tagged(tag: str, texts: list[str]) -> str:
    return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)


def _html_table(header: list[str], *rows: list[str]) -> str:
    body = "".join(f"<tr>{_tagged('td', row)}</tr>" for row in rows)
    return f"<table><thead><tr>{_tagged('th', header)}</tr></thead><tbody>{body}</tbody></table>"
