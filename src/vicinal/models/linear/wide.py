"""A linear model that keeps a node, its neighbours and their labels apart."""

import numpy as np

from vicinal.features.edges import edge_profile
from vicinal.features.encoder import Encoder
from vicinal.features.neighborhoods import label_summaries, structure
from vicinal.features.operators import mean_adjacency
from vicinal.features.rows import row_chunks
from vicinal.graph import Graph
from vicinal.graph.store import Stored
from vicinal.kernels.products import product
from vicinal.models.base import Task
from vicinal.models.linear.logistic import Choice, Inputs, LinearModel
from vicinal.models.linear.propagation import class_shares
from vicinal.models.linear.regression import Design
from vicinal.models.training.selection import Selector

# One penalty serves every column, so these set each block's say. A row of attributes has unit size.
_STRUCTURE_SCALE, _LABEL_SCALE = 0.15, 0.6


class WideLinear(LinearModel):
    """Softmax regression on [X, M X, M M X, structure, nearby labels], where M averages over neighbours.

    Sparse features go one hop only. See `LinearModel` for the settings.
    """

    def _fit(self, task: Task) -> Selector:
        graph = task.graph
        self.edge_profile_, self.prior_, self.seed_ = (
            edge_profile(graph),
            class_shares(graph),
            int(task.rng.integers(2**31)),
        )
        shape = structure(graph, self.edge_profile_)
        self.centres_, self.spreads_ = shape.mean(axis=0), shape.std(axis=0) + np.float32(0.01)
        self.dense_scale_ = np.float32(
            max(1, self._features(graph).dense[graph.known].var(axis=0).sum()) ** -0.5
        )
        choice, selector = self._choose(task, {0: self._inputs(graph)})
        self._adopt(choice)
        return selector

    def _adopt(self, state: Choice) -> None:
        self.C_, self.linear_ = state.C, state.linear

    def _predict_nodes(self, graph: Graph, nodes: np.ndarray | slice) -> np.ndarray:
        inputs, nodes = self._inputs(graph, nodes), np.arange(graph.n_nodes)[nodes]
        proba = np.empty((len(nodes), graph.n_classes), np.float32)
        for rows in row_chunks(len(nodes), 3 * self._features(graph).dense.shape[1]):
            proba[rows] = self.linear_.proba(inputs(nodes[rows]))
        return proba

    def _inputs(self, graph: Graph, wanted: np.ndarray | slice = slice(None)) -> Inputs:
        features, mean = self._features(graph), mean_adjacency(graph)
        near = _neighbors_features(graph, self.encoder_)
        labels = label_summaries(graph, self.edge_profile_, self.prior_, self.seed_, wanted)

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
def _neighbors_features(graph: Graph, encoder: Encoder) -> np.ndarray:
    return product(mean_adjacency(graph), encoder.transform(graph).dense)
