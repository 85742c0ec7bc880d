"""Score a predictions table against the true labels."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from vicinal.errors import InputError
from vicinal.graph.labels import Labels
from vicinal.graph.schema import Schema, as_list
from vicinal.io.formats.headers import matching_columns
from vicinal.io.formats.opening import open_table, read_table
from vicinal.io.inference.ids import NOT_FOUND, few, match_ids
from vicinal.io.inference.nodes import NodeRows, read_nodes
from vicinal.objectives.registry import objective_named
from vicinal.scoring.metrics import calibration_error
from vicinal.text import counted
from vicinal.workflows.results.table import free_name


def score(
    predictions: Any,
    truth: Any,
    *,
    label: str,
    task: str | None = None,
    id: str | None = None,
    unlabelled: Iterable[Any] = (),
) -> dict[str, Any]:
    """Score the rows of `predictions` that were not given.

    Both tables are paths or frames; `predictions` may be a `Result`. `label`, `id` and `unlabelled` say
    how to read `truth`. Returns the `task`, its metrics (None where undefined), `calibration_error`, the
    number of rows `scored`, and `warnings`.
    """
    source = open_table(getattr(predictions, "predictions", predictions))
    table = _predicted_rows(read_table(source, source.columns[:2]), source.name)
    task, ids, classes = task or "class", table.to_series(0), _probabilities(table).columns
    known = _read_truth(truth, Schema(label=label, task=task, id=id), unlabelled, ids.name, classes)
    labels = known.labels.of(match_ids(ids, known.ids, source.name))
    if not len(labels.known):
        raise InputError(
            f"{known.name} has a label for none of the nodes predicted in {source.name}. Those are "
            f"{few(ids)}; it labels {few(known.ids.filter(known.labels.is_known)) or 'none'}. "
            "Pass the table of true labels, and name its ids with --id."
        )
    warnings = list(known.notes)
    if missing := len(ids) - len(labels.known):
        warnings.append(f"Left out {counted(missing, 'predicted node')} with no label in {known.name}.")
    scorer = _SCORERS[objective_named(task).cells]
    scores = scorer(table[labels.known], labels.of(labels.known), source.name, known.name, warnings)
    return {
        "task": task,
        "calibration_error": None,
        **scores,
        "scored": len(labels.known),
        "warnings": warnings,
    }


def _score_classes(
    table: pl.DataFrame, truth: Labels, name: str, truth_name: str, warnings: list[str]
) -> dict:
    proba, classes = _checked_proba(table, name), pl.Series(_probabilities(table).columns)
    # A true class that the model never met gets a column of zeros, and so counts as wrong.
    columns = match_ids(truth.names, classes, truth_name)
    foreign = (columns == NOT_FOUND) & (np.bincount(truth.values, minlength=len(columns)) > 0)
    if foreign[truth.values].all():
        raise InputError(
            f"{truth_name} has the labels {few(truth.names)}, and {name} has {few(classes)}. "
            "Spell them alike, or name another column with --label."
        )
    if foreign.any():
        warnings.append(
            f"Labels that the model never saw count as wrong: {few(truth.names.filter(foreign))}."
        )
    columns[foreign] = len(classes) + np.arange(foreign.sum())
    labels, proba = columns[truth.values], np.pad(proba, ((0, 0), (0, foreign.sum())))
    scores = _scores(truth, labels, proba, match_ids(table.to_series(1), classes, name))
    return scores | {"calibration_error": calibration_error(labels, proba)}


def _score_numbers(
    table: pl.DataFrame, truth: Labels, name: str, truth_name: str, warnings: list[str]
) -> dict:
    predicted = table.to_series(1).cast(pl.Float64, strict=False).to_numpy()
    if not np.isfinite(predicted).all():
        raise InputError(f"{name} has predictions that are empty or not numbers. Predict it again.")
    return _scores(truth, truth.values, predicted[:, None], predicted)


_SCORERS = {"name": _score_classes, "number": _score_numbers}


def _scores(truth: Labels, values: np.ndarray, proba: np.ndarray, predicted: np.ndarray) -> dict:
    return objective_named(truth.task)(truth.task, np.arange(proba.shape[1])).scores(values, proba, predicted)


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


def _read_truth(truth: Any, schema: Schema, unlabelled: Any, id_name: str, classes: list[str]) -> NodeRows:
    table = open_table(truth)
    id = schema.id or (id_name if matching_columns(table.columns, id_name) else None)
    # A word such as "unknown" is a class if it is one of the model's, and the reader need not ask.
    if classes and not unlabelled:
        column = table.find(str(schema.label), "--label")
        values = table.read([column], verbatim=[column])[column].unique().drop_nulls()
        if not values.dtype.is_nested() and NOT_FOUND not in match_ids(
            values, pl.Series(classes), table.name
        ):
            unlabelled = [""]
    return read_nodes(table, replace(schema, id=id, unlabelled=tuple(as_list(unlabelled))), only_labels=True)
