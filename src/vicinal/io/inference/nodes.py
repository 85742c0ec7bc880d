"""Read the node table: ids, labels and attributes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from vicinal.errors import InputError, flag
from vicinal.graph.labels import UNKNOWN, Labels
from vicinal.graph.schema import Schema
from vicinal.graph.tables import NODE_NAME
from vicinal.io.formats import headers
from vicinal.io.formats.base import Table, filled_rows, row_counts
from vicinal.io.formats.cells import lossless
from vicinal.io.formats.numerals import numbers_in
from vicinal.io.inference.attributes import plain_attributes
from vicinal.io.inference.ids import as_text, check_ids, few, is_blank
from vicinal.io.inference.labels import spellings_of
from vicinal.io.inference.layouts import notes_on
from vicinal.io.inference.tags import listed_flags
from vicinal.io.inference.tasks import read_labels


@dataclass(frozen=True)
class NodeRows:
    """A row a node.

    Attributes:
        numbered: the table has no ids, so that `ids` are its row numbers.
        kinds: which kind of node each row is, where two kinds share ids.
        totals: the id of a last row that was left out as totals.
        cells: the label column as it stands, if it was not to be read yet.
        choices: the fields of `Schema` that reading it settled.
    """

    name: str
    ids: pl.Series
    labels: Labels
    attributes: pl.DataFrame = field(default_factory=pl.DataFrame)
    set_aside: pl.DataFrame = field(default_factory=pl.DataFrame)
    numbered: bool = False
    left_out: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    kinds: pl.Series | None = None
    totals: str | None = None
    cells: pl.Series | None = None
    choices: dict[str, Any] = field(default_factory=dict)
    rows: dict[str, int] = field(default_factory=dict)


def no_labels(rows: int) -> Labels:
    return Labels(np.full(rows, UNKNOWN, np.int32), pl.Series("label", [], pl.String))


def read_nodes(
    table: Table,
    schema: Schema,
    set_aside: Sequence[str] = (),
    edge_columns: Sequence[str] = (),
    only_labels: bool = False,
    several: bool = False,
    defers_labels: bool = False,
) -> NodeRows:
    """Read a table whose layout is settled.

    `edge_columns` are the edge table's. With none, row numbers are the last resort for ids.
    `only_labels` skips the attributes. With `several`, the rows of one id make a list of labels.
    `defers_labels` leaves those in `cells`, for a table that is only one batch of its file. There, an
    id of "" says that the file has none.
    """
    if indicators := headers.listed_columns(table.columns, schema.label):
        return _with_indicators(
            table, schema, indicators, defers_labels, set_aside, edge_columns, only_labels
        )
    id, ignore, has_edges = schema.id, schema.ignore, bool(edge_columns)
    label = None if schema.label is None else _label_column(table, schema.label)
    aside = {typed: table.find(typed, "the column to split by") for typed in set_aside}
    aside |= {NODE_NAME: table.title} if table.title and table.title != label else {}
    others = [name for name in table.columns if name != label]
    is_numbered = defers_labels and id == ""
    id = (
        table.find(id, "--id")
        if id is not None and not is_numbered
        else headers.usual_column(others, headers.IDS)
    )
    if label is not None and label in (id, *ignore, *aside.values()):
        raise InputError(
            f"{table.name}: {label!r} is the label, and cannot also be the id, ignored or split by."
        )
    free = [name for name in others if name not in ignore]
    if table.layout.get("lists"):
        id = table.columns[0]
    guesses = [id] if id else [] if is_numbered else possible_ids(free, has_edges)
    keys = [*guesses, *([label] if label else []), *aside.values()]
    left_out = dict.fromkeys(
        [name for name in others if name in ignore and name not in keys], "--ignore names it"
    )
    left_out |= {name: "it is marked :IGNORE" for name in table.columns if headers.bare(name) == ":ignore"}
    wanted = [name for name in table.columns if name in keys or not (only_labels or name in left_out)]
    frame = table.read(wanted, verbatim=[*guesses, label or ""], lenient=True)
    filled = filled_rows(frame)
    if not filled.any():
        raise InputError(f"{table.name} has no rows. It needs one for each node.")

    notes, kinds, totals = notes_on(table), None, None
    if id is None:
        id = likeliest_ids([frame[name].filter(filled) for name in guesses], has_edges)
        if table.untyped and (passed_over := [name for name in guesses if name != id]):
            frame = frame.with_columns(table.read(passed_over, lenient=True))
        if id:
            notes.append(taken_for_ids(id))
        elif (
            table.untyped and not is_numbered
        ):  # where row numbers are the ids, blank rows are nodes, except at the end
            frame = frame.head(filled.arg_true()[-1] + 1)
    if id:
        check_filled(frame[id], filled, table)
        frame = frame if filled.all() else frame.filter(filled)
        if table.untyped and ends_with_totals(frame, id, label, schema.totals):
            totals = frame[id][-1]
            notes.append(f"The last row, {totals!r}, holds totals and was left out.")
            frame = frame.head(-1).with_columns(lossless(frame[id].head(-1)))
        if several or table.layout.get("lists"):
            frame = listed_by_id(frame, id, label or table.columns[1])
        kind = _kind_column(frame, id, edge_columns) if schema.bipartite else None
        frame = merge_repeats(frame, [id, kind] if kind else [id], table.name, notes)
        kinds = _folded(frame[kind]) if kind else None
    ids = frame[id] if id else pl.int_range(frame.height, eager=True).alias("row" if label == "id" else "id")
    labels, remarks = no_labels(frame.height), list[str]()
    choices: dict[str, Any] = {"id": id, **({"totals": True} if totals else {})}
    cells = None
    if label:
        column = frame[label] if table.has_header else frame[label].alias(str(schema.label))
        if defers_labels:
            cells, choices["label"] = column, label
        else:
            labels, remarks = _labels_in(column, table, schema)
            choices |= {"label": label, "spellings": schema.spellings | spellings_of(column, labels)}
        if column.name != label:
            notes.append(f"{table.name} has no header. Its column {label!r} was taken for the labels.")
    attributes = frame.drop(cs.by_name(*filter(None, [id, label, *aside.values()])))
    attributes = plain_attributes(attributes, left_out, table)
    notes += table.remarks.values()
    apart = plain_attributes(pl.DataFrame([frame[name].alias(typed) for typed, name in aside.items()]), {})
    listing = NodeRows(table.name, ids, labels, attributes, apart, id is None, left_out, (*notes, *remarks))
    rows = row_counts(table, filled, int(bool(totals)))
    return replace(listing, kinds=kinds, totals=totals, cells=cells, choices=choices, rows=rows)


def _with_indicators(
    table: Table, schema: Schema, indicators: list[str], defers: bool, *options: Any
) -> NodeRows:
    """Read a table that has a column of flags for each tag."""
    rows = read_nodes(table, replace(schema, label=None), [*options[0], *indicators], *options[1:])
    column = listed_flags(rows.set_aside.select(cs.by_name(indicators)), table.name)
    if defers:
        labels, notes, rows = rows.labels, list[str](), replace(rows, cells=column)
    else:
        labels, notes = read_labels(column, schema.unlabelled, table.name, schema.task or "tags")
    apart, choices = rows.set_aside.drop(cs.by_name(indicators)), rows.choices | {"label": schema.label}
    return replace(rows, labels=labels, set_aside=apart, choices=choices, notes=(*rows.notes, *notes))


def _label_column(table: Table, typed: str) -> str:
    """A table with no header has no names. Its label is the only column after the ids, or the only words."""
    if table.has_header or headers.matching_columns(table.columns, typed):
        return table.find(typed, "--label")
    cells = ((place, cell) for row in table.top for place, cell in enumerate(row) if place and cell.strip())
    worded = {headers.unnamed(place) for place, cell in cells if not headers.is_number(cell)}
    if re.fullmatch(r"column_\d+", str(typed)) or (len(table.columns) > 2 and len(worded) != 1):
        raise InputError(
            f"{table.name} has no header, and so no column {typed!r}. Its columns are 'column_1' to "
            f"{table.columns[-1]!r}. Name one of those, as in {flag('label', table.columns[-1])}."
        )
    return table.columns[-1] if len(table.columns) <= 2 else worded.pop()


def _labels_in(column: pl.Series, table: Table, schema: Schema) -> tuple[Labels, list[str]]:
    labels, notes = read_labels(column, schema.unlabelled, table.name, schema.task, schema.spellings)
    return replace(labels, names=lossless(labels.names)) if table.text_only else labels, notes


def listed_by_id(frame: pl.DataFrame, id: str, name: str) -> pl.DataFrame:
    """Return a row for each id, with its values in the column `name` as a list if any id has several."""
    if frame[name].dtype.is_nested() or frame[id].is_unique().all():
        return frame
    values = pl.col(name).filter(pl.col(name).cast(pl.String).str.contains(r"\S")).unique(maintain_order=True)
    lists = frame.group_by(id, maintain_order=True).agg(values)
    lengths = lists[name].list.len()
    return lists.with_columns(
        pl.when(lengths > 0).then(name) if (lengths > 1).any() else lists[name].list.first()
    )


def taken_for_ids(column: str) -> str:
    return f"The column {column!r} was taken for the ids. Pass --id to name another."


def possible_ids(columns: list[str], has_edges: bool) -> list[str]:
    """Without a usual name, the ids may be the first column, one named like ids, or pandas' index."""
    named = [name for name in columns if headers.is_named_like_ids(name)][:1]
    index = [name for name in columns if name == headers.PANDAS_INDEX]
    first = named + columns[:1] if columns and columns[0] in headers.ROW_NUMBERS else columns[:1] + named
    after_numbers = [] if has_edges else [name for name in columns if name not in headers.ROW_NUMBERS][:1]
    return list(dict.fromkeys(first + after_numbers + index))


def likeliest_ids(columns: list[pl.Series], has_edges: bool) -> str | None:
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


def check_filled(ids: pl.Series, filled: pl.Series, table: Table) -> None:
    check_ids(ids, table.name)
    if len(empty := (is_blank(ids) & filled).arg_true()):
        row = empty[0] + table.first_row
        raise InputError(f"{table.name}: row {row} has no id in {ids.name!r}. Fill it in, or delete the row.")


def is_named_totals(cell: object) -> bool:
    return bool(re.fullmatch(r"(?i)\W*((grand |sub-?)?totals?|sum)\W*", str(cell)))


def ends_with_totals(frame: pl.DataFrame, id: str, label: str | None, stated: bool | None) -> bool:
    """A last row named like totals is a node, unless its id is the only word or its numbers are the sums."""
    if stated is False or frame.height < 2 or not is_named_totals(frame[id][-1]):
        return False
    if stated or (frame.height > 2 and lossless(frame[id].head(-1)).dtype.is_integer()):
        return True
    if label and frame[label].dtype == pl.String and frame[label].is_duplicated()[-1] and frame[label][-1]:
        return False
    frame = (
        frame.with_columns(numbers_in(frame[label])) if label and frame[label].dtype == pl.String else frame
    )
    columns = [column.cast(pl.Float64).to_numpy() for column in frame.select(cs.numeric()) if column[-1]]
    sums = [np.isclose(np.nansum(cells[:-1]), cells[-1], rtol=1e-3) for cells in columns]
    means = [np.isclose(np.ma.masked_invalid(cells[:-1]).mean(), cells[-1], rtol=1e-2) for cells in columns]
    return any(sums) and all(is_sum or is_mean for is_sum, is_mean in zip(sums, means, strict=True))


def _kind_column(frame: pl.DataFrame, id: str, edge_columns: Sequence[str]) -> str | None:
    """If ids repeat, return the column that says which of two kinds each row is, as an end is named."""
    texts = frame.select(cs.string() | cs.categorical() | cs.enum())
    ends = [*map(headers.kind_of, edge_columns)]
    kinds = (text.name for text in map(_folded, texts) if text.n_unique() == 2 and text.is_in(ends).any())
    return next(kinds, None) if frame[id].is_duplicated().any() else None


def _folded(column: pl.Series) -> pl.Series:
    return column.cast(pl.String).str.strip_chars().str.to_lowercase()


def merge_repeats(
    frame: pl.DataFrame, key: list[str], name: str, notes: list[str], option: str = "--id"
) -> pl.DataFrame:
    if frame[key[0]].n_unique() == frame.height or not (repeats := frame[key].is_duplicated()).any():
        return frame
    versions = frame.filter(repeats).unique(maintain_order=True)
    if len(clashing := versions[key[0]].filter(versions[key].is_duplicated())):
        rows = versions.filter(versions[key[0]] == clashing[0])
        column = next(column for column in rows if column.n_unique() > 1)
        raise InputError(
            f"{name}: the id {as_text(clashing)[0]!r} is on several rows that differ in {column.name!r} "
            f"({few(column, 2)}). Keep one row for each id, or name the column of ids with {option}."
        )
    merged = frame.unique(key, keep="first", maintain_order=True)
    notes.append(f"{frame.height - merged.height:,} repeated node rows were merged.")
    return merged
