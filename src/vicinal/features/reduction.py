"""A few dense columns that stand for the sparse features, for models that cannot take those."""

from dataclasses import dataclass

import numpy as np

from vicinal import runtime
from vicinal.features.encoder import Encoder
from vicinal.features.rows import sample_rows
from vicinal.graph import Graph
from vicinal.graph.store import Stored


@dataclass(frozen=True, eq=False)
class Reduction:
    """A truncated singular value decomposition of the sparse block.

    Attributes:
        components: (sparse features, size) float32; the leading right singular vectors.
    """

    components: np.ndarray


@Stored
def reduced(graph: Graph, encoder: Encoder, reduction: Reduction) -> np.ndarray:
    """Return (nodes, size) float32. The dense block is not part of it."""
    return encoder.transform(graph).sparse @ reduction.components


@Stored
def reduction_for(graph: Graph, encoder: Encoder, size: int) -> Reduction:
    """Return the reduction of the graph's own features to at most `size` columns."""
    from sklearn.utils.extmath import randomized_svd

    sparse = encoder.transform(graph).sparse
    width = sparse.shape[1]
    if width <= size:
        return Reduction(np.eye(width, dtype=np.float32))
    sample = sparse[sample_rows(sparse.shape[0], 200)]
    with runtime.one_blas_thread():
        _, _, directions = randomized_svd(
            sample, size, n_iter=3, power_iteration_normalizer="LU", random_state=0
        )
    return Reduction(np.ascontiguousarray(directions.T, np.float32))
