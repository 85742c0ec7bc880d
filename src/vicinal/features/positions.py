"""Where each node lies in the graph: a regularised spectral embedding (Qin and Rohe 2013)."""

import numpy as np
from scipy.linalg import qr

from vicinal import runtime
from vicinal.features.operators import with_values
from vicinal.graph import Graph
from vicinal.graph.store import Stored
from vicinal.kernels.products import product

_DIMENSIONS = 256
_REGULARISATION = 0.3  # added to each degree, in mean degrees; else small fringes take the leading vectors
_ROUNDS, _DEGREE = 3, 5


@Stored
def positions(graph: Graph) -> np.ndarray:
    """Return a unit vector for each node that has neighbours. Only their products mean anything.

    Rounds of subspace iteration find the leading eigenvectors. In each, a Chebyshev polynomial damps the
    eigenvalues below those found so far.
    """
    links, size = graph.adjacency, min(_DIMENSIONS, graph.n_nodes // 4 + 1)
    degrees = links.sum(axis=1)
    scale = 1 / np.sqrt(degrees + _REGULARISATION * degrees.mean() + 1e-30)
    matrix = with_values(links, links.data * scale[links.indices] * np.repeat(scale, graph.degrees))
    vectors, values = np.random.default_rng(0).standard_normal((graph.n_nodes, size), np.float32), np.zeros(1)
    for _ in range(_ROUNDS):
        runtime.checkpoint()
        radius = (max(float(values[0]), 0) + 1) / 2
        middle = radius - 1
        last, vectors = vectors, (product(matrix, vectors) - middle * vectors) / radius
        for _ in range(_DEGREE - 1):
            last, vectors = vectors, (product(matrix, vectors) - middle * vectors) * (2 / radius) - last
        basis = np.ascontiguousarray(qr(vectors, mode="economic", check_finite=False)[0])
        values, rotation = np.linalg.eigh(basis.T @ product(matrix, basis))
        vectors = basis @ rotation
    vectors *= np.maximum(values, 0) ** 1.5 * (graph.degrees > 0)[:, None]
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
