"""A linear model that keeps a node, its neighbours and their labels apart."""

from collections.abc import Iterator
from typing import cast

import numpy as np

from vicinal.features.edges import edge_profile
from vicinal.features.encoder import Encoder
from vicinal.features.neighborhoods import feature_means, label_summaries, neighbors_words, network_words
from vicinal.features.operators import mean_adjacency
from vicinal.features.rows import row_chunks
from vicinal.features.structure import structure
from vicinal.graph import Graph
from vicinal.graph.parts import view, worked_out
from vicinal.kernels.products import product
from vicinal.models.linear.base import DesignOf, PenaltySearch
from vicinal.models.linear.design import Design
from vicinal.models.settings import check_choice, settings
from vicinal.models.training.search import Candidate
from vicinal.runtime.parted import by_rows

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

    def runs_in_parts(self) -> bool:
        return True

    def _candidates(
        self, graph: Graph, validation: np.ndarray, rng: np.random.Generator
    ) -> Iterator[Candidate]:
        self.edge_profile_, self.prior_ = edge_profile(graph), self.objective_.prior(graph.labelling)
        self.seed_ = int(rng.integers(2**31))
        shape = view(graph, structure(graph, self.edge_profile_))[:]
        self.centres_, self.spreads_ = shape.mean(axis=0), shape.std(axis=0) + np.float32(0.01)
        self.dense_scale_ = np.float32(
            max(1, self._features(graph).dense[graph.known].var(axis=0).sum()) ** -0.5
        )
        return self._path(graph, validation, self._inputs(graph))

    def _predict_nodes(self, graph: Graph, nodes: np.ndarray | slice) -> np.ndarray:
        linear, words = self.linear_, None
        if graph.window and (width := self._features(graph).sparse.shape[1]):
            words = self._words_scores(graph, linear.weights[-width:])
        inputs, nodes = self._inputs(graph, nodes, words is None), np.arange(graph.n_nodes)[nodes]
        proba = np.empty((len(nodes), self.objective_.width), np.float32)
        for rows in row_chunks(len(nodes), 3 * self._features(graph).dense.shape[1]):
            logits = linear.logits(inputs(nodes[rows]))
            proba[rows] = self.objective_.loss.link(logits if words is None else logits + words[nodes[rows]])
        return proba

    def _words_scores(self, graph: Graph, weights: np.ndarray) -> np.ndarray:
        """In parts, a neighbour's words stay where they are, and only their share of the scores moves."""
        scores = by_rows(product, network_words(graph, self.encoder_), weights)
        key = ("wide", self.encoder_, weights)
        return view(
            graph, worked_out(graph, key, lambda: product(mean_adjacency(graph), scores), reads_labels=False)
        )

    def _inputs(
        self, graph: Graph, wanted: np.ndarray | slice = slice(None), has_words: bool = True
    ) -> DesignOf:
        features, structures = self._features(graph), view(graph, structure(graph, self.edge_profile_))
        near, far = (
            view(graph, feature_means(graph, self.encoder_, self.compaction_, hops)) for hops in (1, 2)
        )
        labels, encoder = np.empty((graph.n_nodes, 0), np.float32), cast(Encoder, self.encoder_)
        if self.labels:
            labels = label_summaries(
                graph, self.edge_profile_, self.objective_, self.prior_, self.seed_, wanted
            )

        def inputs(nodes: np.ndarray) -> Design:
            dense = np.hstack([features.dense[nodes], near[nodes], far[nodes]]) * self.dense_scale_
            shape = ((structures[nodes] - self.centres_) / self.spreads_).clip(-4, 4)
            summaries = np.hstack([dense, shape * _STRUCTURE_SCALE, np.tanh(labels[nodes]) * _LABEL_SCALE])
            around = (
                [neighbors_words(graph, encoder, nodes)] if has_words and features.sparse.shape[1] else []
            )
            return Design([summaries], [features.sparse[nodes]], *around)

        return inputs
