"""Tell whether an input holds a whole graph, and pick its reader."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl

from vicinal.errors import InputError
from vicinal.io.formats.base import unreadable
from vicinal.io.formats.files import existing_file, format_of
from vicinal.io.formats.graphs import exports, gml, lines, markup, matrices, objects, pajek
from vicinal.io.formats.graphs.whole import WholeGraph

READERS: dict[str, Callable[[Path], WholeGraph | None]] = {
    ".graphml": markup.read_graphml,
    ".xml": markup.read_graphml,
    ".gexf": markup.read_gexf,
    ".gml": gml.read_gml,
    ".sif": lines.read_sif,
    ".adjlist": lines.read_adjacency_list,
    ".net": pajek.read_pajek,
    ".paj": pajek.read_pajek,
    ".mtx": matrices.read_matrix_market,
    ".mat": matrices.read_matlab,
    ".json": exports.read_json_graph,
    ".cyjs": exports.read_json_graph,
    ".csv": exports.read_apoc,
}
_OBJECT_READERS = {"networkx": objects.read_networkx, "igraph": objects.read_igraph}


def read_graph(source: Any) -> WholeGraph | None:
    """Return the graph in a file or an object, or None if it holds a table."""
    if not isinstance(source, str | os.PathLike):
        for library, read in _OBJECT_READERS.items():
            if library in sys.modules and isinstance(source, sys.modules[library].Graph):
                return read(source)
        return None
    path = existing_file(source)
    reader = READERS.get(format_of(path))
    try:
        graph = reader(path) if reader and not path.is_dir() else None
    except InputError:
        raise
    except (pl.exceptions.PolarsError, OSError, ValueError) as error:
        raise unreadable(str(path), error) from error
    if graph and graph.nodes.is_empty():
        raise InputError(f"{path} has no nodes. Check that it is whole, and that its extension is right.")
    return graph
