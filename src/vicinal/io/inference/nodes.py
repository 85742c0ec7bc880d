"""Read the node table: ids, labels and attributes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from vicinal.errors import InputError
from vicinal.graph.labels import UNKNOWN, Labels
from vicinal.io.formats import headers
from vicinal.io.formats.base import Table, filled_rows
from vicinal.io.formats.cells import lossless
from vicinal.io.formats.opening import open_table
from vicinal.io.inference.attributes import mended_numbers, plain_attributes
from vicinal.io.inference.ids import as_text, check_ids, few, is_blank
from vicinal.io.inference.tasks import read_labels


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
    task: str | None = None,
    id: str | None = None,
    unlabelled: Iterable[Any] = (),
    ignore: Sequence[str] = (),
    set_aside: Sequence[str] = (),
    only_labels: bool = False,
    far_kind: str | None = None,
    has_edges: bool = False,
) -> Nodes:
    """Read a path, a frame or an open table.

    `only_labels` skips the attributes. In a bipartite graph, `far_kind` is what the edges' targets are.
    `has_edges` says that edges will show whether row numbers are the ids; else they are the last resort.
    """
    table = open_table(source)
    label = None if label is None else table.find(label, "--label")
    aside = {typed: table.find(typed, "the column to split by") for typed in set_aside}
    others = [name for name in table.columns if name != label]
    id = headers.usual_column(others, headers.IDS) if id is None else table.find(id, "--id")
    if label is not None and label in (id, *ignore, *aside.values()):
        raise InputError(
            f"{table.name}: {label!r} is the label, and cannot also be the id, ignored or split by."
        )
    free = [name for name in others if name not in ignore]
    guesses = [id] if id else _possible_ids(free, has_edges)
    keys = [*guesses, *([label] if label else []), *aside.values()]
    left_out = dict.fromkeys([name for name in ignore if name not in keys], "--ignore names it")
    left_out |= {name: "it is marked :IGNORE" for name in table.columns if headers.bare(name) == ":ignore"}
    wanted = [name for name in table.columns if name in keys or not (only_labels or name in left_out)]
    frame = table.read(wanted, verbatim=[*guesses, label or ""])
    filled = filled_rows(frame)
    if not filled.any():
        raise InputError(f"{table.name} has no rows. It needs one for each node.")

    notes: list[str] = []
    if id is None:
        id = _likeliest_ids([frame[name].filter(filled) for name in guesses], has_edges)
        if table.untyped and (passed_over := [name for name in guesses if name != id]):
            frame = frame.with_columns(table.read(passed_over))
        if id:
            notes.append(taken_for_ids(id))
        elif table.untyped:  # a blank row is a node like any other where rows are counted, but at the end
            frame = frame.head(filled.arg_true()[-1] + 1)
    if id:
        _check_filled(frame[id], filled, table)
        frame = frame if filled.all() else frame.filter(filled)
        if table.untyped and _ends_with_totals(frame, id):
            notes.append(f"The last row, {frame[id][-1]!r}, holds totals and was left out.")
            frame = frame.head(-1).with_columns(lossless(frame[id].head(-1)))
        if far_kind and frame[id].is_duplicated().any():
            frame = _with_kinds_apart(frame, id, far_kind)
        frame = _merge_repeats(frame, id, table.name, notes)
    ids = frame[id] if id else pl.int_range(frame.height, eager=True).alias("row" if label == "id" else "id")
    labels, remarks = (
        read_labels(frame[label], unlabelled, table.name, task) if label else (no_labels(frame.height), [])
    )
    if table.text_only:
        labels = replace(labels, names=lossless(labels.names))
    attributes = frame.drop(cs.by_name(*filter(None, [id, label, *aside.values()])))
    attributes = plain_attributes(attributes, left_out)
    if table.untyped:
        attributes = mended_numbers(attributes, notes)
    kept_aside = plain_attributes(
        pl.DataFrame([frame[name].alias(typed) for typed, name in aside.items()]), {}
    )
    return Nodes(table.name, ids, labels, attributes, kept_aside, id is None, left_out, (*notes, *remarks))


def taken_for_ids(column: str) -> str:
    return f"The column {column!r} was taken for the ids. Pass --id to name another."


def _possible_ids(columns: list[str], has_edges: bool) -> list[str]:
    """Without a usual name, the ids may be the first column, one named like ids, or pandas' index."""
    named = [name for name in columns if headers.is_named_like_ids(name)][:1]
    index = [name for name in columns if name == headers.PANDAS_INDEX]
    first = named + columns[:1] if columns and columns[0] in headers.ROW_NUMBERS else columns[:1] + named
    after_numbers = [] if has_edges else [name for name in columns if name not in headers.ROW_NUMBERS][:1]
    return list(dict.fromkeys(first + after_numbers + index))


def _likeliest_ids(columns: list[pl.Series], has_edges: bool) -> str | None:
    if not has_edges:
        columns.sort(key=_counts_rows)
    # An index of text was set on purpose. One of integers may be left over from a filter.
    columns.sort(key=lambda column: not (column.name == headers.PANDAS_INDEX and column.dtype == pl.String))
    return next((column.name for column in columns if could_be_ids(column)), None)


def _counts_rows(column: pl.Series) -> bool:
    is_index = column.name in headers.ROW_NUMBERS and column.dtype.is_integer()
    return is_index and bool(column.is_between(0, len(column)).all())


def could_be_ids(column: pl.Series) -> bool:
    if headers.is_named_like_ids(column.name) and column.n_unique() > 0.9 * len(column):
        return True  # a repeated or empty one is then reported
    if not (column.dtype.is_integer() or column.dtype in (pl.String, pl.Categorical)):
        return False
    is_measure_or_prose = (
        column.head(100).cast(pl.String).str.contains(r"^-?\d*[.,]\d*[1-9]|(\s\S+){6}").any()
    )
    return not (column.has_nulls() or is_measure_or_prose) and column.n_unique() == len(column)


def _check_filled(ids: pl.Series, filled: pl.Series, table: Table) -> None:
    check_ids(ids, table.name)
    if len(empty := (is_blank(ids) & filled).arg_true()):
        row = empty[0] + table.first_row
        raise InputError(f"{table.name}: row {row} has no id in {ids.name!r}. Fill it in, or delete the row.")


def _ends_with_totals(frame: pl.DataFrame, id: str) -> bool:
    if str(frame[id][-1]).strip(" :").casefold() not in ("total", "totals", "grand total", "sum"):
        return False
    sums = [(column.head(-1).sum(), column[-1]) for column in frame.select(cs.numeric())]
    return any(last and np.isclose(float(total), float(last)) for total, last in sums)


def _with_kinds_apart(frame: pl.DataFrame, id: str, far_kind: str) -> pl.DataFrame:
    """If a column says which of two kinds each node is, spell the far kind's ids as the edges' will be."""
    for column in frame.select(cs.string() | cs.categorical() | cs.enum()):
        kinds = column.cast(pl.String).str.strip_chars().str.to_lowercase()
        if kinds.n_unique() == 2 and far_kind in kinds:
            ids = as_text(frame[id])
            return frame.with_columns((f"{far_kind}:" + ids).zip_with(kinds == far_kind, ids).alias(id))
    return frame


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
