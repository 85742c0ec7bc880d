"""Bring attribute columns to the few types that the encoder knows."""

import math

import polars as pl
import polars.selectors as cs

from vicinal.io.formats import headers
from vicinal.io.formats.base import Table
from vicinal.io.formats.numerals import MARKS, are_named_codes
from vicinal.text import counted


def plain_attributes(
    attributes: pl.DataFrame, left_out: dict[str, str], table: Table | None = None
) -> pl.DataFrame:
    """Return numbers, flags, dates, text and lists, with nulls for gaps. Add other columns to `left_out`.

    The `table` that they came from says which are stated to be numbers, and takes the remarks.
    """
    notation, remarks = (table.notation, table.remarks) if table else ({}, {})
    unusable = dict.fromkeys(
        attributes.select(cs.binary() | cs.object()).columns, "it holds raw bytes or objects"
    )
    for column in attributes.select(cs.by_name(headers.ROW_NUMBERS, require_all=False)):
        if column.dtype.is_integer() and column.n_unique() == len(column):
            unusable[column.name] = "it holds row numbers"
    for column in attributes.select(cs.matches(r"^column_\d+$")):
        if not column.count():
            unusable[column.name] = "it is empty"
    left_out |= unusable
    remarks |= {
        name: f"The column {name!r} was left out: it holds raw bytes or objects."
        for name in attributes.select(cs.binary() | cs.object()).columns
    }
    codes = [
        column.cast(pl.Int128, strict=False).cast(pl.String)
        for column in attributes.select(cs.numeric())
        if notation.get(column.name) not in MARKS and are_named_codes(column)
    ]
    attributes = (
        attributes.with_columns(codes)
        .drop(cs.by_name(unusable))
        .with_columns(
            (cs.categorical() | cs.enum() | cs.by_dtype(pl.Null)).cast(pl.String),
            cs.decimal().cast(pl.Float64),
            cs.duration().dt.total_microseconds() / 1e6,
            cs.time().cast(pl.Int64) // 1000 / 1e6,
        )
    )
    text = cs.string().str.strip_chars()
    return finite(attributes, remarks).with_columns(pl.when(text != "").then(text).name.keep())


def finite(attributes: pl.DataFrame, remarks: dict[str, str]) -> pl.DataFrame:
    """Return the table with nulls for NaN and infinite values, and remark on the latter."""
    suspects = [column for column in attributes.select(cs.float()) if not math.isfinite(column.sum())]
    for column in suspects:
        if count := column.is_infinite().sum():
            remarks.setdefault(
                column.name,
                f"In the column {column.name!r}, {counted(int(count), 'infinite value')} became empty.",
            )
    not_finite = cs.by_name([column.name for column in suspects])
    return attributes.with_columns(pl.when(not_finite.is_finite()).then(not_finite).name.keep())
