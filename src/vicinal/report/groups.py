"""The groups by which a report colours the nodes, for each kind of label."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from vicinal.graph.excerpts import own_rows
from vicinal.report.drawing import MARKS, OTHER, Mark
from vicinal.workflows.results.result import Result

# From light to dark, after the viridis colour map.
_STEPS = ("#b5c928", "#4ac16d", "#21918c", "#3b528b", "#440154")
_TOP = 100


@dataclass(frozen=True)
class Group:
    name: object
    mark: Mark
    figures: dict[str, Any] = field(default_factory=dict)  # its entry in the summary's `per_class`


def node_groups(result: Result) -> tuple[np.ndarray, list[Group]]:
    """Return each node's place among the groups: its class, likeliest tag, fifth of values, or rank."""
    labels, predicted = own_rows(result.graph).labelling, result.predicted
    if result.predictor.objective.lacks_negatives:
        is_known = labels.is_known[: len(predicted)]
        scores = np.where(is_known, -np.inf, result.proba[:, 1])
        top = min(_TOP, result.summary["predicted"] // 10 + 1)
        codes = np.where(is_known, 0, 2)
        codes[np.argsort(-scores, kind="stable")[:top]] = 1
        return codes, [
            Group("known positives", MARKS[5]),
            Group(f"the top {top}", MARKS[1]),
            Group("the rest", MARKS[6]),
        ]
    if not len(labels.names):
        cuts = np.unique(np.quantile(predicted, np.linspace(0, 1, len(_STEPS) + 1)))
        spans = list(pairwise(cuts)) or [(cuts[0], cuts[0])]
        marks = (
            Mark(colour, shape.marker, shape.glyph) for colour, shape in zip(_STEPS, MARKS, strict=False)
        )
        groups = [
            Group(f"{low:.4g} to {high:.4g}", mark) for (low, high), mark in zip(spans, marks, strict=False)
        ]
        return np.searchsorted(cuts[1:-1], predicted), groups
    codes = predicted if predicted.ndim == 1 else (predicted + result.proba).argmax(axis=1)
    largest = np.argsort(-np.bincount(codes, minlength=len(labels.names)), kind="stable")
    chosen = dict(zip(np.sort(largest[: len(MARKS)]), MARKS, strict=False))
    rows = enumerate(result.summary["per_class"])
    return codes, [Group(row["class"], chosen.get(code, OTHER), row) for code, row in rows]
