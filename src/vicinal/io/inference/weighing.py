"""The one way to choose among readings: by how well each makes the ids of two tables fit."""

from collections.abc import Mapping
from typing import TypeVar

import polars as pl

from vicinal.io.formats.base import Table
from vicinal.io.inference.ids import alike, loose

Reading = TypeVar("Reading")

_ALIKE = 0.8  # of the best fit: a reading that reaches this cannot be ruled out
_SAMPLE_ROWS = 200_000


def best_fits(fits: Mapping[Reading, float]) -> list[Reading]:
    """Return the readings that fit about as well as any, in the order given. Several leave a doubt."""
    least = _ALIKE * max(fits.values(), default=0)
    return [reading for reading, fit in fits.items() if fit >= least]


def are_among(values: pl.Series, ids: pl.Series) -> pl.Series:
    """Return a flag for each value: whether it is one of `ids`, in any spelling."""
    if values.dtype.is_nested() or values.dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.repeat(False, len(values), eager=True)
    values, ids = alike(values, ids)
    found = values.is_in(ids.implode()).fill_null(False)
    if values.dtype == pl.String and not found.all():
        found = loose(values).is_in(loose(ids).implode()).fill_null(False)
    return found


def overlap(values: pl.Series, ids: pl.Series) -> int:
    return int(are_among(values.drop_nulls().unique(), ids).sum())


def likeness(values: pl.Series, ids: pl.Series) -> float:
    """Return the Jaccard index of a column and distinct ids. Small integers that merely overlap score low."""
    shared = overlap(values, ids)
    return shared and shared / (values.drop_nulls().n_unique() + max(len(ids) - shared, 0))


def sample_of(table: Table, columns: list[str]) -> pl.DataFrame:
    """Return the first rows of some columns, as they are spelled."""
    return table.head(_SAMPLE_ROWS).read(columns, verbatim=columns)
