"""The reasons for a result's predictions, in words."""

import time
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from vicinal import runtime
from vicinal.errors import InputError
from vicinal.explain.clues import Question
from vicinal.explain.reasons import find_reasons
from vicinal.graph.tables import free_name, named_apart
from vicinal.io.inference.ids import NOT_FOUND, check_ids, few, match_ids
from vicinal.workflows.results.result import Result

GIVEN = "its label was given"
NOTHING = "no single piece of evidence stands out"
_IF_GUESSING, _IF_UNIVERSAL = 5, 10


def explain(result: Result, ids: Any = None, *, jobs: int | None = None) -> pl.DataFrame:
    """Return the id of each row asked for, and its `reasons`: up to three sentences, the strongest first.

    Args:
        result: what `predict` or `apply` returned.
        ids: one id, or several. By default, the rows of `result.predictions`.
        jobs: the most cores to use; by default, all.
    """
    if not isinstance(result, Result):
        raise InputError(f"explain takes what predict or apply returned, not a {type(result).__name__}.")
    if result.summary["parts"]:
        raise InputError("Reasons need the whole graph in memory, and this one was kept in parts.")
    nodes = _listed_nodes(result) if ids is None else _nodes_with(result, ids)
    with runtime.using(jobs=jobs):
        return named_apart([*keys_of(result)[nodes], reasons_in_words(result, nodes)])


def with_reasons(result: Result, jobs: int | None = None) -> Result:
    """Return the result with a last column of `reasons` in its predictions."""
    started, table = time.perf_counter(), result.predictions
    with runtime.using(jobs=jobs):
        reasons = reasons_in_words(result, _listed_nodes(result))
    seconds = round(result.summary["seconds"] + time.perf_counter() - started, 3)
    return replace(
        result,
        predictions=table.with_columns(reasons.alias(free_name(reasons.name, table.columns))),
        summary=result.summary | {"seconds": seconds},
        reasons=reasons,
    )


def reasons_in_words(result: Result, nodes: np.ndarray) -> pl.Series:
    """Return a list of sentences for the node at each of these positions."""
    graph, model = result.graph, result.predictor.model
    asked = np.unique(nodes[~graph.labelling.is_known[nodes]])
    said = [[NOTHING]] * len(asked) + [[GIVEN]]
    why = question(result, asked)
    for row, reasons in find_reasons(model, graph, result.proba, why, _caution(result, why)):
        said[row] = [*map(str, reasons)] or said[row]
    rows = np.where(graph.labelling.is_known[nodes], len(asked), np.searchsorted(asked, nodes))
    sentences = pl.DataFrame(
        {
            "row": np.repeat(np.arange(len(said)), [*map(len, said)]),
            "reasons": [sentence for sentences in said for sentence in sentences],
        }
    )
    return sentences.group_by("row", maintain_order=True).agg("reasons")["reasons"].gather(rows)


def question(result: Result, nodes: np.ndarray) -> Question:
    """Ask why a row that `top` kept is what is sought, and why any other has its prediction.

    That is its class or its likeliest tag, or a number's distance from the mean.
    """
    objective, proba, predicted = result.predictor.objective, result.proba[nodes], result.predicted[nodes]
    outputs, signs = proba.argmax(axis=1), np.ones(len(nodes), np.int64)
    if objective.lacks_negatives:
        outputs[:] = 1
    elif objective.cells == "name":
        outputs = predicted.astype(np.int64)
    elif not len(objective.names):
        signs[
            objective.encoded(proba[:, 0]) < objective.encoded(result.proba[: result.graph.n_rows]).mean()
        ] = -1
    is_queued = _is_queued(result, nodes)
    outputs[is_queued], signs[is_queued] = objective.sought or 0, 1
    return Question(nodes, outputs, signs)


def _caution(result: Result, why: Question) -> np.ndarray:
    """Ask more of a reason if the model may be guessing, or if nearly every row has that class anyway."""
    model, caution = result.predictor.model, np.ones(len(why))
    if len(model.classes_):
        rates = model.tempering_.base_rates(model.objective_.loss)[why.outputs]
        caution = 1 / np.clip(2 * (1 - rates), 1 / _IF_UNIVERSAL, 1)
        caution[_is_queued(result, why.nodes)] = 1
    return caution * (_IF_GUESSING if result.summary["beats_guessing"] is False else 1)


def _is_queued(result: Result, nodes: np.ndarray) -> np.ndarray:
    return np.isin(nodes, result.queue.nodes if result.queue and result.queue.is_asked else [])


def _listed_nodes(result: Result) -> np.ndarray:
    return result.queue.nodes if result.queue and result.queue.is_asked else np.arange(len(result.table))


def keys_of(result: Result) -> pl.DataFrame:
    """Return each row's id, and any moment."""
    return result.table[:, : max(1, result.graph.cases.keys.width if result.graph.cases else 0)]


def _nodes_with(result: Result, ids: Any) -> np.ndarray:
    """Return the positions of the rows with these ids, in their order. An id may have several moments."""
    own = keys_of(result).to_series()
    several = isinstance(ids, Iterable) and not isinstance(ids, str | bytes)
    wanted = ids if isinstance(ids, pl.Series) else pl.Series(list(ids) if several else [ids], strict=False)
    check_ids(wanted.alias("ids"), "explain")
    distinct = own.unique(maintain_order=True)
    codes = match_ids(wanted, distinct, "explain")
    if (codes == NOT_FOUND).any():
        raise InputError(
            f"No row has the id {few(wanted.filter(codes == NOT_FOUND))}. "
            f"Pass values of the column {own.name!r}, such as {few(distinct.head(2))}."
        )
    rows = pl.DataFrame({"code": match_ids(own, distinct)}).with_row_index("node")
    found = pl.DataFrame({"code": codes}).join(rows, on="code", maintain_order="left_right")
    return found["node"].to_numpy().astype(np.int64)
