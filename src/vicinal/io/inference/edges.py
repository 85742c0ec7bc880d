"""Read the edge table: ends, weights and types."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl

from vicinal.errors import InputError
from vicinal.graph.adjacency import MAX_WEIGHT, check_size
from vicinal.graph.schema import Schema
from vicinal.io.formats import headers
from vicinal.io.formats.base import Table, filled_rows
from vicinal.io.formats.numerals import numbers_in
from vicinal.io.inference.ids import NOT_FOUND, as_text, check_ids, few, is_blank, match_ids

MAX_EDGE_TYPES = 256
_GEPHI_DIRECTIONS = ["directed", "undirected", "mutual", "mixed"]


@dataclass
class EdgeRows:
    """A row a record. `columns` maps the options source, target, weight and edge_type to the columns used."""

    name: str
    ends: list[pl.Series]
    weights: np.ndarray | None = None
    types: pl.Series | None = None
    columns: dict[str, str | None] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    says_directed: bool = False
    read_columns: Callable[[], pl.DataFrame] = pl.DataFrame


def read_edges(table: Table, ids: pl.Series, schema: Schema) -> EdgeRows:
    """Read an open table. The node table's `ids` help to tell a header from a first edge."""
    source, target, ignore = schema.source, schema.target, schema.ignore
    if source is None and target is None:
        _check_not_matrix(table, ids)
    if not {source, target} & set(table.columns) and _starts_with_an_edge(table, ids):
        table = table.without_header()
    weight = named_weight = None if schema.weight is None else table.find(schema.weight, "--weight")
    named_type = None if schema.edge_type is None else table.find(schema.edge_type, "--edge-type")
    ends, guessed = end_columns(table, source, target, taken=[weight, named_type, *ignore])
    others = [name for name in table.columns if name not in (*ends, weight, named_type, *ignore)]
    is_weighted_list = not table.has_header and len(table.columns) == 3 and others
    weight = weight or headers.usual_column(others, headers.WEIGHTS)
    edge_type = named_type or headers.usual_column(others, headers.EDGE_TYPES)
    third = others[0] if is_weighted_list else None
    used = list(dict.fromkeys(filter(None, [*ends, weight, edge_type, third])))
    frame = table.read(used, verbatim=[*ends, edge_type or ""])
    check_size(frame.height, table.name)
    if third and numbers_in(frame[third]).count() * 2 >= frame[third].count() > 0:
        weight = weight or third
    elif third and frame[third].dtype == pl.String:
        edge_type = edge_type or third

    filled = filled_rows(frame)
    for name in ends:
        check_ids(frame[name], table.name)
        fault = f"has no id in {name!r}. Fill it in, or delete the row."
        _refuse_first(is_blank(frame[name]) & filled, frame, table, fault)
    if guessed or (third and None in (source, target)):
        _check_guess([frame[name].drop_nulls() for name in ends], ids, table)
    weights = _weights(frame, weight, filled, table) if weight and frame[weight].count() else None
    frame = frame if filled.all() else frame.filter(filled)
    edges = EdgeRows(table.name, [frame[name] for name in ends], weights)
    if edge_type:
        _add_types(edges, frame[edge_type], asked=named_type is not None)
    edges.columns = {
        "source": ends[0],
        "target": ends[1],
        "weight": None if weights is None else weight,
        "edge_type": None if edges.types is None else edge_type,
    }
    if guessed:
        edges.notes.append(
            f"Edges were taken to join {ends[0]!r} and {ends[1]!r}. If not, pass --source and --target."
        )
    if third and weights is not None and weight == third and not named_weight:
        edges.notes.append(f"The edges' third column was taken for weights. If not, pass --ignore {third!r}.")
    explained = {*edges.columns.values(), *([edge_type] if edges.says_directed else [])}
    if unused := [name for name in others if name not in explained and not _numbers_records(name, table)]:
        named = few(pl.Series(unused), 30)
        edges.notes.append(f"Edge columns left unused: {named}. See --weight and --edge-type.")
        edges.read_columns = partial(_other_columns, table.only(unused), unused, filled)
    return edges


def _other_columns(table: Table, names: list[str], filled: pl.Series) -> pl.DataFrame:
    return table.read([name for name in names if name in table.columns]).filter(filled)


def has_two_id_spaces(ends: Sequence[str]) -> bool:
    """Neo4j's headers say so when the two ends number their nodes apart: :START_ID(User), :END_ID(Shop)."""
    return len({space for end in ends for space in re.findall(r"_ID\((.+)\)", end)}) == 2


def _numbers_records(name: str, table: Table) -> bool:
    """Say whether a column only numbers the rows, as pandas, R, Gephi and Gremlin do."""
    return table.has_header and (name in headers.ROW_NUMBERS or headers.bare(name) in ("id", "~id"))


def _check_not_matrix(table: Table, ids: pl.Series) -> None:
    """Refuse a table with a column for each node, whose first two cells would pass for an edge."""
    if len(ids) > 4 and len(table.columns) - len(ids) in (0, 1) and not headers.usual_ends(table.columns):
        titled = match_ids(pl.Series(table.columns), ids, table.name) != NOT_FOUND
        if not table.has_header or titled.mean() > 0.5:
            raise InputError(
                f"{table.name} has a column for each node, like an adjacency matrix. List the edges a row "
                "each, under 'source' and 'target', or pass the matrix to Graph.from_arrays in Python."
            )


def _starts_with_an_edge(table: Table, ids: pl.Series) -> bool:
    if not table.has_header or headers.usual_ends(table.columns) or ids.dtype.is_numeric():
        return False
    return bool((match_ids(pl.Series(table.columns[:2]), ids) != NOT_FOUND).any())


def end_columns(
    table: Table, source: str | None, target: str | None, taken: Sequence[str | None] = ()
) -> tuple[list[str], bool]:
    """Return the columns of the two ends, and whether they were picked from several by position alone."""
    named = [
        None if typed is None else table.find(typed, option)
        for typed, option in ((source, "--source"), (target, "--target"))
    ]
    free = [name for name in table.columns if name not in taken]
    roles = (*headers.IDS, *headers.WEIGHTS, *headers.EDGE_TYPES)
    plain = [name for name in free if headers.bare(name) not in roles] if len(free) > 2 else free
    like_ids = [name for name in plain if headers.is_named_like_ids(name)]
    while len(plain) > 2 and _numbers_records(plain[0], table):
        plain = plain[1:]
    usual = headers.usual_ends(free) or (like_ids if len(like_ids) == 2 else None)
    spare = iter(name for name in usual or plain[:2] if name not in named)
    ends = [name or next(spare, None) for name in named]
    if ends[0] is None or ends[1] is None or ends[0] == ends[1]:
        raise InputError(
            f"{table.name} needs two columns of ids, one for each end of an edge, and has "
            f"{few(pl.Series(table.columns), 10)}. Name them with --source and --target."
        )
    return [ends[0], ends[1]], table.has_header and None in named and not usual and len(plain) > 2


def _check_guess(ends: list[pl.Series], ids: pl.Series, table: Table) -> None:
    """Refuse an end that is rather a time, an amount or the number of the record."""
    for end in ends:
        distinct = end.unique()
        if not len(ids) or not len(end) or np.mean(match_ids(distinct, ids, table.name) != NOT_FOUND) > 0.5:
            continue
        is_measure = as_text(distinct.head(100)).str.contains(r"^-?\d+[.,]\d+$|^\d{4}-\d\d-\d\d").any()
        if is_measure or len(distinct) == len(end) > 20:
            raise InputError(
                f"{table.name}: it is not clear which of {few(pl.Series(table.columns), 10)} hold the ids "
                "of an edge's two ends. Name them with --source and --target."
            )


def _weights(frame: pl.DataFrame, name: str, filled: pl.Series, table: Table) -> np.ndarray:
    numbers = numbers_in(frame[name])
    wrong = ~numbers.is_between(0, MAX_WEIGHT).fill_null(False) & filled
    if wrong.any():
        value = frame[name].filter(wrong)[0]
        fault = "has no weight" if value is None else f"has the weight {value!r}"
        advice = f"Weights are numbers from 0 to {MAX_WEIGHT:g}: correct it, or pass --ignore {name!r}."
        _refuse_first(wrong, frame, table, f"{fault} in {name!r}. {advice}")
    return numbers.filter(filled).to_numpy()


def _refuse_first(wrong: pl.Series, frame: pl.DataFrame, table: Table, fault: str) -> None:
    if wrong.any():
        row = wrong.arg_true()[0]
        source, target = frame.row(row)[:2]
        raise InputError(f"{table.name}: row {row + table.first_row} (from {source!r} to {target!r}) {fault}")


def _add_types(edges: EdgeRows, column: pl.Series, asked: bool) -> None:
    """Use the column as types: unless the user named it, only if it has a few distinct values."""
    if column.dtype.is_nested():
        if asked:
            raise InputError(
                f"{edges.name}: {column.name!r} holds lists. Give each type of an edge its own row."
            )
        return
    types = as_text(column).str.strip_chars().replace("", None)
    names = types.drop_nulls().unique().str.to_lowercase()
    if asked and len(names) > MAX_EDGE_TYPES:
        raise InputError(
            f"{edges.name}: {column.name!r} has {len(names):,} edge types, and the limit is "
            f"{MAX_EDGE_TYPES}. Merge the rare ones."
        )
    if not asked and names.is_in(_GEPHI_DIRECTIONS).all():
        edges.says_directed = "directed" in names
    elif asked or 1 < len(names) <= MAX_EDGE_TYPES:
        edges.types = types
