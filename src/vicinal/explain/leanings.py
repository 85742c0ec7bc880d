"""Which outputs each known label speaks for."""

from typing import NamedTuple

import numpy as np

from vicinal.explain.clues import span_of
from vicinal.graph import Graph
from vicinal.objectives.base import Objective

LEAST_MERIT = (
    0.15  # the mean pull of the labels around a shared row that tells; a busy one has some by chance
)
_LEAST_DEPARTURE = 0.25  # of a number from the mean, in standard deviations, for it to be high or low


class Leanings(NamedTuple):
    """
    Attributes:
        counts: flags the nodes that have a label. Among positives alone, every other row is a negative.
        pulls: (nodes, outputs): how far their targets lie from the mean.
        support: those of the pulls that may be cited.
    """

    counts: np.ndarray
    pulls: np.ndarray
    support: np.ndarray


def leanings(graph: Graph, objective: Objective) -> Leanings:
    labels = graph.labelling
    counts = np.arange(graph.n_nodes) < graph.n_rows if objective.lacks_negatives else labels.is_known
    targets = objective.departures(labels)
    pulls = (targets - targets.sum(axis=0) / np.float32(max(counts.sum(), 1))) * counts[:, None]
    is_clear = np.abs(pulls) > (0 if len(labels.names) else _LEAST_DEPARTURE)
    return Leanings(counts, pulls, pulls * (labels.is_known[:, None] & is_clear))


def backers(graph: Graph, node: int, support: np.ndarray, sign: int = 1) -> np.ndarray:
    """Return the neighbours whose `support` for one output has this sign, the weightiest first."""
    links = graph.adjacency
    span = span_of(links, node)
    pushes = links.data[span] * support[links.indices[span]] * sign
    return links.indices[span][np.argsort(-pushes, kind="stable")[: np.count_nonzero(pushes > 0)]]
