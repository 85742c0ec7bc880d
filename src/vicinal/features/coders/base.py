"""What every kind of column has in common."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import NoReturn

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from vicinal.errors import InputError
from vicinal.graph import Graph
from vicinal.text import listed

CONSTANT = "it has the same value in every row"

FLAG_WORDS = {"true": "1", "false": "0", "yes": "1", "no": "0"}


@dataclass(frozen=True)
class Column:
    """How one attribute column was read."""

    name: str
    kind: str
    width: int  # the number of features that it gives
    left_out: str | None  # why it gives none


class Coder:
    """Turns one column, or several of a kind, into features. A subclass is a dataclass of plain data."""

    @property
    def sparse(self) -> bool:
        return False

    @property
    def columns(self) -> list[Column]:
        raise NotImplementedError

    @property
    def sources(self) -> list[str]:
        """For each feature, the name of its column."""
        return list(chain.from_iterable([column.name] * column.width for column in self.columns))

    @property
    def cells(self) -> int:
        """About how many values a row takes while it is encoded."""
        return 1 if self.sparse else len(self.sources)

    def encode(self, graph: Graph, rows: slice) -> np.ndarray | csr_array:
        """Return the float32 features of these nodes."""
        raise NotImplementedError


def column_read(name: str, kind: str, width: int, reason_if_unused: str) -> Column:
    return Column(name, kind, int(width), None if width else reason_if_unused)


def unused_notes(columns: Iterable[Column]) -> list[str]:
    """Return a warning for each reason why some columns give no features."""
    by_reason = defaultdict(list)
    for column in columns:
        if column.left_out:
            by_reason[column.left_out].append(repr(column.name))
    return [f"Not learnt from: {listed(names)} ({reason})." for reason, names in by_reason.items()]


def refuse(misfits: pl.Series, expected: str) -> NoReturn:
    """Refuse a column, given the values in it that the model cannot read."""
    raise InputError(
        f"The model needs {expected} in the column {misfits.name!r}, which holds "
        f"{str(misfits.drop_nulls()[:1].to_list()[0])[:60]!r}. Mend or empty such cells."
    )


def as_text(column: pl.Series) -> pl.Series:
    return converted(column, pl.String, "text")


def converted(column: pl.Series, dtype: pl.DataType | type[pl.DataType], expected: str) -> pl.Series:
    """Return `column` as `dtype`; refuse it if a value would be lost."""
    if column.null_count() == len(column):
        return pl.Series(column.name, dtype=dtype).extend_constant(None, len(column))
    try:
        result = column.cast(dtype, strict=False)
    except pl.exceptions.PolarsError:
        refuse(column, expected)
    if result.null_count() > column.null_count():
        refuse(column.filter(result.is_null()), expected)
    return result
