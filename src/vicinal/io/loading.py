"""From whatever the user has to a `Graph`."""

import os
import sys
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from vicinal.errors import InputError, suggest
from vicinal.graph import Graph
from vicinal.graph.adjacency import EdgeRecords
from vicinal.graph.schema import Schema
from vicinal.io.assembly import assemble
from vicinal.io.formats import excel, graph_files, headers
from vicinal.io.formats.base import Table
from vicinal.io.formats.files import existing_file, format_of
from vicinal.io.formats.opening import open_table
from vicinal.io.inference.edges import Edges, end_columns, has_two_id_spaces, read_edges
from vicinal.io.inference.joining import better_ids, join
from vicinal.io.inference.nodes import Nodes, no_labels, read_nodes, taken_for_ids

Names = str | Iterable[str] | None


def load_graph(
    nodes: Any,
    edges: Any = None,
    *,
    label: str | None = None,
    task: str | None = None,
    id: str | None = None,
    source: str | None = None,
    target: str | None = None,
    weight: str | None = None,
    edge_type: str | None = None,
    ignore: Names = (),
    unlabelled: Any = (),
    directed: bool | None = None,
    bipartite: bool | str = False,
    text_model: str | None = None,
    set_aside: Names = (),
    find_leaks: bool = True,
) -> Graph:
    """Read paths, or pandas, Polars or Arrow tables. This is `Graph.from_tables`; `Schema` has the options.

    `nodes` alone may be a whole graph, a NetworkX graph or an edge list. A ready `Graph` passes through.

    Args:
        set_aside: node columns to keep in `Graph.set_aside`, away from the models.
        find_leaks: False keeps even the columns that restate the label, as for a model already trained.
    """
    ignore, set_aside, unlabelled = as_list(ignore), as_list(set_aside), as_list(unlabelled)
    edge_options = {"source": source, "target": target, "weight": weight, "edge_type": edge_type}
    if isinstance(nodes, Graph):
        if edges is not None or directed not in (None, nodes.outgoing is not None):
            raise InputError(
                "A Graph has its edges and their direction already. Set those when you build it."
            )
        return _adjusted(nodes, ignore, set_aside, text_model)
    node_table, edge_table, declared_directed = open_tables(nodes, edges, label=label, id=id, source=source)
    node_ignore, edge_ignore = _ignored_columns(ignore, node_table, edge_table)
    far_kind = None
    if bipartite and edge_table:
        far_kind = headers.kind_of(end_columns(edge_table, source, target, edge_ignore)[0][1])
    node_options = {"label": label, "unlabelled": unlabelled, "ignore": node_ignore, "set_aside": set_aside}
    nodes_by = partial(
        read_nodes, node_table, task=task, far_kind=far_kind, has_edges=edge_table is not None, **node_options
    )
    if node_table is None:
        listing = Nodes("The node table", pl.Series("id", [], pl.Int64), no_labels(0))
    else:
        listing = nodes_by(id=id)
    if edge_table is None:
        if named := [option for option, column in edge_options.items() if column is not None]:
            raise InputError(
                f"--{named[0].replace('_', '-')} names a column of edges. Pass the edge table too."
            )
        records = Edges("The edge table", [listing.ids.clear()] * 2)
    else:
        records = read_edges(edge_table, listing.ids, ignore=edge_ignore, **edge_options)
        if id is None and (better := better_ids(listing, records)):
            listing = nodes_by(id=better)
            records = read_edges(edge_table, listing.ids, ignore=edge_ignore, **edge_options)
            records.notes.insert(0, taken_for_ids(better))
    bipartite = bipartite or has_two_id_spaces(records)
    joined = join(listing, records, bipartite)
    records.ends.clear()  # the largest thing held, and no longer needed
    notes = [*records.notes, *joined.notes]
    if directed is None and records.says_directed and not declared_directed:
        notes.append(
            "The edge table calls its edges directed. Pass --directed to tell incoming from outgoing."
        )
    directed = declared_directed if directed is None else directed
    reading: dict[str, Any] = {
        "label": None if label is None else listing.labels.names.name,
        "task": None if label is None else listing.labels.task,
        "id": None if listing.numbered or node_table is None else listing.ids.name,
        **dict.fromkeys(edge_options),
        **records.columns,
        "ignore": (*node_ignore, *edge_ignore),
        "unlabelled": tuple(map(str, unlabelled)),
        "directed": bool(directed),
        "bipartite": joined.described or bool(bipartite),
        "text_model": text_model,
    }
    links = EdgeRecords(joined.sources, joined.targets, records.weights, records.types)
    return assemble(
        listing,
        links,
        directed=directed,
        ids=joined.ids,
        notes=notes,
        find_leaks=find_leaks,
        schema=Schema(**reading),
    )


def open_tables(
    nodes: Any,
    edges: Any = None,
    *,
    label: str | None = None,
    id: str | None = None,
    source: str | None = None,
) -> tuple[Table | None, Table | None, bool]:
    """Return the node table and the edge table, if any, and whether the input says that it is directed."""
    path = existing_file(nodes) if isinstance(nodes, str | os.PathLike) else None
    networkx = sys.modules.get("networkx")
    is_networkx = networkx is not None and isinstance(nodes, networkx.Graph)
    if is_networkx or (path and format_of(path) in graph_files.READERS):
        if edges is not None:
            raise InputError(f"{path or 'A NetworkX graph'} holds both nodes and edges. Pass it alone.")
        return (graph_files.read_graph_file(path) if path else graph_files.networkx_records(nodes)).tables(id)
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


def as_list(values: Any) -> list[Any]:
    """Return one value, several or None as a list."""
    if values is None:
        return []
    return [values] if isinstance(values, str) or np.isscalar(values) else list(values)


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


def _ignored_columns(ignore: list[str], *tables: Table | None) -> list[list[str]]:
    """Return, for each table, its columns that `ignore` names."""
    columns = [table.columns if table else [] for table in tables]
    every = [name for names in columns for name in names]
    ignored = set()
    for typed in ignore:
        for part in [typed] if headers.matching_columns(every, typed) else str(typed).split(","):
            if not (matches := headers.matching_columns(every, part)):
                names = " or ".join(dict.fromkeys(table.name for table in tables if table))
                raise InputError(f"There is no column {part!r} to ignore in {names}. {suggest(part, every)}")
            ignored.update(matches)
    return [[name for name in names if name in ignored] for names in columns]


def _adjusted(graph: Graph, ignore: list[str], set_aside: list[str], text_model: str | None) -> Graph:
    """Apply the options that still mean something once a graph is built."""
    columns = graph.attributes.columns
    moved = {
        typed: headers.find_column(columns, typed, "The graph", "the column to split by")
        for typed in set_aside
        if typed not in graph.set_aside.columns
    }
    ignored = [name for typed in ignore for name in headers.matching_columns(columns, typed)]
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
