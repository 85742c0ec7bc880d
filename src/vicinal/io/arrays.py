"""Graphs held as arrays: NumPy's, SciPy's and PyTorch Geometric's."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import coo_array, csr_array, issparse

from vicinal.errors import InputError
from vicinal.graph import Graph
from vicinal.graph.adjacency import MAX_WEIGHT, check_size
from vicinal.graph.schema import Schema, as_list
from vicinal.graph.tables import EdgeRecords, NodeTable
from vicinal.io.assembly import assemble
from vicinal.io.formats.opening import open_table, series_of
from vicinal.io.inference.attributes import plain_attributes
from vicinal.io.inference.edges import MAX_EDGE_TYPES
from vicinal.io.inference.ids import as_text
from vicinal.io.inference.nodes import NodeRows, no_labels
from vicinal.io.inference.tags import listed_flags
from vicinal.io.inference.tasks import read_labels
from vicinal.runtime.process import check_fork


def graph_from_arrays(
    edges: Any,
    features: Any = None,
    labels: Any = None,
    *,
    task: str | None = None,
    known: Any = None,
    unlabelled: Any = (),
    ids: Any = None,
    weights: Any = None,
    edge_types: Any = None,
    directed: bool = False,
    n_nodes: int | None = None,
) -> Graph:
    """Build a graph on nodes that are numbered from 0. This is `Graph.from_arrays`.

    Args:
        edges: a square adjacency matrix, dense or sparse, or positions as (edges, 2) or (2, edges).
        features: a row a node: a dense, sparse or memory-mapped matrix, or a frame.
        labels: a value a node, with None or NaN for no label; rows of flags; or a dict by id.
        known: a mask or positions: the only nodes whose labels may be used.
        unlabelled: values that also mean "no label", such as -1.
        ids, n_nodes: the nodes' names; their number, where nothing else gives it.
        weights, edge_types: a value for each pair in `edges`.
        directed: tell incoming edges from outgoing.
    """
    check_fork()
    left_out: dict[str, str] = {}
    attributes, matrix = pl.DataFrame(), None
    if hasattr(features, "columns"):
        attributes = plain_attributes(open_table(features).read([*map(str, features.columns)]), left_out)
    elif features is not None:
        matrix = _matrix(features)
    per_node = {"features": features, "labels": None if isinstance(labels, Mapping) else labels, "ids": ids}
    sizes = {name: _rows(values) for name, values in per_node.items() if values is not None}
    if n_nodes is not None:
        sizes["n_nodes"] = n_nodes
    links, size = _links(edges, sizes, weights, edge_types)
    ids = pl.int_range(size, eager=True).alias("id") if ids is None else series_of("id", as_array(ids))
    if ids.has_nulls() or ids.n_unique() < size:
        raise InputError("ids must all be filled in, and all differ.")
    unlabelled = tuple(as_list(unlabelled))
    read, notes = no_labels(size), list[str]()
    if labels is not None:
        column = label_column(labels, known, ids)
        read, notes = read_labels(column, unlabelled, "The array of labels", task)
        if known is None and not unlabelled and not column.has_nulls() and "-1" in as_text(read.names):
            notes.append('The label -1 is read as a class. If it means "no label", pass unlabelled=-1.')
    nodes = NodeRows("The arrays", ids, read, attributes, left_out=left_out, notes=tuple(notes))
    schema = Schema(  # the columns that `apply` will look for in tables
        label=None if labels is None else read.names.name,
        task=task,
        source="source" if len(links.sources) else None,
        weight="weight" if links.weights is not None and (links.weights != 1).any() else None,
        edge_type=None if links.types is None else "edge_type",
        unlabelled=unlabelled,
        directed=bool(directed),
    )
    return assemble(nodes, [NodeTable("node", ids, np.arange(size))], links, schema, matrix=matrix)


def graph_from_pyg(data: Any, *, known: Any = None, unlabelled: Any = (), directed: bool = False) -> Graph:
    """Read a PyTorch Geometric `Data`: x, y, edge_index, edge_weight and edge_type. This is `Graph.from_pyg`.

    `known` is a mask, its name, or positions. By default the labels under train_mask and val_mask are
    known, or all if there are no masks.
    """
    if hasattr(data, "node_types"):
        raise InputError("This is a HeteroData. Pass it as it is, as in vicinal.predict(data, label='y').")
    known = known_in(data) if known is None else data[known] if isinstance(known, str) else known
    weights, types = getattr(data, "edge_weight", None), getattr(data, "edge_type", None)
    if data.edge_index is not None:
        edges = as_array(data.edge_index).T
    else:
        edges = as_array(data.adj_t).T if "adj_t" in data else []
    options = {"known": known, "unlabelled": unlabelled, "directed": directed, "n_nodes": data.num_nodes}
    graph = graph_from_arrays(edges, data.x, data.y, weights=weights, edge_types=types, **options)
    unused = ("edge_attr was left unused. Put a weight in edge_weight, or a type in edge_type.",)
    return graph if data.edge_attr is None else replace(graph, notes=graph.notes + unused)


def known_in(store: Any) -> np.ndarray | None:
    """Return the union of train_mask and val_mask, if there is either."""
    masks = [as_array(store[name]) for name in ("train_mask", "val_mask") if name in store]
    if any(mask.ndim > 1 for mask in masks):
        raise InputError("The data holds several splits. Pick one, as in known=data.train_mask[:, 0].")
    return np.logical_or.reduce(masks) if masks else None


def as_array(values: Any) -> Any:
    """Return a tensor or a list as a NumPy array, or as a SciPy one if it is sparse."""
    if hasattr(values, "detach"):
        tensor = values.detach().cpu()
        tensor = tensor.float() if tensor.is_floating_point() and tensor.element_size() < 4 else tensor
        if "sparse" not in str(tensor.layout):
            return tensor.numpy()
        tensor = tensor.to_sparse_coo().coalesce()
        return coo_array(
            (tensor.values().numpy(), tuple(tensor.indices().numpy())), shape=tuple(tensor.shape)
        )
    return values


def _rows(values: Any) -> int:
    return values.shape[0] if hasattr(values, "shape") else len(values)


def _matrix(features: Any) -> np.ndarray | csr_array:
    """Return features as they are, if they can be: a memory-mapped array is not read here."""
    matrix = as_array(features)
    if not isinstance(matrix, np.memmap):
        matrix = csr_array(matrix) if issparse(matrix) else np.asarray(matrix)
    if matrix.dtype.kind not in "biuf" or matrix.ndim not in (1, 2):
        raise InputError("features must be numbers, a row for each node. For other values, pass a frame.")
    return matrix.reshape(-1, 1) if matrix.ndim == 1 else matrix


def label_column(labels: Any, known: Any, ids: pl.Series) -> pl.Series:
    if isinstance(labels, Mapping):
        if strangers := labels.keys() - set(ids):
            raise InputError(f"labels has the key {strangers.pop()!r}, which is no node.")
        labels = [labels.get(node) for node in ids]
    given = labels = as_array(labels)
    labels = labels.toarray() if issparse(labels) else labels
    shown = np.ones(len(ids), bool)
    if getattr(labels, "ndim", 1) == 2 and labels.shape[1] > 1:
        labels = np.asarray(labels)
        if not np.isin(labels[labels == labels], (0, 1)).all():  # NaN equals nothing
            raise InputError(
                "labels has several columns, so they must hold 0 and 1. Or predict them one at a time."
            )
        if (labels.sum(axis=1) > 1).any():
            titles = [str(title) for title in getattr(given, "columns", range(labels.shape[1]))]
            labels = listed_flags(pl.DataFrame(labels.astype(np.float32), titles, orient="row"))
            labels = labels if hasattr(given, "columns") else labels.cast(pl.List(pl.Int64))
        else:
            labels, shown = labels.argmax(axis=1), (labels == 1).any(axis=1)
    elif isinstance(labels, np.ndarray):
        labels, shown = np.asarray(labels).ravel(), ~np.ma.getmaskarray(labels).ravel()
    if known is not None:
        chosen = np.zeros(len(ids), bool)
        known = np.asarray(as_array(known))
        is_mask = not known.size or (len(known) == len(ids) > 2 and np.isin(known, (0, 1)).all())
        try:
            chosen[np.flatnonzero(known) if is_mask else known] = True
        except IndexError as error:
            raise InputError("known must be a Boolean mask over the nodes, or their positions.") from error
        shown &= chosen
    name = getattr(labels, "name", None) or "label"
    return pl.select(pl.when(pl.Series(shown)).then(series_of("", labels)).alias(str(name))).to_series()


def _links(edges: Any, sizes: dict[str, int], weights: Any, types: Any) -> tuple[EdgeRecords, int]:
    """Return the records in an adjacency matrix or in pairs, and the number of nodes."""
    edges = as_array([] if edges is None else edges)
    edges = edges if issparse(edges) else np.asarray(edges)
    is_square = edges.ndim == 2 and edges.shape[0] == edges.shape[1]
    # A 2 x 2 array is two pairs, unless the graph has two nodes.
    is_pairs = edges.shape == (2, 2) and (2 not in sizes.values() or weights is not None)
    if issparse(edges) or (is_square and not is_pairs):
        if not is_square or weights is not None or types is not None:
            raise InputError(
                "An adjacency matrix must be square, and holds its own weights. Or pass pairs of nodes."
            )
        entries = coo_array(edges)
        sizes["the adjacency"], (sources, targets), weights = edges.shape[0], entries.coords, entries.data
    else:
        is_whole = edges.dtype.kind in "iu" or (edges.dtype.kind == "f" and (edges % 1 == 0).all())
        if edges.size and not (edges.ndim == 2 and 2 in edges.shape and is_whole):
            raise InputError(
                f"edges is {edges.dtype} of shape {edges.shape}. Pass a square adjacency matrix, or node "
                "positions as (edges, 2) or (2, edges); for other ids, use Graph.from_tables."
            )
        sources, targets = edges if edges.size and edges.shape[1] != 2 else edges.reshape(-1, 2).T
    if len(set(sizes.values())) > 1:
        counts = ", ".join(f"{name} {size:,}" for name, size in sizes.items())
        raise InputError(f"The arrays disagree on the number of nodes: {counts}. Give each a row a node.")
    low, high = (
        (min(sources.min(), targets.min()), max(sources.max(), targets.max())) if len(sources) else (0, -1)
    )
    size = next(iter(sizes.values()), int(high) + 1)
    if not 0 < size < 2**31:
        raise InputError(
            f"The arrays describe {size:,} nodes. Number the nodes from 0, or use Graph.from_tables."
        )
    if low < 0 or high >= size:
        raise InputError(
            f"edges names the node {low if low < 0 else high}, but positions run from 0 to {size - 1}."
        )
    check_size(len(sources), "The array of edges")
    links = EdgeRecords(sources.astype(np.int32), targets.astype(np.int32))
    return replace(links, weights=_weights(weights, links), types=_types(types, links)), size


def _weights(weights: Any, links: EdgeRecords) -> np.ndarray | None:
    if weights is None:
        return None
    weights = np.asarray(as_array(weights)).ravel()
    if weights.dtype.kind not in "biuf" or len(weights) != len(links.sources):
        raise InputError(f"weights must be a number for each of the {len(links.sources):,} edges.")
    weights = weights.astype(np.float64)
    if len(wrong := np.flatnonzero(~((weights >= 0) & (weights <= MAX_WEIGHT)))):
        row = wrong[0]
        raise InputError(
            f"Edge {row} (from {links.sources[row]} to {links.targets[row]}) has the weight {weights[row]}. "
            f"Weights are numbers from 0 to {MAX_WEIGHT:g}."
        )
    return weights


def _types(types: Any, links: EdgeRecords) -> pl.Series | None:
    if types is None:
        return None
    column = as_text(series_of("type", as_array(types)))
    if len(column) != len(links.sources) or column.n_unique() > MAX_EDGE_TYPES:
        raise InputError(f"edge_types must give each edge one of at most {MAX_EDGE_TYPES} types.")
    return column
