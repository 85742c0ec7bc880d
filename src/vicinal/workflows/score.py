"""Score a predictions table against the true labels."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from vicinal.errors import InputError, flag
from vicinal.graph.labels import UNKNOWN, Labels
from vicinal.graph.schema import Schema, as_list
from vicinal.graph.tables import free_name
from vicinal.io.databases.sources import single_table
from vicinal.io.formats.base import Table
from vicinal.io.formats.headers import matching_columns
from vicinal.io.formats.opening import open_table, read_table
from vicinal.io.inference.ids import NOT_FOUND, few, match_ids
from vicinal.io.inference.label_files import read_label_file
from vicinal.io.inference.layouts import settled
from vicinal.io.inference.nodes import NodeRows, read_nodes
from vicinal.io.inference.tasks import read_labels
from vicinal.io.s3 import reads_s3
from vicinal.objectives.classes import Classes
from vicinal.objectives.registry import objective_named
from vicinal.scoring.metrics import calibration_error
from vicinal.text import counted
from vicinal.workflows.joint_keys import keys_and_label, under_one_id
from vicinal.workflows.results.queue import check_top
from vicinal.workflows.results.result import Result

_Rows = tuple[
    np.ndarray, np.ndarray, np.ndarray
]  # the true values, the probabilities and the predicted values
_OF_A_QUEUE = ("positive", "top", "precision_at_top", "mean_at_top")


@reads_s3
def score(
    predictions: Any,
    truth: Any,
    *,
    label: str | None = None,
    task: str | None = None,
    id: str | None = None,
    top: int | None = None,
    positive: Any = None,
    unlabelled: Iterable[Any] = (),
) -> dict[str, Any]:
    """Score the rows of `predictions` that were not given.

    Both tables are paths or frames; `predictions` may be a `Result`. `label`, `id` and `unlabelled` say
    how to read `truth`, whose label is by default named as the predictions' is. Returns the `task`, its
    metrics (None where undefined), `calibration_error`, the number of rows `scored`, and `warnings`. With
    `top`, for a queue, or where the class that is `positive` is rare, it adds the size of the `top`, and the
    precision and recall there.
    """
    check_top(top)
    if isinstance(predictions, Result):
        if (
            (queue := predictions.queue)
            and queue.size
            and (queue.is_asked or not queue.objective.lacks_negatives)
        ):
            top = top or predictions.summary["queue"]["size"]  # in parts, `queue.size` is the sample's
            positive = predictions.summary["queue"]["positive"] if positive is None else positive
        predictions = predictions.table
    source = open_table(single_table(predictions))
    if not (leading := keys_and_label(source)):
        raise _not_predictions(source.name)
    label = leading[-1] if label is None else label
    source, truth = under_one_id(source, open_table(single_table(truth)), label)
    whole = read_table(source, source.columns[:2])
    table = _predicted_rows(whole, source.name)
    task, ids, classes = task or _task_of(table), table.to_series(0), _probabilities(table).columns
    is_ranking = objective_named(task).lacks_negatives
    schema = Schema(
        label=label,
        task="class" if is_ranking else task,
        id=id,
        spellings=dict(zip(classes, classes, strict=True)) if task == "tags" else {},
    )
    known = _read_truth(truth, schema, unlabelled, ids, classes)
    labels = known.labels.of(match_ids(ids, known.ids, source.name))
    if is_ranking:
        called = whole.to_series(1) if positive is None else pl.Series([str(positive)])
        labels = _against_the_rest(labels, called, task, known.name)
        classes, positive = labels.names.cast(pl.String).to_list(), None
    if not len(labels.known):
        raise InputError(
            f"{known.name} has a label for none of the nodes predicted in {source.name}. Those are "
            f"{few(ids)}; it labels {few(known.ids.filter(known.labels.is_known)) or 'none'}. "
            "Pass the table of true labels, and name its ids with --id."
        )
    warnings = list(known.notes)
    if missing := len(ids) - len(labels.known):
        warnings.append(f"Left out {counted(missing, 'predicted node')} with no label in {known.name}.")
    read = _READERS[objective_named(task).cells]
    rows = read(table[labels.known], labels.of(labels.known), source.name, known.name, warnings)
    is_queue = {free_name(name, table.columns[:2]) for name in ("rank", "group")} <= set(table.columns[2:])
    if is_queue:
        top, positive = (
            top or len(labels.known),
            _ranked_by(table, source.name) if positive is None else positive,
        )
    scores = _scores(task, classes, *rows, top=top, positive=positive)
    if is_queue:
        scores = {key: value if key in _OF_A_QUEUE else None for key, value in scores.items()}
        warnings.append(
            f"{source.name} holds a queue alone. For recall and the other metrics, score the whole table of "
            f"predictions with --top {top}."
        )
    return {"task": task, **scores, "scored": len(labels.known), "warnings": warnings}


def _class_rows(table: pl.DataFrame, truth: Labels, name: str, truth_name: str, warnings: list[str]) -> _Rows:
    proba, classes = _checked_proba(table, name), pl.Series(_probabilities(table).columns)
    columns = _places(
        truth, np.bincount(truth.values, minlength=len(truth.names)) > 0, classes, name, truth_name, warnings
    )
    labels, proba = columns[truth.values], np.pad(proba, ((0, 0), (0, (columns >= len(classes)).sum())))
    return labels, proba, match_ids(table.to_series(1), classes, name)


def _number_rows(
    table: pl.DataFrame, truth: Labels, name: str, truth_name: str, warnings: list[str]
) -> _Rows:
    predicted = table.to_series(1).cast(pl.Float64, strict=False).to_numpy()
    if not np.isfinite(predicted).all():
        raise InputError(f"{name} has predictions that are empty or not numbers. Predict it again.")
    return truth.values, predicted[:, None], predicted


def _tag_rows(table: pl.DataFrame, truth: Labels, name: str, truth_name: str, warnings: list[str]) -> _Rows:
    proba, tags = _checked_proba(table, name), pl.Series(_probabilities(table).columns)
    columns = _places(truth, truth.values.sum(axis=0) > 0, tags, name, truth_name, warnings)
    flags = np.zeros((2, len(proba), max(len(tags), columns.max() + 1)), np.int8)
    flags[0][:, columns] = truth.values
    called = read_labels(table.to_series(1), [""], name, truth.task, dict(zip(tags, tags, strict=True)))[0]
    flags[1][:, match_ids(called.names, tags, name)] = called.values[:, : len(called.names)] > 0
    return flags[0], np.pad(proba, ((0, 0), (0, flags.shape[2] - len(tags)))), flags[1]


def _ranked_rows(
    table: pl.DataFrame, truth: Labels, name: str, truth_name: str, warnings: list[str]
) -> _Rows:
    ranks = table.get_column(free_name("rank", table.columns[:2]), default=pl.Series([None], dtype=pl.Int64))
    if ranks.has_nulls() or not ranks.dtype.is_numeric():
        raise _not_predictions(name)
    scores = -ranks.to_numpy().astype(np.float64)
    return truth.values, np.column_stack([-scores, scores]), truth.values


_READERS = {"name": _class_rows, "names": _tag_rows, "number": _number_rows, "mark": _ranked_rows}


def _task_of(table: pl.DataFrame) -> str:
    own, further = table.columns[:2], set(table.columns[2:])
    for task, columns in {
        "class": ["confidence"],
        "number": ["low", "high"],
        "positive": ["score", "rank"],
    }.items():
        if {free_name(column, own) for column in columns} <= further:
            return task
    label = table.to_series(1)
    return (
        "tags"
        if label.dtype.is_nested() or label.cast(pl.String).str.contains(r"^\[.*\]$").all()
        else "class"
    )


def _places(
    truth: Labels, present: np.ndarray, own: pl.Series, name: str, truth_name: str, warnings: list[str]
) -> np.ndarray:
    """Return each true class's column. One that the model never met gets a new one, so counts as wrong."""
    columns = match_ids(truth.names, own, truth_name)
    foreign = columns == NOT_FOUND
    if foreign[present].all():
        raise InputError(
            f"{truth_name} has the labels {few(truth.names)}, and {name} has {few(own)}. "
            "Spell them alike, or name another column with --label."
        )
    if (foreign & present).any():
        warnings.append(
            f"Labels that the model never saw count as wrong: {few(truth.names.filter(foreign & present))}."
        )
    columns[foreign] = len(own) + np.arange(foreign.sum())
    return columns


def _against_the_rest(truth: Labels, predicted: pl.Series, task: str, truth_name: str) -> Labels:
    """Mark the true positives with 1. If the truth lists nothing else, every other node is a negative."""
    if len(truth.names) == 1:
        return Labels(truth.is_known.astype(np.int32), truth.names, task)
    if (positive := predicted.drop_nulls().head(1)).is_empty():
        raise InputError(
            f"Say which of the labels in {truth_name}, {few(truth.names)}, is the positive one, "
            f"as in {flag('positive', truth.names.cast(pl.String)[-1])}."
        )
    if (code := match_ids(positive, truth.names, truth_name))[0] == NOT_FOUND:
        raise InputError(
            f"{truth_name} has the labels {few(truth.names)}, and not the positive one, {few(positive)}."
        )
    return Labels(np.where(truth.is_known, truth.values == code[0], UNKNOWN).astype(np.int32), positive, task)


def _scores(
    task: str, classes: list[str], values: np.ndarray, proba: np.ndarray, predicted: np.ndarray, *,
    top: int | None, positive: Any,
) -> dict:  # fmt: skip
    objective = objective_named(task)(task, np.array(classes))
    if isinstance(objective, Classes):
        objective = objective.seeking_the_rarer(np.bincount(values, minlength=2)[:2])
    objective = objective.aimed(positive, top=top)
    sought = (
        classes[min(objective.sought, len(classes) - 1)] if classes and objective.sought is not None else None
    )
    if classes:  # labels that the model never saw have columns too
        objective = replace(objective, names=np.arange(proba.shape[1]))
    at_top = objective.top_scores(values, proba, top)
    return {
        **objective.scores(values, proba, predicted),
        **({"positive": sought, **at_top} if at_top else {}),
        "calibration_error": calibration_error(values, proba) if isinstance(objective, Classes) else None,
    }


def _ranked_by(queue: pl.DataFrame, name: str) -> str | None:
    """Return the class or tag by which a queue's rows are ranked, if they have probabilities."""
    chances = _probabilities(queue.sort(free_name("rank", queue.columns[:2])))
    falling = [column.name for column in chances if column.is_sorted(descending=True)]
    if chances.width and len(falling) != 1:
        example = flag("positive", (falling or chances.columns)[-1])
        raise InputError(f"Say what the queue in {name} is ranked by, as in {example}.")
    return falling[0] if falling else None


def _predicted_rows(table: pl.DataFrame, name: str) -> pl.DataFrame:
    if (given := table.get_column(free_name("given", table.columns[:2]), default=None)) is None:
        raise _not_predictions(name)
    table = table.filter(given.cast(pl.String).str.to_lowercase().is_in(["false", "0"]))
    if table.is_empty():
        raise InputError(f"Every label in {name} was given, so there is nothing to score.")
    return table


def _probabilities(table: pl.DataFrame) -> pl.DataFrame:
    """Return the columns `p_<class>`, under the names of their classes."""
    own = table.columns[:2]
    renamed = {free_name(column, own): column for column in own}
    columns = [table[name] for name in table.columns[2:] if name.startswith("p_")]
    return pl.DataFrame({renamed.get(each.name, each.name).removeprefix("p_"): each for each in columns})


def _checked_proba(table: pl.DataFrame, name: str) -> np.ndarray:
    columns = _probabilities(table)
    if not columns.width or not all(dtype.is_numeric() for dtype in columns.dtypes):
        raise _not_predictions(name)
    proba = np.column_stack([column.cast(pl.Float64).to_numpy() for column in columns])
    if not ((proba >= 0) & (proba <= 1)).all():
        raise InputError(f"{name} has probabilities that are empty or not from 0 to 1. Predict it again.")
    return proba


def _not_predictions(name: str) -> InputError:
    return InputError(
        f"{name} is not a table of predictions: those have the id, the label, 'given', and for classes a "
        "column 'p_<class>' each. Pass the output of vicinal predict first, then the truth."
    )


def _read_truth(
    table: Table, schema: Schema, unlabelled: Any, ids: pl.Series, classes: list[str]
) -> NodeRows:
    if len(table.columns) == 1:
        return read_label_file(settled(table, "labels", schema, ids), schema, ids)
    id = schema.id or (ids.name if matching_columns(table.columns, ids.name) else None)
    # A word such as "unknown" is a class if it is one of the model's, and the reader need not ask.
    if schema.task == "tags":
        unlabelled = [*as_list(unlabelled), ""]  # an empty list is then a node with no tag
    elif classes and not unlabelled:
        column = table.find(str(schema.label), "--label")
        values = table.read([column], verbatim=[column])[column].unique().drop_nulls()
        if not values.dtype.is_nested() and NOT_FOUND not in match_ids(
            values, pl.Series(classes), table.name
        ):
            unlabelled = [""]
    return read_nodes(
        table,
        replace(schema, id=id, unlabelled=tuple(as_list(unlabelled))),
        only_labels=True,
        several=schema.task == "tags",
    )
