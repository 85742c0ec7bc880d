"""Learning from positives alone, with unlabelled nodes that stand in for the negatives.

Each of five fits has a pool of its own, and no node is scored by a fit whose pool it is in.
"""

from dataclasses import field
from typing import Self

import numpy as np

from vicinal.graph import Graph
from vicinal.graph.labels import POSITIVE, UNKNOWN, StandIns
from vicinal.models.base import Estimator
from vicinal.models.settings import clone, settings
from vicinal.objectives.base import Objective
from vicinal.scoring.losses import SOFTMAX

POOLS = 5
_FOR_EACH_POSITIVE, _LEAST_POOL = 8, 1000
_MOST_SCORED, _MOST_MEASURED = 20_000, 2000
_TO_VALIDATE = 100  # positives; with fewer, a model's defaults are safer than its choice
_RARITY = 4.0  # an average node's log odds against


def seeded(model: Estimator, seed: int, objective: Objective) -> Estimator:
    """Return an unfitted copy of a blend's member. Consecutive seeds have different pools."""
    model = clone(model).set_params(random_state=seed)
    return WithStandIns(model=model, random_state=seed) if objective.lacks_negatives else model


def with_scoring_stand_ins(graph: Graph, rng: np.random.Generator) -> Graph:
    """Add the stand-ins that a blend holds out beside the positives, to weigh and score its members."""
    labels = graph.labels.copy()
    labels[rng.permutation(np.flatnonzero(labels[: graph.n_rows] == UNKNOWN))[:_MOST_SCORED]] = 0
    return graph.with_labels(labels)


@settings
class WithStandIns(Estimator):
    """A model of two classes, fitted and asked with its pool labelled as the first.

    Its log odds are standardised over the nodes, since a few positives cannot tell a fit's true scale.
    A pool follows from the nodes' positions, so a model file holds no node.
    """

    model: Estimator
    random_state: int | None = 0
    share_: float = field(init=False)
    fitted_: Estimator = field(init=False)
    scale_: tuple[float, float] = field(init=False)

    reads_attributes = False
    draws_stand_ins = True

    def fit(self, graph: Graph, *, validation: np.ndarray | None = None) -> Self:
        self.fit_without(graph, graph.known[:0])
        return self

    def fit_without(
        self, graph: Graph, held_out: np.ndarray, groups: np.ndarray | None = None, scene: Graph | None = None
    ) -> np.ndarray:
        self._start(graph.hide(held_out), held_out[:0])
        positives = int((graph.hide(held_out).labels == POSITIVE).sum())
        self.share_ = min(max(_LEAST_POOL, _FOR_EACH_POSITIVE * positives) / graph.n_rows, 2 / POOLS)
        shown = self._completed(graph).hide(held_out)
        self.fitted_ = self.model.among_stand_ins().fit(
            shown, validation=held_out[:0] if positives < _TO_VALIDATE else None
        )
        others = np.flatnonzero(~shown.labelling.is_known[: graph.n_rows])
        sample = others[:: len(others) // _MOST_MEASURED + 1]
        odds = self._log_odds(shown, np.r_[held_out, sample])
        self.scale_ = float(odds[len(held_out) :].mean()), float(odds[len(held_out) :].std()) + 1e-6
        return self._as_proba(odds[: len(held_out)])

    def reads_labels(self) -> bool:
        return self.fitted_.reads_labels()

    def runs_in_parts(self) -> bool:
        return self.fitted_.runs_in_parts()

    def is_blind_to(self, graph: Graph) -> np.ndarray:
        return self._completed(graph).labels != 0

    def _predict_nodes(self, graph: Graph, nodes: np.ndarray | slice) -> np.ndarray:
        return self._as_proba(self._log_odds(self._completed(graph), nodes))

    def _log_odds(self, graph: Graph, nodes: np.ndarray | slice) -> np.ndarray:
        return np.diff(SOFTMAX.scores(self.fitted_.predict_nodes(graph, nodes)))

    def _as_proba(self, odds: np.ndarray) -> np.ndarray:
        return SOFTMAX.link(np.insert((odds - self.scale_[0]) / self.scale_[1] - _RARITY, 0, 0, axis=1))

    def _completed(self, graph: Graph) -> Graph:
        pool = StandIns((self.random_state or 0) % POOLS / POOLS, self.share_)
        if graph.window:
            return graph.with_labels(pool.completed(graph.labelling, graph.window.nodes))
        labels = pool.completed(graph.labelling, np.arange(graph.n_nodes)).values
        labels[graph.n_rows :] = UNKNOWN
        if not (labels == 0).any() and (labels == UNKNOWN).any():  # a tiny graph
            labels[
                np.flatnonzero(labels == UNKNOWN)[(self.random_state or 0) % (labels == UNKNOWN).sum()]
            ] = 0
        return graph.with_labels(labels)
