"""A few dense columns that stand for the sparse features, for models that cannot take those."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from vicinal import runtime
from vicinal.features.matrix import Features
from vicinal.features.rows import sample_rows
from vicinal.graph import Graph


@dataclass(frozen=True, eq=False)
class Reduction:
    """A truncated singular value decomposition of the sparse block.

    Attributes:
        components: (sparse features, size) float32; the leading right singular vectors.
    """

    components: np.ndarray

    def transform(self, features: Features) -> np.ndarray:
        """Return (nodes, size) float32. The dense block is not part of it."""
        return features.sparse @ self.components


def reduction_for(graph: Graph, features: Features, size: int) -> Reduction:
    """Return the reduction of the graph's own features to at most `size` columns; it is fitted once."""
    return graph.cached(("reduction", size, features.sparse.shape[1]), lambda: _fit(features.sparse, size))


def _fit(sparse: csr_array, size: int) -> Reduction:
    from sklearn.utils.extmath import randomized_svd

    width = sparse.shape[1]
    if width <= size:
        return Reduction(np.eye(width, dtype=np.float32))
    sample = sparse[sample_rows(sparse.shape[0], 200)]
    with runtime.one_blas_thread():
        _, _, directions = randomized_svd(
            sample, size, n_iter=3, power_iteration_normalizer="LU", random_state=0
        )
    return Reduction(np.ascontiguousarray(directions.T, np.float32))
