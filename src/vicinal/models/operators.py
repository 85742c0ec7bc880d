"""Sparse matrices that move values along a graph's edges. Each is built once for a graph."""

import numpy as np
from scipy.sparse import csr_array, eye_array

from vicinal.graph import Graph


def with_values(matrix: csr_array, values: np.ndarray) -> csr_array:
    """Return a matrix that shares the pattern of `matrix` and holds `values`."""
    return csr_array((values.astype(np.float32, copy=False), matrix.indices, matrix.indptr), matrix.shape)


def row_normalized(matrix: csr_array) -> csr_array:
    """Return `matrix` with each row scaled to sum to one; a row of zeros stays zero."""
    sums = np.maximum(matrix.sum(axis=1), np.finfo(np.float32).tiny)
    return with_values(matrix, matrix.data / np.repeat(sums, np.diff(matrix.indptr)))


def mean_adjacency(graph: Graph) -> csr_array:
    """Return D^-1 A, which takes the weighted mean over each node's neighbours."""
    return graph.cached("mean adjacency", lambda: row_normalized(graph.adjacency))


def normalized_adjacency(graph: Graph) -> csr_array:
    """Return S = D^-1/2 (A + I) D^-1/2, where D holds the row sums of A + I."""

    def build() -> csr_array:
        looped = graph.adjacency + eye_array(graph.n_nodes, dtype=np.float32, format="csr")
        scale = 1 / np.sqrt(looped.sum(axis=1))
        looped.data *= scale[looped.indices]
        looped.data *= np.repeat(scale, np.diff(looped.indptr))
        return looped

    return graph.cached("normalized adjacency", build)
