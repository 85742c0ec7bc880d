"""The one graph type."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
import polars as pl
from scipy.sparse import csr_array

UNKNOWN = -1  # a code in `Graph.labels`; a class that the user spells "-1" has a code like any other

Value = TypeVar("Value")


class _Memo:
    """Values computed once and shared between threads. A pickled copy starts empty."""

    def __init__(self) -> None:
        self._values: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._values:
                self._values[key] = compute()
            return self._values[key]

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Memo, ()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Graph:
    """Nodes, the links between them, and the labels that are known. Build one with a `from_` method.

    Attributes:
        ids: each node's id, under the user's column name and in the user's spelling.
        adjacency: (nodes, nodes) float32 weights; symmetric, with sorted indices and no diagonal.
        labels: each node's position in `classes`, or `UNKNOWN`; int32.
        classes: the distinct labels in sorted order, under the user's column name and spelling.
        attributes: the columns that models may learn from; it may have none.
        matrix: (nodes, k) ready-made numeric attributes, dense, sparse or memory-mapped.
        set_aside: node columns that are kept but never learnt from, such as a split.
        outgoing: in a directed graph, for each stored entry (i, j), the weight that runs from i to j.
        edge_types: (stored entries, types): 1 where the entry has an edge of that type.
        edge_type_names: the names of those types.
        notes: what the user should know about how the input was read.
        text_model: the sentence-embedding model that the encoder is to read text with.
        reading: the options of `from_tables` as they were resolved, to read other files alike.
        left_out: the node columns that the reader dropped, each with the reason.
        counts: what became of the input: edge_records, repeats, listed_both_ways, self_loops,
            zero_weights and added_nodes.
    """

    ids: pl.Series
    adjacency: csr_array
    labels: np.ndarray
    classes: pl.Series
    attributes: pl.DataFrame = field(default_factory=pl.DataFrame)
    matrix: np.ndarray | csr_array | None = None
    set_aside: pl.DataFrame = field(default_factory=pl.DataFrame)
    outgoing: np.ndarray | None = None
    edge_types: csr_array | None = None
    edge_type_names: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    text_model: str | None = None
    reading: dict[str, Any] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    _memo: _Memo = field(default_factory=_Memo, init=False)

    @staticmethod
    def from_tables(nodes: Any, edges: Any = None, **options: Any) -> Graph:
        """Read paths, or pandas, Polars or Arrow tables. `nodes` alone may be a whole graph or an edge list.

        Args:
            label: the column of classes; an empty cell means "predict this". None gives no labels.
            id, source, target, weight, edge_type: the columns for these parts, if their names are unusual.
            ignore: node or edge columns to leave out.
            unlabelled: values that also mean "no label". Pass "" to say that only empty cells do.
            directed: tell incoming edges from outgoing. None means no, unless a graph file says so.
            bipartite: keep the ids of the two ends apart. "source" or "target" also says which end the node
                table describes.
            text_model: a sentence-embedding model for columns of text.
            set_aside: node columns to keep in `set_aside`, away from the models.
            find_leaks: False keeps even the columns that restate the label, as for a model already trained.
        """
        from vicinal.io.loading import load_graph

        return load_graph(nodes, edges, **options)

    @staticmethod
    def from_arrays(edges: Any, features: Any = None, labels: Any = None, **options: Any) -> Graph:
        """Build a graph on nodes that are numbered from 0.

        Args:
            edges: a square adjacency matrix, dense or sparse, or positions as (edges, 2) or (2, edges).
            features: a row a node: a dense, sparse or memory-mapped matrix, or a frame.
            labels: a value a node, with None or NaN for no label; one-hot rows; or a dict by id.
            known: a mask or positions: the only nodes whose labels may be used.
            unlabelled: values that also mean "no label", such as -1.
            ids, n_nodes: the nodes' names; their number, where nothing else gives it.
            weights, edge_types: a value for each pair in `edges`.
            directed: tell incoming edges from outgoing.
        """
        from vicinal.io.arrays import graph_from_arrays

        return graph_from_arrays(edges, features, labels, **options)

    @staticmethod
    def from_networkx(graph: Any, *, label: str | None = None, **options: Any) -> Graph:
        """Read a NetworkX graph, whose node and edge attributes are the columns of `from_tables`."""
        return Graph.from_tables(graph, label=label, **options)

    @staticmethod
    def from_pyg(data: Any, *, known: Any = None, unlabelled: Any = (), directed: bool = False) -> Graph:
        """Read a PyTorch Geometric `Data`: x, y, edge_index, edge_weight and edge_type.

        `known` is a mask, its name, or positions. By default the labels under train_mask and val_mask are
        known, or all if there are no masks.
        """
        from vicinal.io.arrays import graph_from_pyg

        return graph_from_pyg(data, known=known, unlabelled=unlabelled, directed=directed)

    def __repr__(self) -> str:
        return (
            f"Graph(nodes={self.n_nodes}, edges={self.n_edges}, "
            f"known={len(self.known)}, classes={self.n_classes})"
        )

    @property
    def n_nodes(self) -> int:
        return len(self.ids)

    @property
    def n_edges(self) -> int:
        """The number of distinct pairs of neighbours."""
        return self.adjacency.nnz // 2

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def degrees(self) -> np.ndarray:
        """Each node's number of neighbours."""
        return np.diff(self.adjacency.indptr)

    @property
    def known(self) -> np.ndarray:
        """The positions of the labelled nodes."""
        return np.flatnonzero(self.labels != UNKNOWN)

    @property
    def class_counts(self) -> np.ndarray:
        """Each class's number of known labels."""
        return np.bincount(self.labels[self.known], minlength=self.n_classes)

    def one_hot_labels(self) -> np.ndarray:
        """Return (nodes, classes) float32 indicators; an unlabelled node's row is zero."""
        indicators = np.zeros((self.n_nodes, self.n_classes), np.float32)
        known = self.known
        indicators[known, self.labels[known]] = 1
        return indicators

    def with_labels(self, labels: np.ndarray, classes: pl.Series | None = None) -> Graph:
        """Return the same network with other label codes. It shares this one's `cached` values."""
        classes = self.classes if classes is None else classes
        relabelled = replace(self, labels=np.asarray(labels, np.int32), classes=classes)
        object.__setattr__(relabelled, "_memo", self._memo)
        return relabelled

    def hide(self, nodes: np.ndarray) -> Graph:
        """Return the same network without the labels of the nodes at these positions."""
        labels = self.labels.copy()
        labels[nodes] = UNKNOWN
        return self.with_labels(labels)

    def cached(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Return `compute()`, run once for this network. The value must not depend on the labels."""
        return self._memo.get(key, compute)
