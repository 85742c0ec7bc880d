"""The Graph Modelling Language."""

import html
import re
from html.entities import html5
from pathlib import Path
from typing import Any

from vicinal.errors import InputError
from vicinal.io.formats.files import text_of
from vicinal.io.formats.graphs.whole import Record, Records, WholeGraph, check_depth

Pairs = list[tuple[str, Any]]  # a value is text, or more pairs

_TOKEN = re.compile(r'"[^"]*"?|#.*|[\[\]]|[^\s\[\]"]+')
_ENTITY = re.compile(r"&(#\w+;|\w+;)")  # without its semicolon, as in a URL's &copy=1, it is plain text
_LIST_START = "_networkx_list_start"


def read_gml(path: Path) -> WholeGraph:
    records, pairs = Records(str(path)), _pairs(path)
    for key, item in next((value for key, value in pairs if key == "graph" and isinstance(value, list)), []):
        if key == "directed":
            records.directed = item == "1"
        elif key == "node" and isinstance(item, list):
            values = _values(item)
            records.add_node(values.pop("id", None), values)
        elif key == "edge" and isinstance(item, list):
            values = _values(item)
            records.add_edge(values.pop("source", None), values.pop("target", None), values)
    graph = records.graph()
    # NetworkX signs no file, numbers the nodes from 0, and keeps their real ids in "label".
    is_numbered = all(node["id"] == str(position) for position, node in enumerate(records.nodes))
    return (
        graph.named_by("label") if len(pairs) == 1 and is_numbered and graph.has_distinct("label") else graph
    )


def _values(pairs: Pairs, prefix: str = "") -> Record:
    """Return a block's values. A repeated key gives a list, and an inner block names such as a.b."""
    values: Record = {}
    for key, value in pairs:
        name = prefix + key
        if isinstance(value, list):
            values |= {} if key.lower().endswith(("graphics", "anchor")) else _values(value, f"{name}.")
        elif name not in values:
            values[name] = [] if value == _LIST_START else value
        elif isinstance(values[name], list):
            values[name].append(value)
        else:
            values[name] = [values[name], value]
    return values


def _pairs(path: Path) -> Pairs:
    open_blocks: list[Pairs] = [[]]
    key = None
    for match in _TOKEN.finditer(text_of(path)):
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
            value = [] if token == "[" else _ENTITY.sub(_character, token.strip('"'))
            open_blocks[-1].append((key, value))
            key = None
            if isinstance(value, list):
                open_blocks.append(value)
                check_depth(len(open_blocks), path)
    if len(open_blocks) > 1 or key:
        raise InputError(f"{path} ends before its last bracket is closed. Copy or export it again.")
    return open_blocks[0]


def _character(entity: re.Match[str]) -> str:
    return html.unescape(entity[0]) if entity[1].startswith("#") else html5.get(entity[1], entity[0])
