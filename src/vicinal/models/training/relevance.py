"""Whether a node's own attributes say much about its label."""

import numpy as np
from scipy.sparse import csr_array

from vicinal.features.matrix import Features
from vicinal.graph import Graph
from vicinal.objectives.base import Objective

_TELLING = 0.25  # a correlation between the targets and a prediction of them
_MOST_ROWS = 5000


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
