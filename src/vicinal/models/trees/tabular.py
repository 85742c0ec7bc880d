"""A graph as a table for trees: a node's own columns, and summaries of its neighbourhood."""

from collections.abc import Callable
from dataclasses import field

import numpy as np

from vicinal.features.edges import edge_profile
from vicinal.features.neighborhoods import attribute_summaries, label_summaries
from vicinal.features.paths import Paths, attributes_along
from vicinal.features.reduction import reduced, reduction_for
from vicinal.features.rows import row_chunks
from vicinal.features.structure import structure
from vicinal.graph import Graph
from vicinal.graph.parts import view
from vicinal.models.base import Estimator
from vicinal.models.settings import check_counts, check_number, settings
from vicinal.models.trees.forest import Forest

RowsOf = Callable[[np.ndarray], np.ndarray]  # the rows of the nodes at these positions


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
    forest_: Forest = field(init=False)
    paths_ = None

    def reads_labels(self) -> bool:
        return self.hops > 0

    def runs_in_parts(self) -> bool:
        return True

    def _check_settings(self) -> None:
        check_counts(self, "components")
        check_number(self, "hops", 0, 8, whole=True)
        check_number(self, "words", 0, whole=True)

    def _fit_table(self, graph: Graph, rng: np.random.Generator) -> RowsOf:
        features = self._features(graph)
        self.edge_profile_, self.prior_ = edge_profile(graph), self.objective_.prior(graph.labelling)
        self.reduction_ = reduction_for(graph, self.encoder_, self.components)
        self.seed_ = int(rng.integers(2**31))
        # Pearson's chi-squared, between a feature's weight with each output and the outputs' means.
        weights, targets = abs(features.sparse[graph.known]), self.objective_.known_targets(graph.labelling)
        totals, sizes = weights.sum(axis=0), np.square(targets).mean(axis=0)
        excess = weights.T @ targets - np.outer(totals, self.prior_)
        telling = np.argsort(-(excess**2 / (np.outer(totals, sizes) + 0.5)).sum(axis=1), kind="stable")
        self.words_ = np.sort(telling[: self.words if len(telling) > self.components else 0])
        self.paths_ = None
        if self.hops and graph.database and graph.context:
            signal = self.objective_.signal(graph.labelling, self.prior_)
            self.paths_ = Paths.choose(graph, signal, self.encoder_, self.reduction_)
        return self._table(graph)

    def _table(self, graph: Graph, wanted: np.ndarray | slice = slice(None)) -> RowsOf:
        features = self._features(graph)
        own = [features.dense, reduced(graph, self.encoder_, self.reduction_)]
        blocks = own if features.width else [np.zeros((graph.n_nodes, 1), np.float32)]
        if self.paths_:  # means over neighbours of several kinds would mean little
            signal = self.objective_.signal(graph.labelling, self.prior_)
            around = [
                attributes_along(graph, self.encoder_, self.reduction_, path)
                for path in self.paths_.attributes
            ]
            labels = self.paths_.label_columns(graph, signal, self.seed_, wanted)
            blocks = [*own, *around, structure(graph, self.edge_profile_), labels]
        elif self.hops:
            around = attribute_summaries(graph, self.encoder_, self.reduction_, self.edge_profile_, self.hops)
            labels = label_summaries(
                graph, self.edge_profile_, self.objective_, self.prior_, self.seed_, wanted
            )
            blocks = [
                *own,
                *(view(graph, block) for block in (*around, structure(graph, self.edge_profile_))),
                labels,
            ]

        def table(nodes: np.ndarray) -> np.ndarray:
            words = features.sparse[nodes][:, self.words_].toarray()
            return np.hstack([*(block[nodes] for block in blocks), words], dtype=np.float32)

        return table

    def _leaf_sums(self, graph: Graph, nodes: np.ndarray | slice) -> np.ndarray:
        table, nodes = self._table(graph, nodes), np.arange(graph.n_nodes)[nodes]
        sums = np.empty((len(nodes), self.objective_.width))
        for rows in row_chunks(len(nodes), table(nodes[:0]).shape[1]):
            sums[rows] = self.forest_.sums(table(nodes[rows]), self.objective_.width)
        return sums
