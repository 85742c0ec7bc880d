"""A node table and an edge table, as a database of two tables named "nodes" and "edges"."""

from dataclasses import replace
from typing import Any

import polars as pl

from vicinal.errors import InputError
from vicinal.graph.database import NO_ROW
from vicinal.graph.schema import Schema
from vicinal.io.databases import names
from vicinal.io.databases.drafts import Draft, Drafts, made_of, unused_name
from vicinal.io.databases.keys import add_ids, is_unique
from vicinal.io.databases.labelled import first_id
from vicinal.io.databases.links import Reference
from vicinal.io.formats import headers
from vicinal.io.formats.base import Table
from vicinal.io.formats.cells import lossless
from vicinal.io.inference.ends import check_one_kind, end_columns
from vicinal.io.inference.ids import NO_IDS, distinct, few, in_order, is_blank, match_ids
from vicinal.io.inference.joining import ENDS, LEAST_SHARED
from vicinal.io.inference.layouts import settled
from vicinal.io.inference.nodes import likeliest_ids, possible_ids
from vicinal.io.inference.weighing import likeness, sample_of
from vicinal.io.inputs import OpenTables, has_column, is_edge_list, open_inputs
from vicinal.text import counted

NODES, EDGES = "nodes", "edges"


def opened_plain(nodes: Any, edges: Any, labels: Any, schema: Schema) -> OpenTables:
    """Open the tables, of which a lone one may be edges that hold the label."""
    # With its ends named, an edge table may hold the label or, for a saved model, lack it.
    own = replace(schema, label=None) if schema.source and labels is None else schema
    inputs = nodes if isinstance(nodes, OpenTables) else open_inputs(nodes, edges, labels, own)
    lone = inputs.nodes
    if not lone or inputs.edges or schema.id or not lone.has_header:
        return inputs
    if not (is_edge_list(lone) or _is_log_of_edges(lone, inputs.labels, schema)):
        return inputs
    is_an_end = headers.matching_columns(headers.usual_ends(lone.columns) or (), schema.label or "")
    return inputs if is_an_end else replace(inputs, nodes=None, edges=lone)


def _is_log_of_edges(table: Table, file: Table | None, schema: Schema) -> bool:
    """Say whether a dated table with an id and two ends is edges. An id at many moments is no edge's."""
    id = headers.usual_column(table.columns, headers.IDS)
    if not (id and has_column(file or table, schema.as_of) and headers.usual_ends(table.columns)):
        return False
    if not file:
        return not schema.link and is_unique(table.read([id], verbatim=[id]))
    same = headers.matching_columns(file.columns, id)[:1]
    return not same or not is_unique(file.read(same, verbatim=same).drop_nulls())


def labels_edges(inputs: OpenTables, schema: Schema) -> bool:
    """Say whether the labels are those of the edges."""
    if not inputs.edges or (inputs.nodes and not inputs.edges.has_header):
        return False
    if inputs.labels:
        ends = (schema.source, schema.target) if schema.source else headers.usual_ends(inputs.edges.columns)
        if not ends:
            return False
        id = first_id(inputs.labels, schema) or ""  # it may be the edges' own, such as "payment_id"
        own = {*headers.matching_columns(inputs.edges.columns, id)} - {*ends}
        if own and names.stem(id) and names.says_id(id) and not has_column(inputs.nodes, id):
            return True
        return all(has_column(inputs.labels, end) for end in ends)
    label = schema.label and schema.label.removeprefix(f"{EDGES}.")
    return has_column(inputs.edges, label) and not has_column(inputs.nodes, schema.label)


def labels_a_logs_owners(inputs: OpenTables, schema: Schema) -> bool:
    """Say whether a file labels the ids that repeat in a lone table, as customers do in a log of orders."""
    log, file = inputs.nodes, inputs.labels
    if not (log and file and log.has_header and file.has_header) or inputs.edges or schema.id:
        return False
    id = first_id(file, schema) or ""
    own = headers.matching_columns(log.columns, id)[:1] if names.stem(id) and names.says_id(id) else []
    cells = log.read(own, verbatim=own).drop_nulls() if own else pl.DataFrame()
    return bool(own) and 2 * cells.is_duplicated().sum() > cells.height


def plain_tables(inputs: OpenTables, schema: Schema) -> tuple[dict[str, Table], Schema]:
    """Return the tables in their layouts, and a schema that names the ids and the ends."""
    tables, ids, id = {}, NO_IDS, None
    if inputs.nodes:
        own = replace(schema, label=None) if inputs.labels else schema
        table = tables[NODES] = settled(inputs.nodes, NODES, own, NO_IDS)
        if id := _id_column(table, schema, has_edges=bool(inputs.edges)):
            ids = sample_of(table, [id]).to_series().drop_nulls().unique()
        elif inputs.edges:
            raise InputError(f"{table.name} has no evident column of ids. Name it with --id, or add one.")
    ends: list[Any] = [None, None]
    if inputs.edges:
        table = tables[EDGES] = settled(inputs.edges, EDGES, schema, ids)
        taken = [name for name in table.columns if name in (schema.label, schema.as_of, *schema.ignore)]
        ends, _ = end_columns(table, schema, ids, taken)
    layout = schema.layout | {role: dict(table.layout) for role, table in tables.items() if table.layout}
    if inputs.labels:
        schema = replace(schema, table=EDGES if labels_edges(inputs, schema) else NODES)
    return tables, replace(schema, id=id, source=ends[0], target=ends[1], layout=layout)


def _id_column(table: Table, schema: Schema, has_edges: bool) -> str | None:
    if schema.id:
        return table.find(schema.id, "--id")
    parts = [schema.label, schema.as_of, schema.known_at, *(one.rpartition(".")[2] for one in schema.link)]
    taken = {name for typed in parts if typed for name in headers.matching_columns(table.columns, typed)}
    free = [name for name in table.columns if name not in taken]
    if not free or (usual := headers.usual_column(free, headers.IDS)):
        return usual if free else None
    guesses = sample_of(table, possible_ids(free, has_edges)).get_columns()
    repeated = (one.name for one in guesses if schema.as_of and headers.is_named_like_ids(one.name))
    return likeliest_ids(guesses, has_edges) or next(repeated, None)


def end_links(drafts: Drafts, schema: Schema) -> tuple[list[Reference], Schema]:
    """Link both ends to the node table. An end that it does not describe gets a table of its ids."""
    if EDGES not in drafts:
        return [], schema
    ends = [drafts[EDGES].frame[str(name)] for name in (schema.source, schema.target)]
    ids = drafts[NODES].frame[str(schema.id)] if NODES in drafts else NO_IDS
    if schema.bipartite is None:
        check_one_kind(ends, ids, drafts[EDGES].table.name)
    parents, described = [NODES, NODES], schema.bipartite or False
    if described is True:
        fits = [(headers.kind_of(end.name) == headers.kind_of(ids.name), likeness(end, ids)) for end in ends]
        described = ENDS[fits[1] > fits[0]]
    if described:
        other = 1 - ENDS.index(described)
        parents[other] = unused_name(ends[other].name, [NODES, EDGES])
    for parent in dict.fromkeys(parents):
        own = [end for end, name in zip(ends, parents, strict=True) if name == parent]
        if parent not in drafts:
            drafts[parent] = made_of(parent, _ids_in(own).to_frame(own[0].name if described else "id"))
    links = [Reference(EDGES, (end.name,), parent) for end, parent in zip(ends, parents, strict=True)]
    return links, replace(schema, bipartite=described)


def _ids_in(ends: list[pl.Series]) -> pl.Series:
    ids = distinct([end.filter(~is_blank(end)) for end in ends])
    return lossless(in_order(ids.str.strip_chars().unique() if ids.dtype == pl.String else ids))


def add_named_nodes(nodes: Draft, edges: Draft, ends: list[str], notes: list[str], adds: bool) -> None:
    """Add the nodes that only the edges name, if `adds`: among dated nodes, they would have no date."""
    named, ids = _ids_in([edges.frame[end] for end in ends]), nodes.frame[nodes.key[0]]
    missing = named.filter(match_ids(named, ids, edges.table.name) == NO_ROW)
    if len(named) - len(missing) < LEAST_SHARED * min(len(named), len(ids)):
        raise InputError(
            f"The nodes and the edges share almost no id. In the nodes, {ids.name!r} has {few(ids)}; "
            f"the edges have {few(named)}. Spell the ids alike, or name the right columns with --id, "
            "--source and --target."
        )
    if len(missing) and adds:
        add_ids(nodes, missing)
        notes.append(
            f"Added {counted(len(missing), 'node')} that the edges name and the node table lacks, "
            f"with no attributes: {few(missing)}."
        )
