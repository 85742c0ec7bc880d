"""Columns of numbers, flags and dates."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy.sparse import csc_array, csr_array

from vicinal.features.coders.base import CONSTANT, FLAG_WORDS, Coder, Column, column_read, converted, refuse
from vicinal.features.coders.scaling import Scaling
from vicinal.features.coders.weighting import bag_columns, weigh, word_weights
from vicinal.features.rows import sample_rows
from vicinal.graph import Graph

_DAY = 86_400
# The cycles of a date, in seconds: a year, a week and a day.
_PERIODS = np.array([365.2425 * _DAY, 7 * _DAY, _DAY])


def is_number(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or dtype in (pl.Boolean, pl.Duration, pl.Time)


def fit_numbers(table: pl.DataFrame, derived: Collection[str] = ()) -> list[Coder]:
    """Return the coders of a table of numbers and flags. `derived` columns are never counts of words."""
    names = np.array(table.columns, object)
    sample = _floats(table[sample_rows(*table.shape)])
    in_bag = np.array([name not in derived for name in names])
    in_bag[in_bag] = bag_columns(sample if in_bag.all() else sample[:, in_bag])
    plain, values = table[names[~in_bag].tolist()], sample[:, ~in_bag]
    extremes = _floats(pl.concat([plain.min(), plain.max()])) if plain.width else np.empty((2, 0))
    flags = ((values == 0) | (values == 1) | np.isnan(values)).all(axis=0)
    kinds = tuple(np.where(flags, "flag", "number").tolist())
    return [
        Numbers(tuple(names[~in_bag]), kinds, Scaling.fit(values, extremes)),
        WordCounts(
            tuple(names[in_bag]), word_weights(_sparse(sample if in_bag.all() else sample[:, in_bag]))
        ),
    ]


@dataclass(frozen=True, eq=False)
class Numbers(Coder):
    names: tuple[str, ...]
    kinds: tuple[str, ...]
    scaling: Scaling

    @property
    def columns(self) -> list[Column]:
        widths = np.bincount(self.scaling.origins, minlength=len(self.names))
        return [column_read(*facts, CONSTANT) for facts in zip(self.names, self.kinds, widths, strict=True)]

    @property
    def sources(self) -> list[str]:
        return [self.names[origin] for origin in self.scaling.origins]

    def encode(self, graph: Graph, rows: slice) -> np.ndarray:
        used = [self.names[position] for position in self.scaling.varying]
        return self.scaling.of_varying(_floats(graph.attributes[rows][used]))


@dataclass(frozen=True, eq=False)
class WordCounts(Coder):
    """A bag of words that came as a column a word."""

    names: tuple[str, ...]
    weights: np.ndarray

    @property
    def sparse(self) -> bool:
        return True

    @property
    def cells(self) -> int:
        return len(self.names)

    @property
    def columns(self) -> list[Column]:
        return [Column(name, "word count", 1, None) for name in self.names]

    def encode(self, graph: Graph, rows: slice) -> csr_array:
        return weigh(_sparse(_floats(graph.attributes[list(self.names)][rows], widen=False)), self.weights)


@dataclass(frozen=True, eq=False)
class Dates(Coder):
    """A date as a number, and its place in those of the year, week and day that the column goes round."""

    name: str
    scaling: Scaling
    periods: np.ndarray

    @classmethod
    def fit(cls, column: pl.Series) -> Self:
        seconds = _seconds(column[sample_rows(len(column), 1)])
        present = seconds[np.isfinite(seconds)]
        periods = [
            period
            for period in _PERIODS
            if len(present) and np.ptp(present) > period and np.ptp(present % period) > period / 2
        ]
        return cls(column.name, Scaling.fit(seconds), np.array(periods))

    @property
    def columns(self) -> list[Column]:
        return [column_read(self.name, "date", len(self.scaling.origins) + 2 * len(self.periods), CONSTANT)]

    def encode(self, graph: Graph, rows: slice) -> np.ndarray:
        seconds = _seconds(graph.attributes[self.name][rows])
        angles = 2 * np.pi * (seconds % self.periods) / self.periods
        cycles = np.nan_to_num(np.hstack([np.sin(angles), np.cos(angles)]))
        return np.hstack([self.scaling(seconds), cycles], dtype=np.float32)


def _floats(table: pl.DataFrame, widen: bool = True) -> np.ndarray:
    """Return (rows, columns) float64 values, with NaN for a gap. float32 may stay, unless told to `widen`."""
    if set(table.dtypes) in ({pl.Float32}, {pl.Float64}):  # a cast costs much on a wide table
        return table.to_numpy().astype(np.float64, order="F") if widen else table.to_numpy()
    others = [name for name, dtype in table.schema.items() if not (dtype.is_float() or dtype.is_integer())]
    table = table.with_columns(as_numbers(table[name]) for name in others) if others else table
    return table.cast(pl.Float64).to_numpy(writable=True)


def _sparse(values: np.ndarray) -> csr_array:
    """Convert a matrix that is stored by columns. SciPy would scan it by rows, several times slower."""
    flat = values.ravel(order="F")
    places = np.flatnonzero(flat != 0)
    starts = np.searchsorted(places, np.arange(values.shape[1] + 1) * len(values))
    rows = places - np.repeat(np.arange(values.shape[1]) * len(values), np.diff(starts))
    return csc_array((flat[places], rows.astype(np.int32), starts.astype(np.int32)), values.shape).tocsr()


def as_numbers(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Duration:
        column = column.dt.total_microseconds()
    elif column.dtype in (pl.String, pl.Categorical, pl.Enum):
        column = column.cast(pl.String).str.strip_chars().str.to_lowercase().replace(FLAG_WORDS)
    elif column.dtype in (pl.Date, pl.Datetime) and column.count():
        refuse(column, "numbers")
    return converted(column, pl.Float64, "numbers")


def _seconds(column: pl.Series) -> np.ndarray:
    """Return (rows, 1) seconds since 1970, in UTC where the column has a time zone."""
    if column.count() and column.dtype not in (pl.Date, pl.Datetime):
        parsed = column.cast(pl.String, strict=False).str.to_date("%Y-%m-%d", strict=False, exact=False)
        refuse(column.filter(parsed.is_null()) if parsed.count() < column.count() else column, "dates")
    milliseconds = converted(column, pl.Datetime("ms"), "dates").to_physical()
    return milliseconds.cast(pl.Float64).to_numpy()[:, None] / 1000
