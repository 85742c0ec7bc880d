"""The one graph type."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from operator import methodcaller
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from vicinal.graph.database import Cases, Database, Events
from vicinal.graph.derived import Derived
from vicinal.graph.labels import Labels
from vicinal.graph.schema import Schema
from vicinal.graph.store import FeatureStore
from vicinal.graph.tables import EdgeRecords, NodeTable

if TYPE_CHECKING:
    from vicinal.graph.parts import Window


class _Reader:
    """A function of `vicinal.io` that users call on `Graph`. It is imported on use, as io is a layer up."""

    def __init__(self, name: str) -> None:
        self._name = f"vicinal.io.{name}"

    def __get__(self, instance: object, owner: type) -> Callable[..., Graph]:
        return resolve_name(self._name)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Graph:
    """Nodes, the links between them, and the labels that are known. Build one with a `from_` method.

    Attributes:
        ids: each node's id, under the user's column name and in the user's spelling.
        adjacency: (nodes, nodes) float32 weights; symmetric, with sorted indices and no diagonal.
        labelling: the known labels. `labels` holds their values, and `classes` their names.
        attributes: the columns that models may learn from; it may have none.
        matrix: (nodes, k) ready-made numeric attributes, dense, sparse or memory-mapped.
        set_aside: node columns that are kept but never learnt from, such as a split.
        outgoing: in a directed graph, for each stored entry (i, j), the weight that runs from i to j.
        edge_types: (stored entries, types): 1 where the entry has an edge of that type.
        edge_type_names: the names of those types.
        edge_values: (stored entries, k) float32 means of the edges' own columns, in which NaN is a gap.
        edge_value_names: the names of those columns.
        node_tables, edge_records: what the reader made this view from; empty in a graph built by hand.
        database, cases: the same, for several tables or time. The cases are the first nodes.
        events: under `--as-of`, gives the last events of some nodes; see `last_events`.
        context: how many nodes, the last, are of other kinds than the labelled, and are not predicted.
        derived: by attribute, its meaning, if it summarises linked rows.
        notes: what the user should know about how the input was read.
        schema: the choices with which it was read, to read other files alike.
        left_out: the node columns that the reader dropped, each with the reason.
        counts: what became of the input: edge_records, repeats, listed_both_ways, self_loops,
            zero_weights and added_nodes.
        rows: for each table read, how many rows were data, header, title, comment, total and blank.
        window: if these are only some nodes of a network that is kept in parts, which ones. `degrees` and
            `n_edges` are then the network's.
        store: what has been derived from it without the labels.
    """

    ids: pl.Series
    adjacency: csr_array
    labelling: Labels
    attributes: pl.DataFrame = field(default_factory=pl.DataFrame)
    matrix: np.ndarray | csr_array | None = None
    set_aside: pl.DataFrame = field(default_factory=pl.DataFrame)
    outgoing: np.ndarray | None = None
    edge_types: csr_array | None = None
    edge_type_names: tuple[str, ...] = ()
    edge_values: np.ndarray | None = None
    edge_value_names: tuple[str, ...] = ()
    node_tables: tuple[NodeTable, ...] = ()
    edge_records: tuple[EdgeRecords, ...] = ()
    database: Database | None = None
    cases: Cases | None = None
    events: Callable[..., Events] | None = None
    context: int = 0
    derived: dict[str, Derived] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    schema: Schema = field(default_factory=Schema)
    left_out: dict[str, str] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    rows: dict[str, dict[str, int]] = field(default_factory=dict)
    window: Window | None = None
    store: FeatureStore = field(default_factory=FeatureStore, init=False)

    from_tables = _Reader("loading:load_graph")
    from_networkx = _Reader("loading:load_graph")
    from_arrays = _Reader("arrays:graph_from_arrays")
    from_pyg = _Reader("arrays:graph_from_pyg")

    def __repr__(self) -> str:
        return (
            f"Graph(nodes={self.n_nodes}, edges={self.n_edges}, "
            f"known={len(self.known)}, classes={len(self.classes)})"
        )

    @property
    def n_nodes(self) -> int:
        return len(self.ids)

    @property
    def n_rows(self) -> int:
        """The number of nodes, the first, that may have a label."""
        return self.n_nodes - self.context

    @property
    def is_sample(self) -> bool:
        """Whether it stands for a network or for cases that are kept in parts."""
        return bool(self.window or (self.cases and self.cases.whole))

    @property
    def moments(self) -> np.ndarray | None:
        """Under `--as-of`, each node's moment."""
        return self.cases.moments if self.cases else None

    @property
    def n_edges(self) -> int:
        """The number of distinct pairs of neighbours."""
        return self.window.network.n_edges if self.window else self.adjacency.nnz // 2

    @property
    def labels(self) -> np.ndarray:
        return self.labelling.values

    @property
    def classes(self) -> pl.Series:
        return self.labelling.names

    @property
    def n_classes(self) -> int:
        """Known positives are the second of two classes; the first has no name."""
        return len(self.classes) + (self.labelling.task == "positive")

    @property
    def degrees(self) -> np.ndarray:
        """Each node's number of neighbours."""
        return self.window.degrees if self.window else np.diff(self.adjacency.indptr)

    @property
    def n_network(self) -> int:
        """The number of nodes, with any outside its window."""
        return self.window.network.n_nodes if self.window else self.n_nodes

    @property
    def size(self) -> int:
        """The network's nodes plus the entries of its adjacency."""
        return self.n_network + 2 * self.n_edges

    @property
    def labelled_share(self) -> float:
        """The share of the network's nodes that have a label."""
        return (self.window.network.n_known if self.window else len(self.known)) / self.n_network

    @property
    def known(self) -> np.ndarray:
        """The positions of the labelled nodes."""
        return self.labelling.known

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

    def behind(self, attributes: Iterable[str]) -> list[str]:
        """Return the user's own columns and tables from which these attributes come, each once."""
        return [
            *dict.fromkeys(self.derived[name].source if name in self.derived else name for name in attributes)
        ]

    def with_labels(self, labels: Labels | np.ndarray, schema: Schema | None = None) -> Graph:
        """Return the same network with other labels, or other values of them. It shares this one's store."""
        if not isinstance(labels, Labels):
            labels = replace(self.labelling, values=np.asarray(labels, self.labels.dtype))
        relabelled = replace(self, labelling=labels, schema=schema or self.schema)
        object.__setattr__(relabelled, "store", self.store)
        return relabelled

    def hide(self, nodes: np.ndarray) -> Graph:
        """Return the same network without the labels of the nodes at these positions."""
        return self.with_labels(self.labelling.hide(nodes))

    def with_entries(self, adjacency: csr_array, entries: np.ndarray, **changes: Any) -> Graph:
        """Return a graph of other edges, which are these stored entries of this one's."""
        carried = {name: getattr(self, name) for name in ("outgoing", "edge_types", "edge_values")}
        carried = {name: values[entries] for name, values in carried.items() if values is not None}
        return replace(self, adjacency=adjacency, **carried, **changes)

    def for_workers(self) -> tuple[FeatureStore, Graph, Callable[[Graph], Graph]]:
        """See `runtime.cluster.Divisible`: folds and trials differ only in their labels."""
        return self.store, self.hide(self.known), methodcaller("with_labels", self.labelling)
