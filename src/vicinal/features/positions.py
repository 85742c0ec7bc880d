"""Where each node lies in the graph: a regularised spectral embedding (Qin and Rohe 2013).

A position is a unit vector, or zero for an isolated node. Only the products of two mean anything.
"""

import numpy as np
from scipy.sparse import eye_array

from vicinal import runtime
from vicinal.features.operators import with_values
from vicinal.features.reduction import orthonormal
from vicinal.graph import Graph
from vicinal.graph.store import Stored
from vicinal.kernels.products import product

_DEGREE = 5
_FAINTEST = 0.25  # the weight of a coarse position's last eigenvector, beside its first


@Stored
def positions(graph: Graph) -> np.ndarray:
    return _weighted(*_spectrum(graph, 256, 3, 0.3), 1.5)


@Stored
def coarse_positions(graph: Graph) -> np.ndarray:
    """Return positions that tell communities apart, at a quarter of the cost."""
    vectors, values = _spectrum(graph, 128, 2, 0.6)
    decay = np.log((values[0] + 1e-6) / (values[-1] + 2e-6))
    return _weighted(vectors, values, float(np.clip(np.log(_FAINTEST) / decay, 1.3, 3)))


def _spectrum(graph: Graph, size: int, rounds: int, regularisation: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the leading eigenvectors of the normalised adjacency, and their eigenvalues, the largest last.

    Each round of subspace iteration damps the eigenvalues below those found, by a Chebyshev polynomial.
    `regularisation` is added to each degree, in mean degrees; else small fringes take the leading vectors.
    """
    links, size = graph.adjacency, min(size, graph.n_nodes // 4 + 1)
    degrees = links.sum(axis=1)
    scale = 1 / np.sqrt(degrees + regularisation * degrees.mean() + 1e-30)
    matrix = with_values(links, links.data * scale[links.indices] * np.repeat(scale, graph.degrees))
    vectors, values = np.random.default_rng(0).standard_normal((graph.n_nodes, size), np.float32), np.zeros(1)
    for _ in range(rounds):
        runtime.checkpoint()
        radius = (max(float(values[0]), 0) + 1) / 2
        doubled = (matrix - (radius - 1) * eye_array(graph.n_nodes, dtype=np.float32)) * (2 / radius)
        last, vectors = vectors, product(doubled, vectors) / 2
        for _ in range(_DEGREE - 1):
            last, vectors = vectors, product(doubled, vectors, np.negative(last, out=last))
        basis = orthonormal(vectors)
        values, rotation = np.linalg.eigh(basis.T @ product(matrix, basis))
        vectors = basis @ rotation
    vectors[graph.degrees == 0] = 0
    return vectors, np.maximum(values, 0)


def _weighted(vectors: np.ndarray, values: np.ndarray, power: float) -> np.ndarray:
    vectors *= values**power
    return unit_rows(vectors)


def unit_rows(view: np.ndarray) -> np.ndarray:
    return view / (np.sqrt(np.einsum("ij,ij->i", view, view))[:, None] + 1e-12)
