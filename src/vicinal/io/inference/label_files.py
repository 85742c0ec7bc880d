"""Labels in a file of their own."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from vicinal.errors import InputError, flag
from vicinal.graph.schema import Schema
from vicinal.io.databases.sources import single_table
from vicinal.io.formats import headers
from vicinal.io.formats.base import FrameTable, Table, filled_rows, row_counts
from vicinal.io.formats.opening import open_table, series_of
from vicinal.io.inference.ids import NOT_FOUND, few, match_ids
from vicinal.io.inference.joining import LEAST_SHARED
from vicinal.io.inference.nodes import NodeRows, read_nodes
from vicinal.io.inference.tags import listed_flags
from vicinal.io.inference.weighing import are_among, best_fits, likeness, sample_of
from vicinal.text import counted

_MOST_TITLE_ROWS = 6


def open_labels(source: Any, label: str | None) -> Table:
    """Open a table, a dict of labels by id, or a collection of ids."""
    if isinstance(source, Mapping):
        is_columns = label in source or headers.usual_column(map(str, source), (*headers.IDS, "label"))
        if not (is_columns and all(np.ndim(values) for values in source.values())):
            source = pl.DataFrame([series_of("id", source), series_of(label or "label", source.values())])
    elif isinstance(source, list | tuple | set | range | np.ndarray | pl.Series):
        values = sorted(source, key=str) if isinstance(source, set) else source
        source = series_of("id", values).to_frame() if all(map(np.isscalar, values)) else source
    return open_table(single_table(source), "labels")


def read_label_file(table: Table, schema: Schema, ids: pl.Series) -> NodeRows:
    """Read a table whose layout is settled. The graph's `ids`, or some, show which column has its own."""
    name = schema.label or "label"
    columns = used_columns(table)
    if len(columns) == 1:
        (column,) = table.read(columns, verbatim=columns)
        has_row_a_node = 4 * column.n_unique() < len(column) and len(column) >= 0.9 * len(ids)
        if has_row_a_node or headers.matching_columns(columns, name):
            by_row = replace(schema, id=None, label=column.name if table.has_header else name)
            return read_nodes(table, by_row, only_labels=True)
        filled = filled_rows(column.to_frame()) & (
            pl.int_range(len(column), eager=True) >= _heading_rows(column, ids)
        )
        listed = column.filter(filled).alias(column.name if table.has_header else "id").to_frame()
        positives = FrameTable(listed.with_columns(pl.lit(True).alias(name)), table.name)
        rows = read_nodes(positives, replace(schema, id=listed.columns[0], label=name), several=True)
        note = f"{table.name} has no column {name!r}, so its ids were taken for the known positives."
        notes = (*rows.notes, note) if schema.label and table.has_header else rows.notes
        return replace(rows, notes=notes, rows=row_counts(table, filled))
    id = id_column(table, schema, ids)
    others = [column for column in columns if column != id and column not in headers.ROW_NUMBERS[1:]]
    label = schema.label or headers.usual_column(others, ["label"])
    if label is None and len(others) > 1 and _are_flags(sample_of(table, others)):
        label = ",".join(others)
    if label is None and len(others) > 1:
        raise InputError(
            f"{table.name} has the columns {few(pl.Series(others), 10)}. Name the one to predict, "
            f"as in {flag('label', others[-1])}."
        )
    if not table.has_header and others[:1] == others and not headers.matching_columns(others, name):
        label = name if id == table.columns[0] else others[0]
    rows = read_nodes(table, replace(schema, id=id, label=label or others[0]), only_labels=True, several=True)
    return replace(rows, choices=rows.choices | {"label_id": id})


def used_columns(table: Table) -> list[str]:
    """A separator at the end of each line makes a last column that has no name and no cell."""
    *others, last = table.columns
    is_spare = (
        others and last == headers.unnamed(len(others)) and not filled_rows(sample_of(table, [last])).any()
    )
    return others if is_spare else table.columns


def _heading_rows(listed: pl.Series, ids: pl.Series) -> int:
    """Count the rows down to a header such as "id", in a list that opens with a title."""
    top = listed.head(_MOST_TITLE_ROWS).cast(pl.String).fill_null("")
    header = headers.usual_column(top, headers.IDS)
    rows = top.to_list().index(header) + 1 if header else 0
    return 0 if are_among(top.head(rows), ids).any() else rows


def _are_flags(columns: pl.DataFrame) -> bool:
    try:
        return listed_flags(columns).count() > 0
    except (InputError, pl.exceptions.PolarsError):
        return False


def id_column(table: Table, schema: Schema, ids: pl.Series) -> str:
    if schema.label_id:
        return table.find(schema.label_id, "--label-id")
    labels = headers.matching_columns(table.columns, schema.label) if schema.label else []
    columns = [name for name in table.columns if name not in labels]
    if same := headers.matching_columns(columns, schema.id or ids.name):
        return same[0]
    best = best_fits({column.name: likeness(column, ids) for column in sample_of(table, columns)})
    if usual := headers.usual_column(best, headers.IDS):
        return usual
    if best[1:] and table.has_header and likeness(sample_of(table, best[:1]).to_series(), ids):
        raise InputError(
            f"{table.name}: the columns {few(pl.Series(best))} fit the graph's ids alike. "
            f"Name the right one, as in {flag('label-id', best[-1])}."
        )
    return best[0]


def rows_for(ids: pl.Series, side: NodeRows, notes: list[str]) -> np.ndarray:
    """Return the row of `side` that describes each of the graph's `ids`, or `NOT_FOUND`."""
    if side.numbered and len(side.ids) > len(ids):
        raise InputError(f"{side.name} has no ids, and more rows than there are nodes. Add a column 'id'.")
    places = np.arange(len(side.ids)) if side.numbered else match_ids(side.ids, ids, side.name)
    found = places != NOT_FOUND
    if found.sum() < LEAST_SHARED * min(len(ids), len(side.ids)):
        raise InputError(
            f"{side.name} shares almost no id with the graph. It has {few(side.ids)}, and the graph has "
            f"{few(ids)}. Spell the ids alike, or name the right columns with --label-id and --id."
        )
    if len(twice := side.ids.filter(pl.Series(places).is_duplicated() & pl.Series(found))):
        raise InputError(f"{side.name} spells one id in several ways: {few(twice)}. Spell it one way.")
    if not found.all():
        strangers = side.ids.filter(~found)
        notes.append(
            f"Left out {counted(len(strangers), 'id')} of {side.name} that the graph lacks: {few(strangers)}."
        )
    if side.numbered:
        notes.append(f"{side.name} has no ids, so its rows were taken in the order of the nodes.")
    rows = np.full(len(ids), NOT_FOUND)
    rows[places[found]] = np.flatnonzero(found)
    return rows
