"""GraphML and GEXF. NetworkX's readers refuse files that repeat an edge, as published ones do."""

import io
import math
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from vicinal.errors import InputError
from vicinal.graph.tables import NODE_NAME
from vicinal.io.formats.base import unreadable
from vicinal.io.formats.files import content
from vicinal.io.formats.graphs.whole import Record, Records, WholeGraph, check_depth

_GEPHI_LAYOUT = {"x", "y", "z", "size", "r", "g", "b"}


def read_graphml(path: Path) -> WholeGraph:
    records = Records(str(path))
    names: dict[str | None, str] = {}
    defaults: dict[str, Record] = {"node": {}, "edge": {}}
    edge_defaults = [False]  # for each open graph, whether its edges are directed
    for event, tag, element in _elements(path):
        if tag == "graph" and event == "start":
            edge_defaults.append(element.get("edgedefault") == "directed")
            records.directed |= edge_defaults[1]
        elif event == "start":
            continue
        elif tag == "graph":
            edge_defaults.pop()
        elif tag == "key":
            name = names[element.get("id")] = element.get("attr.name") or element.get("id", "")
            for kind, values in defaults.items():
                if element.get("for", "all") in (kind, "all") and (default := element.findtext("{*}default")):
                    values[name] = default
        elif tag in defaults:
            values = dict(defaults[tag])
            for item in element.iterchildren("{*}data"):
                if len(item):
                    values |= _drawn_name(item) if tag == "node" else {}
                elif item.text or names.get(item.get("key")) in values:  # an empty one overrides the default
                    values[names.get(item.get("key"), item.get("key", ""))] = item.text
            directed = element.get("directed", "").strip()
            _add(records, tag, element, values, directed in ("true", "1") if directed else edge_defaults[-1])
        elif tag == "hyperedge":
            raise InputError(f"{path} has hyperedges. Make each a node, with an edge to each of its members.")
    return records.graph(NODE_NAME).with_layout(_GEPHI_LAYOUT if _has_gephi_layout(names) else ())


def _drawn_name(graphics: Any) -> Record:
    """Return the text that yEd draws on a node."""
    texts = ((label.text or "").strip() for label in graphics.iter("{*}NodeLabel"))
    return {NODE_NAME: text} if (text := next(filter(None, texts), None)) else {}


def _has_gephi_layout(names: dict[str | None, str]) -> bool:
    """Tell Gephi's positions and colours from attributes that happen to be called x and y."""
    own_keys = {key for key, name in names.items() if key == name}
    is_signed = bool({"size", "r"} & own_keys and "label" in own_keys) or "edgelabel" in names
    return {"x", "y", "r", "g", "b", "size"} <= {*names.values()} or ({"x", "y"} <= own_keys and is_signed)


def read_gexf(path: Path) -> WholeGraph:
    records = Records(str(path))
    declared: dict[str, dict[str, Any]] = {"node": {}, "edge": {}}
    defaults: dict[str, Record] = {"node": {}, "edge": {}}
    default_type, creator = "undirected", ""
    for event, tag, element in _elements(path):
        if event == "start":
            if tag == "graph":
                default_type = element.get("defaultedgetype", default_type)
                records.directed |= default_type == "directed"
        elif tag == "creator":
            creator = element.text or ""
        elif tag == "attributes" and (kind := element.get("class", "node")) in declared:
            for attribute in element.iterchildren("{*}attribute"):
                declared[kind][attribute.get("id")] = dict(attribute.attrib)
                if default := attribute.findtext("{*}default"):
                    defaults[kind] |= _gexf_value(attribute.attrib, default)
        elif tag in declared:
            values = {
                name: element.get(name) for name in ("label", "weight", "kind") if name in element.attrib
            }
            values |= defaults[tag]
            for item in sorted(element.iterfind("{*}attvalues/{*}attvalue"), key=_lifetime):
                key = item.get("for", item.get("id", ""))
                values |= _gexf_value(declared[tag].get(key, {"id": key}), item.get("value"))
            _add(records, tag, element, values, element.get("type", default_type) == "directed")
    _drop_stand_in_labels(records.nodes, "NetworkX" in creator)
    return records.graph()


def _gexf_value(attribute: Any, text: str | None) -> Record:
    name = attribute.get("title") or attribute.get("id", "")
    if text is None or not attribute.get("type", "").startswith("list"):
        return {name: text}
    if text.startswith("["):  # version 1.3; before it, lists had no brackets
        items = re.findall(r"""\s*("[^"]*"|'[^']*'|[^,]+)""", text[1:].removesuffix("]"))
    else:
        items = text.split(next((mark for mark in "|;" if mark in text), ","))
    return {name: [item.strip().strip("\"'") for item in items if item.strip()]}


def _lifetime(value: Any) -> tuple[float, float]:
    """Return when a value ends and starts, so that the current one sorts last."""

    def moment(bound: str, otherwise: float) -> float:
        text = value.get(bound) or value.get(f"{bound}open") or value.get("timestamp")
        if text is None:
            return otherwise
        try:
            return float(text)
        except ValueError:
            date = datetime.fromisoformat(text)
            return date.replace(tzinfo=date.tzinfo or UTC).timestamp()

    return moment("end", math.inf), moment("start", -math.inf)


def _drop_stand_in_labels(nodes: list[Record], by_networkx: bool) -> None:
    """Writers give a node that has no label its id for one. Tell that from a real label."""
    repeating = [node for node in nodes if node.get("label") == node["id"]]
    others = [node["label"] for node in nodes if node.get("label") not in (None, node["id"])]
    classes = set(others)
    strangers = sum(node["id"] not in classes for node in repeating)
    # Among a handful of labels, classes need not repeat.
    are_classes = len(classes) < 0.9 * len(others) or (by_networkx and len(others) < 5)
    if not others or (are_classes and strangers > (not by_networkx)):
        for node in repeating:
            node.pop("label", None)


def _add(records: Records, tag: str, element: Any, values: Record, one_way: bool) -> None:
    if tag == "node":
        records.add_node(element.get("id"), values)
    else:
        records.add_edge(element.get("source"), element.get("target"), values, one_way)
    element.clear()


def _elements(path: Path) -> Iterator[tuple[str, str, Any]]:
    """Yield the start and the end of each XML element, with its tag less the namespace."""
    from lxml import etree

    data, depth = content(path), 0
    try:
        with io.BytesIO(data) if isinstance(data, bytes) else data.open("rb") as stream:
            events = etree.iterparse(
                stream, ("start", "end"), resolve_entities=False, remove_comments=True, remove_pis=True
            )
            for event, element in events:
                if not depth and (dtd := element.getroottree().docinfo.internalDTD) and dtd.entities():
                    raise InputError(
                        f"{path} declares XML entities, which may expand without end. Write them out."
                    )
                depth += 1 if event == "start" else -1
                check_depth(depth, path)
                yield event, element.tag.rpartition("}")[2], element
    except etree.LxmlError as error:
        raise unreadable(str(path), error) from error
