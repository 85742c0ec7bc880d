"""Read new files as a saved model's training files were read."""

from typing import Any

from vicinal.graph import Graph
from vicinal.graph.schema import Schema
from vicinal.io.formats.base import Table
from vicinal.io.formats.headers import matching_columns
from vicinal.io.loading import as_list, load_graph, open_tables


def read_alike(saved: Schema | None, nodes: Any, edges: Any, asked: dict[str, Any]) -> Graph:
    """Read a graph with the options that were `asked` for, and else with those of the training graph."""
    asked = {option: value for option, value in asked.items() if as_list(value)}
    asked["find_leaks"] = False  # nothing is learnt here, and a telling column may be empty on new nodes
    if isinstance(nodes, Graph) or saved is None:
        return load_graph(nodes, edges, **asked)
    node_table, edge_table, _ = open_tables(
        nodes, edges, label=asked.get("label"), id=asked.get("id"), source=asked.get("source")
    )
    options: dict[str, Any] = {
        "label": saved.label if _has(node_table, saved.label) else None,
        "id": saved.id if _has(node_table, saved.id) else None,
        "task": saved.task,
        "directed": saved.directed,
        "bipartite": saved.bipartite,
    }
    if edge_table is not None:
        options |= {
            end: getattr(saved, end) for end in ("source", "target") if _has(edge_table, getattr(saved, end))
        }
        # The model learnt from these, so a table that lacks one is refused.
        options |= {option: getattr(saved, option) for option in ("weight", "edge_type")}
    options |= asked
    options["bipartite"] = saved.bipartite or options["bipartite"]  # it may name the end described
    options["unlabelled"] = [*saved.unlabelled, *as_list(asked.get("unlabelled"))]
    options["ignore"] = [
        *(name for name in saved.ignore if _has(node_table, name) or _has(edge_table, name)),
        *as_list(asked.get("ignore")),
    ]
    return load_graph(node_table, edge_table, **options)


def _has(table: Table | None, column: str | None) -> bool:
    return table is not None and column is not None and bool(matching_columns(table.columns, column))
