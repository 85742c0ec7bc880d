"""Read the node table: ids, labels and attributes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from vicinal.errors import InputError
from vicinal.graph import UNKNOWN
from vicinal.io import headers
from vicinal.io.cells import CODE, lossless
from vicinal.io.ids import as_text, check_ids, few
from vicinal.io.labels import Labels, read_labels
from vicinal.io.table import Table, filled_rows
from vicinal.io.tables import open_table


@dataclass(frozen=True)
class Nodes:
    """A row a node. `numbered` says that the table has no ids, so that `ids` are its row numbers."""

    name: str
    ids: pl.Series
    labels: Labels
    attributes: pl.DataFrame = field(default_factory=pl.DataFrame)
    set_aside: pl.DataFrame = field(default_factory=pl.DataFrame)
    numbered: bool = False
    left_out: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def no_labels(rows: int) -> Labels:
    return Labels(np.full(rows, UNKNOWN, np.int32), pl.Series("label", [], pl.String))


def read_nodes(
    source: Any,
    *,
    label: str | None = None,
    id: str | None = None,
    unlabelled: Iterable[Any] = (),
    ignore: Sequence[str] = (),
    set_aside: Sequence[str] = (),
    only_labels: bool = False,
) -> Nodes:
    """Read a path, a frame or an open table. `only_labels` skips the attributes."""
    table = open_table(source)
    label = None if label is None else table.find(label, "--label")
    aside = {typed: table.find(typed, "the column to split by") for typed in set_aside}
    id = (
        table.find(id, "--id")
        if id is not None
        else headers.usual_column(set(table.columns) - {label}, headers.IDS)
    )
    if label is not None and label in (id, *ignore, *aside.values()):
        raise InputError(
            f"{table.name}: {label!r} is the label, and cannot also be the id, ignored or split by."
        )
    guesses = [id] if id else _possible_ids([name for name in table.columns if name not in (label, *ignore)])
    keys = [*guesses, *([label] if label else []), *aside.values()]
    left_out = dict.fromkeys([name for name in ignore if name not in keys], "ignored as asked")
    left_out |= {name: "marked :IGNORE" for name in table.columns if headers.bare(name) == ":ignore"}
    wanted = [name for name in table.columns if name in keys or not (only_labels or name in left_out)]
    frame = table.read(wanted, verbatim=[*guesses, label or ""])
    filled = filled_rows(frame)
    frame = frame if filled.all() else frame.filter(filled)
    if frame.is_empty():
        raise InputError(f"{table.name} has no rows. It needs one for each node.")

    notes = []
    if id is None:
        id = next((name for name in guesses if _could_be_ids(frame[name])), None)
        if table.untyped and (others := [name for name in guesses if name != id]):
            frame = frame.with_columns(table.read(others).filter(filled))
        if id:
            notes.append(f"The column {id!r} was taken for the ids. Pass --id to name another.")
    if id:
        _check_filled(frame[id], filled, table)
        frame = _merge_repeats(frame, id, table.name, notes)
    ids = frame[id] if id else pl.int_range(frame.height, eager=True).alias("row" if label == "id" else "id")
    labels = read_labels(frame[label], unlabelled, table.name) if label else no_labels(frame.height)
    if table.untyped:
        labels = replace(labels, classes=lossless(labels.classes))
    attributes = frame.drop(cs.by_name({id, label, *aside.values()} - {None}))
    attributes = plain_attributes(attributes, left_out)
    if table.untyped:
        attributes = _with_mended_numbers(attributes, notes)
    kept_aside = plain_attributes(
        pl.DataFrame([frame[name].alias(typed) for typed, name in aside.items()]), {}
    )
    return Nodes(table.name, ids, labels, attributes, kept_aside, id is None, left_out, tuple(notes))


def plain_attributes(attributes: pl.DataFrame, left_out: dict[str, str]) -> pl.DataFrame:
    """Return columns as numbers, flags, dates, text and lists, with nulls for gaps. Add the rest to `left_out`."""
    unusable = dict.fromkeys(
        attributes.select(cs.binary() | cs.object()).columns, "holds raw bytes or objects"
    )
    for name in {headers.unnamed(0), "Unnamed: 0", "__index_level_0__"}.intersection(attributes.columns):
        if attributes[name].dtype.is_integer() and attributes[name].is_unique().all():
            unusable[name] = "unnamed row numbers"
    left_out |= unusable
    attributes = attributes.drop(cs.by_name(unusable)).with_columns(
        (cs.categorical() | cs.enum() | cs.by_dtype(pl.Null)).cast(pl.String),
        cs.decimal().cast(pl.Float64),
        cs.duration().dt.total_microseconds() / 1e6,
        cs.time().cast(pl.Int64) / 1e9,
    )
    text = cs.string().str.strip_chars()
    not_finite = [column.name for column in attributes.select(cs.float()) if not np.isfinite(column.sum())]
    return attributes.with_columns(
        pl.when(text != "").then(text).name.keep(),
        pl.when(cs.by_name(not_finite).is_finite()).then(cs.by_name(not_finite)).name.keep(),
    )


def _possible_ids(columns: list[str]) -> list[str]:
    """Without a usual name, the ids may be the first column, one that is named like ids, or pandas' index."""
    named = [name for name in columns if headers.is_named_like_ids(name)]
    index = [name for name in columns if name == headers.PANDAS_INDEX]
    if columns[:1] == [headers.unnamed(0)] or columns[:1] == ["Unnamed: 0"]:
        return list(dict.fromkeys([*named[:1], *columns[:1]]))
    return list(
        dict.fromkeys([*[name for name in named if name == columns[0]], *index, *columns[:1], *named[:1]])
    )


def _could_be_ids(column: pl.Series) -> bool:
    if headers.is_named_like_ids(column.name) and column.n_unique() > 0.9 * len(column):
        return True  # a repeated or empty one is then reported
    if not (column.dtype.is_integer() or column.dtype in (pl.String, pl.Categorical)):
        return False
    is_measure_or_prose = (
        column.head(100).cast(pl.String).str.contains(r"^-?\d+[.,]\d*[1-9]|(\s\S+){6}").any()
    )
    return not (column.has_nulls() or is_measure_or_prose) and column.n_unique() == len(column)


def _check_filled(ids: pl.Series, filled: pl.Series, table: Table) -> None:
    check_ids(ids, table.name)
    if len(empty := is_blank(ids).arg_true()):
        row = filled.arg_true()[empty[0]] + table.first_row
        raise InputError(f"{table.name}: row {row} has no id in {ids.name!r}. Fill it in, or delete the row.")


def is_blank(ids: pl.Series) -> pl.Series:
    if ids.dtype == pl.String:
        return ~ids.str.contains(r"\S").fill_null(False)
    return ids.is_nan().fill_null(True) if ids.dtype.is_float() else ids.is_null()


def _merge_repeats(frame: pl.DataFrame, id: str, name: str, notes: list[str]) -> pl.DataFrame:
    if frame[id].n_unique() == frame.height:
        return frame
    versions = frame.filter(frame[id].is_duplicated()).unique(maintain_order=True)
    if len(clashing := versions[id].filter(versions[id].is_duplicated())):
        rows = versions.filter(versions[id] == clashing[0])
        column = next(column for column in rows if column.n_unique() > 1)
        raise InputError(
            f"{name}: the id {as_text(clashing)[0]!r} is on several rows that differ in {column.name!r} "
            f"({few(column, 2)}). Keep one row for each id, or name the column of ids with --id."
        )
    merged = frame.filter(frame[id].is_first_distinct())
    notes.append(f"{frame.height - merged.height:,} repeated node rows were merged.")
    return merged


def _with_mended_numbers(attributes: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """Do not let a few slips turn a column of measurements into text."""
    for column in attributes.select(cs.string()):
        numbers = column.cast(pl.Float64, strict=False)
        slips = column.filter(numbers.is_null()).drop_nulls()
        if (
            0 < len(slips) <= 0.02 * numbers.count()
            and numbers.n_unique() > 20
            and not column.str.contains(CODE).any()
        ):
            notes.append(
                f"The column {column.name!r} holds numbers, but for {len(slips):,} cells that were read as "
                f"empty: {few(slips.unique(maintain_order=True))}."
            )
            attributes = attributes.with_columns(numbers.fill_nan(None))
    return attributes
