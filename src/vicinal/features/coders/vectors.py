"""Columns that hold a list of numbers a row."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from vicinal.features.coders.base import CONSTANT, Coder, Column, column_read, converted, refuse
from vicinal.features.coders.scaling import Scaling
from vicinal.features.rows import sample_rows
from vicinal.graph import Graph

_AGREEMENT = 0.99  # if this share of the lists have one length, the others are mistakes


def holds_vectors(column: pl.Series, inner: Any) -> bool:
    """Return whether lists of type `inner` are measurements. Whole numbers in ragged lists are tags."""
    return inner.is_float() or (
        (inner.is_numeric() or inner == pl.Boolean) and vector_size(column) is not None
    )


@dataclass(frozen=True, eq=False)
class Vectors(Coder):
    """Lists of one `size`, such as embeddings; or, with no size, each list's length, mean and extremes."""

    name: str
    size: int | None
    scaling: Scaling

    @classmethod
    def fit(cls, column: pl.Series) -> Self:
        size = vector_size(column)
        return cls(
            column.name, size, Scaling.fit(vector_table(column[sample_rows(len(column), size or 1)], size))
        )

    @property
    def columns(self) -> list[Column]:
        kind = "vector" if self.size else "list of numbers"
        return [column_read(self.name, kind, len(self.scaling.origins), CONSTANT)]

    def encode(self, graph: Graph, rows: slice) -> np.ndarray:
        return self.scaling(vector_table(graph.attributes[self.name][rows], self.size))


def vector_size(column: pl.Series) -> int | None:
    if isinstance(column.dtype, pl.Array):
        return column.dtype.size
    counts = np.bincount(column.list.len().drop_nulls().to_numpy())[1:]
    return int(counts.argmax()) + 1 if counts.any() and counts.max() >= _AGREEMENT * counts.sum() else None


def vector_table(column: pl.Series, size: int | None) -> np.ndarray:
    """Return a row of float64 values a list. An absent or empty list gives gaps."""
    expected = f"lists of {size} numbers" if size else "lists of numbers"
    lists = converted(column, pl.List(pl.Float64), expected)
    lengths = lists.list.len().fill_null(0).to_numpy()
    if size is None:
        return np.column_stack([lengths, lists.list.mean(), lists.list.min(), lists.list.max()])
    present = lengths > 0
    if (misfit := present & (lengths != size)).any():
        refuse(column.filter(misfit), expected)
    values = np.full((len(column), size), np.nan)
    values[present] = lists.filter(present).explode(empty_as_null=False).to_numpy().reshape(-1, size)
    return values
