"""Label a new or grown graph with a model that is already fitted."""

import os
import time
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from vicinal import runtime
from vicinal.graph import UNKNOWN, Graph
from vicinal.io.files import PathLike
from vicinal.io.headers import matching_columns
from vicinal.io.ids import NOT_FOUND, as_text, match_ids, plain
from vicinal.io.loading import listed, load_graph, open_tables
from vicinal.io.table import Table
from vicinal.models.base import Estimator
from vicinal.scoring.decision import Rule
from vicinal.workflows.result import Predictor, Result
from vicinal.workflows.saving import fitted, load


def apply(
    model: PathLike | Result | Predictor | Estimator,
    nodes: Any,
    edges: Any = None,
    *,
    jobs: int | None = None,
    **reading: Any,
) -> Result:
    """Predict the missing labels of a graph, with no training. The labels that it brings inform the rest.

    Args:
        model: a model file, the result of `predict` or its predictor, or a fitted estimator.
        nodes, edges: as for `predict`. The label column may be absent.
        jobs: the most cores to use; by default, all.
        reading: the options of `Graph.from_tables`. They default to those of the training graph.
    """
    started = time.perf_counter()
    model = load(model) if isinstance(model, str | os.PathLike) else fitted(model)
    with runtime.using(jobs=jobs):
        graph = _read_alike(model.reading if isinstance(model, Predictor) else {}, nodes, edges, reading)
        predictor = model if isinstance(model, Predictor) else _predictor_of(model, graph.classes.name)
        result = predictor.label(_respelled(graph, predictor.model))
    result.summary["seconds"] = round(time.perf_counter() - started, 3)
    if predictor.reading.get("source") and not graph.n_edges:
        result.summary["warnings"].append(
            "The model was trained on a graph with edges, and this one has none. Pass its edge table too."
        )
    if unread := _unread_labels(graph, predictor):
        result.summary["warnings"].append(
            f"There is no column {predictor.label_name!r}, so every node was predicted. "
            f"If {unread!r} holds the known labels, pass --label {unread!r}."
        )
    return result


def _unread_labels(graph: Graph, predictor: Predictor) -> str | None:
    """In a graph read without labels, return a column that is new to the model and holds only its classes."""
    encoder = getattr(predictor.model, "encoder_", None)
    if graph.n_classes or graph.reading.get("label") or encoder is None:
        return None
    familiar = [column.name for column in encoder.columns]
    classes = plain(as_text(pl.Series(predictor.model.classes_.tolist()))).to_list()
    for column in graph.attributes.select(~cs.nested()):
        is_new = column.count() and not matching_columns(familiar, column.name)
        if is_new and plain(as_text(column.drop_nulls().unique())).is_in(classes).all():
            return column.name
    return None


def _predictor_of(model: Estimator, label_name: str) -> Predictor:
    rule = Rule("most_probable", np.ones(len(model.classes_)))
    return Predictor(model=model, name=type(model).__name__, label_name=label_name, reading={}, rule=rule)


def _read_alike(saved: dict[str, Any], nodes: Any, edges: Any, asked: dict[str, Any]) -> Graph:
    """Read a graph with the options that were `asked` for, and else with those of the training graph."""
    asked = {option: value for option, value in asked.items() if listed(value)}
    asked["find_leaks"] = False  # nothing is learnt here, and a telling column may be empty on new nodes
    if isinstance(nodes, Graph) or not saved:
        return load_graph(nodes, edges, **asked)
    node_table, edge_table, _ = open_tables(
        nodes, edges, label=asked.get("label"), id=asked.get("id"), source=asked.get("source")
    )
    options = {
        "label": saved["label"] if _has(node_table, saved["label"]) else None,
        "id": saved["id"] if _has(node_table, saved["id"]) else None,
        "directed": saved["directed"],
        "bipartite": saved["bipartite"],
    }
    if edge_table is not None:
        options |= {end: saved[end] for end in ("source", "target") if _has(edge_table, saved[end])}
        # The model learnt from these, so a table that lacks one is refused.
        options |= {option: saved[option] for option in ("weight", "edge_type")}
    options |= asked
    options["bipartite"] = saved["bipartite"] or options["bipartite"]  # it may name the end described
    options["unlabelled"] = [*saved["unlabelled"], *listed(asked.get("unlabelled"))]
    options["ignore"] = [
        *(name for name in saved["ignore"] if _has(node_table, name) or _has(edge_table, name)),
        *listed(asked.get("ignore")),
    ]
    return load_graph(node_table, edge_table, **options)


def _has(table: Table | None, column: str | None) -> bool:
    return table is not None and column is not None and bool(matching_columns(table.columns, column))


def _respelled(graph: Graph, model: Estimator) -> Graph:
    """Return `graph` in the model's spelling: "age" for a column "Age", and 1 for a label 1.0."""
    if encoder := getattr(model, "encoder_", None):
        present = graph.attributes.columns
        spare = sorted(set(present) - {column.name for column in encoder.columns})
        matches = {name: matching_columns(spare, name) for name in set(encoder.needs).difference(present)}
        if renames := {found[0]: name for name, found in sorted(matches.items()) if len(found) == 1}:
            graph = replace(graph, attributes=graph.attributes.rename(renames))
    own = pl.Series(graph.classes.name, model.classes_.tolist())
    if not graph.n_classes or graph.classes.to_list() == own.to_list():
        return graph
    codes = match_ids(graph.classes, own, "The model's classes")
    if (codes == NOT_FOUND).any():
        return graph  # the model will name the label that it does not know
    return graph.with_labels(np.append(codes, UNKNOWN)[graph.labels], own)
