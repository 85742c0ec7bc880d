"""The report on a prediction."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from vicinal.errors import InputError
from vicinal.explain.evidence import neighbour_labels
from vicinal.explain.importance import Importance, importance
from vicinal.graph.excerpts import subgraph, typical_sample
from vicinal.graph.labels import UNKNOWN
from vicinal.report.charts import keeping_chart, reliability_chart
from vicinal.report.drawing import MARKS, OTHER, Mark
from vicinal.report.network import legible_links, network_picture
from vicinal.report.page import render
from vicinal.scoring.diagnostics import accuracy_kept, confusion, reliability
from vicinal.workflows.results import wording
from vicinal.workflows.results.result import Result

_MOST_CLASSES = 200  # in the table of classes
_MOST_IN_MATRIX = 12
_MIX_UPS = 15
_NODES_DRAWN = 300
_LEAST_CERTAIN = 15
_THRESHOLDS = np.array([0, 0.6, 0.8, 0.9, 0.95])
_FEWEST_KEPT = 20  # the accuracy of fewer nodes is noise


@dataclass(frozen=True)
class _Class:
    name: object
    mark: Mark
    figures: dict[str, Any]  # its entry in the summary's `per_class`


def prediction_report(result: Result) -> str:
    """Return one self-contained HTML page on what was predicted, how well, and why."""
    summary, encoder = result.summary, result.predictor.model.encoder_
    sizes = np.bincount(result.predicted, minlength=result.graph.n_classes)
    largest = np.argsort(-sizes, kind="stable")
    marks = dict(zip(np.sort(largest[: len(MARKS)]), MARKS, strict=False))
    classes = [
        _Class(row["class"], marks.get(code, OTHER), row) for code, row in enumerate(summary["per_class"])
    ]
    listed = range(len(classes)) if len(classes) <= _MOST_IN_MATRIX else largest[:_MOST_CLASSES]
    return render(
        "prediction.html",
        summary=summary,
        estimate_table=wording.estimate_table(summary),
        classes=[classes[code] for code in listed],
        columns=encoder.columns if encoder else (),
        tested=_tested(result, classes),
        importance=_importance(result),
        network=_network(result, classes),
        doubtful=_doubtful(result, classes),
    )


def _tested(result: Result, classes: list[_Class]) -> dict[str, Any] | None:
    """Return what the held-out labels show, if there is an estimate."""
    if result.trial is None:
        return None
    labels, proba, predicted = result.trial.resampled()
    confidence, right = proba[np.arange(len(labels)), predicted], predicted == labels
    counts = confusion(labels, predicted, len(classes))
    cells = counts.tocoo()
    commonest = [
        cell for cell in np.argsort(-cells.data, kind="stable") if cells.row[cell] != cells.col[cell]
    ]
    steps = np.quantile(confidence, np.linspace(0, 1 - _FEWEST_KEPT / len(labels), 100))
    cut_offs = accuracy_kept(confidence, right, _THRESHOLDS).unique("kept", maintain_order=True)
    return {
        "commonest_share": np.bincount(labels).max() / len(labels),
        "matrix": counts.toarray().tolist() if len(classes) <= _MOST_IN_MATRIX else None,
        "mix_ups": [
            (classes[cells.row[cell]], classes[cells.col[cell]], cells.data[cell])
            for cell in commonest[:_MIX_UPS]
        ],
        "reliability_chart": reliability_chart(
            reliability(proba.max(axis=1), proba.argmax(axis=1) == labels)
        ),
        "keeping_chart": keeping_chart(accuracy_kept(confidence, right, steps)),
        "cut_offs": [row for row in cut_offs.to_dicts() if round(row["kept"] * len(labels)) >= _FEWEST_KEPT],
    }


def _importance(result: Result) -> Importance | None:
    try:
        return importance(result.predictor.model, result.graph, result.predicted)
    except InputError:  # node2vec cannot predict on a part of its graph
        return None


def _network(result: Result, classes: list[_Class]) -> dict[str, Any] | None:
    if not result.graph.n_edges:
        return None
    rng = np.random.default_rng(0)
    nodes = typical_sample(result.graph, result.predicted, _NODES_DRAWN, rng)
    sample, codes = subgraph(result.graph, nodes), result.predicted[nodes]
    links = legible_links(sample.adjacency, rng)
    present = [classes[code] for code in np.unique(codes)]
    return {
        "picture": network_picture(
            links, [classes[code].mark for code in codes], sample.labels != UNKNOWN, rng
        ),
        "nodes": len(nodes),
        "links": sample.n_edges,
        "links_drawn": len(links),
        "legend": [item for item in present if item.mark != OTHER],
        "other": OTHER if any(item.mark == OTHER for item in present) else None,
        "isolated": np.count_nonzero(result.graph.degrees == 0),
    }


def _doubtful(result: Result, classes: list[_Class]) -> list[dict[str, Any]]:
    graph, nodes = result.graph, np.flatnonzero(result.graph.labels == UNKNOWN)
    nodes = nodes[np.argsort(result.proba[nodes, result.predicted[nodes]], kind="stable")[:_LEAST_CERTAIN]]
    around, degrees = neighbour_labels(graph, nodes), graph.degrees
    return [
        {
            "id": graph.ids[node],
            "likeliest": [(classes[code], result.proba[node, code]) for code in _shown_classes(result, node)],
            "neighbours": degrees[node],
            "labels": [(classes[code], count) for _, code, count in around.filter(row=row).iter_rows()],
        }
        for row, node in enumerate(nodes.tolist())
    ]


def _shown_classes(result: Result, node: int) -> list[int]:
    """Return the predicted class, which need not be the likeliest, and up to two rivals."""
    proba, predicted = result.proba[node], result.predicted[node]
    rivals = [code for code in np.argsort(-proba) if code != predicted and proba[code] >= 0.01]
    return [predicted, *rivals[:2]]
