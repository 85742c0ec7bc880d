"""From whatever the user has to a `Graph`."""

import os
from dataclasses import replace
from typing import Any

import polars as pl
import polars.selectors as cs

from vicinal.errors import InputError, suggest
from vicinal.graph import Graph
from vicinal.graph.schema import Schema, as_list
from vicinal.io.assembly import assemble
from vicinal.io.formats import excel, graph_files, headers
from vicinal.io.formats.base import Table
from vicinal.io.formats.files import existing_file, format_of
from vicinal.io.formats.opening import open_table
from vicinal.io.inference.edges import EdgeRows, end_columns, has_two_id_spaces, read_edges
from vicinal.io.inference.joining import better_ids, described_end, join
from vicinal.io.inference.nodes import NodeRows, no_labels, read_nodes, taken_for_ids

_EDGE_ROLES = ("source", "target", "weight", "edge_type")


def load_graph(
    nodes: Any, edges: Any = None, *, set_aside: Any = (), find_leaks: bool = True, **options: Any
) -> Graph:
    """Read paths, or pandas, Polars or Arrow tables. This is `Graph.from_tables`.

    `nodes` alone may be a whole graph, a NetworkX graph or an edge list. A ready `Graph` passes through.

    Args:
        set_aside: node columns to keep in `Graph.set_aside`, away from the models.
        find_leaks: False keeps even the columns that restate the label, as for a model already trained.
        options: the fields of `Schema`, such as `label`, `id`, `weight` and `directed`.
    """
    schema, set_aside = Schema(**options), as_list(set_aside)
    if isinstance(nodes, Graph):
        return _adjusted(nodes, edges, schema, set_aside)
    node_table, edge_table, declared_directed = open_tables(nodes, edges, schema)
    schema = replace(schema, ignore=_ignored_columns(schema.ignore, node_table, edge_table))
    ends = []
    if edge_table:
        ends = end_columns(edge_table, schema.source, schema.target, schema.ignore)[0]
    elif named := [role.replace("_", "-") for role in _EDGE_ROLES if getattr(schema, role) is not None]:
        raise InputError(f"--{named[0]} names a column of edges. Pass the edge table too.")
    listing = NodeRows("The node table", pl.Series("id", [], pl.Int64), no_labels(0))
    if node_table:
        listing = read_nodes(node_table, schema, set_aside, ends)
    records = EdgeRows("The edge table", [listing.ids.clear()] * 2)
    if edge_table:
        records = read_edges(edge_table, listing.ids, schema)
        if node_table and schema.id is None and (better := better_ids(listing, records)):
            listing = read_nodes(node_table, replace(schema, id=better), set_aside, ends)
            records = read_edges(edge_table, listing.ids, schema)
            records.notes.insert(0, taken_for_ids(better))
    bipartite = schema.bipartite or has_two_id_spaces(ends)
    described = described_end(listing, records, bipartite) if bipartite else None
    tables, links = join(listing, records, described)
    records.ends.clear()  # the largest thing held, and no longer needed
    notes = [*listing.notes, *records.notes]
    if schema.directed is None and records.says_directed and not declared_directed:
        notes.append(
            "The edge table calls its edges directed. Pass --directed to tell incoming from outgoing."
        )
    resolved: dict[str, Any] = {
        "label": schema.label and listing.labels.names.name,
        "task": schema.label and listing.labels.task,
        "id": None if listing.numbered or node_table is None else listing.ids.name,
        "directed": bool(declared_directed if schema.directed is None else schema.directed),
        "bipartite": described or bool(bipartite),
        **records.columns,
    }
    return assemble(
        replace(listing, notes=tuple(notes)), tables, links, replace(schema, **resolved), find_leaks
    )


def open_tables(nodes: Any, edges: Any, schema: Schema) -> tuple[Table | None, Table | None, bool]:
    """Return the node table and the edge table, if any, and whether the input says that it is directed."""
    label, id, source = schema.label, schema.id, schema.source
    path = existing_file(nodes) if isinstance(nodes, str | os.PathLike) else None
    if whole := graph_files.read_graph(nodes):
        if edges is not None:
            raise InputError(f"{whole.name} holds both nodes and edges. Pass it alone.")
        return whole.tables(id)
    node_table = None if nodes is None else open_table(nodes)
    if edges is None and path and format_of(path) in excel.EXTENSIONS and excel.has_edge_sheet(path):
        edges = path
    edge_table = None if edges is None else open_table(edges, "edges")
    if node_table and id is None and _is_edge_list(node_table, label, source if edge_table is None else None):
        if edge_table is not None and not _is_edge_list(edge_table, None, None):
            raise InputError(
                f"{node_table.name} looks like the edges. Pass the nodes first, or name their --id."
            )
        if edge_table is None:
            node_table, edge_table = None, node_table
    if node_table is None and (edge_table is None or label is not None):
        name = edge_table.name if edge_table else "The input"
        raise InputError(
            f"{name} has only edges, so no column {label!r}. Pass a node table with the labels first."
        )
    return node_table, edge_table, False


def _is_edge_list(table: Table, label: str | None, source: str | None) -> bool:
    if label is not None and headers.matching_columns(table.columns, label):
        return False
    is_bare_list = not table.has_header and len(table.columns) in (2, 3, 4)
    ends = headers.usual_ends(table.columns)
    roles = (*headers.IDS, *headers.WEIGHTS, *headers.EDGE_TYPES)
    only_roles = all(name in (ends or ()) or headers.bare(name) in roles for name in table.columns)
    has_ids = headers.usual_column(table.columns, headers.IDS) is not None
    return bool(
        source or is_bare_list or (ends and (not has_ids or only_roles or ends == tuple(table.columns[:2])))
    )


def _ignored_columns(ignore: tuple[str, ...], *tables: Table | None) -> tuple[str, ...]:
    """Return the columns that `ignore` names, as the tables spell them."""
    every = [name for table in tables if table for name in table.columns]
    ignored = set()
    for typed in ignore:
        for part in [typed] if headers.matching_columns(every, typed) else str(typed).split(","):
            if not (matches := headers.matching_columns(every, part)):
                names = " or ".join(dict.fromkeys(table.name for table in tables if table))
                raise InputError(f"There is no column {part!r} to ignore in {names}. {suggest(part, every)}")
            ignored.update(matches)
    return tuple(name for name in dict.fromkeys(every) if name in ignored)


def _adjusted(graph: Graph, edges: Any, schema: Schema, set_aside: list[str]) -> Graph:
    """Apply the options that still mean something once a graph is built."""
    if edges is not None or schema.directed not in (None, graph.outgoing is not None):
        raise InputError("A Graph has its edges and their direction already. Set those when you build it.")
    columns, text_model = graph.attributes.columns, schema.text_model
    moved = {
        typed: headers.find_column(columns, typed, "The graph", "the column to split by")
        for typed in set_aside
        if typed not in graph.set_aside.columns
    }
    ignored = [name for typed in schema.ignore for name in headers.matching_columns(columns, typed)]
    if not (moved or ignored) and text_model in (None, graph.schema.text_model):
        return graph
    return replace(
        graph,
        attributes=graph.attributes.drop(cs.by_name([*moved.values(), *ignored])),
        set_aside=pl.DataFrame(
            [*graph.set_aside, *(graph.attributes[name].alias(typed) for typed, name in moved.items())]
        ),
        left_out=graph.left_out | dict.fromkeys(ignored, "--ignore names it"),
        schema=replace(graph.schema, text_model=text_model or graph.schema.text_model),
    )
