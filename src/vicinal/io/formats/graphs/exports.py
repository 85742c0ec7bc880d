"""Graphs in formats that also hold plain tables: JSON, and the one CSV file that Neo4j's APOC exports."""

import csv
import io
import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from vicinal.errors import InputError
from vicinal.io.formats.files import first_bytes, text_of
from vicinal.io.formats.graphs.whole import ENDS, Record, Records, WholeGraph
from vicinal.io.formats.opening import check_json_depth

_CYTOSCAPE_STATE = ("SUID", "selected", "shared_name", "shared_interaction")
_APOC_KEYS = {"_id": "_id", "_start": "_start", "_end": "_end", "_type": "edge_type"}
_D3_LAYOUT = {"x", "y", "vx", "vy", "fx", "fy", "index"}


def read_json_graph(path: Path) -> WholeGraph | None:
    """Read Cytoscape's JSON, or node-link JSON from NetworkX, D3 or Graphology. A table gives None."""
    if not re.match(rb'[^\[{]*(\{|\[\s*\{\s*"(data|group)"\s*:\s*(\{|"nodes"|"edges"))', first_bytes(path)):
        return None
    text = text_of(path)
    check_json_depth(text, path)
    try:
        document = json.loads(text)
    except json.JSONDecodeError:
        return None  # JSON Lines, or a fault whose line the reader of tables will name
    top = document if isinstance(document, dict) else {}
    parts = top.get("elements", top["graph"] if "nodes" in _object(top.get("graph")) else document)
    if isinstance(parts, list):  # Cytoscape.js takes nodes and edges in one list
        is_edge = ["source" in _object(_object(item).get("data")) for item in parts]
        parts = {
            kind: [item for item, flag in zip(parts, is_edge, strict=True) if flag == wanted]
            for kind, wanted in (("nodes", False), ("edges", True))
        }
        if not parts["edges"] and not top:
            return None
    nodes, edges = _object(parts).get("nodes"), _object(parts).get("links", _object(parts).get("edges"))
    if not isinstance(nodes, list) or not (isinstance(edges, list) or "elements" in top):
        return None
    directed = top.get("directed", _object(parts).get("directed")) is True
    directed |= _object(top.get("options")).get("type") == "directed"
    return _node_link(path, list(map(_flat, nodes)), list(map(_flat, edges or [])), directed)


def _node_link(path: Path, nodes: list[Record], edges: list[Record], directed: bool) -> WholeGraph:
    records = Records(str(path), untyped=False, directed=directed)
    key = next((key for key in ("id", "key", "name") if all(key in node for node in nodes)), None)
    ids = [_id(node.pop(key)) if key else position for position, node in enumerate(nodes)]
    if incomplete := [
        edge for edge in edges if not set(ENDS) <= edge.keys() and not {"from", "to"} <= edge.keys()
    ]:
        raise InputError(
            f'{path} has an edge with no "source" or no "target": {json.dumps(incomplete[0])[:80]}. Fix it.'
        )
    ends = [[_id(edge.pop(end)) for end in (ENDS if "source" in edge else ("from", "to"))] for edge in edges]
    # D3's older files give an end as a position in the list of nodes.
    used = {end for pair in ends for end in pair}
    if used <= set(range(len(ids))) and not {*map(str, used)} & {*map(str, ids)}:
        ends = [[ids[end] for end in pair] for pair in ends]
    for name in ("name", "value"):  # NetworkX repeats the id under these
        if all(str(_id(node.get(name))) == str(id) for id, node in zip(ids, nodes, strict=True)):
            nodes = [{other: value for other, value in node.items() if other != name} for node in nodes]
    is_cytoscape = any("SUID" in node for node in nodes)
    for id, node in zip(ids, nodes, strict=True):
        records.add_node(id, node)
    for (source, target), edge in zip(ends, edges, strict=True):
        edge.pop("key", None)
        records.add_edge(source, target, edge)
    graph = replace(records.graph("name" if is_cytoscape else None), untyped=True, text_only=False)
    if is_cytoscape:  # its ids change from one session to the next
        graph = graph.with_layout(_CYTOSCAPE_STATE)
        return graph.named_by("name") if graph.has_distinct("name") else graph
    return graph.with_layout(_D3_LAYOUT if "vx" in graph.nodes.columns else ())


def _flat(item: Any) -> Record:
    """Return an element's values. Cytoscape keeps them in "data", with the layout beside it."""
    if not isinstance(item, dict):
        return dict(zip(ENDS, item, strict=False)) if isinstance(item, list) else {"id": item}
    if {"id", "source"} & _object(item.get("data")).keys() and not {"id", "source"} & item.keys():
        return item["data"]
    return _object(item.pop("attributes")) | item if isinstance(item.get("attributes"), dict) else item


def _id(value: Any) -> Any:
    if isinstance(value, dict):  # D3 replaces an end with the node itself
        return str(value) if isinstance(inner := value.get("id", value.get("name")), dict) else _id(inner)
    return str(tuple(value)) if isinstance(value, list) else value


def _object(value: Any) -> Record:
    return value if isinstance(value, dict) else {}


def read_apoc(path: Path) -> WholeGraph | None:
    """Read a table whose first columns describe nodes and whose last describe edges. Any other gives None."""
    header = re.match(
        rb'\W*_id\b.*?\W_labels\b.*?([,;\t|])[ "]*_start\b', first_bytes(path).partition(b"\r")[0]
    )
    if not header:
        return None
    csv.field_size_limit(2**31 - 1)
    rows = csv.reader(
        io.StringIO(text_of(path), newline=""), delimiter=header[1].decode(), skipinitialspace=True
    )
    titles = [title.strip() for title in next(rows)]
    names = [_APOC_KEYS.get(title.partition(":")[0], title) for title in titles]
    split, records = names.index("_start"), Records(str(path))
    for row in rows:
        node, edge = (
            {name: cell for name, cell in zip(names[part], row[part], strict=False) if cell.strip()}
            for part in (slice(split), slice(split, None))
        )
        if node:
            records.add_node(node.pop("_id", None), node)
        if edge:
            records.add_edge(edge.pop("_start", None), edge.pop("_end", None), edge)
    return records.graph()
