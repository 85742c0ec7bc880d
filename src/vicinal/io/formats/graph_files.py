"""Whole graphs, as a node table and an edge table: GraphML, GEXF, GML and NetworkX's objects.

NetworkX's own readers are not used: they refuse files that repeat an edge, as published ones do.
"""

import html
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from vicinal.errors import InputError
from vicinal.io.formats import headers
from vicinal.io.formats.base import FrameTable, Table, unreadable
from vicinal.io.formats.files import as_bytes, content, decoded, format_of
from vicinal.io.formats.opening import MAX_DEPTH, frame_of

Record = dict[str, Any]


@dataclass
class Records:
    """Nodes and edges, each with its named values. An edge may say that it runs both ways."""

    name: str
    untyped: bool = True
    directed: bool = False
    nodes: list[Record] = field(default_factory=list)
    edges: list[Record] = field(default_factory=list)
    _both_ways: list[Record] = field(default_factory=list)

    def add_node(self, id: Any, values: Record) -> None:
        self.nodes.append(_record({"id": id}, values))

    def add_edge(self, source: Any, target: Any, values: Record, both_ways: bool = False) -> None:
        self.edges.append(_record({"source": source, "target": target}, values))
        if both_ways:
            self._both_ways.append(self.edges[-1] | {"source": target, "target": source})

    def tables(self, id: str | None = None) -> tuple[Table, Table, bool]:
        """Return the nodes, the edges, and whether they are directed. `id` may name any attribute."""
        if self.directed:
            self.edges += self._both_ways
        names = list(dict.fromkeys(name for edge in self.edges for name in edge))
        if weight := headers.usual_column(names, headers.WEIGHTS):
            for edge in self.edges:
                edge.setdefault(weight, 1)
        nodes = self._table(self.nodes, ["id"])
        if id is not None and (chosen := nodes.find(id, "--id")) != "id":
            self.name_nodes_by(chosen, chosen)
            nodes = self._table(self.nodes, [chosen])
        return nodes, self._table(self.edges, ["source", "target"]), self.directed

    def name_nodes_by(self, attribute: str, column: str) -> None:
        """Replace the ids with the values of an attribute, which move to `column`."""
        names = {}
        for node in self.nodes:
            old = node.pop("id")
            names[old] = node[column] = node.pop(attribute, None)
        for edge in self.edges:
            edge.update({end: names.get(edge[end], edge[end]) for end in ("source", "target")})

    def _table(self, records: list[Record], keys: list[str]) -> Table:
        table = FrameTable(frame_of(records, self.name, keys), self.name, self.untyped)
        table.text_only = self.untyped
        return table


def _record(keys: Record, values: Record) -> Record:
    """Return both together. A value that is named like a key is renamed, unless it only repeats the key."""
    record = dict(keys)
    for name, value in values.items():
        if name not in keys:
            record[str(name)] = value
        elif str(value) != str(keys[name]):
            record[f"{name} attribute"] = value
    return record


def read_graph_file(path: Path) -> Records:
    records = Records(str(path))
    READERS[format_of(path)](path, records)
    if not records.nodes:
        raise InputError(f"{path} has no nodes. Check that it is a {format_of(path)[1:].upper()} file.")
    return records


def networkx_records(graph: Any) -> Records:
    records = Records("The NetworkX graph", untyped=False, directed=graph.is_directed())
    ids = {node: str(node) if isinstance(node, tuple | frozenset) else node for node in graph}
    for node, values in graph.nodes(data=True):
        records.add_node(ids[node], values)
    for source, target, values in graph.edges(data=True):
        records.add_edge(ids[source], ids[target], values)
    return records


def _read_graphml(path: Path, records: Records) -> None:
    names: dict[str | None, str] = {}
    defaults: dict[str, Record] = {"node": {}, "edge": {}}
    default_is_directed = False
    for event, element in _elements(path):
        if event == "start":
            if element.tag == "graph":
                default_is_directed = element.get("edgedefault") == "directed"
                records.directed |= default_is_directed
        elif element.tag == "key":
            name = names[element.get("id")] = element.get("attr.name") or element.get("id", "")
            for kind, values in defaults.items():
                if element.get("for", "all") in (kind, "all") and (default := element.findtext("default")):
                    values[name] = default
        elif element.tag in defaults:
            data = (item for item in element.iterfind("data") if item.text and not len(item))
            values = defaults[element.tag] | {
                names.get(item.get("key"), item.get("key", "")): item.text for item in data
            }
            one_way = element.get("directed", str(default_is_directed).lower()) == "true"
            _add(records, element, values, one_way)
        elif element.tag == "hyperedge":
            raise InputError(f"{path} has hyperedges. Make each a node, with an edge to each of its members.")


def _read_gexf(path: Path, records: Records) -> None:
    names: dict[str, dict[str | None, str]] = {"node": {}, "edge": {}}
    defaults: dict[str, Record] = {"node": {}, "edge": {}}
    default_type = "undirected"
    for event, element in _elements(path):
        if event == "start":
            if element.tag == "graph":
                default_type = element.get("defaultedgetype", default_type)
                records.directed |= default_type == "directed"
        elif element.tag == "attributes" and (kind := element.get("class", "node")) in names:
            for attribute in element.iterfind("attribute"):
                name = names[kind][attribute.get("id")] = attribute.get("title") or attribute.get("id", "")
                if default := attribute.findtext("default"):
                    defaults[kind][name] = default
        elif element.tag in names:
            values: Record = {
                name: element.get(name) for name in ("label", "weight", "kind") if name in element.attrib
            }
            if values.get("label") == element.get("id"):  # writers repeat the id when there is no title
                values.pop("label", None)
            values |= defaults[element.tag]
            for item in element.iterfind("attvalues/attvalue"):
                key = item.get("for", item.get("id", ""))
                values[names[element.tag].get(key, key)] = item.get("value")
            _add(records, element, values, element.get("type", default_type) == "directed")


def _add(records: Records, element: Element, values: Record, one_way: bool) -> None:
    if element.tag == "node":
        records.add_node(element.get("id"), values)
    else:
        records.directed |= one_way
        records.add_edge(element.get("source"), element.get("target"), values, both_ways=not one_way)
    element.clear()


def _elements(path: Path) -> Iterator[tuple[str, Element]]:
    """Yield the start and the end of each XML element, without its namespace."""
    from defusedxml import DefusedXmlException
    from defusedxml.ElementTree import iterparse

    data, depth = content(path), 0
    try:
        with io.BytesIO(data) if isinstance(data, bytes) else data.open("rb") as stream:
            for event, element in iterparse(stream, ("start", "end")):
                depth += 1 if event == "start" else -1
                _check_depth(depth, path)
                element.tag = element.tag.rpartition("}")[2]
                yield event, element
    except DefusedXmlException as error:
        raise InputError(
            f"{path} declares XML entities, which may expand without end. Write them out."
        ) from error
    except (ParseError, LookupError) as error:
        raise unreadable(str(path), error) from error


_GML_TOKEN = re.compile(r'"[^"]*"?|#.*|[\[\]]|[^\s\[\]"]+')


def _read_gml(path: Path, records: Records) -> None:
    pairs = _gml_pairs(path)
    graphs = [value for key, value in pairs if key == "graph" and isinstance(value, list)]
    for key, item in graphs[0] if graphs else []:
        if key == "directed":
            records.directed = item == "1"
        elif key in ("node", "edge") and isinstance(item, list):
            grouped: dict[str, list[str]] = {}
            for name, value in item:
                if (
                    isinstance(value, str) and value != "_networkx_list_start"
                ):  # blocks hold layout and colours
                    grouped.setdefault(name, []).append(value)
            values = {
                name: each[0] if len(each) == 1 else str(each).replace("'", "")
                for name, each in grouped.items()
            }
            if key == "node":
                records.add_node(values.pop("id", None), values)
            else:
                records.add_edge(values.pop("source", None), values.pop("target", None), values)
    # NetworkX signs no file, numbers the nodes from 0, and keeps their real ids in "label".
    is_numbered = all(node["id"] == str(position) for position, node in enumerate(records.nodes))
    titles = {node.get("label") for node in records.nodes} - {None}
    if len(pairs) == 1 and is_numbered and len(titles) == len(records.nodes):
        records.name_nodes_by("label", "id")


def _gml_pairs(path: Path) -> list[tuple[str, Any]]:
    """Return the file's (key, value) pairs. A value is text, or a list of pairs."""
    open_blocks: list[list[tuple[str, Any]]] = [[]]
    key = None
    for match in _GML_TOKEN.finditer(decoded(as_bytes(content(path)), path)):
        token = match[0]
        if token.startswith("#"):
            continue
        if key is None and token == "]" and len(open_blocks) > 1:
            open_blocks.pop()
        elif key is None and token[0] not in '[]"':
            key = token
        elif key is None or token == "]":
            line = match.string.count("\n", 0, match.start()) + 1
            raise InputError(
                f"{path}: line {line} has {token[:40]!r} out of place. Check its brackets and quotes."
            )
        else:
            value = [] if token == "[" else html.unescape(token.strip('"'))
            open_blocks[-1].append((key, value))
            key = None
            if isinstance(value, list):
                open_blocks.append(value)
                _check_depth(len(open_blocks), path)
    if len(open_blocks) > 1 or key:
        raise InputError(f"{path} ends before its last bracket is closed. Copy or export it again.")
    return open_blocks[0]


def _check_depth(depth: int, path: Path) -> None:
    if depth > MAX_DEPTH:
        raise InputError(
            f"{path} nests more than {MAX_DEPTH} levels deep, which is the limit. Export it flat."
        )


READERS: dict[str, Callable[[Path, Records], None]] = {
    ".graphml": _read_graphml,
    ".xml": _read_graphml,
    ".gexf": _read_gexf,
    ".gml": _read_gml,
}
