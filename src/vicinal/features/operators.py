"""Sparse matrices that move values along a graph's edges."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array, eye_array

from vicinal import runtime
from vicinal.graph import Graph
from vicinal.graph.store import Stored
from vicinal.kernels.products import product


def with_values(matrix: csr_array, values: np.ndarray) -> csr_array:
    """Return a matrix that shares the pattern of `matrix` and holds `values`."""
    return csr_array((values.astype(np.float32, copy=False), matrix.indices, matrix.indptr), matrix.shape)


def row_normalized(matrix: csr_array) -> csr_array:
    """Return `matrix` with each row scaled to sum to one; a row of zeros stays zero."""
    sums = np.maximum(matrix.sum(axis=1), np.finfo(np.float32).tiny)
    return with_values(matrix, matrix.data / np.repeat(sums, np.diff(matrix.indptr)))


@Stored
def mean_adjacency(graph: Graph) -> csr_array:
    """Return D^-1 A, which takes the weighted mean over each node's neighbours."""
    return row_normalized(graph.adjacency)


@Stored
def normalized_adjacency(graph: Graph) -> csr_array:
    """Return S = D^-1/2 (A + I) D^-1/2, where D holds the row sums of A + I."""
    looped = graph.adjacency + eye_array(graph.n_nodes, dtype=np.float32, format="csr")
    scale = 1 / np.sqrt(looped.sum(axis=1))
    looped.data *= scale[looped.indices]
    looped.data *= np.repeat(scale, np.diff(looped.indptr))
    return looped


def smoothings(graph: Graph, values: np.ndarray) -> Iterator[np.ndarray]:
    """Yield V, S V, S S V and so on without end, where V is `values` and S the normalised adjacency."""
    while True:
        yield values
        runtime.checkpoint()
        values = product(normalized_adjacency(graph), values)
