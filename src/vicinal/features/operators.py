"""Sparse matrices that move values along a network's edges."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array, eye_array

from vicinal import runtime
from vicinal.graph import Graph
from vicinal.graph.parts import whole_adjacency
from vicinal.graph.store import NetworkWide
from vicinal.graph.tiles import Tiled
from vicinal.kernels.products import product
from vicinal.runtime.parted import by_rows

_TINY = np.finfo(np.float32).tiny


def with_values(matrix: csr_array, values: np.ndarray) -> csr_array:
    """Return a matrix that shares the pattern of `matrix` and holds `values`."""
    return csr_array((values.astype(np.float32, copy=False), matrix.indices, matrix.indptr), matrix.shape)


def reweighted(graph: Graph, weights: Callable[[Any], np.ndarray]) -> Any:
    """Return the adjacency with `weights(graph)` as its entries, less the zeros. A tile may be the graph."""
    if graph.window:
        return whole_adjacency(graph).reweighted(weights)
    matrix = with_values(graph.adjacency, weights(graph))
    if not matrix.data.all():
        (matrix := matrix.copy()).eliminate_zeros()
    return matrix


def by_row(matrix: Any, measure: Callable[[csr_array], np.ndarray]) -> Any:
    """Return a measure of each row that adds up over its entries, such as `sums` or `counts`."""
    return matrix.totals(measure) if isinstance(matrix, Tiled) else measure(matrix)


def sums(matrix: csr_array) -> np.ndarray:
    return matrix.sum(axis=1)


def counts(matrix: csr_array) -> np.ndarray:
    return np.diff(matrix.indptr)


def row_normalized(matrix: Any) -> Any:
    """Return `matrix` with each row scaled to sum to one; a row of zeros stays zero."""
    totals = by_rows(np.maximum, by_row(matrix, sums), _TINY)
    if isinstance(matrix, Tiled):
        return matrix.reweighted(lambda tile, own, _: tile.adjacency.data / own, totals)
    return with_values(matrix, matrix.data / np.repeat(totals, counts(matrix)))


@NetworkWide
def mean_adjacency(graph: Graph) -> csr_array:
    """Return D^-1 A, which takes the weighted mean over each node's neighbours."""
    return row_normalized(whole_adjacency(graph))


@NetworkWide
def normalized_adjacency(graph: Graph) -> csr_array:
    """Return S = D^-1/2 (A + I) D^-1/2, where D holds the row sums of A + I."""
    if graph.window:
        links = whole_adjacency(graph)
        loops = graph.window.kept(
            ("loops",), lambda _: by_rows(lambda own: 1 / (own + 1), by_row(links, sums))
        )
        scaled = links.reweighted(
            lambda tile, own, other: tile.adjacency.data * own * other, by_rows(np.sqrt, loops)
        )
        return replace(scaled, diagonal=loops)
    looped = graph.adjacency + eye_array(graph.n_nodes, dtype=np.float32, format="csr")
    scale = 1 / np.sqrt(sums(looped))
    looped.data *= scale[looped.indices]
    looped.data *= np.repeat(scale, counts(looped))
    return looped


def smoothings(graph: Graph, values: np.ndarray) -> Iterator[np.ndarray]:
    """Yield V, S V, S S V and so on without end, where V is `values` and S the normalised adjacency."""
    while True:
        yield values
        runtime.checkpoint()
        values = product(normalized_adjacency(graph), values)
