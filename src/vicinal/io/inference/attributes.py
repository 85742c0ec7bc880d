"""Bring attribute columns to the few types that the encoder knows."""

import math

import polars as pl
import polars.selectors as cs

from vicinal.io.formats import headers
from vicinal.io.formats.cells import CODE
from vicinal.io.inference.ids import few

_SLIP_SHARE = 0.02
_NAMED_LIKE_CODES = cs.matches(
    r"(?i:(^|[\W_])(id|zip|zip_?code|post_?code|postal[ _]?code|phone))$|[a-z](Id|ID)$"
)


def plain_attributes(attributes: pl.DataFrame, left_out: dict[str, str]) -> pl.DataFrame:
    """Return numbers, flags, dates, text and lists, with nulls for gaps. Add other columns to `left_out`."""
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
    codes = [
        column.cast(pl.Int128, strict=False).cast(pl.String)
        for column in attributes.select(cs.numeric() & _NAMED_LIKE_CODES)
        if not (column.cast(pl.Float64).fill_nan(None) % 1 != 0).any()
    ]
    attributes = (
        attributes.with_columns(codes)
        .drop(cs.by_name(unusable))
        .with_columns(
            (cs.categorical() | cs.enum() | cs.by_dtype(pl.Null)).cast(pl.String),
            cs.decimal().cast(pl.Float64),
            cs.duration().dt.total_microseconds() / 1e6,
            cs.time().cast(pl.Int64) / 1e9,
        )
    )
    text = cs.string().str.strip_chars()
    not_finite = cs.by_name(
        [column.name for column in attributes.select(cs.float()) if not math.isfinite(column.sum())]
    )
    return attributes.with_columns(
        pl.when(text != "").then(text).name.keep(),
        pl.when(not_finite.is_finite()).then(not_finite).name.keep(),
    )


def mended_numbers(attributes: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """Do not let a few slips turn a column of measurements into text."""
    for column in attributes.select(cs.string() - _NAMED_LIKE_CODES):
        numbers = column.cast(pl.Float64, strict=False)
        slips = column.count() - numbers.count()
        is_mostly_numbers = 0 < slips <= max(1, _SLIP_SHARE * numbers.count()) and numbers.n_unique() > 10
        if is_mostly_numbers and not column.str.contains(CODE).any():
            values = column.filter(numbers.is_null()).drop_nulls().unique(maintain_order=True)
            notes.append(
                f"The column {column.name!r} holds numbers, so these were read as empty: {few(values)}."
            )
            attributes = attributes.with_columns(numbers.fill_nan(None))
    return attributes
