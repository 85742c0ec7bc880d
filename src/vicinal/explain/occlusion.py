"""Taking evidence away from many rows at once, and asking the fitted model again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logsumexp

from vicinal.explain.clues import only, rows_of
from vicinal.features.encoder import Encoder
from vicinal.features.matrix import Features
from vicinal.features.reduction import COMPONENTS, reduction_for
from vicinal.graph import Graph
from vicinal.graph.adjacency import entries_of
from vicinal.graph.excerpts import without_edges
from vicinal.models.base import Estimator
from vicinal.objectives.base import Objective
from vicinal.scoring.losses import SOFTMAX
from vicinal.scoring.pooling import Pool, evidence

_ENOUGH_WEIGHT = 0.85  # the share of a blend that is asked


@dataclass(frozen=True)
class Panel:
    """The heaviest members of a blend, with one model of each bag: a fraction of the cost of them all.

    Attributes:
        encoders: those of the members. Evidence is stated in the features of the first.
    """

    objective: Objective
    encoders: list[Encoder]
    bags: list[list[Estimator]]
    weights: np.ndarray
    slopes: np.ndarray | float

    @staticmethod
    def of(
        objective: Objective, encoders: Sequence[Encoder | None], bags: list[list[Estimator]], pool: Pool
    ) -> "Panel":
        shares = np.where(pool.weights > 0, np.maximum(pool.shares, 1e-3), 0)
        order = np.argsort(-shares, kind="stable")
        asked = order[: 1 + np.searchsorted(np.cumsum(shares[order]), _ENOUGH_WEIGHT * shares.sum())]
        weights = pool.weights[asked] * shares.sum() / max(shares[asked].sum(), 1e-9)
        distinct = [*dict.fromkeys(filter(None, encoders))]
        return Panel(objective, distinct, [bags[member] for member in asked], weights, pool.slopes)

    @property
    def needs_its_graph(self) -> bool:
        return any(bag[0].needs_its_graph() for bag in self.bags)

    def scores_of(self, proba: np.ndarray) -> np.ndarray:
        return evidence(self.objective.loss, self.objective.encoded(proba))

    def scores(self, graph: Graph, nodes: np.ndarray) -> np.ndarray:
        """Return (nodes, outputs) scores, up to a constant for each output."""
        total = np.zeros((len(nodes), self.objective.width))
        for bag, weight in zip(self.bags, self.weights, strict=True):
            # A model that learnt from positives alone may not score the nodes that it took for negatives.
            may_score = np.array([model.is_blind_to(graph)[nodes] for model in bag])
            while may_score.any():
                best = may_score.sum(axis=1).argmax()
                rows = np.flatnonzero(may_score[best])
                total[rows] += weight * self.scores_of(bag[best].predict_nodes(graph, nodes[rows]))
                may_score[:, rows] = False
        return self.slopes * total

    def one_against_rest(self, scores: np.ndarray) -> np.ndarray:
        """Return each class's log odds, where the outputs are classes. Other scores stand alone already."""
        if self.objective.loss is not SOFTMAX:
            return scores
        logs = np.minimum(scores - logsumexp(scores.astype(np.float64), axis=1, keepdims=True), -1e-12)
        return logs - np.log(-np.expm1(logs))


def occluded(
    graph: Graph,
    encoders: Sequence[Encoder],
    nodes: np.ndarray,
    *,
    donors: csr_array | None = None,
    words: csr_array | None = None,
    ties: csr_array | None = None,
) -> Graph:
    """Return the graph in which these distinct nodes have lost some evidence. See `Clues` for its forms."""
    if ties is not None:
        scene = without_edges(graph, nodes[rows_of(ties)], ties.indices)
    else:
        scene = replace(graph)
        scene.store.borrow(graph.store, changed=encoders)
    for encoder in encoders:
        features, first = encoder.transform(graph), encoders[0].transform(graph)
        if donors is not None:
            features = _with_donations(
                features, nodes, donors if features is first else _alike(donors, first, features)
            )
        if words is not None and features is first:
            kept = np.ones(features.sparse.nnz, bool)
            kept[entries_of(features.sparse, nodes[rows_of(words)], words.indices)] = False
            features = replace(features, sparse=only(features.sparse, kept))
        encoder.assign(scene, features)
        if features.sparse.shape[1] > COMPONENTS:  # a few words less leave their main axes as they were
            scene.store.given[reduction_for.key(encoder, COMPONENTS)] = reduction_for(
                graph, encoder, COMPONENTS
            )
    return scene


def _with_donations(features: Features, nodes: np.ndarray, donors: csr_array) -> Features:
    dense = np.array(features.dense)
    dense[nodes[rows_of(donors)], donors.indices] = features.dense[donors.data - 1, donors.indices]
    return replace(features, dense=dense)


def _alike(donors: csr_array, stated: Features, other: Features) -> csr_array:
    """Return the same donors for the same columns, in another encoder's features."""
    places = {source: at for at, source in enumerate(stated.sources[: stated.dense.shape[1]])}
    pairs = [
        (places[name], at) for at, name in enumerate(other.sources[: other.dense.shape[1]]) if name in places
    ]
    ends = tuple(np.array(pairs, np.int64).reshape(-1, 2).T)
    return donors @ csr_array((np.ones(len(pairs), np.int64), ends), (donors.shape[1], other.dense.shape[1]))
