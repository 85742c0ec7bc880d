"""The report on a prediction."""

from itertools import cycle
from typing import Any

import numpy as np

from vicinal.errors import InputError
from vicinal.explain.evidence import (
    neighbour_labels,
    neighbour_labels_in_words,
    neighbours,
    without_busy_things,
)
from vicinal.explain.importance import Importance, importance
from vicinal.graph.excerpts import own_rows, subgraph, typical_sample
from vicinal.report.charts import (
    finds_chart,
    keeping_chart,
    periods_chart,
    precision_chart,
    reliability_chart,
    scatter_chart,
)
from vicinal.report.drawing import OTHER, THINGS
from vicinal.report.groups import Group, node_groups
from vicinal.report.network import legible_links, network_picture
from vicinal.report.page import render
from vicinal.report.queue import moment_of, queue_section
from vicinal.report.tables import tables_drawn
from vicinal.scoring.diagnostics import accuracy_kept, confusion, reliability
from vicinal.text import cell
from vicinal.workflows.explain import keys_of
from vicinal.workflows.results import wording
from vicinal.workflows.results.queue_wording import queue_findings
from vicinal.workflows.results.result import Result

_MOST_CLASSES = 200  # in the table of classes
_MOST_IN_MATRIX = 12
_MIX_UPS = 15
_NODES_DRAWN = 300
_LEAST_CERTAIN = 15
_THRESHOLDS = np.array([0, 0.6, 0.8, 0.9, 0.95])
_FEWEST_KEPT = 20  # the accuracy of fewer nodes is noise
_OF_NODES = ("finds_chart", "queue", "importance", "network", "tables", "doubtful", "notable")
_FIT_CHARTS = {"number": scatter_chart, "names": precision_chart, "mark": precision_chart}


def prediction_report(result: Result) -> str:
    """Return one self-contained HTML page on what was predicted, how well, and why."""
    summary, encoder, objective = result.summary, result.predictor.model.encoder_, result.predictor.objective
    codes, groups = node_groups(result)
    largest = np.argsort(-np.bincount(codes, minlength=len(groups)), kind="stable")
    listed = range(len(groups)) if len(groups) <= _MOST_IN_MATRIX else largest[:_MOST_CLASSES]
    is_class = objective.cells == "name"
    return render(
        "prediction.html",
        summary=summary,
        objective=objective,
        estimate_table=wording.estimate_table(summary),
        classes=[groups[code] for code in listed],
        derived=result.graph.derived,
        graph_nodes=result.graph.n_nodes,
        columns=encoder.columns if encoder else (),
        tested=_tested(result, groups) if is_class else None,
        fit_chart=_FIT_CHARTS[objective.cells](result.trial) if result.trial and not is_class else None,
        periods_chart=_periods_chart(result),
        queue_findings=queue_findings(summary),
        **(dict.fromkeys(_OF_NODES) if summary["parts"] else _of_nodes(result, codes, groups)),
    )


def _of_nodes(result: Result, codes: np.ndarray, groups: list[Group]) -> dict[str, Any]:
    """Return the sections that need the whole graph."""
    is_class = result.predictor.objective.cells == "name"
    return {
        "finds_chart": finds_chart(result.queue) if result.queue else None,
        "queue": queue_section(result),
        "importance": _importance(result, codes),
        "network": _network(result, codes, groups),
        "tables": tables_drawn(result.graph),
        "doubtful": _doubtful(result, groups) if is_class else None,
        "notable": None if is_class else _notable(result),
    }


def _periods_chart(result: Result) -> str | None:
    summary, objective = result.summary, result.predictor.objective
    if not summary["periods"] or (key := objective.headline) not in summary["estimate"]:
        return None
    return periods_chart(summary["periods"], key, objective.metrics[key].title, summary["estimate"][key])


def _notable(result: Result) -> list[list[str]]:
    """Return a header, and the rows of the predictions that are most in doubt, or that rank highest."""
    graph, rows, width = result.graph, own_rows(result.graph), keys_of(result).width
    nodes, doubt = (
        np.flatnonzero(~rows.labelling.is_known),
        result.predictor.objective.doubt(rows, result.proba),
    )
    nodes = nodes[np.argsort(-doubt[nodes], kind="stable")[:_LEAST_CERTAIN]]
    own, further = result.table.columns[: width + 1], result.table.columns[width + 2 :]
    shown = [
        result.table[name].gather(nodes) for name in (*own, *(name for name in further if name[:2] != "p_"))
    ]
    shown = [
        *(column for column in shown if column.count()),
        *([neighbour_labels_in_words(graph, nodes).alias("neighbours' labels")] if graph.n_edges else []),
    ]
    return [
        [column.name for column in shown],
        *([*map(cell, row)] for row in zip(*(column.to_list() for column in shown), strict=True)),
    ]


def _tested(result: Result, classes: list[Group]) -> dict[str, Any] | None:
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


def _importance(result: Result, codes: np.ndarray) -> Importance | None:
    try:
        return importance(result.predictor.model, result.graph, codes)
    except InputError:  # node2vec cannot predict on a part of its graph
        return None


def _network(result: Result, codes: np.ndarray, classes: list[Group]) -> dict[str, Any] | None:
    if not result.graph.n_edges:
        return None
    graph, rng, classes = result.graph, np.random.default_rng(0), [*classes]
    graph = without_busy_things(graph)
    codes = np.pad(codes, (0, graph.context))
    for table, mark in zip(graph.node_tables[1:] if graph.context else (), cycle(THINGS)):
        codes[table.nodes] = len(classes)
        classes.append(Group(table.kind, mark))
    nodes = typical_sample(graph, codes, _NODES_DRAWN, rng)
    sample, codes = subgraph(graph, nodes), codes[nodes]
    links = legible_links(sample.adjacency, rng)
    present = [classes[code] for code in np.unique(codes)]
    return {
        "picture": network_picture(
            links,
            [classes[code].mark for code in codes],
            sample.labelling.is_known | (nodes >= graph.n_rows),
            rng,
        ),
        "nodes": len(nodes),
        "links": sample.n_edges,
        "links_drawn": len(links),
        "legend": [item for item in present if item.mark != OTHER],
        "other": OTHER if any(item.mark == OTHER for item in present) else None,
        "is_pruned": graph is not result.graph,
        "isolated": np.count_nonzero(result.graph.degrees == 0),
    }


def _doubtful(result: Result, classes: list[Group]) -> list[dict[str, Any]]:
    graph, nodes = result.graph, np.flatnonzero(~result.graph.labelling.is_known[: result.graph.n_rows])
    nodes = nodes[np.argsort(result.proba[nodes, result.predicted[nodes]], kind="stable")[:_LEAST_CERTAIN]]
    around, degrees = neighbour_labels(graph, nodes), np.diff(neighbours(graph, nodes).indptr)
    return [
        {
            "id": keys_of(result)[node, 0] if keys_of(result).width == 1 else graph.ids[node],
            "moment": moment_of(result, node),
            "likeliest": [(classes[code], result.proba[node, code]) for code in _shown_classes(result, node)],
            "neighbours": degrees[row],
            "labels": [(classes[code], count) for _, code, count in around.filter(row=row).iter_rows()],
        }
        for row, node in enumerate(nodes.tolist())
    ]


def _shown_classes(result: Result, node: int) -> list[int]:
    """Return the predicted class, which need not be the likeliest, and up to two rivals."""
    proba, predicted = result.proba[node], result.predicted[node]
    rivals = [code for code in np.argsort(-proba) if code != predicted and proba[code] >= 0.01]
    return [predicted, *rivals[:2]]
