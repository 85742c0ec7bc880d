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
# In standard errors. The plainest tie needs the fewest: losing a real column costs more than keeping noise.
_PLAIN, _SIGNIFICANT = 2.0, 3.0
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
    centre = block.mean(axis=0)
    lengths = (block * block).sum(axis=1) - 2 * (block @ centre) + centre @ centre
    weights = block.T @ targets
    guesses = block @ weights - centre @ weights - lengths[:, None] * targets
    return float(np.vdot(guesses, targets) / (np.linalg.norm(guesses) * np.linalg.norm(targets) + 1e-12))


def is_noise(features: Features, graph: Graph, objective: Objective) -> bool:
    """Return whether a column or two, all that there are, show no tie to a node's label or its neighbours'.

    A flexible model would use such a column to recognise its training nodes, and learn less from the links.
    """
    is_narrow = not features.sparse.shape[1] and 0 < features.width <= _NARROW
    is_narrow = is_narrow and len(set(features.sources)) <= _FEW_COLUMNS
    if not (is_narrow and graph.n_edges and len(graph.known) >= _ENOUGH_TO_REFUTE):
        return False
    known = graph.known[:: len(graph.known) // (4 * _MOST_ROWS) + 1]
    own = objective.targets(graph.labels[known])
    own -= own.mean(axis=0)
    around = mean_adjacency(graph)[known].T @ own
    reached = np.flatnonzero(around.any(axis=1))
    reached = reached[:: len(reached) // (20 * _MOST_ROWS) + 1]
    # Random waves stand for a Gaussian kernel, which finds curves and interactions too.
    rng = np.random.default_rng(0)
    frequencies = rng.normal(0, 1.5, (features.width, _WAVES)).astype(np.float32)
    for rows, targets in ((known, own), (reached, around[reached])):
        inputs = features.dense[rows]
        waves = inputs @ frequencies
        for block in (inputs, np.hstack([np.sin(waves), np.cos(waves)])) if len(rows) else ():
            needed = _PLAIN if rows is known and block is inputs else _SIGNIFICANT
            if _dependence(block - block.mean(axis=0), targets - targets.mean(axis=0)) > needed:
                return False
    return True


def _dependence(inputs: np.ndarray, targets: np.ndarray) -> float:
    """Return how far their squared covariance exceeds its mean over shuffles, in standard errors."""
    excess = np.square(inputs.T @ targets).sum() - np.square(inputs).sum() * np.square(targets).sum() / len(
        inputs
    )
    error = 2**0.5 * np.linalg.norm(inputs.T @ inputs) * np.linalg.norm(targets.T @ targets) / len(inputs)
    return float(excess / (error + 1e-12))
