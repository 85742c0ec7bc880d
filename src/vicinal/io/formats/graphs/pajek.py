"""Pajek's networks (.net), and its projects (.paj), which add partitions and vectors."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import dropwhile
from pathlib import Path

import polars as pl

from vicinal.errors import InputError
from vicinal.io.formats import headers
from vicinal.io.formats.files import lines_of
from vicinal.io.formats.graphs.whole import Record, Records, WholeGraph
from vicinal.runtime.memory import require_memory

_TOKEN = re.compile(r'"((?:\\"|[^"])*)"|(\S+)')
_SHAPES = {"ellipse", "box", "diamond", "triangle", "cross", "empty", "house", "man", "woman"}
_DRAWING = re.compile(
    r"(?i)[xy]_fact|s_size|size|shape|l?phi|[ibl]c|bw|l[arp]?|fos|font|[ahk][12]|ap|[acpqrsw]"
)
_BYTES_A_NODE = 300


@dataclass
class _Section:
    """A line such as `*Arcs :1 "likes"`, and the numbered rows below it."""

    line: int
    keyword: str
    arguments: list[str]
    rows: list[tuple[int, list[str]]] = field(default_factory=list)


def read_pajek(path: Path) -> WholeGraph:
    records = Records(str(path))
    nodes: dict[str, Record] = {}
    first_mode, column = 0, None
    for section in _sections(path):
        line, keyword, arguments = section.line, section.keyword, section.arguments
        try:
            if keyword in ("partition", "vector", "permutation", "cluster", "hierarchy"):
                column = re.sub(r"\.(clu|vec)$", "", " ".join(arguments)) or keyword
            elif keyword == "vertices" and column:
                for node, (_, cells) in zip(nodes.values(), section.rows, strict=True):
                    node[column] = cells[0]
            elif keyword == "vertices" and nodes:
                raise InputError(f"{path}: line {line} starts a second network. Save each in its own file.")
            elif keyword == "vertices":
                count, first_mode = int(arguments[0]), int(arguments[1]) if arguments[1:] else 0
                require_memory(count * _BYTES_A_NODE, f"Reading {path}", "Check its count of vertices.")
                start = 0 if section.rows and section.rows[0][1][0] == "0" else 1
                nodes = {str(number): {} for number in range(start, start + count)}
                for line, cells in section.rows:  # noqa: B007  (the message below names the line)
                    nodes[str(int(cells[0]))] |= ({"name": cells[1]} if cells[1:] else {}) | _attributes(
                        cells[2:]
                    )
            elif keyword == "network":
                column = None
            else:
                relation = {"relation": arguments[-1]} if arguments and arguments[0].startswith(":") else {}
                numbers = {node.get("name"): number for number, node in nodes.items()} | {n: n for n in nodes}
                for position, (line, cells) in enumerate(section.rows):  # noqa: B007
                    for source, target, values in _edges(keyword, cells, position, first_mode):
                        one_way = keyword.startswith("arcs") or (None if keyword == "matrix" else False)
                        records.add_edge(numbers[source], numbers[target], relation | values, one_way)
        except InputError:
            raise
        except (LookupError, ValueError) as error:
            raise InputError(
                f"{path}: line {line} does not fit *{keyword}, or the count after *Vertices. Fix it."
            ) from error
    for number, values in nodes.items():
        records.add_node(number, values)
    graph = records.graph("name")
    if not graph.has_distinct("name"):
        return graph
    # The numbers stay at hand, for a node table that uses them.
    numbered = graph.nodes.with_columns(pl.col("id").alias(headers.PANDAS_INDEX))
    return replace(graph, nodes=numbered).named_by("name")


def _sections(path: Path) -> list[_Section]:
    sections: list[_Section] = []
    for line, text in enumerate(lines_of(path), 1):
        cells = [plain or quoted.replace(r"\"", '"') for quoted, plain in _TOKEN.findall(text)]
        if not cells or text.lstrip().startswith("%"):
            continue
        if text.lstrip().startswith("*"):
            sections.append(_Section(line, cells[0][1:].lower(), cells[1:]))
        elif sections:
            sections[-1].rows.append((line, cells))
    if not sections:
        raise InputError(
            f"{path} has no line *Vertices, as Pajek's files do. If it lists edges, name it .txt."
        )
    return sections


def _edges(
    keyword: str, cells: list[str], position: int, first_mode: int
) -> Iterator[tuple[str, str, Record]]:
    if keyword == "matrix":  # with two modes, the rows are the first and the columns the second
        for target, weight in enumerate(cells, first_mode + 1):
            if float(weight):
                yield str(position + 1), str(target), {"weight": weight}
    elif keyword in ("arcslist", "edgeslist"):
        yield from ((cells[0], target, {}) for target in cells[1:])
    elif keyword in ("arcs", "edges"):
        relation = {"relation": cells.pop(0)[:-1]} if cells[0].endswith(":") else {}
        weight_of = {"weight": cells[2]} if cells[2:] and headers.is_number(cells[2]) else {}
        yield cells[0], cells[1], relation | weight_of | _attributes(cells[2:])
    else:
        raise KeyError(keyword)


def _attributes(cells: list[str]) -> Record:
    """Return the named values that follow a position and a shape, less those that style the drawing."""
    rest = list(dropwhile(lambda cell: headers.is_number(cell) or cell.lower() in _SHAPES, cells))
    return {
        name: value
        for name, value in zip(rest[::2], rest[1::2], strict=False)
        if not _DRAWING.fullmatch(name)
    }
