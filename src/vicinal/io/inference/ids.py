"""Match ids across tables that may type or spell them differently."""

from typing import Literal

import numpy as np
import polars as pl

from vicinal.errors import InputError

NOT_FOUND = -1
NO_IDS = pl.Series("id", [], pl.Int64)


def as_text(values: pl.Series) -> pl.Series:
    """Return values as people write them: the float 7.0 is "7"."""
    text = values.cast(pl.String)
    return plain(text) if values.dtype.is_float() else text


def plain(text: pl.Series) -> pl.Series:
    """Drop what a change of type adds to a value: spaces around it, and ".0" after a whole number."""
    return text.str.strip_chars().str.replace(r"^(-?\d+)\.0+$", "${1}")


def canonical(text: pl.Series) -> pl.Series:
    """Spell whole numbers one way, however a program wrote them: 1e+05, 100,000 and 100000.0 are 100000."""
    text = text.str.strip_chars().str.normalize("NFC")  # macOS writes an accent as a character of its own
    grouped = r"^-?[1-9]\d{0,2}(%s\d{3})+$"
    # Dots group thousands only if some id, such as 1.234, would otherwise not be whole.
    has_dots = (text.str.contains(grouped % r"\.") & ~text.str.ends_with(".000")).any()
    mark = r"[,'\u{2019}\s.]" if has_dots else r"[,'\u{2019}\s]"
    if (is_grouped := text.str.contains(grouped % mark)).any():
        text = text.str.replace_all(mark, "").zip_with(is_grouped, text)
    if (is_scientific := text.str.contains(r"^-?\d(\.\d+)?[eE]\+\d+$")).any():
        number = text.cast(pl.Float64, strict=False)
        is_whole = (is_scientific & (number % 1 == 0) & (number.abs() <= 2**53)).fill_null(False)
        text = number.cast(pl.Int64, strict=False).cast(pl.String).zip_with(is_whole, text)
    return text.str.replace(r"^(-?\d+)[.,]0+$", "${1}")


def check_ids(ids: pl.Series, name: str) -> None:
    """Refuse a column whose type cannot tell nodes apart."""
    if ids.dtype.is_nested() or ids.dtype in (pl.Object, pl.Binary, pl.Duration):
        raise InputError(f"{name}: {ids.name!r} holds {ids.dtype} values. Ids must be numbers or text.")
    if ids.dtype.is_float() and (ids.drop_nans().abs() > (2**53 if ids.dtype == pl.Float64 else 2**24)).any():
        raise InputError(
            f"{name}: {ids.name!r} holds ids as floating-point numbers, too long to have kept their last "
            "digits. Export them again as text or integers."
        )


def is_blank(ids: pl.Series) -> pl.Series:
    if ids.dtype == pl.String:
        return ~ids.str.contains(r"\S").fill_null(False)
    return ids.is_nan().fill_null(True) if ids.dtype.is_float() else ids.is_null()


def alike(*columns: pl.Series) -> list[pl.Series]:
    """Return columns of ids in one type: integers if all hold whole numbers, else text."""
    dtypes = {column.dtype for column in columns if len(column)}
    if len(dtypes) == 1 and (dtype := dtypes.pop()).is_integer():
        return [column.cast(dtype) for column in columns]
    if all(_fits_int64(column) for column in columns):
        return [column.cast(pl.Int64) for column in columns]
    return [as_text(column) for column in columns]


def distinct(columns: list[pl.Series]) -> pl.Series:
    """Return the ids in any of these columns, in no order."""
    return pl.concat(
        [ids.alias("id") for ids in alike(*(ids.unique().drop_nulls() for ids in columns))]
    ).unique()


def match_ids(wanted: pl.Series, ids: pl.Series, name: str = "The table") -> np.ndarray:
    """Return the position of each of `wanted` among the distinct `ids`, or `NOT_FOUND`; int32.

    An id with no exact match may match one that is the same number, or differs in spaces. Failing that,
    it may match one that differs in leading zeros or letter case, unless `wanted` uses both spellings.
    """
    wanted, ids = alike(wanted, ids)
    positions = positions_in(wanted, ids)
    if ids.dtype != pl.String:
        return positions
    for respell, may_share in ((canonical, True), (loose, False)):
        missing = positions == NOT_FOUND
        if not missing.any():
            break
        strangers = wanted.filter(missing).unique()
        keys, their_keys = respell(ids), respell(strangers)
        found = positions_in(their_keys, keys)
        if not may_share:
            taken = positions_in(their_keys, keys.gather(positions[~missing])) != NOT_FOUND
            found[taken | their_keys.is_duplicated().to_numpy()] = NOT_FOUND
        doubtful = np.flatnonzero(np.append(keys.is_duplicated().to_numpy(), False)[found])
        if len(doubtful):
            rivals = ids.filter(keys == their_keys[int(doubtful[0])])
            raise InputError(
                f"{name}: the id {strangers[int(doubtful[0])]!r} could be {rivals[0]!r} or {rivals[1]!r}. "
                "Save the ids as text, spelled alike in both tables."
            )
        positions[missing] = found[positions_in(wanted.filter(missing), strangers)]
    return positions


def positions_in(wanted: pl.Series, ids: pl.Series) -> np.ndarray:
    """Return where each of `wanted` stands in `ids`, of the same type, or `NOT_FOUND`; int32."""
    table = ids.to_frame("id").lazy().with_row_index("position").unique("id")
    joined = wanted.to_frame("id").lazy().join(table, on="id", how="left", maintain_order="left")
    found = joined.select(pl.col("position").cast(pl.Int32).fill_null(NOT_FOUND))
    # Streaming saves memory, and costs a millisecond to start.
    engine: Literal["streaming", "in-memory"] = "streaming" if len(wanted) > 100_000 else "in-memory"
    return found.collect(engine=engine).to_series().to_numpy(writable=True)


def in_order(values: pl.Series) -> pl.Series:
    """Sort values, in the same order whether they came as numbers or as their text."""
    return values.sort() if values.dtype.is_numeric() else values.gather(text_order(values))


def text_order(values: pl.Series) -> pl.Series:
    """Return the positions that sort text: numbers first, by value."""
    text = values.cast(pl.String)
    keys = pl.DataFrame({"number": text.cast(pl.Float64, strict=False).fill_nan(None), "text": text})
    return keys.select(pl.arg_sort_by("number", "text", nulls_last=True)).to_series()


def few(values: pl.Series, count: int = 4) -> str:
    """Return the first few values, for a message."""
    shown = ", ".join(repr(value[:60] if isinstance(value, str) else value) for value in values.head(count))
    return shown + (" and more" if len(values) > count else "")


def _fits_int64(column: pl.Series) -> bool:
    if not len(column):
        return True
    return column.dtype.is_numeric() and bool(column.cast(pl.Int64, strict=False).eq_missing(column).all())


def loose(text: pl.Series) -> pl.Series:
    """Also drop letter case, a plus sign, and zeros before a number or after its decimals."""
    text = canonical(text.str.replace(r"^(\d(\.\d+)?[eE])(\d+)$", "${1}+${3}")).str.to_lowercase()
    return text.str.replace(r"^\+?0*(\d+)((\.\d*[1-9])0*)?$", "${1}${3}")
