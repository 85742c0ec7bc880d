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
    _memo: _Memo = field(default_factory=_Memo, init=False)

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
