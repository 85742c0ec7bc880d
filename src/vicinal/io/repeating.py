"""Read new files as a saved model's training files were read."""

from typing import Any

from vicinal.graph import Graph
from vicinal.graph.schema import Schema, as_list
from vicinal.io.formats.base import Table
from vicinal.io.formats.headers import matching_columns
from vicinal.io.loading import load_graph, open_tables


def read_alike(saved: Schema | None, nodes: Any, edges: Any, asked: dict[str, Any]) -> Graph:
    """Read a graph with the options that were `asked` for, and else with those of the training graph."""
    asked = {option: value for option, value in asked.items() if as_list(value)}
    # Nothing is learnt here, so nothing can leak; and a telling column may well be empty on new nodes.
    if isinstance(nodes, Graph) or saved is None:
        return load_graph(nodes, edges, find_leaks=False, **asked)
    node_table, edge_table, _ = open_tables(nodes, edges, Schema(**asked))
    options = {name: getattr(saved, name) for name in ("task", "directed")}
    for table, roles in ((node_table, ("label", "id")), (edge_table, ("source", "target"))):
        options |= {role: getattr(saved, role) for role in roles if _has(table, getattr(saved, role))}
    if edge_table is not None:  # the model learnt from these, so a table that lacks one is refused
        options |= {"weight": saved.weight, "edge_type": saved.edge_type}
    options |= asked
    options["bipartite"] = saved.bipartite or asked.get("bipartite", False)  # it may name the end described
    options["unlabelled"] = [*saved.unlabelled, *as_list(asked.get("unlabelled"))]
    ignored = [name for name in saved.ignore if _has(node_table, name) or _has(edge_table, name)]
    options["ignore"] = [*ignored, *as_list(asked.get("ignore"))]
    return load_graph(node_table, edge_table, find_leaks=False, **options)


def _has(table: Table | None, column: str | None) -> bool:
    return table is not None and column is not None and bool(matching_columns(table.columns, column))
