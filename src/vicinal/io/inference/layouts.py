"""Settle how a text table is laid out: its separator, comments and header, and whether its rows are lists."""

import re
from collections.abc import Sequence
from contextlib import suppress

import polars as pl

from vicinal.errors import InputError, flag
from vicinal.graph.schema import Schema
from vicinal.io.formats import headers
from vicinal.io.formats.base import Table
from vicinal.io.formats.dialects import MARKED
from vicinal.io.inference.ids import few
from vicinal.io.inference.weighing import are_among, best_fits, sample_of
from vicinal.text import counted

_WIDEST_IN_DOUBT = 100  # no wrong separator splits rows evenly into more columns
_NAMING = {
    "nodes": ("id", "label"),
    "labels": ("label_id", "label"),
    "edges": ("source", "target", "weight", "edge_type"),
}


def settled(table: Table, role: str, schema: Schema, ids: pl.Series) -> Table:
    """Return the table in the schema's layout, or else in that which fits the other tables' `ids`."""
    stated = schema.layout.get(role, {})
    table = table.relaid(**stated)
    if not table.top:
        return table
    typed = [name for option in _NAMING[role] if (name := getattr(schema, option))]
    if "separator" not in stated and table.layout:
        table = _with_separator(table, ids, 2 if role == "edges" else 1, typed)
    if "comments" not in stated and role == "edges" and _has_commented_edges(table, ids):
        table = table.relaid(comments=True)
    if "header" not in stated and (header := _has_header(table, role, typed, ids)) != table.has_header:
        table = table.relaid(header=header)
    outruns_header = role == "edges" and len(table.columns) == 2 < max(
        map(headers.span, table.top), default=0
    )
    may_be_lists = (
        table.layout and (outruns_header or not table.has_header) and not set(typed) & set(table.columns[2:])
    )
    if "lists" not in stated and may_be_lists and _holds_lists(table, role, ids):
        table = table.relaid(lists=True, header=table.has_header)
    return table


def notes_on(table: Table) -> list[str]:
    """Name the lines that were passed over though they had all their cells."""
    notes = []
    if full := [" ".join(row) for row in table.preamble if sum(map(bool, row)) >= len(table.columns)]:
        notes.append(f"{table.name}: taken for a title above the header: {few(pl.Series(full))}.")
    if table.layout.get("comments") and table.comment_rows:
        notes.append(f"{table.name}: {counted(table.comment_rows, 'line')} taken for comments, by a # or %.")
    return notes


def _column(table: Table, position: int) -> pl.Series:
    return pl.Series([row[position].strip() for row in table.top if len(row) > position], dtype=pl.String)


def _with_separator(table: Table, ids: pl.Series, id_columns: int, typed: Sequence[str]) -> Table:
    def fit(reading: Table) -> int:
        found = sum(int(are_among(_column(reading, place), ids).sum()) for place in range(id_columns))
        named = sum(bool(headers.matching_columns(reading.top[0], name)) for name in typed)
        return found + named * len(table.top)

    is_named = headers.usual_ends(table.columns) or (typed and all(name in table.columns for name in typed))
    if is_named or not (typed or len(ids)) or len(table.columns) > _WIDEST_IN_DOUBT:
        return table
    fits = {table: fit(table)}
    if fits[table] < id_columns * len(table.top):
        text = "".join(cell for row in table.top[:20] for cell in row)
        for separator in (each for each in "\t;|, " if each in text or each in ",\t"):
            with suppress(InputError):
                other = table.relaid(separator=separator)
                fits[other] = fit(other)
    best = max(fits, key=fits.__getitem__)
    # Spaces split only the ids that hold one, so a separator that fits every cell wins even a near tie.
    fits_all = fits[best] == sum(len(_column(best, place)) for place in range(id_columns))
    return best if fits_all or table not in best_fits(fits) else table


def _has_commented_edges(table: Table, ids: pl.Series) -> bool:
    """Among ids that are all numbers, "#2 9" is an edge that was commented out, unless "#2" is a node."""
    if not table.layout or (table.has_header and not re.match(MARKED, table.columns[0])):
        return False
    firsts = _column(table, 0)
    plain = firsts.filter(~firsts.str.contains(MARKED))
    if not (len(plain) and all(map(headers.is_number, plain))):
        return False
    others = [_column(table, 1), ids]
    if len(plain) < len(firsts):
        with suppress(InputError):
            others += sample_of(table, table.columns[1:2] or table.columns).get_columns()
    return not any(other.dtype == pl.String and other.str.contains(MARKED).any() for other in others)


def _has_header(table: Table, role: str, typed: Sequence[str], ids: pl.Series) -> bool:
    first, *body = table.top
    if any(headers.matching_columns(first, name) for name in typed):
        return True
    evidence = headers.header_evidence(first, body)
    if evidence == headers.CERTAIN:
        return True
    if any(re.fullmatch(r"column_\d+", name) for name in typed):  # in a header, only a blank has such a name
        return evidence > 0 and not all(map(str.strip, first))
    cells = pl.Series([cell.strip() for cell in first[: 2 if role == "edges" else 1]])
    known = are_among(cells, ids)
    if not evidence and role == "edges" and table.has_header and not known.any():
        for column in sample_of(table, table.columns[:2]):
            known |= are_among(cells, column.drop_nulls())
    evidence = headers.header_evidence(first, body, cells.filter(known).to_list())
    if evidence or len(table.columns) == 1:  # in a bare list, a row that could be data is data
        return evidence > 0
    options = [option.replace("_", "-") for option in _NAMING[role][: len(cells)]]
    as_header = " ".join(map(flag, options, cells))
    as_data = " ".join(flag(option, headers.unnamed(place)) for place, option in enumerate(options))
    raise InputError(
        f"{table.name}: its first row, {few(pl.Series(first))}, may be a header or data. "
        f"If it is a header, pass {as_header}. If it is data, pass {as_data}."
    )


def _holds_lists(table: Table, role: str, ids: pl.Series) -> bool:
    """Say whether each row is an id and a list: its later cells are more of what its second holds."""
    rows = [row[: headers.span(row)] for row in table.top]
    firsts, seconds = _column(table, 0).str.strip_suffix(":"), _column(table, 1)
    later = pl.Series([cell.strip() for row in rows for cell in row[2:]], dtype=pl.String)
    widths, has_row_an_id = {len(row) for row in rows}, firsts.is_unique().all()
    if later.is_empty() or "" in later:
        return role == "edges" and has_row_an_id and widths == {1, 2}
    if role != "edges":
        are_codes = pl.concat([seconds, later]).str.contains(r"^\d+$").all() and later.is_duplicated().any()
        are_alike = role == "labels" or are_codes or are_among(later, seconds).sum() > len(later) / 2
        return len(widths) > 1 and has_row_an_id and bool(are_alike)
    nodes = ids if len(ids) else firsts
    shares = [are_among(cells, nodes).to_numpy().mean() for cells in (seconds, later)]
    are_nodes = 1 in best_fits(dict(enumerate(shares)))
    if len(widths) > 1:
        return are_nodes and (has_row_an_id or headers.is_ragged(rows))
    # Equally wide rows may be nearest neighbours; but also ends with weights and times, or a matrix.
    is_varied = 2 * later.n_unique() > min(len(later), len(nodes))
    return are_nodes and has_row_an_id and is_varied and 3 < len(table.columns) < len(ids)
