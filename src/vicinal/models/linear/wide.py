"""A linear model that keeps a node, its neighbours and their labels apart."""

from collections.abc import Iterator

import numpy as np

from vicinal.features.edges import edge_profile
from vicinal.features.encoder import Encoder
from vicinal.features.neighborhoods import label_summaries, structure
from vicinal.features.operators import mean_adjacency
from vicinal.features.reduction import Reduction, compacted
from vicinal.features.rows import row_chunks
from vicinal.graph import Graph
from vicinal.graph.store import Stored
from vicinal.kernels.products import product
from vicinal.models.linear.base import DesignOf, PenaltySearch
from vicinal.models.linear.design import Design
from vicinal.models.settings import check_choice, settings
from vicinal.models.training.search import Candidate

# One penalty serves every column, so these weigh the blocks. A row of attributes has unit size.
_STRUCTURE_SCALE, _LABEL_SCALE = 0.15, 0.6


@settings
class WideLinear(PenaltySearch):
    """Regression on [X, M X, M M X, structure, nearby labels], where M averages over neighbours.

    Sparse features go one hop only. See `LinearModel` for the other settings.

    Args:
        labels: whether the nearby labels are among the columns.
    """

    labels: bool = True

    compacts = True

    def _check_settings(self) -> None:
        super()._check_settings()
        check_choice(self, "labels", (False, True))

    def reads_labels(self) -> bool:
        return self.labels

    def _candidates(
        self, graph: Graph, validation: np.ndarray, rng: np.random.Generator
    ) -> Iterator[Candidate]:
        self.edge_profile_, self.prior_ = edge_profile(graph), self.objective_.prior(graph.labelling)
        self.seed_ = int(rng.integers(2**31))
        shape = structure(graph, self.edge_profile_)
        self.centres_, self.spreads_ = shape.mean(axis=0), shape.std(axis=0) + np.float32(0.01)
        self.dense_scale_ = np.float32(
            max(1, self._features(graph).dense[graph.known].var(axis=0).sum()) ** -0.5
        )
        return self._path(graph, validation, self._inputs(graph))

    def _predict_nodes(self, graph: Graph, nodes: np.ndarray | slice) -> np.ndarray:
        inputs, nodes = self._inputs(graph, nodes), np.arange(graph.n_nodes)[nodes]
        proba = np.empty((len(nodes), self.objective_.width), np.float32)
        for rows in row_chunks(len(nodes), 3 * self._features(graph).dense.shape[1]):
            proba[rows] = self.objective_.loss.link(self.linear_.logits(inputs(nodes[rows])))
        return proba

    def _inputs(self, graph: Graph, wanted: np.ndarray | slice = slice(None)) -> DesignOf:
        features, mean = self._features(graph), mean_adjacency(graph)
        near = _neighbors_features(graph, self.encoder_, self.compaction_)
        labels = np.empty((graph.n_nodes, 0), np.float32)
        if self.labels:
            signal = self.objective_.signal(graph.labelling, self.prior_)
            labels = label_summaries(graph, self.edge_profile_, signal, self.seed_, wanted)

        def inputs(nodes: np.ndarray) -> Design:
            around = mean[nodes]
            dense = np.hstack([features.dense[nodes], near[nodes], product(around, near)]) * self.dense_scale_
            shape = ((structure.rows(nodes, graph, self.edge_profile_) - self.centres_) / self.spreads_).clip(
                -4, 4
            )
            summaries = np.hstack([dense, shape * _STRUCTURE_SCALE, np.tanh(labels[nodes]) * _LABEL_SCALE])
            return Design([summaries], [features.sparse[nodes]], [around, features.sparse])

        return inputs


@Stored
def _neighbors_features(graph: Graph, encoder: Encoder, compaction: Reduction | None) -> np.ndarray:
    features = compacted(graph, encoder, compaction) if compaction else encoder.transform(graph)
    return product(mean_adjacency(graph), features.dense)
