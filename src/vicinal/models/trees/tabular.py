"""A graph as a table for trees: a node's own columns, and summaries of its neighbourhood."""

from collections.abc import Callable

import numpy as np

from vicinal.features.edges import edge_profile
from vicinal.features.neighborhoods import attribute_summaries, label_summaries, structure
from vicinal.features.reduction import reduced, reduction_for
from vicinal.features.rows import row_chunks
from vicinal.graph import Graph
from vicinal.models.base import Estimator, Task
from vicinal.models.linear.propagation import class_shares
from vicinal.models.settings import check_counts, check_number, settings
from vicinal.models.trees.forest import Forest

Table = Callable[[np.ndarray], np.ndarray]  # the rows of the nodes at these positions


@settings
class OnTable(Estimator):
    """The inputs of the tree models.

    Args:
        hops: how far out attributes are summarised. With 0 the edges are ignored altogether.
        components: sparse features are summarised by this many singular vectors.
        words: this many sparse features, the most telling on the training labels, are also columns.
    """

    hops: int = 2
    components: int = 32
    words: int = 0
    random_state: int | None = 0

    def reads_labels(self) -> bool:
        return self.hops > 0

    def _check_settings(self) -> None:
        check_counts(self, "components")
        check_number(self, "hops", 0, 8, whole=True)
        check_number(self, "words", 0, whole=True)

    def _fit_table(self, task: Task) -> Table:
        graph, features = task.graph, self._features(task.graph)
        self.edge_profile_, self.prior_ = edge_profile(graph), class_shares(graph)
        self.reduction_ = reduction_for(graph, self.encoder_, self.components)
        self.seed_ = int(task.rng.integers(2**31))
        # Pearson's chi-squared, between a feature's weight in each class and the classes' shares.
        observed = abs(features.sparse[graph.known]).T @ graph.one_hot_labels()[graph.known]
        expected = np.outer(observed.sum(axis=1), self.prior_)
        telling = np.argsort(-((observed - expected) ** 2 / (expected + 0.5)).sum(axis=1), kind="stable")
        self.words_ = np.sort(telling[: self.words if len(telling) > self.components else 0])
        return self._table(graph)

    def _table(self, graph: Graph, wanted: np.ndarray | slice = slice(None)) -> Table:
        features = self._features(graph)
        own = [features.dense, reduced(graph, self.encoder_, self.reduction_)]
        blocks = own if features.width else [np.zeros((graph.n_nodes, 1), np.float32)]
        if self.hops:
            around = attribute_summaries(graph, self.encoder_, self.reduction_, self.edge_profile_, self.hops)
            labels = label_summaries(graph, self.edge_profile_, self.prior_, self.seed_, wanted)
            blocks = [*own, *around, structure(graph, self.edge_profile_), labels]

        def table(nodes: np.ndarray) -> np.ndarray:
            words = features.sparse[nodes][:, self.words_].toarray()
            return np.hstack([*(block[nodes] for block in blocks), words], dtype=np.float32)

        return table

    def _leaf_sums(self, forest: Forest, graph: Graph, nodes: np.ndarray | slice) -> np.ndarray:
        table, nodes = self._table(graph, nodes), np.arange(graph.n_nodes)[nodes]
        sums = np.empty((len(nodes), graph.n_classes))
        for rows in row_chunks(len(nodes), table(nodes[:0]).shape[1]):
            sums[rows] = forest.sums(table(nodes[rows]), graph.n_classes)
        return sums
