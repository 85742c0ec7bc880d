"""Which task a column of labels poses, and its labels in the form that the task's objective takes."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import polars as pl

from vicinal.errors import InputError
from vicinal.graph.labels import Labels
from vicinal.io.formats.numerals import numbers_in
from vicinal.io.inference.ids import few, plain
from vicinal.io.inference.labels import read_classes
from vicinal.objectives.registry import objective_named


def read_labels(
    column: pl.Series, unlabelled: Iterable[Any], name: str, task: str | None = None
) -> tuple[Labels, list[str]]:
    """Return the labels in `column` of the table `name`, and notes on them."""
    task = task or "class"
    labels, notes = _READERS[objective_named(task).cells](column, unlabelled, name)
    return replace(labels, task=task), notes


def _read_numbers(column: pl.Series, unlabelled: Iterable[Any], name: str) -> tuple[Labels, list[str]]:
    text = plain(column.cast(pl.String)).str.to_lowercase()
    blank = text.is_in(
        ["", "nan", *plain(pl.Series([*map(str, unlabelled)], dtype=pl.String)).str.to_lowercase()]
    )
    numbers = numbers_in(column).set(blank.fill_null(True), None)
    if len(others := column.filter(~(numbers.is_finite().fill_null(False) | blank.fill_null(True)))):
        others = others.unique().sort()
        raise InputError(
            f"{name}: the label column {column.name!r} must hold numbers, and has {few(others)}. "
            'If that means "no label", name it with --unlabelled.'
        )
    return Labels(numbers.to_numpy(), pl.Series(column.name, [], pl.String)), []


_READERS = {"name": read_classes, "number": _read_numbers}
