"""From whatever the user has to a `Graph`."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from vicinal.errors import InputError, flag
from vicinal.graph import Graph
from vicinal.graph.database import Cases, Database
from vicinal.graph.schema import Schema, as_list
from vicinal.graph.tables import NodeTable
from vicinal.io.assembly import assemble, checked, padded
from vicinal.io.databases.reading import needs_database, read_database
from vicinal.io.databases.viewing import graph_of
from vicinal.io.formats import headers
from vicinal.io.formats.base import Table
from vicinal.io.formats.cells import lossless
from vicinal.io.formats.files import PathLike
from vicinal.io.inference.edges import EdgeRows, read_edges
from vicinal.io.inference.ends import check_one_kind, has_two_id_spaces
from vicinal.io.inference.ids import NO_IDS, NOT_FOUND, distinct
from vicinal.io.inference.joining import ENDS, described_end, join, prefixed, shown_ids
from vicinal.io.inference.label_files import open_labels, read_label_file, rows_for
from vicinal.io.inference.layouts import settled
from vicinal.io.inference.nodes import NodeRows, no_labels, read_nodes, taken_for_ids
from vicinal.io.inference.numbering import better_ids, renumbered
from vicinal.io.inference.tasks import with_evident_task, with_task
from vicinal.io.inference.weighing import are_among, sample_of
from vicinal.io.inputs import OpenTables, has_column, ignored_columns, open_inputs
from vicinal.io.s3 import reads_s3
from vicinal.io.schema_file import schema_from
from vicinal.runtime.process import check_fork


@reads_s3
def load_graph(
    nodes: Any,
    edges: Any = None,
    *,
    labels: Any = None,
    schema: Schema | PathLike | None = None,
    set_aside: Any = (),
    find_leaks: bool = True,
    **options: Any,
) -> Graph:
    """Read paths, or pandas, Polars or Arrow tables. This is `Graph.from_tables`.

    `nodes` alone may be a whole graph, a NetworkX graph or an edge list. A ready `Graph` passes through.

    Args:
        labels: a table of ids and labels, a dict of labels by id, or the ids of the known positives.
        schema: the reader's choices, or a TOML file of them.
        set_aside: node columns to keep in `Graph.set_aside`, away from the models.
        find_leaks: False keeps even the columns that restate the label, as for a model already trained.
        options: fields of `Schema`, such as `label`, `id`, `weight` and `directed`. They override `schema`.
    """
    check_fork()
    schema, set_aside = schema_from(schema, options), as_list(set_aside)
    if isinstance(nodes, Graph):
        graph = _adjusted(nodes, edges, schema, set_aside)
        graph = graph if labels is None else _relabelled(graph, open_labels(labels, schema.label), schema)
        return with_task(graph, schema.task) if schema.task and len(graph.known) else graph
    if not needs_database(nodes, edges, schema):
        nodes, edges = open_inputs(nodes, edges, labels, schema), None
        if not needs_database(nodes, None, schema):
            return read_inputs(nodes, schema, set_aside, find_leaks)
    schema = replace(schema, summarised=None, window=None)
    return database_graph(*read_database(nodes, edges, labels, schema, set_aside), find_leaks)


def database_graph(database: Database, cases: Cases, schema: Schema, find_leaks: bool) -> Graph:
    graph = checked(graph_of(database, cases, schema), find_leaks=False)
    if graph.moments is not None and graph.labelling.task != cases.labels.task:  # past labels mean otherwise
        cases, schema = replace(cases, labels=graph.labelling), replace(schema, task=graph.schema.task)
        graph = replace(graph_of(database, cases, schema), notes=graph.notes)
    return checked(graph, find_leaks)


def read_inputs(inputs: OpenTables, schema: Schema, set_aside: list[str], find_leaks: bool) -> Graph:
    nodes, edges = nodes_and_edges(inputs, schema, set_aside)
    keep = schema.keep if schema.summarised else ignored_columns(schema.keep, inputs.tables, verb="keep")
    schema = replace(schema, ignore=ignored_columns(schema.ignore, inputs.tables), keep=keep)
    beside = _nodes_beside(inputs, schema, nodes, edges)
    if schema.bipartite is None and not has_two_id_spaces(edges.ends):
        check_one_kind(edges.ends, nodes.ids, edges.name)
    bipartite = schema.bipartite or has_two_id_spaces(edges.ends)
    described = described_end(nodes, edges, bipartite) if bipartite else None
    nodes = renumbered(nodes, edges, [ENDS.index(described)] if described else [0, 1], schema.first_id)
    tables, links = join(nodes, edges, described, lists_all=inputs.nodes is not None and beside is None)
    edges.ends.clear()  # the largest thing held, and no longer needed
    rows = {"nodes" if inputs.nodes else "labels": nodes.rows, "edges": edges.rows}
    if beside and inputs.nodes:
        found = pl.Series(rows_for(shown_ids(tables), beside, edges.notes)).replace(NOT_FOUND, None)
        more = [
            column.gather(found) for column in beside.attributes if not has_column(inputs.nodes, column.name)
        ]
        attributes = pl.DataFrame([*padded(nodes.attributes, len(found)), *more])
        nodes = replace(nodes, attributes=attributes, left_out=beside.left_out | nodes.left_out)
    if inputs.nodes and inputs.labels:
        inputs.labels = laid_out(inputs.labels, "labels", schema, tables[0].ids)
        given = _labels_by_node(inputs.labels, schema, tables)
        _check_labelled_ids(nodes, given, schema)
        nodes, rows["labels"] = _with_labels(nodes, given), given.rows
    if schema.directed is None and edges.says_directed and not inputs.directed:
        edges.notes.append(
            "The edge table calls its edges directed. Pass --directed to tell incoming from outgoing."
        )
    read = {"nodes": inputs.nodes, "edges": inputs.edges, "labels": inputs.labels}
    choices = {
        **nodes.choices,
        **edges.columns,
        "directed": bool(inputs.directed if schema.directed is None else schema.directed),
        "bipartite": described or bool(bipartite),
        "layout": {role: dict(table.layout) for role, table in read.items() if table and table.layout},
        "notation": {name: way for table in inputs.tables for name, way in table.notation.items()},
    }
    nodes = replace(nodes, notes=(*nodes.notes, *edges.notes))
    rows = {role: counts for role, counts in rows.items() if counts}
    graph = assemble(nodes, tables, links, replace(schema, **choices), find_leaks, rows=rows)
    return _with_late_findings(graph, inputs.edges) if inputs.edges else graph


def _with_late_findings(graph: Graph, edges: Table) -> Graph:
    """Add the notation of the edges' own columns, and any remarks on them. They are read last."""
    if remarks := [remark for remark in edges.remarks.values() if remark not in graph.notes]:
        graph = replace(graph, notes=(*graph.notes, *remarks))
    return graph.with_labels(
        graph.labelling, replace(graph.schema, notation=edges.notation | graph.schema.notation)
    )


def nodes_and_edges(
    inputs: OpenTables, schema: Schema, set_aside: list[str], defers_labels: bool = False
) -> tuple[NodeRows, EdgeRows]:
    """Read each table in the light of the other. With no node table, a file of labels stands in for it."""
    named = _named_by(inputs.edges, inputs.nodes or inputs.labels)
    opened, own = inputs.edges, replace(schema, label=None) if inputs.labels else schema

    def ignoring(choices: Schema) -> Schema:  # the columns' names depend on the layout
        return replace(choices, ignore=ignored_columns(schema.ignore, inputs.tables, strict=False))

    def nodes_in(table: Table, **choices: Any) -> NodeRows:
        return read_nodes(
            table,
            replace(ignoring(own), **choices),
            set_aside,
            opened.columns if opened else [],
            defers_labels=defers_labels,
        )

    def edges_in(table: Table, nodes: NodeRows) -> EdgeRows:
        inputs.edges = laid_out(table, "edges", schema, nodes.ids)
        is_whole = inputs.nodes or nodes.numbered  # labels may be of very few nodes
        return read_edges(inputs.edges, nodes.ids if is_whole else NO_IDS, ignoring(schema))

    nodes = NodeRows("The node table", NO_IDS, no_labels(0))
    if inputs.nodes:
        inputs.nodes = laid_out(inputs.nodes, "nodes", own, named)
        nodes = nodes_in(inputs.nodes)
    elif set_aside:
        raise InputError(f"The column to split by, {set_aside[0]!r}, must be in a node table. Pass one.")
    elif inputs.labels:
        inputs.labels = laid_out(inputs.labels, "labels", schema, named)
        nodes = nodes if defers_labels else read_label_file(inputs.labels, schema, named)
    edges = edges_in(opened, nodes) if opened else EdgeRows("The edge table", [nodes.ids.clear()] * 2)
    if not (inputs.nodes and opened):
        return nodes, edges
    if (
        nodes.totals
        and schema.totals is None
        and are_among(pl.Series([nodes.totals]), distinct(edges.ends))[0]
    ):
        nodes = nodes_in(inputs.nodes, totals=False)
    if (
        schema.id is None
        and schema.first_id is None
        and (better := better_ids(nodes, edges.ends, edges.name))
    ):
        nodes = nodes_in(inputs.nodes, id=better)
        edges = edges_in(opened, nodes)
        edges.notes.insert(0, taken_for_ids(better))
    return nodes, edges


def laid_out(table: Table, role: str, schema: Schema, ids: pl.Series) -> Table:
    table = settled(table, role, schema, ids)
    table.notation.update({name: way for name, way in schema.notation.items() if name in table.columns})
    return table


def _named_by(edges: Table | None, nodes: Table | None) -> pl.Series:
    """Return ids that the edges probably name, before their ends are known, if the nodes need a hint."""
    if not edges or not nodes or (nodes.has_header and headers.usual_column(nodes.columns, headers.IDS)):
        return NO_IDS
    with suppress(InputError):  # reading the edges will say what is wrong
        sample = sample_of(edges, list(headers.usual_ends(edges.columns) or edges.columns[:2]))
        return distinct([NO_IDS, *sample.select(~cs.nested() - cs.object())])
    return pl.Series("id", [cell for row in edges.top for cell in row], pl.String).unique()


def _nodes_beside(inputs: OpenTables, schema: Schema, nodes: NodeRows, edges: EdgeRows) -> NodeRows | None:
    """Read the nodes of a whole graph that was given as the edges, under the ids that the node table uses."""
    if not (inputs.whole and inputs.beside):
        return None
    own = Schema(ignore=schema.ignore)
    beside = read_nodes(laid_out(inputs.beside, "nodes", replace(own, notation=schema.notation), NO_IDS), own)
    # Pajek's numbers and yEd's names are no attributes, but a node table may well go by them.
    keys = [
        lossless(column)
        for column in inputs.whole.nodes
        if column.name in (headers.PANDAS_INDEX, inputs.whole.title)
    ]
    keyed = replace(
        beside, attributes=beside.attributes.with_columns(key for key in keys if len(key) == len(beside.ids))
    )
    if not nodes.numbered and (better := better_ids(keyed, [nodes.ids], nodes.name)):
        table, renamed, _ = inputs.whole.tables(better)
        inputs.labels = table if inputs.labels is inputs.beside else inputs.labels
        beside = read_nodes(table, replace(own, id=better))
        edges.ends = read_edges(renamed, nodes.ids, schema).ends
        edges.notes.append(f"The node table's ids were matched to {better!r} in {beside.name}.")
    edges.lone.append(beside.ids)
    return beside


def _labels_by_node(table: Table, schema: Schema, kinds: list[NodeTable]) -> NodeRows:
    """Read a file of labels, and put them in the order of the graph's nodes."""
    given = read_label_file(table, schema, kinds[0].ids)
    for other in kinds[1:]:
        if headers.kind_of(given.ids.name) == other.kind:
            given = replace(given, ids=prefixed(other.kind, given.ids))
    notes = list(given.notes)
    labels = given.labels.of(rows_for(shown_ids(kinds), given, notes))
    choices = {name: value for name, value in given.choices.items() if name not in ("id", "totals")}
    return replace(given, labels=labels, notes=tuple(notes), choices=choices)


def _check_labelled_ids(nodes: NodeRows, given: NodeRows, schema: Schema) -> None:
    """Ids that are named after another column of the nodes may match the nodes' own by mere chance."""
    same = headers.matching_columns(nodes.attributes.columns, given.ids.name)
    if same and not schema.label_id and not nodes.attributes[same[0]].head(len(nodes.ids)).equals(nodes.ids):
        raise InputError(
            f"{given.name} names its rows by {same[0]!r}, but the nodes' ids are in {nodes.ids.name!r}. If "
            f"{same[0]!r} identifies the nodes, pass {flag('id', same[0])}. If the file holds the nodes' ids "
            f"under that name, pass {flag('label-id', given.ids.name)}."
        )


def _with_labels(nodes: NodeRows, given: NodeRows) -> NodeRows:
    """A node column that is named like the label would give it away, so it is left out."""
    same = headers.matching_columns(nodes.attributes.columns, given.labels.names.name)
    replaced = [f"The column {name!r} was left out: the labels come from {given.name}." for name in same]
    return replace(
        nodes,
        labels=given.labels,
        attributes=nodes.attributes.drop(cs.by_name(same)),
        left_out=nodes.left_out | dict.fromkeys(same, "the labels come from another file"),
        notes=(*nodes.notes, *given.notes, *replaced),
        choices=nodes.choices | given.choices,
    )


def _relabelled(graph: Graph, table: Table, schema: Schema) -> Graph:
    table = laid_out(table, "labels", schema, graph.ids)
    given = _labels_by_node(table, schema, [NodeTable("node", graph.ids, np.arange(graph.n_nodes))])
    nodes = _with_labels(NodeRows("", graph.ids, graph.labelling, graph.attributes, notes=graph.notes), given)
    choices = replace(graph.schema, **given.choices)
    graph = replace(
        graph, labelling=given.labels, attributes=nodes.attributes, notes=nodes.notes, schema=choices
    )
    return graph if schema.task else with_evident_task(graph)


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
    kept = [name for typed in schema.keep for name in headers.matching_columns(columns, typed)]
    if not (moved or ignored or kept) and text_model in (None, graph.schema.text_model):
        return graph
    return replace(
        graph,
        attributes=graph.attributes.drop(cs.by_name([*moved.values(), *ignored])),
        set_aside=pl.DataFrame(
            [*graph.set_aside, *(graph.attributes[name].alias(typed) for typed, name in moved.items())]
        ),
        left_out=graph.left_out | dict.fromkeys(ignored, "--ignore names it"),
        schema=replace(
            graph.schema, keep=(*graph.schema.keep, *kept), text_model=text_model or graph.schema.text_model
        ),
    )
