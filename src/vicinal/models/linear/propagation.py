"""`lp`: label propagation by the weighted vote of neighbours (Macskassy and Provost 2007)."""

from collections.abc import Iterator
from dataclasses import field
from functools import partial

import numpy as np

from vicinal import runtime
from vicinal.graph import Graph
from vicinal.kernels.products import product
from vicinal.models.settings import check_number, settings
from vicinal.models.training.search import Candidate, Search
from vicinal.scoring.losses import LOSSES

_PRIOR_WEIGHTS = (2.0, 0.5, 0.1, 0.01)


@settings
class LabelPropagation(Search):
    """Each unlabelled node's probabilities are the weighted mean of its neighbours'; known labels stay fixed.

    A node that no label can reach gets the classes' shares among the training labels.

    Args:
        prior_weight: the weight, in average edges, of one more vote at each node for those shares. Zero is
            the plain vote; None chooses it on validation nodes.
        tolerance: the solver stops when no probability is further than this from its neighbours' mean.
        max_iter: and after this many steps, each of which carries a label one edge further.
    """

    reads_attributes = False
    losses = LOSSES

    prior_weight: float | None = 0.0
    tolerance: float = 1e-4
    max_iter: int = 1000
    random_state: int | None = 0
    prior_weight_: float = field(init=False)

    def _check_settings(self) -> None:
        check_number(self, "prior_weight", 0, 1e6, optional=True)
        check_number(self, "tolerance", 0, 1)
        check_number(self, "max_iter", 1, whole=True)

    def _validation_share(self, graph: Graph) -> float:
        return 0.25 if self.prior_weight is None else 0.0

    def _patience(self) -> int:
        return 1

    def _is_sharpened(self) -> bool:
        return False

    def _candidates(
        self, graph: Graph, validation: np.ndarray, rng: np.random.Generator
    ) -> Iterator[Candidate]:
        self.prior_ = self.objective_.prior(graph.labelling)
        for weight in _PRIOR_WEIGHTS if self.prior_weight is None else [self.prior_weight]:
            yield Candidate(
                self._vote(graph, weight)[validation] if len(validation) else validation,
                partial(dict, prior_weight_=weight),
                lambda whole: {"prior_": self.objective_.prior(whole.labelling)},
            )

    def _predict_proba(self, graph: Graph) -> np.ndarray:
        return self._vote(graph, self.prior_weight_)

    def _vote(self, graph: Graph, prior_weight: float) -> np.ndarray:
        """Solve for the departures from the prior by conjugate gradients.

        The classes form one long vector and share each step's length, so every row keeps its sum.
        """
        links, is_known = graph.adjacency, graph.labelling.is_known[:, None]
        departures = self.objective_.departures(graph.labelling, self.prior_)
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
        return self.objective_.loss.clipped(departures + self.prior_)
