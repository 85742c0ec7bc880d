"""`lp`: label propagation by the weighted vote of neighbours (Macskassy and Provost 2007)."""

from functools import partial

import numpy as np
from scipy.sparse import csr_array

from vicinal import runtime
from vicinal.graph import UNKNOWN, Graph
from vicinal.kernels.products import product
from vicinal.models.base import Estimator, Task
from vicinal.models.selection import Selector
from vicinal.models.settings import check_number, settings

_PRIOR_WEIGHTS = (2.0, 0.5, 0.1, 0.01)


@settings
class LabelPropagation(Estimator):
    """Each unlabelled node's probabilities are the weighted mean of its neighbours'; known labels stay fixed.

    A node that no label can reach gets the classes' shares among the training labels.

    Args:
        prior_weight: the weight, in average edges, of one more vote at each node for those shares. Zero is
            the plain vote; None chooses it on validation nodes.
        tolerance: the solver stops when no probability is further than this from its neighbours' mean.
        max_iter: and after this many steps, each of which carries a label one edge further.
    """

    reads_attributes = False
    selects_once = True

    prior_weight: float | None = 0.0
    tolerance: float = 1e-4
    max_iter: int = 1000
    random_state: int | None = 0

    def _check_settings(self) -> None:
        check_number(self, "prior_weight", 0, 1e6, optional=True)
        check_number(self, "tolerance", 0, 1)
        check_number(self, "max_iter", 1, whole=True)

    def _fit(self, task: Task) -> Selector:
        selector, prior = task.selector(patience=1), class_shares(task.graph)
        self.prior_ = class_shares(task.whole)
        if self.prior_weight is not None and not task.scored:  # nothing to choose, and nothing to score
            self.prior_weight_ = self.prior_weight
            return selector
        for weight in _PRIOR_WEIGHTS if self.prior_weight is None else [self.prior_weight]:
            proba = self._vote(task.graph, prior, weight)[task.validation]
            if not selector.offer(proba, partial(float, weight)):
                break
        self._adopt(selector.best, selector.sharpness)
        return selector

    def _adopt(self, state: float, sharpness: float) -> None:
        self.prior_weight_ = state

    def _predict_proba(self, graph: Graph) -> np.ndarray:
        return self._vote(graph, self.prior_, self.prior_weight_)

    def _vote(self, graph: Graph, prior: np.ndarray, prior_weight: float) -> np.ndarray:
        """Solve for the departures from the prior by conjugate gradients, all classes side by side."""
        free = np.flatnonzero((graph.labels == UNKNOWN) & (graph.degrees > 0))
        departures = np.zeros((graph.n_nodes, graph.n_classes), np.float32)
        departures[graph.known] = graph.one_hot_labels()[graph.known] - prior
        if len(free):
            links = graph.adjacency[free]
            totals = links.sum(axis=1) + np.float32(prior_weight * graph.adjacency.data.mean())
            votes = product(links, departures)
            departures[free] = _solve(links[:, free], totals, votes, self.tolerance, self.max_iter)
        return np.maximum(departures + prior, 0)


def class_shares(graph: Graph) -> np.ndarray:
    """Return each class's share of the known labels."""
    counts = np.bincount(graph.labels[graph.known], minlength=graph.n_classes)
    return (counts / counts.sum()).astype(np.float32)


def _solve(
    links: csr_array, totals: np.ndarray, right: np.ndarray, tolerance: float, max_iter: int
) -> np.ndarray:
    """Return x with (diag(totals) - links) x = right.

    The columns are solved as one long vector, so that each row of x sums to zero if those of `right` do.
    """
    totals = np.repeat(totals[:, None], right.shape[1], axis=1)
    solution, residual = np.zeros_like(right), right
    direction, last_size = np.zeros_like(right), 1.0
    for _ in range(max_iter):
        runtime.checkpoint()
        gaps = residual / totals
        if np.abs(gaps).max() <= tolerance:
            break
        size = np.vdot(residual, gaps)
        direction = gaps + size / last_size * direction
        change = totals * direction - product(links, direction)
        if (curvature := np.vdot(direction, change)) <= 0:
            break
        solution += size / curvature * direction
        residual, last_size = residual - size / curvature * change, size
    return solution
