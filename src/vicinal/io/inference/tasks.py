"""Which task a column of labels poses."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from vicinal.graph.labels import Labels
from vicinal.io.inference.labels import read_classes


def read_labels(
    column: pl.Series, unlabelled: Iterable[Any], name: str, task: str | None = None
) -> tuple[Labels, list[str]]:
    """Return the labels in `column` of the table `name`, and notes on them."""
    return read_classes(column, unlabelled, name)
