"""Which task a column of labels poses, and its labels in the form that the task's objective takes."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from vicinal.errors import InputError, flag
from vicinal.graph import Graph
from vicinal.graph.labels import POSITIVE, UNKNOWN, Labels
from vicinal.io.formats.numerals import numbers_in
from vicinal.io.inference.ids import few, plain
from vicinal.io.inference.labels import MAX_CLASSES, ask_about, is_unlabelled, placeholders, read_classes
from vicinal.io.inference.order import is_ordered
from vicinal.io.inference.tags import holds_tags, read_tags
from vicinal.objectives.registry import objective_named

_MOST_GRADES = 30  # more fractional values than this are measurements
_FEWEST_ORDERED = 10
_NEGATIVES = ["0", "false", "no", "n"]
Read = tuple[Labels, list[str]]  # and notes


def read_labels(
    column: pl.Series,
    unlabelled: Iterable[Any],
    name: str,
    task: str | None = None,
    settled: Mapping[str, str] | None = None,
) -> Read:
    """Return the labels in `column` of the table `name`. `settled` is as for `read_classes`.

    With no `task`, what may be classes is read as classes, until `with_evident_task` has seen the edges.
    """
    if task is None:
        task = (
            "tags" if holds_tags(column) else "number" if _holds_measurements(column, unlabelled) else "class"
        )
    labels, notes = _READERS[objective_named(task).cells](column, unlabelled, name, settled)
    return replace(labels, task=task), notes


def with_evident_task(graph: Graph) -> Graph:
    """Take one class alone for the positives, and classes that are numbers in evident order for numbers."""
    task, names = graph.labelling.task, graph.classes
    if task == "class" and len(names) == 1:
        task = "positive"
    elif task == "class" and len(names) >= _FEWEST_ORDERED and (values := _plain_numbers(names)) is not None:
        task, other, finding = (
            ("number", "class", "their order shows")
            if is_ordered(graph, values)
            else (task, "number", "no order shows")
        )
        if task == "number" or len(names) > _MOST_GRADES:
            note = (
                f"The labels are {len(names):,} numbers, and {finding} in the edges or the attributes, "
                f"so the task is {task!r}. If that is wrong, pass {flag('task', other)}."
            )
            graph = replace(graph, notes=(*graph.notes, note))
    elif task == "class" and len(names) > max(20, 0.9 * len(graph.known), graph.n_nodes / 2):
        raise InputError(
            f"The label column {names.name!r} differs on nearly every row ({few(names, 3)}), so it holds "
            "names, not classes. Name the column of classes with --label."
        )
    return with_task(graph, task)


def with_task(graph: Graph, task: str) -> Graph:
    """Return the graph with its labels read again for this task."""
    labels = graph.labelling
    if task != labels.task:
        objective = objective_named(labels.task)(labels.task, labels.names.to_numpy())
        column = objective.label_column(labels, labels.values[labels.known])
        rows = np.where(labels.is_known, np.cumsum(labels.is_known) - 1, UNKNOWN)
        labels = read_labels(column, [""], "The graph", task)[0].of(rows)
    spellings = graph.schema.spellings if len(labels.names) else {}
    return graph.with_labels(labels, schema=replace(graph.schema, task=task, spellings=spellings))


def _plain_numbers(names: pl.Series) -> np.ndarray | None:
    """Return the classes as numbers, unless they are declared as categories, or are codes such as 007."""
    if names.dtype == pl.String and not names.str.contains(r"^\s*[+-]?0\d").any():
        names = numbers_in(names)
    return names.to_numpy().astype(np.float64) if names.dtype.is_numeric() and not names.has_nulls() else None


def _holds_measurements(column: pl.Series, unlabelled: Iterable[Any]) -> bool:
    """Return whether numbers are too many, or repeat too seldom, to be classes."""
    if not (column.dtype.is_numeric() or column.dtype == pl.String):
        return False
    if column.dtype == pl.String and not column.str.contains(r"\d").any():
        return False
    cells = column.filter(~is_unlabelled(column, unlabelled))
    spellings = cells.unique().head(20 * MAX_CLASSES)
    if spellings.dtype == pl.String:
        spellings = spellings.filter(
            ~spellings.str.strip_chars().is_in(placeholders(set(spellings.head(5000))))
        )
        if spellings.str.contains(r"^\s*[+-]?0\d").any():
            return False
    values = numbers_in(spellings).drop_nulls().unique()
    if len(values) < max(3, 0.9 * len(spellings)):
        return False
    if (values % 1 != 0).any():
        return len(values) > min(_MOST_GRADES, len(cells) / 2)
    is_enumeration = len(values) > 0.9 * (np.ptp(values.to_numpy()) + 1)
    return len(values) > (
        MAX_CLASSES if is_enumeration else min(MAX_CLASSES, max(_MOST_GRADES, len(cells) / 2))
    )


def _read_numbers(column: pl.Series, unlabelled: Iterable[Any], name: str, _: object) -> Read:
    where = f"{name}: the label column {column.name!r}"
    if column.dtype.is_nested() or column.dtype.is_temporal():
        raise InputError(f"{where} holds {column.dtype} values, and this task needs numbers.")
    column = column.set(is_unlabelled(column, unlabelled), None)
    numbers, notes = numbers_in(column), []
    odd = column.filter(~numbers.is_finite().fill_null(False)).drop_nulls().cast(pl.String).unique().sort()
    if len(words := odd.filter(~odd.str.strip_chars().is_in(placeholders(set(odd.str.strip_chars()))))):
        raise InputError(
            f'{where} must hold numbers, and has {few(words)}. If that means "no label", pass '
            f"{flag('unlabelled', words[0])}."
        )
    if len(odd):
        notes.append(f"The labels are numbers, so these were read as no label: {few(odd)}.")
    extremes = numbers.drop_nulls().unique().sort().head(3).cast(pl.String)
    notes += ask_about(sorted(placeholders(set(plain(extremes)))), unlabelled, where, "number")
    return Labels(numbers.to_numpy(), pl.Series(column.name, [], pl.String)), notes


def _read_positives(column: pl.Series, unlabelled: Iterable[Any], name: str, settled: Any) -> Read:
    """Beside 1, true or yes, their opposite means no more than "not known to be"."""
    labels, notes = read_classes(column, unlabelled, name, settled)
    is_positive = ~plain(labels.names.cast(pl.String)).str.to_lowercase().is_in(_NEGATIVES) | (
        len(labels.names) == 1
    )
    if is_positive.sum() > 1:
        raise InputError(
            f"{name}: the label column {column.name!r} has {few(labels.names)}, and this task takes one "
            f"class. Name each of the others, as in {flag('unlabelled', str(labels.names[0]))}."
        )
    values = np.append(np.where(is_positive, POSITIVE, UNKNOWN), UNKNOWN).astype(np.int32)[labels.values]
    return Labels(values, labels.names.filter(is_positive)), notes


_READERS = {"name": read_classes, "names": read_tags, "number": _read_numbers, "mark": _read_positives}
