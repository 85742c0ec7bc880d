"""Make the `Graph` that views a set of tables."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from vicinal.graph import Graph
from vicinal.graph.adjacency import link_fields
from vicinal.graph.schema import Schema
from vicinal.graph.tables import EdgeRecords, NodeTable
from vicinal.io.inference.joining import shown_ids
from vicinal.io.inference.leaks import without_leaks
from vicinal.io.inference.nodes import NodeRows
from vicinal.io.inference.tasks import with_evident_task


def assemble(
    nodes: NodeRows,
    tables: Sequence[NodeTable],
    links: EdgeRecords,
    schema: Schema,
    find_leaks: bool = True,
    **fields: Any,
) -> Graph:
    """Return the graph. `tables` may hold more nodes than `nodes`; `fields` are passed to `Graph`."""
    ids, labelled = shown_ids(tables), len(nodes.labels.values)
    added, notes = len(ids) - len(nodes.ids), list(nodes.notes)
    attributes = padded(nodes.attributes, len(ids))
    edge_fields, counts = link_fields(links, len(ids), bool(schema.directed))
    if counts["zero_weights"]:
        notes.append(f"{counts['zero_weights']:,} edges of weight 0 were left out.")
    graph = Graph(
        ids=ids,
        labelling=nodes.labels.of(np.r_[:labelled, np.full(len(ids) - labelled, -1)]),
        attributes=attributes,
        node_tables=tuple(
            replace(table, columns=attributes[table.nodes] if tables[1:] and attributes.width else attributes)
            for table in tables
        ),
        edge_records=(links,),
        schema=schema,
        set_aside=padded(nodes.set_aside, len(ids)),
        notes=tuple(notes),
        left_out=nodes.left_out,
        counts=counts | {"added_nodes": added},
        **edge_fields,
        **fields,
    )
    graph = with_evident_task(graph) if schema.task is None and len(graph.known) else graph
    return without_leaks(graph) if find_leaks else graph


def padded(frame: pl.DataFrame, rows: int) -> pl.DataFrame:
    if not frame.width:
        return pl.DataFrame()
    return frame.vstack(frame.clear(rows - frame.height)) if rows > frame.height else frame
