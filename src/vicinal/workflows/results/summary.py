"""The summary of a run, as plain JSON values."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from vicinal.graph import Graph
from vicinal.graph.labels import UNKNOWN
from vicinal.persistence.predictor import Predictor
from vicinal.scoring.diagnostics import class_scores, confusion
from vicinal.workflows.results import wording
from vicinal.workflows.results.estimate import Trial, estimates


def summarize(
    predictor: Predictor,
    graph: Graph,
    predicted: np.ndarray,
    candidates: np.ndarray | None,
    trial: Trial | None,
    notes: Sequence[str],
) -> dict[str, Any]:
    """Return every entry of the summary but `seconds`. docs/outputs.md describes them."""
    hidden = graph.labels == UNKNOWN
    n_hidden = int(hidden.sum())
    classes = _plain(graph.classes)
    coverage = None
    if predictor.sets is not None and candidates is not None:
        mean_size = float(candidates[hidden].sum() / n_hidden) if n_hidden else None
        coverage = {"rate": predictor.sets.coverage, "mean_size": mean_size}
    summary = {
        "nodes": graph.n_nodes,
        "edges": graph.n_edges,
        "known": graph.n_nodes - n_hidden,
        "predicted": n_hidden,
        "label": graph.classes.name,
        "classes": classes,
        "model": predictor.name,
        **estimates(trial, n_hidden),
        "rule": {"name": predictor.rule.name, "lifted": [classes[code] for code in predictor.rule.lifted]},
        "coverage": coverage,
        "members": [asdict(member) for member in getattr(predictor.model, "members_", ())],
        "per_class": _per_class(classes, graph.labels[~hidden], predicted[hidden], trial),
    }
    return summary | {
        "findings": wording.findings(summary),
        "warnings": [*graph.notes, *notes, *_doubts(summary)],
    }


def _plain(classes: pl.Series) -> list:
    json_ready = classes.dtype.is_integer() or classes.dtype.is_float() or classes.dtype == pl.Boolean
    return (classes if json_ready else classes.cast(pl.String)).to_list()


def _per_class(classes: list, known: np.ndarray, predicted: np.ndarray, trial: Trial | None) -> list[dict]:
    scored = (trial.labels, trial.predicted) if trial else (known[:0], known[:0])
    figures = class_scores(confusion(*scored, len(classes))).select(
        known=np.bincount(known, minlength=len(classes)),
        predicted=np.bincount(predicted, minlength=len(classes)),
        held_out="tested",
        precision="precision",
        recall="recall",
    )
    return [{"class": name, **row} for name, row in zip(classes, figures.to_dicts(), strict=True)]


def _doubts(summary: dict[str, Any]) -> Iterator[str]:
    if not summary["predicted"]:
        yield (
            "Every node has a label, so nothing was left to predict. "
            'If one of the classes means "no label", name it with --unlabelled.'
        )
    if summary["beats_guessing"] is False:
        yield (
            "Nothing beats guessing: on held-out labels the model is not clearly better than chance. "
            "Do not rely on these predictions; more labels or other attributes may help."
        )
