"""Read the edge table: ends, weights and types."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl

from vicinal.errors import InputError, flag
from vicinal.graph.adjacency import MAX_WEIGHT, check_size
from vicinal.graph.schema import Schema
from vicinal.io.formats import headers
from vicinal.io.formats.base import Table, filled_rows, row_counts
from vicinal.io.formats.cells import lossless
from vicinal.io.formats.numerals import numbers_in
from vicinal.io.inference.attributes import finite
from vicinal.io.inference.ends import end_columns, holds_times, numbers_records
from vicinal.io.inference.ids import as_text, check_ids, few, is_blank
from vicinal.io.inference.layouts import notes_on
from vicinal.io.inference.nodes import is_named_totals
from vicinal.io.inference.weighing import are_among
from vicinal.text import counted

MAX_EDGE_TYPES = 256
_GEPHI_DIRECTIONS = ["directed", "undirected", "mutual", "mixed"]


@dataclass
class EdgeRows:
    """A row a record.

    Attributes:
        columns: maps the options source, target, weight and edge_type to the columns used.
        lone: ids that the input names whether or not they have an edge.
    """

    name: str
    ends: list[pl.Series]
    weights: np.ndarray | None = None
    types: pl.Series | None = None
    columns: dict[str, str | None] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    says_directed: bool = False
    read_columns: Callable[[], pl.DataFrame] = pl.DataFrame
    lone: list[pl.Series] = field(default_factory=list)
    rows: dict[str, int] = field(default_factory=dict)


def read_edges(table: Table, ids: pl.Series, schema: Schema) -> EdgeRows:
    """Read a table whose layout is settled. The node table's `ids` show which columns are the ends."""
    if schema.source is None and schema.target is None:
        _check_not_matrix(table, ids)
    weight = table.find(schema.weight, "--weight") if schema.weight else None
    edge_type = table.find(schema.edge_type, "--edge-type") if schema.edge_type else None
    taken = [weight, edge_type, *schema.ignore]
    ends, guessed = end_columns(table, schema, ids, taken)
    others = [name for name in table.columns if name not in (*ends, *taken)]
    if schema.weight is None:
        weight = headers.usual_column(others, headers.WEIGHTS)
    if schema.edge_type is None:
        edge_type = headers.usual_column(others, headers.EDGE_TYPES)
    third = others[0] if others and not table.has_header and len(table.columns) == 3 else None
    used = list(dict.fromkeys(filter(None, [*ends, weight, edge_type, third])))
    frame = table.read(used, verbatim=[*ends, edge_type or ""])
    neighbours = _listed_neighbours(frame[ends[1]], ids) if len(table.columns) == 2 else None
    if neighbours is not None:
        frame = frame.with_columns(neighbours).explode(ends[1], empty_as_null=True)
    check_size(frame.height, table.name)
    edges = EdgeRows(table.name, [], notes=[*notes_on(table), *table.remarks.values()])
    if guessed:
        edges.notes.append(
            f"Edges were taken to join {ends[0]!r} and {ends[1]!r}. If not, pass --source and --target."
        )
    has_lists = neighbours is not None or table.layout.get("lists", False)
    is_edge = _edge_rows(frame, table, edges, [name for name in others if name not in used], has_lists)
    if third == table.columns[-1] and numbers_in(frame[third]).count() * 2 >= frame[third].count() > 0:
        weight = third if schema.weight is None and _are_weights(frame[third], edges) else weight
    elif third and third != table.columns[0] and frame[third].dtype == pl.String and schema.edge_type is None:
        edge_type = third
    if weight and not schema.weight and (numbers_in(frame[weight]) < 0).any():
        edges.notes.append(
            f"The edges' column {weight!r} has negative values, so it is summarised, not a weight."
        )
        weight = None
    if weight and frame[weight].count():
        edges.weights = _weights(frame, weight, is_edge, table)
    frame = frame if is_edge.all() else frame.filter(is_edge)
    edges.ends = [
        lossless(frame[name]) if edges.rows["total"] and table.text_only else frame[name] for name in ends
    ]
    if edge_type:
        _add_types(edges, frame[edge_type], asked=bool(schema.edge_type))
    edges.columns = {
        "source": ends[0],
        "target": ends[1],
        "weight": None if edges.weights is None else weight,
        "edge_type": None if edges.types is None else edge_type,
    }
    says_nothing = edge_type and (edges.says_directed or frame[edge_type].n_unique() <= 1)
    kept = [
        name
        for name in others
        if name not in edges.columns.values()
        and not (numbers_records(name, table) or (name == edge_type and says_nothing))
    ]
    if kept:
        needed = {name for name in kept if f"edges.{name}" in (schema.summarised or ())}
        edges.read_columns = partial(_other_columns, table.only(kept), kept, is_edge, needed)
    return edges


def _listed_neighbours(targets: pl.Series, ids: pl.Series) -> pl.Series | None:
    """Return the targets as lists if each cell holds several, as in "2, 5, 9"."""
    if targets.dtype != pl.String:
        return targets if targets.dtype == pl.List else None
    item, cells = r"""[^\s,;|\[\]'"]+""", targets.drop_nulls().head(1000)
    several = cells.filter(cells.str.count_matches(item) > 1)
    if several.is_empty() or are_among(several, ids).sum() > len(several) / 2:
        return None
    items = several.str.extract_all(item).explode(empty_as_null=True)
    is_lists = 5 * len(several) > len(cells) and are_among(items, ids).sum() > 0.9 * len(items)
    return targets.str.extract_all(item) if is_lists else None


def _edge_rows(
    frame: pl.DataFrame, table: Table, edges: EdgeRows, unread: list[str], has_lists: bool
) -> pl.Series:
    """Return a flag for each row that is an edge, and account for the others. The ends come first."""
    source, target = frame.to_series(0), frame.to_series(1)
    check_ids(source, table.name)
    check_ids(target, table.name)
    filled = filled_rows(frame)
    if unread and not filled.all() and not table.comment_rows:
        endless = int((filled_rows(table.read(unread, verbatim=unread)) & ~filled).sum())
        edges.notes += [f"Left out {counted(endless, 'edge row')} with no id at either end."] * bool(endless)
    is_edge, last = filled.clone(), filled.arg_true().tail(1)
    totals = any(is_blank(target[row : row + 1])[0] and is_named_totals(source[row]) for row in last)
    if totals:
        is_edge.scatter(last, False)
        edges.notes.append("The last row of the edges holds totals and was left out.")
    if has_lists:  # an empty one names a node with no neighbours
        edges.lone.append(source.filter(filled & is_blank(target)))
        is_edge &= ~is_blank(target)
    for end in (source, target):
        fault = f"has no id in {end.name!r}. Fill it in, or delete the row."
        _refuse_first(is_blank(end) & is_edge, frame, table, fault)
    edges.rows = row_counts(table, filled, int(totals))
    return is_edge


def _are_weights(column: pl.Series, edges: EdgeRows) -> bool:
    """Say whether a third column of numbers, with no name, holds weights rather than times or types."""
    numbers = numbers_in(column).drop_nulls()
    weight, edge_type, ignore = (flag(option, column.name) for option in ("weight", "edge-type", "ignore"))
    if holds_times(numbers):
        edges.notes.append(f"The edges' third column was taken for times. If not, pass {weight}.")
        return False
    if (numbers < 0).any():
        edges.notes.append("The edges' third column has negative values, so it is summarised, not a weight.")
        return False
    if (numbers % 1 == 0).all() and (numbers == 0).any() and numbers.n_unique() <= MAX_EDGE_TYPES:
        as_weights = f" If they are weights, and 0 is no edge, pass {weight}."
        raise InputError(
            f"{edges.name}: its unnamed third column holds {few(column.drop_nulls().unique().sort())}. "
            f"If those are types of edge, pass {edge_type}.{as_weights} To leave them out, pass {ignore}."
        )
    edges.notes.append(f"The edges' third column was taken for weights. If not, pass {ignore}.")
    return True


def _other_columns(table: Table, names: list[str], filled: pl.Series, needed: set[str]) -> pl.DataFrame:
    """Read those that can be read. Unless one is `needed`, a question about it leaves it blank and binary."""
    try:
        frame = table.read([name for name in names if name in table.columns], lenient=True)
        return finite(frame.filter(filled), table.remarks)
    except InputError:
        if len(names) == 1 and names[0] in needed:
            raise
        if len(names) == 1:
            return pl.Series(names[0], [b""]).extend_constant(None, int(filled.sum()))[1:].to_frame()
        return pl.DataFrame([_other_columns(table, [name], filled, needed).to_series() for name in names])


def _check_not_matrix(table: Table, ids: pl.Series) -> None:
    """Refuse a table with a column for each node, whose first two cells would pass for an edge."""
    if len(ids) <= 4 or len(table.columns) - len(ids) not in (0, 1) or headers.usual_ends(table.columns):
        return
    if not table.has_header or are_among(pl.Series(table.columns), ids).sum() > len(ids) / 2:
        raise InputError(
            f"{table.name} has a column for each node, like an adjacency matrix. List the edges a row "
            "each, under 'source' and 'target', or pass the matrix to Graph.from_arrays in Python."
        )


def _weights(frame: pl.DataFrame, name: str, filled: pl.Series, table: Table) -> np.ndarray:
    numbers = numbers_in(frame[name])
    wrong = ~numbers.is_between(0, MAX_WEIGHT).fill_null(False) & filled
    if wrong.any():
        value = frame[name].filter(wrong)[0]
        fault = "has no weight" if value is None else f"has the weight {value!r}"
        advice = f"Weights are numbers from 0 to {MAX_WEIGHT:g}: correct it, or pass {flag('ignore', name)}."
        if (numbers < 0).any():
            advice += " To learn from signed values, leave out --weight."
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
