"""`lp`: label propagation by the weighted vote of neighbours (Macskassy and Provost 2007)."""

from collections.abc import Iterator
from dataclasses import field
from functools import partial

import numpy as np

from vicinal.graph import Graph
from vicinal.graph.store import Stored
from vicinal.kernels.products import product
from vicinal.kernels.voting import heard, solved
from vicinal.models.settings import check_choice, check_number, settings
from vicinal.models.training.search import Candidate, Search
from vicinal.models.training.selection import Tempering
from vicinal.scoring.losses import LOSSES

_PRIOR_WEIGHTS = (2.0, 0.5, 0.1, 0.01)
_FEWEST_FITTED, _MOST_FITTED = 50, 2000
_SLIGHT = 1.2


@settings
class LabelPropagation(Search):
    """Each unlabelled node's probabilities are the weighted mean of its neighbours'; known labels stay fixed.

    A node that no label can reach gets the classes' shares among the training labels.

    Args:
        prior_weight: the weight, in average edges, of one more vote at each node for those shares. Zero is
            the plain vote; None chooses it on validation nodes.
        lift: scale up a plain vote's departures from those shares, as far as the known labels bear out.
        tolerance: the solver stops when no probability is further than this from its neighbours' mean.
        max_iter: and after this many steps, each of which carries a label one edge further.
    """

    reads_attributes = False
    losses = LOSSES
    is_light = True
    lifts_ = False  # in a model that was saved before there was `lift`

    prior_weight: float | None = 0.0
    lift: bool = True
    tolerance: float = 1e-3
    max_iter: int = 1000
    random_state: int | None = 0
    prior_weight_: float = field(init=False)

    def _check_settings(self) -> None:
        check_number(self, "prior_weight", 0, 1e6, optional=True)
        check_choice(self, "lift", (False, True))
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
        self.lifts_ = self.lift and self.prior_weight == 0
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
        links = graph.adjacency
        departures = self.objective_.departures(graph.labelling, self.prior_)
        totals = _strengths(graph) + np.float32(prior_weight * links.data.sum() / max(links.nnz, 1))
        inverses = (
            ~graph.labelling.is_known * (totals > 0) / np.maximum(totals, 1e-30)
        )  # zero holds a node still
        departures = solved(links, departures, totals, inverses, self.tolerance, self.max_iter)
        loss = self.objective_.loss
        proba = loss.clipped(departures + self.prior_)
        if not self.lifts_ or len(graph.known) < _FEWEST_FITTED:
            return proba
        lift = self._lift(graph, departures, totals, inverses)
        if lift > _SLIGHT:  # on the scores, where it keeps the order and cannot saturate
            proba[inverses > 0] = Tempering(loss.scores(self.prior_), lift)(loss, proba[inverses > 0])
        return proba

    def _lift(self, graph: Graph, departures: np.ndarray, totals: np.ndarray, inverses: np.ndarray) -> float:
        """Return the factor by which the known nodes' own votes best fit their labels.

        Far from any label the vote fades to the prior, where the largest class always wins. A known node's
        vote is taken less the part of its label that its unlabelled neighbours hand straight back.
        """
        known = graph.known[:: len(graph.known) // _MOST_FITTED + 1]
        own, weights = departures[known], np.maximum(totals[known, None], 1e-30)
        sums, echoes = (each / weights for each in heard(graph.adjacency, known, departures, inverses))
        votes = (sums - echoes * own) / np.maximum(1 - echoes, 0.1)
        return float((np.vdot(votes, own) + 1) / (np.vdot(votes, votes) + 1))


@Stored
def _strengths(graph: Graph) -> np.ndarray:
    return product(graph.adjacency, np.ones(graph.n_nodes))
