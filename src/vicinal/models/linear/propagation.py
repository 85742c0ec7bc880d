"""`lp`: label propagation by the weighted vote of neighbours (Macskassy and Provost 2007)."""

from functools import partial

import numpy as np

from vicinal import runtime
from vicinal.graph import Graph
from vicinal.graph.labels import UNKNOWN
from vicinal.kernels.products import product
from vicinal.models.base import Estimator, Task
from vicinal.models.settings import check_number, settings
from vicinal.models.training.selection import Selector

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
        self._adopt(selector.best)
        return selector

    def _adopt(self, state: float) -> None:
        self.prior_weight_ = state

    def _predict_proba(self, graph: Graph) -> np.ndarray:
        return self._vote(graph, self.prior_, self.prior_weight_)

    def _vote(self, graph: Graph, prior: np.ndarray, prior_weight: float) -> np.ndarray:
        """Solve for the departures from the prior by conjugate gradients.

        The classes form one long vector and share each step's length, so every row keeps its sum.
        """
        links, is_known = graph.adjacency, graph.labels[:, None] != UNKNOWN
        departures = graph.one_hot_labels() - is_known * prior
        extra = prior_weight * links.data.sum() / max(links.nnz, 1)
        totals = product(links, np.ones_like(departures)) + np.float32(extra)
        divisors = np.where(is_known | (totals == 0), np.inf, totals)  # infinity holds a node still
        residual, direction, last_size = product(links, departures), np.zeros_like(departures), 1.0
        for _ in range(self.max_iter):
            runtime.checkpoint()
            gaps = residual / divisors
            if np.abs(gaps).max() <= self.tolerance:
                break
            size = np.vdot(residual, gaps)
            direction = gaps + size / last_size * direction
            change = totals * direction - product(links, direction)
            if (curvature := np.vdot(direction, change)) <= 0:
                break
            departures += size / curvature * direction
            residual, last_size = residual - size / curvature * change, size
        return np.maximum(departures + prior, 0)


def class_shares(graph: Graph) -> np.ndarray:
    """Return each class's share of the known labels."""
    counts = graph.class_counts
    return (counts / counts.sum()).astype(np.float32)
