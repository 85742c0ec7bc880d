"""PyTorch Geometric's `HeteroData` as a database: a table for each type of node, and one for each of edge."""

from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import issparse

from vicinal.errors import InputError
from vicinal.io.arrays import as_array, known_in, label_column
from vicinal.io.databases.opened import DeclaredLink, Opened
from vicinal.io.formats.base import FrameTable
from vicinal.io.formats.opening import series_of
from vicinal.runtime.memory import require_memory

_BOOKKEEPING = ("edge_index", "adj_t", "n_id", "e_id", "batch", "ptr", "y_index", "edge_label_index")


def open_hetero(data: Any) -> Opened:
    """Rows keep their positions as ids. As in `Graph.from_pyg`, y is known under train_mask and val_mask."""
    frames: dict[str, pl.DataFrame] = {}
    links: list[DeclaredLink] = []
    pairs = {kind: _pairs(data[kind]) for kind in data.edge_types}
    for kind in dict.fromkeys([*data.node_types, *(end for edges in pairs for end in edges[::2])]):
        store: Any = data[kind] if kind in data.node_types else {}
        if store:
            size = store.num_nodes
        else:  # a type that only edges name
            ends = (ends[side] for other, ends in pairs.items() for side in (0, 1) if other[2 * side] == kind)
            size = 1 + max(int(end.max(initial=-1)) for end in ends)
        frames[kind] = _frame(store, [pl.int_range(size or 0, eager=True).alias("id")])
    keys: dict[str, tuple[str, ...]] = dict.fromkeys(frames, ("id",))
    kept: list[tuple[str, str, pl.DataFrame]] = []
    for kind in sorted(pairs, key=lambda kind: kind[1].startswith("rev_")):
        source, relation, target = kind
        frame = _frame(data[kind], [pl.Series("source", pairs[kind][0]), pl.Series("target", pairs[kind][1])])
        if any(ends == [target, source] and _mirrors(frame, other) for *ends, other in kept):
            continue
        name = f"{source}_{relation}_{target}"
        if name in frames:
            raise InputError(f"Two types in the HeteroData would both be the table {name!r}. Rename one.")
        frames[name] = frame
        kept.append((source, target, frame))
        links += [(name, ("source",), source, ("id",)), (name, ("target",), target, ("id",))]
    tables = {name: FrameTable(frame, f"The type {name!r}") for name, frame in frames.items()}
    return Opened("The HeteroData", dict(tables), keys, links)


def _pairs(store: Any) -> np.ndarray:
    if "edge_index" in store:
        return np.asarray(as_array(store.edge_index), np.int64)
    if "adj_t" in store:
        return np.stack(as_array(store.adj_t).T.coords).astype(np.int64)
    return np.empty((2, 0), np.int64)


def _frame(store: Any, ids: list[pl.Series]) -> pl.DataFrame:
    """Return `ids`, and a column for each attribute that has a value a row."""
    columns = {column.name: column for column in ids}
    for name, values in store.items():
        if name in _BOOKKEEPING or name.endswith("_mask") or isinstance(values, str):
            continue
        values = as_array(values)
        shape = getattr(values, "shape", [len(values)] if isinstance(values, list) else ())
        if tuple(shape[:1]) == (len(ids[0]),):
            column = label_column(values, known_in(store), ids[0]) if name == "y" else _column(values)
            name += "_" * (name in columns)
            columns[name] = column.alias(name)
    return pl.DataFrame(list(columns.values()))


def _column(values: Any) -> pl.Series:
    if issparse(values):
        advice = "Keep fewer of its columns."
        require_memory(4 * values.shape[0] * values.shape[1], "A sparse matrix in a HeteroData", advice)
        values = values.astype(np.float32).toarray()
    if getattr(values, "ndim", 1) == 1:
        return series_of("", values)
    values = values.reshape(len(values), np.prod(values.shape[1:]))
    return pl.Series(values[:, 0] if values.shape[1] == 1 else values.astype(np.float32, copy=False))


def _mirrors(frame: pl.DataFrame, other: pl.DataFrame) -> bool:
    """Say whether `frame` holds the edges of `other` turned round, and nothing new about them."""
    if frame.height != other.height or not set(frame.columns) <= set(other.columns):
        return False
    turned = other.rename({"source": "target", "target": "source"}).select(frame.columns)
    return frame.hash_rows().sort().equals(turned.hash_rows().sort())
