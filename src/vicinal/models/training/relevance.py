"""Whether the attributes say much about the training labels, or anything at all."""

import numpy as np
from scipy.sparse import csr_array

from vicinal.features.matrix import Features
from vicinal.features.operators import mean_adjacency
from vicinal.graph import Graph
from vicinal.objectives.base import Objective

_TELLING = 0.25  # a correlation between the targets and a prediction of them
_MOST_ROWS = 5000
_FEW_COLUMNS, _NARROW = 2, 32  # among more, columns may tell together what no simple test finds
_ENOUGH_TO_REFUTE = 100  # labels
# Normal scores, which noise passes once in 100 and in 1,000. The plainest tie is the likeliest to be real.
_PLAIN, _SIGNIFICANT = 2.33, 3.1
_WAVES = 16


def attributes_tell(features: Features, graph: Graph, objective: Objective) -> bool:
    """Return whether the dense or the sparse block clearly predicts the known labels.

    Where neither does, a model must tell nodes apart by their links, as if there were no attributes.
    """
    known = graph.known[:: len(graph.known) // _MOST_ROWS + 1]
    targets = objective.targets(graph.labels[known])
    targets -= targets.mean(axis=0)
    blocks = (block[known] for block in (features.dense, features.sparse) if block.shape[1])
    return any(_correlation(block, targets) > _TELLING + 2 / len(known) ** 0.5 for block in blocks)


def _correlation(block: np.ndarray | csr_array, targets: np.ndarray) -> float:
    """Each row is predicted by the other rows' targets, weighed by their centred products with it."""
    weights = block.T @ targets
    guesses = block @ weights - block.mean(axis=0) @ weights - _squared_lengths(block)[:, None] * targets
    return float(np.vdot(guesses, targets) / (np.linalg.norm(guesses) * np.linalg.norm(targets) + 1e-12))


def is_noise(features: Features, graph: Graph, objective: Objective) -> bool:
    """Return whether a column or two, all that there are, show no tie to a node's label or its neighbours'.

    A flexible model would use such a column to recognise its training nodes, and learn less from the links.
    """
    if (
        graph.database
        or graph.window
        or not graph.n_edges
        or len(graph.known) < _ENOUGH_TO_REFUTE
        or not _is_narrow(features)
    ):
        return False
    known = graph.known[:: len(graph.known) // (4 * _MOST_ROWS) + 1]
    own = objective.targets(graph.labels[known])
    own -= own.mean(axis=0)
    around = mean_adjacency(graph)[known].T @ own
    reached = np.flatnonzero(around.any(axis=1))
    reached = reached[:: len(reached) // (20 * _MOST_ROWS) + 1]
    # Random waves stand for a Gaussian kernel, which finds curves and interactions too.
    rng = np.random.default_rng(0)
    frequencies = rng.normal(0, 1.5, (features.dense.shape[1], _WAVES)).astype(np.float32)
    for rows, targets, plain in ((known, own, _PLAIN), (reached, around[reached], _SIGNIFICANT)):
        inputs = features.of(rows)
        waves = inputs.dense @ frequencies
        curves = np.hstack([np.sin(waves), np.cos(waves)])
        tests = (inputs.dense, plain), (inputs.sparse, plain), (curves, _SIGNIFICANT)
        if len(rows) and any(_dependence(block, targets) > needed for block, needed in tests):
            return False
    return True


def _is_narrow(features: Features) -> bool:
    """A category may have any number of values, so long as they repeat. Text is never narrow."""
    rows, values = features.sparse.shape
    is_few = 0 < len(set(features.sources)) <= _FEW_COLUMNS and features.dense.shape[1] <= _NARROW
    return is_few and features.sparse.nnz <= _FEW_COLUMNS * rows and 2 * values <= rows


def _dependence(inputs: np.ndarray | csr_array, targets: np.ndarray) -> float:
    """Return how far their squared covariance exceeds its mean over shuffles, as a standard normal score.

    It is about a scaled chi-squared, whose cube root is about normal (Wilson and Hilferty 1931). Read as
    normal itself, its long tail would let a single column of noise pass several times too often.
    """
    rows, inputs, targets = (
        len(targets),
        inputs.astype(np.float64),
        targets - targets.mean(axis=0, dtype=float),
    )
    (own_lengths, own_pairs), (lengths, pairs) = _gram_parts(inputs), _gram_parts(targets)
    mean = own_lengths.sum() * lengths.sum() / max(rows - 1, 1)
    variance = 2 * own_pairs * pairs / rows**2 + rows * own_lengths.var() * lengths.var()
    if min(mean, variance) < 1e-9:
        return 0.0
    spread = variance / mean**2 / 9
    return float((np.cbrt(np.square(inputs.T @ targets).sum() / mean) - 1 + spread) / spread**0.5)


def _gram_parts(block: np.ndarray | csr_array) -> tuple[np.ndarray, float]:
    """Return the diagonal of the centred rows' Gram matrix, and the sum of its other squares."""
    centre, gram, lengths = block.mean(axis=0), block.T @ block, _squared_lengths(block)
    scaled = block.shape[0] * centre
    squares = (gram * gram).sum() - 2 * scaled @ (gram @ centre) + (scaled @ centre) ** 2
    return lengths, float(squares - lengths @ lengths)


def _squared_lengths(block: np.ndarray | csr_array) -> np.ndarray:
    """Return each row's squared distance from the mean row. A sparse block stays sparse."""
    centre = block.mean(axis=0)
    return (block * block).sum(axis=1) - 2 * (block @ centre) + centre @ centre
