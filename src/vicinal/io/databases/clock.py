"""Dates, times, zones and spans as microseconds in UTC. Each cell is read alone, whatever other rows hold."""

import re
from datetime import date

import numpy as np
import polars as pl

from vicinal.errors import InputError
from vicinal.graph.database import DAY, NEVER
from vicinal.io.formats.base import FrameTable

_SECOND = 1_000_000
_UNITS = {"s": _SECOND, "min": 60 * _SECOND, "h": DAY // 24, "d": DAY, "w": 7 * DAY}
_LONG_UNITS = {"second": "s", "sec": "s", "minute": "min", "hour": "h", "day": "d", "week": "w"}
_SERIALS, _SERIAL_1970 = (29_000, 73_000), 25_569  # a spreadsheet's days from about 1980 to 2100
_EPOCHS = (3e8, 4.1e9)  # seconds from 1970 to about 1980 and 2100


def latest(column: pl.Series) -> np.ndarray:
    """Return the latest instant that each date may mean, or `NEVER` for a blank.

    Programs store a bare date as midnight. So a midnight is its day's end too, and no row is seen early.
    """
    dates = as_dates(column)
    return _microseconds(dates, (dates.dt.epoch("us") % DAY == 0) & (not is_count(column)))


def are_midnights(instants: np.ndarray) -> bool:
    return bool(len(instants) and not (instants % DAY).any())


def moments(column: pl.Series, written: pl.Series | None = None) -> np.ndarray:
    """Return the instants from which predictions look back. `written` is their text, if they were text.

    A bare date is its day's end. A midnight stays one, since that day's events may be what is predicted.
    """
    dates = as_dates(column)
    if written is not None and written.dtype == pl.String and column.dtype.is_temporal():
        return _microseconds(dates, ~written.str.contains(r"\d:\d"))
    return _microseconds(dates, pl.repeat(dates.dtype == pl.Date, len(dates), eager=True))


def _microseconds(dates: pl.Series, is_whole_day: pl.Series) -> np.ndarray:
    ticks = dates.dt.epoch("us") + is_whole_day.cast(pl.Int64) * (DAY - 1)
    return ticks.fill_null(NEVER).to_numpy(writable=True)


def as_datetimes(instants: np.ndarray, name: str) -> pl.Series:
    return pl.Series(name, instants).replace(NEVER, None).cast(pl.Datetime("us"))


def is_date(column: pl.Series) -> bool:
    return column.dtype in (pl.Date, pl.Datetime)


def is_count(column: pl.Series) -> bool:
    """Say whether numbers count from a start of their own, as steps do, and so are no dates."""
    if not column.dtype.is_numeric() or (dates := as_dates(column)).dtype == pl.Date:
        return False
    return bool((dates.dt.epoch("s") < _EPOCHS[0]).all())


def holds_stamps(column: pl.Series) -> bool:
    """Say whether numbers are dates such as 20240131, or count from 1970 in seconds or finer."""
    if not (column.dtype.is_numeric() and len(values := column.cast(pl.Float64).fill_nan(0).drop_nulls())):
        return False
    values = values.filter(values > 0).head(1000)
    in_seconds = values / 1e3 ** ((values / _EPOCHS[0]).log(1e3).floor().clip(0, 3))
    return len(values) > 0 and (in_seconds.is_between(*_EPOCHS).all() or _are_days(values))


def _are_days(numbers: pl.Series) -> bool:
    is_day = numbers.is_between(19000101, 21001231) & (numbers % 100 <= 31) & (numbers % 10_000 <= 1231)
    return bool((is_day & (numbers % 1 == 0)).all())


def as_dates(column: pl.Series) -> pl.Series:
    """Text is months. Numbers are years, days such as 20240131, or seconds since 1970, or finer if large."""
    if is_date(column):
        return column
    if not column.count():
        return column.cast(pl.Int64).cast(pl.Date)
    if column.dtype == pl.String:
        return _month_ends(column)
    numbers = column.cast(pl.Float64).fill_nan(None)
    if numbers.is_between(1800, 2200).all() and (numbers % 1 == 0).all():
        numbers = numbers * 10_000 + 1231
        return numbers.cast(pl.Int64).cast(pl.String).str.to_date("%Y%m%d")
    if (numbers > 0).any() and _are_days(numbers.filter(numbers > 0)):
        return numbers.cast(pl.Int64).cast(pl.String).str.to_date("%Y%m%d", strict=False)
    if numbers.is_between(*_SERIALS).all():
        return (((numbers - _SERIAL_1970) * 86_400).round().cast(pl.Int64) * _SECOND).cast(pl.Datetime("us"))
    finer = (numbers.abs() / 1e11).log(1e3).floor().clip(-1, 2) + 1
    return (numbers * _SECOND / 1e3**finer).round().cast(pl.Int64, strict=False).cast(pl.Datetime("us"))


def _month_ends(text: pl.Series) -> pl.Series:
    return (text.str.strip_chars() + "-01").str.to_date("%Y-%m-%d", strict=False).dt.month_end()


def check_dates(column: pl.Series, where: str, option: str) -> None:
    odd = column.filter(_month_ends(column).is_null()) if column.dtype == pl.String else column
    if odd.count() and not (is_date(column) or column.dtype.is_numeric()):
        raise InputError(
            f"{where} has {odd.drop_nulls()[0]!r}, and {option} needs dates, such as 2024-01-31 or "
            "2024-01-31 09:30, or seconds since 1970."
        )


def one_moment(at: object, name: str) -> tuple[int, pl.Series]:
    """Return the instant of `--at`, and a column of one cell that shows it."""
    written = pl.Series(name, [at if isinstance(at, date | int | float) else str(at)])
    typed = FrameTable(written.to_frame(), "--at", untyped=True).read().to_series()
    check_dates(typed, "--at", "it")
    if (instant := int(moments(typed, written)[0])) == NEVER:
        raise InputError("--at is empty. Give a date, such as 2024-01-31.")
    return instant, typed


def span(text: str) -> int:
    """Return the microseconds in "30d", "12h" or "2 weeks"."""
    found = re.fullmatch(r"\s*(\d+\.?\d*)\s*([a-z]+?)s?\s*", str(text).casefold())
    unit = _UNITS.get(_LONG_UNITS.get(found[2], found[2])) if found else None
    if not found or not unit or not 1 <= float(found[1]) * unit <= 36_500 * DAY:
        raise InputError(
            f"--horizon takes a number above 0 and a unit (s, min, h, d or w), as in 30d, and at most 100 "
            f"years; not {text!r}."
        )
    return round(float(found[1]) * unit)
