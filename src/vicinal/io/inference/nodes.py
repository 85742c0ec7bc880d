"""Read the node table: ids, labels and attributes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
import polars.selectors as cs

from vicinal.errors import InputError
from vicinal.graph.labels import UNKNOWN, Labels
from vicinal.graph.schema import Schema
from vicinal.graph.tables import NODE_NAME
from vicinal.io.formats import headers
from vicinal.io.formats.base import Table, filled_rows
from vicinal.io.formats.cells import lossless
from vicinal.io.inference.attributes import plain_attributes
from vicinal.io.inference.ids import as_text, check_ids, few, is_blank
from vicinal.io.inference.tasks import read_labels


@dataclass(frozen=True)
class NodeRows:
    """A row a node. If `numbered`, the ids are row numbers. `kinds` tells apart nodes that share an id."""

    name: str
    ids: pl.Series
    labels: Labels
    attributes: pl.DataFrame = field(default_factory=pl.DataFrame)
    set_aside: pl.DataFrame = field(default_factory=pl.DataFrame)
    numbered: bool = False
    left_out: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    kinds: pl.Series | None = None


def no_labels(rows: int) -> Labels:
    return Labels(np.full(rows, UNKNOWN, np.int32), pl.Series("label", [], pl.String))


def read_nodes(
    table: Table,
    schema: Schema,
    set_aside: Sequence[str] = (),
    ends: Sequence[str] = (),
    only_labels: bool = False,
) -> NodeRows:
    """`ends` are the edges' two columns of ids. With no edges, row numbers are the last resort for ids."""
    id, ignore, has_edges = schema.id, schema.ignore, bool(ends)
    label = None if schema.label is None else table.find(schema.label, "--label")
    aside = {typed: table.find(typed, "the column to split by") for typed in set_aside}
    aside |= {NODE_NAME: table.title} if table.title and table.title != label else {}
    others = [name for name in table.columns if name != label]
    id = headers.usual_column(others, headers.IDS) if id is None else table.find(id, "--id")
    if label is not None and label in (id, *ignore, *aside.values()):
        raise InputError(
            f"{table.name}: {label!r} is the label, and cannot also be the id, ignored or split by."
        )
    free = [name for name in others if name not in ignore]
    guesses = [id] if id else _possible_ids(free, has_edges)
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

    notes, kinds = list[str](), None
    if id is None:
        id = _likeliest_ids([frame[name].filter(filled) for name in guesses], has_edges)
        if table.untyped and (passed_over := [name for name in guesses if name != id]):
            frame = frame.with_columns(table.read(passed_over, lenient=True))
        if id:
            notes.append(taken_for_ids(id))
        elif table.untyped:  # where row numbers are the ids, blank rows are nodes, except at the end
            frame = frame.head(filled.arg_true()[-1] + 1)
    if id:
        _check_filled(frame[id], filled, table)
        frame = frame if filled.all() else frame.filter(filled)
        if table.untyped and _ends_with_totals(frame, id):
            notes.append(f"The last row, {frame[id][-1]!r}, holds totals and was left out.")
            frame = frame.head(-1).with_columns(lossless(frame[id].head(-1)))
        kind = _kind_column(frame, id, headers.kind_of(ends[1])) if schema.bipartite and ends else None
        frame = _merge_repeats(frame, [id, kind] if kind else [id], table.name, notes)
        kinds = _folded(frame[kind]) if kind else None
    ids = frame[id] if id else pl.int_range(frame.height, eager=True).alias("row" if label == "id" else "id")
    labels, remarks = no_labels(frame.height), list[str]()
    if label:
        labels, remarks = read_labels(frame[label], schema.unlabelled, table.name, schema.task)
    if table.text_only:
        labels = replace(labels, names=lossless(labels.names))
    attributes = frame.drop(cs.by_name(*filter(None, [id, label, *aside.values()])))
    attributes = plain_attributes(attributes, left_out, table)
    notes += table.remarks.values()
    apart = plain_attributes(pl.DataFrame([frame[name].alias(typed) for typed, name in aside.items()]), {})
    notes += remarks
    return NodeRows(table.name, ids, labels, attributes, apart, id is None, left_out, tuple(notes), kinds)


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


def _kind_column(frame: pl.DataFrame, id: str, kind: str) -> str | None:
    """If ids repeat, return the column that says whether each row is of this kind or of the other."""
    texts = frame.select(cs.string() | cs.categorical() | cs.enum())
    kinds = (text.name for text in map(_folded, texts) if text.n_unique() == 2 and kind in text)
    return next(kinds, None) if frame[id].is_duplicated().any() else None


def _folded(column: pl.Series) -> pl.Series:
    return column.cast(pl.String).str.strip_chars().str.to_lowercase()


def _merge_repeats(frame: pl.DataFrame, key: list[str], name: str, notes: list[str]) -> pl.DataFrame:
    if frame[key[0]].n_unique() == frame.height or not (repeats := frame[key].is_duplicated()).any():
        return frame
    versions = frame.filter(repeats).unique(maintain_order=True)
    if len(clashing := versions[key[0]].filter(versions[key].is_duplicated())):
        rows = versions.filter(versions[key[0]] == clashing[0])
        column = next(column for column in rows if column.n_unique() > 1)
        raise InputError(
            f"{name}: the id {as_text(clashing)[0]!r} is on several rows that differ in {column.name!r} "
            f"({few(column, 2)}). Keep one row for each id, or name the column of ids with --id."
        )
    merged = frame.unique(key, keep="first", maintain_order=True)
    notes.append(f"{frame.height - merged.height:,} repeated node rows were merged.")
    return merged
