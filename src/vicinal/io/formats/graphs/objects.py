"""NetworkX's and igraph's graphs. Neither library is imported."""

from typing import Any

from vicinal.io.formats.graphs.whole import Records, WholeGraph


def read_networkx(graph: Any) -> WholeGraph:
    records = Records("The NetworkX graph", untyped=False, directed=graph.is_directed())
    ids = {node: str(node) if isinstance(node, tuple | frozenset) else node for node in graph}
    for node, values in graph.nodes(data=True):
        records.add_node(ids[node], values)
    for source, target, values in graph.edges(data=True):
        records.add_edge(ids[source], ids[target], values)
    return records.graph()


def read_igraph(graph: Any) -> WholeGraph:
    """The ids are the vertices' names, if they have distinct ones, or else their positions."""
    records = Records("The igraph graph", untyped=False, directed=graph.is_directed())
    for vertex in graph.vs:
        records.add_node(vertex.index, vertex.attributes())
    for edge in graph.es:
        records.add_edge(edge.source, edge.target, edge.attributes())
    whole = records.graph("name")
    # Reading GraphML, igraph keeps the file's ids in "id"; converting from NetworkX, in "_nx_name".
    names = [name for name in ("name", "_nx_name", "id attribute") if whole.has_distinct(name)]
    return whole.named_by(names[0]) if names else whole
