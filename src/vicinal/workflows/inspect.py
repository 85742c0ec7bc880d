"""How the input was read, and what the graph is like. Nothing is trained."""

from dataclasses import asdict
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from vicinal.features.coders.base import unused_notes
from vicinal.features.encoder import encoder_for
from vicinal.graph import Graph
from vicinal.graph.labels import UNKNOWN
from vicinal.io.formats.files import PathLike
from vicinal.io.inference.leaks import without_leaks
from vicinal.io.loading import load_graph
from vicinal.io.schema_file import write_schema
from vicinal.io.writing import check_output

_COUNTS = ("edge_records", "repeats", "listed_both_ways", "self_loops", "zero_weights", "added_nodes")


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
    if save_schema is not None:
        check_output(save_schema, [nodes, edges, reading.get("labels")])
    find_leaks = reading.pop("find_leaks", True) and not isinstance(nodes, Graph)
    graph = load_graph(nodes, edges, label=label, find_leaks=False, **reading)
    if find_leaks:
        graph = without_leaks(graph, ask=False)
    if save_schema is not None:
        write_schema(graph.schema, save_schema)
    known = graph.class_counts
    agreement, by_class = _agreement(graph)
    return {
        "nodes": graph.n_nodes,
        "edges": graph.n_edges,
        "known": len(graph.known),
        **{name: graph.counts.get(name, 0) for name in _COUNTS},
        **_shape(graph),
        "directed": graph.outgoing is not None,
        "edge_types": list(graph.edge_type_names),
        "reading": asdict(graph.schema),
        "rows": graph.rows,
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
        "warnings": [*graph.notes, *unused_notes(encoder_for(graph).columns)],
    }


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


def _agreement(graph: Graph) -> tuple[dict[str, Any] | None, list[float | None]]:
    """Return how often an edge between labelled nodes stays within a class: over all, and for each class.

    `adjusted` is the assortativity: 0 for chance, 1 if neighbours always agree, below 0 if they differ.
    """
    rows = graph.adjacency[graph.known]
    own, other = np.repeat(graph.labels[graph.known], np.diff(rows.indptr)), graph.labels[rows.indices]
    ends = np.bincount(own[other != UNKNOWN], minlength=graph.n_classes)
    same = np.bincount(own[own == other], minlength=graph.n_classes)
    by_class = [float(inside / total) if total else None for inside, total in zip(same, ends, strict=True)]
    if not ends.any():
        return None, by_class
    observed, chance = float(same.sum() / ends.sum()), float(np.square(ends / ends.sum()).sum())
    adjusted = (observed - chance) / (1 - chance) if chance < 1 else None
    shares = {"same_label": observed, "by_chance": chance, "adjusted": adjusted}
    return {"edges": int(ends.sum()) // 2, **shares}, by_class
