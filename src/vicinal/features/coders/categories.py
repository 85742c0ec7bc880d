"""Columns of categories."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from vicinal.features.coders.base import CONSTANT, FLAG_WORDS, Coder, Column, as_text, column_read
from vicinal.features.coders.vocabulary import count_terms, shared_terms
from vicinal.graph import Graph

MAX_DENSE_CATEGORIES = 32
_GAP = ""


@dataclass(frozen=True, eq=False)
class Categories(Coder):
    """An indicator for each value that repeats. A gap is a value; a rare or unseen one gives zeros."""

    name: str
    values: tuple[str, ...]
    constant: bool

    @classmethod
    def fit(cls, column: pl.Series) -> Self:
        names = _names(column)
        if (names == names[0]).all():
            return cls(column.name, (), constant=True)
        filled = names.filter(names != _GAP)
        gap = [_GAP] if len(filled) < len(names) else []
        return cls(column.name, (*gap, *shared_terms(filled, len(filled))["term"]), constant=False)

    @property
    def sparse(self) -> bool:
        return len(self.values) > MAX_DENSE_CATEGORIES

    @property
    def columns(self) -> list[Column]:
        reason = CONSTANT if self.constant else "it looks like an identifier: its values do not repeat"
        return [column_read(self.name, "category", len(self.values), reason)]

    def encode(self, graph: Graph, rows: slice) -> np.ndarray | csr_array:
        column = self.spelled(graph.attributes[self.name][rows])
        indicators = count_terms(_names(column), np.arange(len(column)), len(column), self.values)
        return indicators if self.sparse else indicators.toarray()

    def spelled(self, column: pl.Series) -> pl.Series:
        """Return the spellings of categories, such as 1.50 or TRUE, that were read as numbers or flags."""
        if not column.dtype.is_numeric() and column.dtype != pl.Boolean:
            return column
        meanings = spellings = pl.Series(self.values, dtype=pl.String)
        if column.dtype == pl.Boolean:
            meanings = spellings.str.to_lowercase().replace(FLAG_WORDS)
        elif column.dtype.is_integer():
            meanings = spellings.str.replace(r"\.0*$", "")
        dtype = pl.UInt8 if column.dtype == pl.Boolean else column.dtype
        # Where both 7 and 007 are categories, the number 7 is the first.
        pairs = pl.DataFrame({"meaning": meanings.cast(dtype, strict=False), "spelling": spellings})
        pairs = pairs.drop_nulls().sort(pl.col("spelling").str.len_chars(), "spelling")
        pairs = pairs.unique("meaning", keep="first")
        return column.cast(dtype).replace_strict(
            pairs["meaning"], pairs["spelling"], default=column.cast(pl.String), return_dtype=pl.String
        )


def _names(column: pl.Series) -> pl.Series:
    return as_text(column).str.strip_chars().fill_null(_GAP)
