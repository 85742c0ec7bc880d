"""Helpers for the tests of the readers."""

import itertools

import numpy as np
from polars.testing import assert_frame_equal

from vicinal.graph import Graph
from vicinal.graph.labels import UNKNOWN

_names = itertools.count()


def saved(folder, text, extension="csv", encoding="utf-8"):
    path = folder / f"file{next(_names)}.{extension}"
    path.write_bytes(text.encode(encoding))
    return path


def from_text(folder, nodes, edges=None, **options):
    """Read a graph from the text of its CSV files."""
    return Graph.from_tables(saved(folder, nodes), edges and saved(folder, edges), **options)


def links(graph):
    """Return {(id, id): weight}, each pair once, in the order of the nodes."""
    entries, ids = graph.adjacency.tocoo(), graph.ids.to_list()
    records = zip(*entries.coords, entries.data.tolist(), strict=True)
    return {(ids[row], ids[column]): weight for row, column, weight in records if row < column}


def labels(graph):
    first = graph.n_classes - len(graph.classes)
    return [None if code == UNKNOWN else graph.classes[code - first] for code in graph.labels.tolist()]


def assert_same_structure(one, other):
    for part in ("indptr", "indices", "data"):
        np.testing.assert_array_equal(getattr(one.adjacency, part), getattr(other.adjacency, part))
    np.testing.assert_array_equal(one.outgoing, other.outgoing)
    np.testing.assert_array_equal(one.labels, other.labels)
    assert one.edge_type_names == other.edge_type_names
    assert one.edge_types is None or (one.edge_types != other.edge_types).nnz == 0


def assert_same(one, other):
    assert_same_structure(one, other)
    assert one.ids.to_list() == other.ids.to_list()
    assert one.classes.to_list() == other.classes.to_list()
    assert_frame_equal(one.attributes, other.attributes, check_dtypes=False, check_column_order=False)
