"""Score a predictions table against the true labels."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from vicinal.errors import InputError
from vicinal.graph.labels import UNKNOWN
from vicinal.graph.schema import Schema, as_list
from vicinal.io.formats.headers import matching_columns
from vicinal.io.formats.opening import open_table, read_table
from vicinal.io.inference.ids import NOT_FOUND, few, match_ids
from vicinal.io.inference.nodes import NodeRows, read_nodes
from vicinal.scoring.metrics import calibration_error, metrics
from vicinal.text import counted
from vicinal.workflows.results.table import free_name


def score(
    predictions: Any, truth: Any, *, label: str, id: str | None = None, unlabelled: Iterable[Any] = ()
) -> dict[str, Any]:
    """Score the rows of `predictions` that were not given.

    Both tables are paths or frames; `predictions` may be a `Result`. `label`, `id` and `unlabelled` say
    how to read `truth`. Returns the five metrics (None where undefined), `calibration_error`, the number
    of rows `scored`, and `warnings`.
    """
    source = open_table(getattr(predictions, "predictions", predictions))
    ids, predicted, classes, proba = _predicted_rows(read_table(source, source.columns[:2]), source.name)
    known = _read_truth(truth, label, id, unlabelled, ids.name, classes)
    rows = match_ids(ids, known.ids, source.name)
    codes = np.append(known.labels.values, UNKNOWN)[rows]  # NOT_FOUND takes the last
    scored = codes != UNKNOWN
    if not scored.any():
        raise InputError(
            f"{known.name} has a label for none of the nodes predicted in {source.name}. Those are "
            f"{few(ids)}; it labels {few(known.ids.filter(known.labels.values != UNKNOWN)) or 'none'}. "
            "Pass the table of true labels, and name its ids with --id."
        )
    warnings = list(known.notes)
    if missing := int((~scored).sum()):
        warnings.append(f"Left out {counted(missing, 'predicted node')} with no label in {known.name}.")

    # A true class that the model never met gets a column of zeros, and so counts as wrong.
    columns = match_ids(known.labels.names, classes, known.name)
    foreign = (columns == NOT_FOUND) & (np.bincount(codes[scored], minlength=len(columns)) > 0)
    if foreign[codes[scored]].all():
        raise InputError(
            f"{known.name} has the labels {few(known.labels.names)}, and {source.name} has "
            f"{few(classes)}. Spell them alike, or name another column with --label."
        )
    if foreign.any():
        warnings.append(
            f"Labels that the model never saw count as wrong: {few(known.labels.names.filter(foreign))}."
        )
    columns[foreign] = len(classes) + np.arange(foreign.sum())
    labels, proba = columns[codes[scored]], np.pad(proba[scored], ((0, 0), (0, foreign.sum())))
    return {
        **metrics(labels, proba, predicted[scored]),
        "calibration_error": calibration_error(labels, proba),
        "scored": len(labels),
        "warnings": warnings,
    }


def _predicted_rows(table: pl.DataFrame, name: str) -> tuple[pl.Series, np.ndarray, pl.Series, np.ndarray]:
    """Return the ids, the predicted codes, the classes and the probabilities of the rows not given."""
    own = table.columns[:2]
    given = table.get_column(free_name("given", own), default=None)
    columns = [column for column in table.columns[2:] if column.startswith("p_")]
    if given is None or not columns or not all(table[column].dtype.is_numeric() for column in columns):
        raise InputError(
            f"{name} is not a table of predictions: those have the id, the label, 'given', and a column "
            "'p_<class>' for each class. Pass the output of vicinal predict first, then the truth."
        )
    table = table.filter(given.cast(pl.String).str.to_lowercase().is_in(["false", "0"]))
    if table.is_empty():
        raise InputError(f"Every label in {name} was given, so there is nothing to score.")
    proba = np.column_stack([table[column].cast(pl.Float64).to_numpy() for column in columns])
    if not ((proba >= 0) & (proba <= 1)).all():
        raise InputError(f"{name} has probabilities that are empty or not from 0 to 1. Predict it again.")
    renamed = {free_name(column, own): column for column in own}
    classes = pl.Series([renamed.get(column, column).removeprefix("p_") for column in columns])
    return table.to_series(0), match_ids(table.to_series(1), classes, name), classes, proba


def _read_truth(
    truth: Any, label: str, id: str | None, unlabelled: Iterable[Any], id_name: str, classes: pl.Series
) -> NodeRows:
    table = open_table(truth)
    if id is None and matching_columns(table.columns, id_name):
        id = id_name
    # A word such as "unknown" is a class if it is one of the model's, and the reader need not ask.
    if not unlabelled:
        column = table.find(label, "--label")
        values = table.read([column], verbatim=[column])[column].unique().drop_nulls()
        if not values.dtype.is_nested() and (match_ids(values, classes, table.name) != NOT_FOUND).all():
            unlabelled = [""]
    return read_nodes(
        table, Schema(label=label, id=id, unlabelled=tuple(as_list(unlabelled))), only_labels=True
    )
