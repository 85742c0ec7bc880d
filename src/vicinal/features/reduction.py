"""A few dense columns that stand for the sparse features, for models that cannot take those."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from vicinal import runtime
from vicinal.features.encoder import Encoder
from vicinal.features.matrix import Features
from vicinal.features.rows import row_chunks, sample_rows
from vicinal.graph import Graph
from vicinal.graph.store import Stored
from vicinal.kernels.products import Matrix, product, transposed_product
from vicinal.kernels.simd import LANES

COMPONENTS = 128
_ROUNDS = 2
_CROWDED = 100  # stored cells a row, from which the singular vectors are far cheaper to read than the cells
CROWDED_IN_PARTS = 12  # where a job holds the cells of all its nodes' neighbours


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
    sparse, axes = encoder.transform(graph).sparse, reduction.components
    # Saved trees split on the last bit of these sums, so theirs keep SciPy's rounding.
    return product(sparse, axes) if axes.shape[1] == COMPONENTS else sparse @ axes


@Stored
def reduction_for(graph: Graph, encoder: Encoder, size: int) -> Reduction:
    """Return the reduction of the graph's own features to at most `size` columns."""
    sparse = encoder.transform(graph).sparse
    if size < COMPONENTS < sparse.shape[1]:  # one decomposition serves all
        return Reduction(reduction_for(graph, encoder, COMPONENTS).components[:, :size].copy())
    return Reduction(leading_axes(sparse, size))


def compaction_for(graph: Graph, encoder: Encoder) -> Reduction | None:
    """Return the reduction that is to replace the sparse block, if that block is crowded."""
    is_crowded = (
        encoder.transform(graph).sparse.nnz > (CROWDED_IN_PARTS if graph.window else _CROWDED) * graph.n_nodes
    )
    return reduction_for(graph, encoder, COMPONENTS) if is_crowded else None


@Stored
def compacted(graph: Graph, encoder: Encoder, reduction: Reduction) -> Features:
    """Return the features with the sparse block reduced, and joined to the dense one."""
    features, size = encoder.transform(graph), reduction.components.shape[1]
    words = reduced(graph, encoder, reduction)
    return Features(
        np.hstack([features.dense, words]),
        csr_array((graph.n_nodes, 0), dtype=np.float32),
        features.sources[: features.dense.shape[1]] + features.sources[-1:] * size,
    )


def features_of(graph: Graph, encoder: Encoder, compaction: Reduction | None) -> Features:
    return compacted(graph, encoder, compaction) if compaction else encoder.transform(graph)


def leading_axes(matrix: Matrix, size: int) -> np.ndarray:
    """Return up to `size` right singular vectors, as columns, by subspace iteration on a sample of rows."""
    if matrix.shape[1] <= size:
        return np.eye(matrix.shape[1], dtype=np.float32)
    sample = matrix[sample_rows(matrix.shape[0], 200)]
    axes = np.random.default_rng(0).standard_normal((matrix.shape[1], size + LANES), np.float32)
    with runtime.one_blas_thread():
        for _ in range(_ROUNDS):
            runtime.checkpoint()
            axes = orthonormal(transposed_product(sample, product(sample, axes)))
        images = product(sample, axes)
        return axes @ np.linalg.eigh(images.T @ images)[1][:, : -size - 1 : -1]


def orthonormal(vectors: np.ndarray) -> np.ndarray:
    """Return float32 columns of unit length, at right angles, with the same span. Any spare ones are zero."""
    parts = (vectors[rows].astype(np.float64) for rows in row_chunks(*vectors.shape))
    squares, rotation = np.linalg.eigh(sum(part.T @ part for part in parts))
    scales = (squares > 1e-11 * squares[-1]) / np.sqrt(np.abs(squares) + 1e-60)
    return vectors @ (rotation * scales).astype(np.float32)
