"""Files with a node and its neighbours on each line: SIF and adjacency lists."""

from pathlib import Path

import polars as pl

from vicinal.errors import InputError
from vicinal.io.formats.files import lines_of
from vicinal.io.formats.graphs.whole import WholeGraph

_CELLS = pl.col("cells")


def read_sif(path: Path) -> WholeGraph:
    """Read Cytoscape's Simple Interaction Format: a node, a type of edge, and one or more nodes."""
    lines = pl.Series("cells", lines_of(path), pl.String)
    # With a tab anywhere in the file, spaces are part of the names.
    rows = _split(lines, "\t" if lines.str.contains("\t").any() else r"\s")
    if len(short := rows.filter(_CELLS.list.len() == 2)):
        raise InputError(
            f"{path}: line {short['line'][0]} has two cells. In SIF, a line is a node, a type of edge and "
            "its targets. If this is a list of pairs, give it the extension .txt."
        )
    edges = _edges(rows, 2, relation=_CELLS.list.get(1, null_on_oob=True))
    return _graph(path, rows, edges.unique(maintain_order=True))  # the format ignores repeats


def read_adjacency_list(path: Path) -> WholeGraph:
    """Read a node and then its neighbours on each line, as in `a b c`, `a,b,c` and `a: [b, c]`."""
    lines = pl.Series("cells", lines_of(path), pl.String).str.replace(r"(^|\s)#(\s.*)?$", "")
    data = lines.filter(~lines.str.starts_with("#"))
    if data.str.contains(r"\{.*\}").any():
        raise InputError(f"{path} has attributes in braces among its neighbours. Save it as an edge list.")
    if data.filter(data != "").str.contains(r"^[^:]+:(\s|$)").all():
        lines = lines.str.replace(r"^([^:]+):\s*\[?(.*?)\]?\s*$", "${1}\t${2}")
    marks = [mark for mark in "\t,;" if data.str.contains(mark).any()]
    is_numbered = not data.str.contains(r"[^\d\s]").any()  # then no space is part of a name
    rows = _split(lines, f"\t{marks[-1]}" if marks and not is_numbered else r"\s")
    # "#tag" starts a comment, unless it is some node's neighbour.
    first = _CELLS.list.first()
    neighbours = _edges(rows, 1)["target"].implode()
    rows = rows.filter(~first.str.starts_with("#") | first.is_in(neighbours))
    return _graph(path, rows, _edges(rows, 1))


def _split(lines: pl.Series, separators: str) -> pl.DataFrame:
    cell = pl.element().str.strip_chars().str.replace(r'^"(.*)"$', "${1}")
    cells = lines.str.extract_all(rf' *"[^"]*"|[^{separators}]+').list.eval(cell.filter(cell != ""))
    return cells.to_frame().with_row_index("line", 1).filter(_CELLS.list.len() > 0)


def _edges(rows: pl.DataFrame, first_target: int, **others: pl.Expr) -> pl.DataFrame:
    edges = rows.select(source=_CELLS.list.first(), target=_CELLS.list.slice(first_target), **others)
    return edges.explode("target", empty_as_null=False)


def _graph(path: Path, rows: pl.DataFrame, edges: pl.DataFrame) -> WholeGraph:
    ids = pl.concat([rows["cells"].list.first(), edges["target"]]).unique(maintain_order=True)
    return WholeGraph(str(path), ids.to_frame("id"), edges)
