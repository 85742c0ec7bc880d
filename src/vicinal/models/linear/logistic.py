"""`lr`: logistic regression on a node's own attributes."""

from collections.abc import Iterator

import numpy as np

from vicinal.features.node2vec import embed
from vicinal.graph import Graph
from vicinal.kernels.products import Matrix
from vicinal.models.linear.base import LinearModel, PenaltySearch
from vicinal.models.linear.design import Design
from vicinal.models.settings import check_choice, check_number, settings
from vicinal.models.training.search import Candidate


@settings
class OnAttributes(LinearModel):
    """A linear model of each node's attributes.

    Args:
        node2vec: add each node's 128-dimensional embedding. The model then serves this graph alone.
        p, q: node2vec's return and in-out parameters.
        walks, walk_length: the walks that start from each node, and the nodes in each.
        C, tolerance: see `LinearModel`.
    """

    node2vec: bool = False
    p: float = 1.0
    q: float = 1.0
    walks: int = 10
    walk_length: int = 20

    def needs_its_graph(self) -> bool:
        return self.node2vec

    def _check_settings(self) -> None:
        super()._check_settings()
        check_choice(self, "node2vec", (True, False))
        check_number(self, "p", 0.01, 100)
        check_number(self, "q", 0.01, 100)
        check_number(self, "walks", 1, whole=True)
        check_number(self, "walk_length", 2, 10_000, whole=True)

    def _embed(self, graph: Graph) -> None:
        self.embedding_ = (
            embed(graph, self.p, self.q, self.walks, self.walk_length) if self.node2vec else None
        )

    def _blocks(self, graph: Graph, rows: np.ndarray | None = None) -> list[list[Matrix]]:
        """Return the blocks of a `Design` for these nodes, or for all."""
        vectors = [self.embedding_.vectors_for(graph)] if self.embedding_ else []
        features = self._features(graph)
        return [
            [block if rows is None else block[rows]] for block in (features.dense, features.sparse, *vectors)
        ]


@settings
class Logistic(OnAttributes, PenaltySearch):
    """Logistic regression with an L2 penalty: P = softmax(X W + b). It reads no edges unless `node2vec`.

    See `OnAttributes` for the settings.
    """

    def _drops_noise(self) -> bool:
        return self.node2vec  # else it has nothing but the attributes

    def reads_labels(self) -> bool:
        return False

    def runs_in_parts(self) -> bool:
        return not self.node2vec

    def _candidates(
        self, graph: Graph, validation: np.ndarray, rng: np.random.Generator
    ) -> Iterator[Candidate]:
        self._embed(graph)
        return self._path(graph, validation, lambda rows: Design(*self._blocks(graph, rows)))

    def _predict_proba(self, graph: Graph) -> np.ndarray:
        return self.objective_.loss.link(self.linear_.logits(Design(*self._blocks(graph))))
