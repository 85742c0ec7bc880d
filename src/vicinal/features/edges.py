"""Degrees, and the weights, directions and types of edges, as inputs to a model."""

from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np
from scipy.sparse import csr_array

from vicinal.errors import InputError
from vicinal.features.operators import mean_adjacency, reweighted, row_normalized
from vicinal.graph import Graph
from vicinal.graph.store import NetworkWide, Stored

_MOST_TYPES = 8  # edges of rarer types still count as edges
_MOST_PROFILED = 8  # of each node's edges, in parts


@dataclass(frozen=True)
class EdgeProfile:
    """What the training graph's edges carried, so that another graph's can be read alike.

    Attributes:
        degree_scale: the mean and spread of log(1 + degree).
        weight_scale: the mean and spread of log(weight); None if all weights were equal.
        values: for each of the edges' own columns, its name, and the mean and spread of its arcsinh.
        cohesion: whether `structure` has core numbers and clustering, which are slow to find in parts.
    """

    degree_scale: tuple[float, float]
    weight_scale: tuple[float, float] | None
    directed: bool
    types: tuple[str, ...]
    values: tuple[tuple[str, float, float], ...] = ()
    cohesion: bool = True

    @property
    def n_kinds(self) -> int:
        return 2 * self.directed + len(self.types)

    def degrees(self, graph: Graph) -> np.ndarray:
        """Return standardised log(1 + degree), as a column."""
        mean, spread = self.degree_scale
        return ((np.log1p(graph.degrees) - mean) / spread).astype(np.float32)[:, None]

    def kinds(self, graph: Graph) -> list[np.ndarray]:
        """Mark the entries that run outward, those that run inward, and those of each type."""
        if not graph.adjacency.nnz:
            return [np.zeros(0, bool)] * self.n_kinds
        kinds = []
        if self.directed:
            if graph.outgoing is None:
                raise InputError("The model was trained on a directed graph. Read this one as directed too.")
            kinds += [graph.outgoing > 0, graph.outgoing < graph.adjacency.data]
        for name in self.types:
            if graph.edge_types is None:
                raise InputError("The model was trained on edges with types. Name this graph's type column.")
            kinds.append(graph.edge_types @ (np.array(graph.edge_type_names) == name).astype(np.float32) > 0)
        return kinds


@Stored
def edge_profile(graph: Graph) -> EdgeProfile:
    degree_scale, cohesion = _scale(np.log1p(graph.degrees)), graph.window is None
    if window := graph.window:
        graph = cast(Graph, window.network.links(window.nodes, _MOST_PROFILED)[0])
    weights, types = graph.adjacency.data, ()
    if graph.edge_types is not None and len(graph.edge_type_names) > 1:
        commonest = np.argsort(-graph.edge_types.sum(axis=0), kind="stable")[:_MOST_TYPES]
        types = tuple(graph.edge_type_names[code] for code in commonest)
    weight_scale = _scale(_log_weights(graph)) if len(weights) and weights.min() < weights.max() else None
    columns = {name: _squashed(graph, name) for name in graph.edge_value_names}
    values = tuple(
        (name, *_scale(filled)) for name, cells in columns.items() if len(filled := cells[~np.isnan(cells)])
    )
    return EdgeProfile(degree_scale, weight_scale, graph.outgoing is not None, types, values, cohesion)


@Stored
def edge_inputs(graph: Graph, profile: EdgeProfile) -> np.ndarray:
    """Return a row for each entry of the adjacency: its log weight, a flag for each kind, and its columns."""
    columns = profile.kinds(graph)
    columns += [
        np.nan_to_num((_squashed(graph, name) - mean) / spread).clip(-4, 4)
        for name, mean, spread in profile.values
    ]
    if profile.weight_scale is not None:
        columns.insert(0, (_log_weights(graph) - profile.weight_scale[0]) / profile.weight_scale[1])
    return (
        np.stack(columns, 1, dtype=np.float32) if columns else np.empty((graph.adjacency.nnz, 0), np.float32)
    )


@NetworkWide
def neighbor_means(graph: Graph, profile: EdgeProfile) -> list[csr_array]:
    """Return matrices that average over all neighbours, and then over those of each kind."""
    kinds = (reweighted(graph, partial(_of_kind, profile, kind)) for kind in range(profile.n_kinds))
    return [mean_adjacency(graph), *map(row_normalized, kinds)]


def _of_kind(profile: EdgeProfile, kind: int, graph: Graph) -> np.ndarray:
    return graph.adjacency.data * profile.kinds(graph)[kind]


def _squashed(graph: Graph, name: str) -> np.ndarray:
    if graph.edge_values is None or name not in graph.edge_value_names:
        return np.full(graph.adjacency.nnz, np.nan, np.float32)
    return np.arcsinh(graph.edge_values[:, graph.edge_value_names.index(name)])


def _log_weights(graph: Graph) -> np.ndarray:
    return np.log(np.maximum(graph.adjacency.data, np.finfo(np.float32).tiny))


def _scale(values: np.ndarray) -> tuple[float, float]:
    return float(values.mean(dtype=np.float64)), max(float(values.std(dtype=np.float64)), 0.05)
