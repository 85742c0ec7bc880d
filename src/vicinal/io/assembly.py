"""Make the `Graph` that views a set of tables."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from vicinal.graph import Graph
from vicinal.graph.adjacency import link_fields
from vicinal.graph.database import Cases
from vicinal.graph.schema import Schema
from vicinal.graph.tables import EdgeRecords, NodeTable
from vicinal.io.edge_columns import with_edge_columns
from vicinal.io.inference.joining import shown_ids
from vicinal.io.inference.nodes import NodeRows
from vicinal.io.inference.tasks import with_evident_task
from vicinal.io.leaks import without_leaks


def assemble(
    nodes: NodeRows,
    tables: Sequence[NodeTable],
    links: EdgeRecords,
    schema: Schema,
    find_leaks: bool = True,
    **fields: Any,
) -> Graph:
    """Return the graph. `tables` may hold more nodes than `nodes`; `fields` are passed to `Graph`."""
    size, labelled = sum(len(table.nodes) for table in tables), len(nodes.labels.values)
    labels = nodes.labels.of(np.r_[:labelled, np.full(size - labelled, -1)])
    attributes, set_aside, notes = (
        padded(nodes.attributes, size),
        padded(nodes.set_aside, size),
        list(nodes.notes),
    )
    if tables[1:] and not labels.is_known[tables[1].nodes].any():  # the other kind is context, and goes last
        own = np.sort(tables[0].nodes)
        order = np.r_[own, np.sort(tables[1].nodes)]
        places, labels = np.argsort(order).astype(np.int32), labels.of(order)
        attributes, set_aside = (frame[order] if frame.width else frame for frame in (attributes, set_aside))
        tables = [replace(table, nodes=places[table.nodes]) for table in tables]
        links = replace(links, sources=places[links.sources], targets=places[links.targets])
        keys = tables[0].ids.gather(np.argsort(tables[0].nodes)).to_frame()
        rows = np.arange(len(own))
        fields |= {"context": size - len(own), "cases": Cases(tables[0].kind, rows, keys, labels.of(rows))}
    edge_fields, counts = link_fields(links, size, bool(schema.directed))
    if counts["zero_weights"]:
        notes.append(f"{counts['zero_weights']:,} edges of weight 0 were left out.")
    graph = Graph(
        ids=shown_ids(tables),
        labelling=labels,
        attributes=attributes,
        node_tables=tuple(
            replace(table, columns=attributes[table.nodes] if tables[1:] and attributes.width else attributes)
            for table in tables
        ),
        edge_records=(links,),
        schema=schema,
        set_aside=set_aside,
        notes=tuple(notes),
        left_out=nodes.left_out,
        counts=counts | {"added_nodes": size - len(nodes.ids)},
        **edge_fields,
        **fields,
    )
    return checked(with_edge_columns(graph, links), find_leaks)


def checked(graph: Graph, find_leaks: bool) -> Graph:
    """Settle the task, if it was left open, and leave out what gives the label away."""
    graph = with_evident_task(graph) if graph.schema.task is None and len(graph.known) else graph
    return without_leaks(graph) if find_leaks else graph


def padded(frame: pl.DataFrame, rows: int) -> pl.DataFrame:
    if not frame.width:
        return pl.DataFrame()
    return frame.vstack(frame.clear(rows - frame.height)) if rows > frame.height else frame
