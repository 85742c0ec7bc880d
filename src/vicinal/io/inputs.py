"""Which table each of the user's inputs is."""

import os
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import polars.selectors as cs

from vicinal.errors import InputError, suggest
from vicinal.graph.schema import Schema
from vicinal.io.databases.sources import single_table
from vicinal.io.formats import excel, graph_files, headers
from vicinal.io.formats.base import Table
from vicinal.io.formats.files import WORKBOOKS, existing_file, format_of
from vicinal.io.formats.graph_files import WholeGraph
from vicinal.io.formats.opening import open_table
from vicinal.io.inference.ends import with_ends_from_names
from vicinal.io.inference.label_files import open_labels
from vicinal.io.inference.nodes import could_be_ids
from vicinal.io.inference.weighing import likeness, sample_of

_EDGE_ROLES = ("source", "target", "weight", "edge_type")


@dataclass
class OpenTables:
    """Open tables. If a whole graph was given as the edges, it is `whole`, and its own nodes are `beside`."""

    nodes: Table | None
    edges: Table | None
    labels: Table | None = None
    directed: bool = False
    whole: WholeGraph | None = None
    beside: Table | None = None

    @property
    def tables(self) -> list[Table]:
        return [table for table in (self.nodes, self.edges, self.labels, self.beside) if table]


def open_inputs(nodes: Any, edges: Any, labels: Any, schema: Schema) -> OpenTables:
    nodes, edges = single_table(nodes), single_table(edges)
    label_table = None if labels is None else open_labels(labels, schema.label)
    whole = graph_files.read_graph(nodes)
    if whole and edges is not None:
        raise InputError(
            f"{whole.name} holds both nodes and edges. Pass it alone, or after a table of nodes."
        )
    whole = whole or graph_files.read_graph(edges)
    whole = whole and whole.without_layout(schema.keep)
    if whole and (nodes is None or edges is None):
        node_table, edge_table, directed = whole.tables(schema.id)
        inputs = OpenTables(node_table, edge_table, label_table, directed)
    elif whole:
        beside, edge_table, directed = whole.tables()
        inputs = OpenTables(open_table(nodes), edge_table, label_table, directed, whole, beside)
    else:
        inputs = OpenTables(*_plain_tables(nodes, edges, schema, labels is not None), label_table)
    if has_column(inputs.beside, schema.label) and not has_column(inputs.nodes, schema.label):
        inputs.labels = inputs.labels or inputs.beside
    if not inputs.edges and (named := [role for role in _EDGE_ROLES if getattr(schema, role)]):
        raise InputError(f"--{named[0].replace('_', '-')} names a column of edges. Pass the edge table too.")
    lacks_labels = schema.label is not None and labels is None and not has_column(inputs.edges, schema.label)
    if inputs.nodes is None and (inputs.edges is None or lacks_labels):
        raise InputError(
            f"{inputs.edges.name if inputs.edges else 'The input'} has only edges, so no column "
            f"{schema.label!r}. Pass a node table with the labels first, or a file of them as --labels."
        )
    return inputs


def _plain_tables(
    nodes: Any, edges: Any, schema: Schema, has_labels: bool
) -> tuple[Table | None, Table | None]:
    node_table = None if nodes is None else open_table(nodes)
    path = existing_file(nodes) if isinstance(nodes, str | os.PathLike) else None
    if edges is None and path and format_of(path) in WORKBOOKS and excel.has_edge_sheet(path):
        edges = path
    edge_table = None if edges is None else with_ends_from_names(open_table(edges, "edges"))
    if node_table is None or (schema.id and (not has_labels or has_column(node_table, schema.id))):
        return node_table, edge_table
    if not has_labels and has_column(node_table, schema.label):
        return (None, node_table) if schema.source and edge_table is None else (node_table, edge_table)
    if edge_table is None:
        node_table = with_ends_from_names(node_table)
        is_edges = schema.source or is_edge_list(node_table) or (has_labels and _links_itself(node_table))
        return (None, node_table) if is_edges else (node_table, None)
    is_plain_to_see = node_table.has_header or headers.usual_column(edge_table.columns[:1], headers.IDS)
    if is_plain_to_see and is_edge_list(node_table) and not is_edge_list(edge_table):
        raise InputError(f"{node_table.name} looks like the edges. Pass the nodes first, or name their --id.")
    return node_table, edge_table


def has_column(table: Table | None, column: str | None) -> bool:
    if table is None or column is None:
        return False
    return bool(
        headers.matching_columns(table.columns, column) or headers.listed_columns(table.columns, column)
    )


def is_edge_list(table: Table) -> bool:
    is_bare_list = not table.has_header and (
        len(table.columns) in (2, 3, 4) or len({*map(len, table.top)}) > 1
    )
    ends = headers.usual_ends(table.columns) or headers.twin_ends(table.columns[:2])
    roles = (*headers.IDS, *headers.WEIGHTS, *headers.EDGE_TYPES)
    only_roles = all(name in (ends or ()) or headers.bare(name) in roles for name in table.columns)
    has_ids = headers.usual_column(table.columns, headers.IDS) is not None
    return bool(is_bare_list or (ends and (not has_ids or only_roles or ends == tuple(table.columns[:2]))))


def _links_itself(table: Table) -> bool:
    """Say whether two of a table's columns name the same things, or none could hold a node table's ids."""
    has_ids = headers.usual_column(table.columns, headers.IDS) and not headers.twin_ends(table.columns)
    if has_ids or len(table.columns) < 2 or len({*map(len, table.top)}) > 1:  # lists have no one width
        return not has_ids
    try:
        sample = sample_of(table, table.columns[:10])
    except InputError:  # such as an adjacency list, whose layout the labels' ids will show
        return True
    columns = [column.drop_nulls() for column in sample.select(~cs.nested() - cs.object())]
    if not any(map(could_be_ids, columns)):
        return True
    varied = [column for column in columns if column.n_unique() > len(column) ** 0.5]
    return any(likeness(one, other.unique()) > 0.3 for one, other in combinations(varied, 2))


def ignored_columns(
    ignore: tuple[str, ...], tables: list[Table], strict: bool = True, verb: str = "ignore"
) -> tuple[str, ...]:
    """Return the columns that `ignore` names, as the tables spell them. If `strict`, each must exist."""
    every = [name for table in tables for name in table.columns]
    ignored = set()
    for typed in ignore:
        for part in [typed] if headers.matching_columns(every, typed) else typed.split(","):
            if not (matches := headers.matching_columns(every, part)) and strict:
                names = " or ".join(dict.fromkeys(table.name for table in tables))
                raise InputError(f"There is no column {part!r} to {verb} in {names}. {suggest(part, every)}")
            ignored.update(matches)
    return tuple(name for name in dict.fromkeys(every) if name in ignored)
