"""How the input was read, and what the graph is like. Nothing is trained."""

from dataclasses import asdict
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from vicinal.features.coders.base import unused_notes
from vicinal.features.encoder import encoder_for
from vicinal.graph import Graph
from vicinal.graph.database import NO_ROW
from vicinal.graph.labels import UNKNOWN
from vicinal.io.formats.files import PathLike
from vicinal.io.leaks import without_leaks
from vicinal.io.loading import load_graph
from vicinal.io.s3 import reads_s3
from vicinal.io.schema_file import write_schema
from vicinal.io.writing import check_output
from vicinal.objectives.registry import objective_named
from vicinal.runtime.process import check_fork

_COUNTS = ("edge_records", "repeats", "listed_both_ways", "self_loops", "zero_weights", "added_nodes")

Agreement = tuple[np.ndarray, dict[str, Any] | None, list[float | None]]  # counts; over all; for each name


@reads_s3
def inspect(
    nodes: Any,
    edges: Any = None,
    *,
    label: str | None = None,
    save_schema: PathLike | None = None,
    **reading: Any,
) -> dict[str, Any]:
    """Describe the graph that `Graph.from_tables` reads, in plain values. docs/input.md lists the keys.

    `save_schema` is a file to write the reader's choices to, which can then be edited and passed as `schema`.
    """
    check_fork()
    if save_schema is not None:
        check_output(save_schema, [nodes, edges, reading.get("labels")])
    find_leaks = reading.pop("find_leaks", True) and not isinstance(nodes, Graph)
    graph = load_graph(nodes, edges, label=label, find_leaks=False, **reading)
    if find_leaks:
        graph = without_leaks(graph, ask=False)
    if save_schema is not None:
        write_schema(graph.schema, save_schema)
    is_class = graph.labelling.task == "class"
    known, agreement, by_class = (_agreement if is_class else _correlation)(graph)
    return {
        "nodes": graph.n_nodes,
        "edges": graph.n_edges,
        "known": len(graph.known),
        "task": graph.schema.task,
        "values": _spread(graph),
        **{name: graph.counts.get(name, 0) for name in _COUNTS},
        **_shape(graph),
        "directed": graph.outgoing is not None,
        "edge_types": list(graph.edge_type_names),
        "reading": asdict(graph.schema),
        "rows": graph.rows,
        "database": tables_and_links(graph),
        "columns": _columns(graph),
        "classes": [
            {
                "class": name if isinstance(name, str | int | float) else str(name),
                "known": count,
                "agreement": share,
            }
            for name, count, share in zip(graph.classes, known.tolist(), by_class, strict=True)
        ],
        "agreement": agreement,
        "warnings": [
            *graph.notes,
            *unused_notes(
                column for column in encoder_for(graph).columns if column.name not in graph.derived
            ),
        ],
    }


def tables_and_links(graph: Graph) -> dict[str, Any] | None:
    """Describe the database that a graph views, if it views one."""
    if graph.database is None or graph.cases is None:
        return None
    tables = [
        {
            "name": table.name,
            "rows": table.height,
            "key": table.key.columns,
            "time": table.time_name,
            "columns": table.columns.columns,
        }
        for table in graph.database.tables.values()
    ]
    links = [
        {
            "table": link.child,
            "columns": list(link.columns),
            "parent": link.parent,
            "unlinked": int((link.rows == NO_ROW).sum()),
        }
        for link in graph.database.links
    ]
    labelled = graph.cases.table if graph.schema.table else None
    return {"labelled": labelled, "tables": tables, "links": links, "left_out": graph.database.left_out}


def _shape(graph: Graph) -> dict[str, Any]:
    # In a symmetric graph the strong components are the components, and need no transposed copy.
    count, component = connected_components(graph.adjacency, connection="strong")
    has_label = np.bincount(component[graph.known], minlength=count) > 0
    return {
        "isolated": int((graph.degrees == 0).sum()),
        "median_degree": float(np.median(graph.degrees)),
        "max_degree": int(graph.degrees.max()),
        "components": int(count),
        "largest_component": int(np.bincount(component).max()),
        "out_of_reach": int((~has_label[component]).sum()),
    }


def _columns(graph: Graph) -> list[dict[str, Any]]:
    read = [
        (column.name, column.kind, column.width, column.left_out) for column in encoder_for(graph).columns
    ]
    read += [(name, "not read", 0, reason) for name, reason in graph.left_out.items()]
    gaps = {column.name: column.null_count() for column in graph.attributes}
    return [
        {"name": name, "kind": kind, "features": int(width), "empty": gaps.get(name), "left_out": reason}
        for name, kind, width, reason in read
    ]


def _agreement(graph: Graph) -> Agreement:
    """Return the classes' sizes, and how often an edge between labelled nodes stays within a class.

    `adjusted` is the assortativity: 0 for chance, 1 if neighbours always agree, below 0 if they differ.
    """
    rows = graph.adjacency[graph.known]
    own, other = np.repeat(graph.labels[graph.known], np.diff(rows.indptr)), graph.labels[rows.indices]
    ends = np.bincount(own[other != UNKNOWN], minlength=graph.n_classes)
    same = np.bincount(own[own == other], minlength=graph.n_classes)
    by_class = [float(inside / total) if total else None for inside, total in zip(same, ends, strict=True)]
    if not ends.any():
        return graph.class_counts, None, by_class
    observed, chance = float(same.sum() / ends.sum()), float(np.square(ends / ends.sum()).sum())
    adjusted = (observed - chance) / (1 - chance) if chance < 1 else None
    shares = {"same_label": observed, "by_chance": chance, "adjusted": adjusted}
    return graph.class_counts, {"edges": int(ends.sum()) // 2, **shares}, by_class


def _correlation(graph: Graph) -> Agreement:
    """The same for other tasks, where `adjusted` is the correlation between an edge's ends.

    Known positives are set against all the other nodes.
    """
    labels = graph.labelling
    nodes = np.arange(graph.n_nodes) if objective_named(labels.task).lacks_negatives else graph.known
    values = labels.values[nodes].reshape(len(nodes), -1).astype(np.float64)
    values = values.clip(0) if len(labels.names) else values
    links = graph.adjacency[nodes][:, nodes].sign()
    degrees, named = np.diff(links.indptr), slice(len(labels.names))
    products, totals = (values * (links @ values)).sum(axis=0), degrees @ values
    shares = [
        float(inside / total) if total else None
        for inside, total in zip(products[named], totals[named], strict=True)
    ]
    counts = values[:, named].sum(axis=0).astype(np.int64)
    if not links.nnz:
        return counts, None, shares
    centred = values - totals / links.nnz
    variance = (degrees @ centred**2).sum()
    adjusted = float((centred * (links @ centred)).sum() / variance) if variance else None
    return (
        counts,
        {"edges": links.nnz // 2, "same_label": None, "by_chance": None, "adjusted": adjusted},
        shares,
    )


def _spread(graph: Graph) -> dict[str, float] | None:
    if graph.labels.dtype.kind != "f" or not len(values := graph.labels[graph.known]):
        return None
    figures = values.min(), np.median(values), values.mean(), values.max(), values.std()
    return dict(zip(("least", "median", "mean", "greatest", "deviation"), map(float, figures), strict=True))
