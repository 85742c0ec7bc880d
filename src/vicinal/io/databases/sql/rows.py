"""Columns from a driver that gives rows of Python values, as SQLite's and MySQL's do."""

import re
from contextlib import suppress
from typing import Any

import polars as pl
import polars.selectors as cs

from vicinal import runtime
from vicinal.io.databases import clock
from vicinal.io.databases.uniform import MAX_KEY_BYTES, numbers_in, uniform
from vicinal.io.formats.base import check_fits

BATCH_ROWS = 4096  # small enough to stay in the processor's cache
_CHECK_BATCHES = 256
_JULIAN_1970, _JULIAN_DAYS = 2440587.5, (2.3e6, 2.6e6)


def frame_from(cursor: Any, types: dict[str, str], name: str) -> pl.DataFrame:
    """Return the rows of a query whose columns have these declared `types`, which the cells need not obey."""
    pieces: list[list[pl.Series]] = [[] for _ in types]
    while rows := cursor.fetchmany(BATCH_ROWS):
        runtime.checkpoint()
        for held, cells in zip(pieces, zip(*rows, strict=True), strict=True):
            held.append(_piece(cells))
        if len(pieces[0]) % _CHECK_BATCHES == 0:
            check_fits(2 * sum(piece.estimated_size() for held in pieces for piece in held), name)
    return pl.DataFrame(
        [as_declared(_joined(pieces.pop(0)), declared).alias(column) for column, declared in types.items()]
    )


def cells_of(frame: pl.DataFrame) -> Any:
    """Return rows to insert, with times as ISO text in UTC."""
    moments = cs.datetime().dt.to_string("%F %T%.f")
    return frame.with_columns(moments, (cs.date() | cs.time()).dt.to_string()).iter_rows()


def _piece(cells: tuple) -> pl.Series:
    with suppress(TypeError, OverflowError):
        column = pl.Series(cells)
        return column.bin.head(MAX_KEY_BYTES + 1) if column.dtype == pl.Binary else column
    if set(map(type, cells)) <= {int, float, type(None)}:
        return pl.Series(cells, strict=False)
    return pl.Series([_spelled(cell) for cell in cells], dtype=pl.String)


def _spelled(cell: Any) -> str | None:
    if isinstance(cell, bytes):
        return f"0x{cell[:MAX_KEY_BYTES].hex()}"
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return None if cell is None else str(cell)


def _joined(pieces: list[pl.Series]) -> pl.Series:
    """A column that mixes numbers and words is text, as it would be in a CSV file."""
    kinds = {piece.dtype for piece in pieces} - {pl.Null()}
    if len(kinds) > 1 and not all(kind.is_numeric() for kind in kinds):
        pieces = [
            piece if piece.dtype == pl.String else pl.Series(map(_spelled, piece), dtype=pl.String)
            for piece in pieces
        ]
    frames = [piece.to_frame("cells") for piece in pieces or [pl.Series(dtype=pl.String)]]
    return pl.concat(frames, how="vertical_relaxed", rechunk=True).to_series()


def as_declared(column: pl.Series, declared: str) -> pl.Series:
    if re.match(r"bool|tinyint\(1\)|bit\(1\)", declared) and column.dtype.is_integer():
        return column.cast(pl.Boolean) if column.is_in([0, 1]).all() else column
    if re.match(r"date|timestamp", declared) and column.count():
        times = _times(column)
        return times.dt.date() if declared == "date" and times.dtype == pl.Datetime else times
    if re.match(r"(decimal|numeric)\s*\(\d+,\s*[1-9]", declared) and column.dtype.is_integer():
        return column.cast(pl.Float64)
    if re.match(r"decimal|numeric", declared) and column.dtype == pl.String:
        return numbers_in(column) if column.str.contains(r"^-?\d+(\.\d+)?$").all() else column
    return uniform(column)


def _times(column: pl.Series) -> pl.Series:
    """Read ISO text, Julian days, 20240131, or seconds since 1970. Other text is left to the usual reader."""
    if column.dtype == pl.String:
        column = column.set(column.str.starts_with("0000-00-00").fill_null(False), None)
        for layout in ("%F %T%.f", "%FT%T%.f"):
            if column.drop_nulls().head(1).str.to_datetime(layout, strict=False).count():
                times = column.str.to_datetime(layout, time_unit="us", strict=False, cache=False)
                return times if times.count() == column.count() else column
        return column
    if column.dtype.is_numeric() and column.is_between(*_JULIAN_DAYS).all():
        return (((column - _JULIAN_1970) * 86_400_000).round() * 1000).cast(pl.Int64).cast(pl.Datetime("us"))
    return clock.as_dates(column) if clock.holds_stamps(column) else column
