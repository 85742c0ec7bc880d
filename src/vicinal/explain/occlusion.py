"""Taking evidence away from many rows at once, and asking the fitted model again."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from vicinal.features.encoder import Encoder
from vicinal.graph import Graph
from vicinal.graph.excerpts import without_edges
from vicinal.models.base import Estimator
from vicinal.models.ensemble.blend import Blend
from vicinal.objectives.base import Objective
from vicinal.scoring.pooling import evidence

_ENOUGH_WEIGHT = 0.85  # the share of a blend that is asked


@dataclass(frozen=True)
class Panel:
    """The heaviest members of a blend, with one model of each bag: a tenth of the cost of asking them all."""

    objective: Objective
    bags: list[list[Estimator]]
    weights: np.ndarray
    slopes: np.ndarray | float = 1.0

    @staticmethod
    def of(model: Estimator, graph: Graph) -> "Panel":
        if not isinstance(model, Blend):
            return Panel(model.objective_, [[model]], np.ones(1))
        pool = model.pool_for(graph)
        shares = np.where(pool.weights > 0, np.maximum(pool.shares, 1e-3), 0)
        order = np.argsort(-shares, kind="stable")
        asked = order[: 1 + np.searchsorted(np.cumsum(shares[order]), _ENOUGH_WEIGHT * shares.sum())]
        weights = pool.weights[asked] * shares.sum() / max(shares[asked].sum(), 1e-9)
        return Panel(model.objective_, [model.bags_[member] for member in asked], weights, pool.slopes)

    @property
    def needs_its_graph(self) -> bool:
        return any(bag[0].needs_its_graph() for bag in self.bags)

    def scores(self, graph: Graph, nodes: np.ndarray) -> np.ndarray:
        """Return (nodes, outputs) scores, up to a constant for each output."""
        total = np.zeros((len(nodes), self.objective.width))
        for bag, weight in zip(self.bags, self.weights, strict=True):
            # A model that learnt from positives alone may not score the nodes that it took for negatives.
            may_score = np.array([model.is_blind_to(graph)[nodes] for model in bag])
            while may_score.any():
                best = may_score.sum(axis=1).argmax()
                rows = np.flatnonzero(may_score[best])
                proba = bag[best].predict_nodes(graph, nodes[rows])
                total[rows] += weight * evidence(self.objective.loss, self.objective.encoded(proba))
                may_score[:, rows] = False
        return self.slopes * total


def occluded(
    graph: Graph, encoder: Encoder | None, nodes: np.ndarray, change: csr_array | None, ties: csr_array | None
) -> Graph:
    """Return the graph in which these distinct nodes lack `ties`, and have `change` added to features."""
    if ties is not None and ties.nnz:
        rows, others = ties.nonzero()
        scene = without_edges(graph, nodes[rows], others)
    else:
        scene = replace(graph)
        scene.store.borrow(graph.store, changed=encoder)
    if encoder is None:
        return scene
    features = encoder.transform(graph)
    if change is not None:
        width, places = features.dense.shape[1], np.arange(len(nodes))
        if (part := change[:, :width].tocoo()).nnz:
            features = replace(features, dense=np.array(features.dense))
            features.dense[nodes[part.row], part.col] += part.data
        if change[:, width:].nnz:
            spread = csr_array((np.ones(len(nodes)), (nodes, places)), (graph.n_nodes, len(nodes)))
            sparse = (features.sparse + spread @ change[:, width:]).astype(np.float32)
            sparse.indices, sparse.indptr = sparse.indices.astype(np.int32), sparse.indptr.astype(np.int32)
            features = replace(features, sparse=sparse)
    encoder.assign(scene, features)
    return scene
