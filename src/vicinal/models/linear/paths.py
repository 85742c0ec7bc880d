"""`paths`: a linear model of what reaches a row along paths of tables."""

from collections.abc import Iterator

import numpy as np

from vicinal.features.paths import Paths, attributes_along
from vicinal.features.reduction import reduction_for
from vicinal.graph import Graph
from vicinal.models.linear.base import DesignOf, PenaltySearch
from vicinal.models.linear.design import Design
from vicinal.models.settings import check_counts, settings
from vicinal.models.training.search import Candidate

_OWN_SIZE, _CARRIED_SIZE = 0.6, 0.4  # beside that of the labels' block


@settings
class PathLinear(PenaltySearch):
    """Regression on a row's own features, and on the labels and attributes along its most telling paths.

    Args:
        components: sparse features travel as this many singular vectors.

    See `LinearModel` for the other settings.
    """

    components: int = 32

    def _check_settings(self) -> None:
        super()._check_settings()
        check_counts(self, "components")

    def _candidates(
        self, graph: Graph, validation: np.ndarray, rng: np.random.Generator
    ) -> Iterator[Candidate]:
        self.prior_, self.seed_ = self.objective_.prior(graph.labelling), int(rng.integers(2**31))
        self.reduction_ = reduction_for(graph, self.encoder_, self.components)
        signal = self.objective_.signal(graph.labelling, self.prior_)
        self.paths_ = Paths.choose(graph, signal, self.encoder_, self.reduction_)
        blocks = self._blocks(graph, slice(None))
        # One penalty serves every column, so each block is brought to a like size.
        sizes = [np.sqrt(block[graph.known].var(axis=0).sum()) + 1e-3 for block in blocks]
        self.scales_ = (
            np.array([_OWN_SIZE, 1, *[_CARRIED_SIZE] * len(self.paths_.attributes)]) / sizes
        ).astype(np.float32)
        return self._path(graph, validation, self._inputs(graph, blocks))

    def _predict_nodes(self, graph: Graph, nodes: np.ndarray | slice) -> np.ndarray:
        inputs = self._inputs(graph, self._blocks(graph, nodes))
        return self.objective_.loss.link(self.linear_.logits(inputs(np.arange(graph.n_nodes)[nodes])))

    def _blocks(self, graph: Graph, wanted: np.ndarray | slice) -> list[np.ndarray]:
        signal = self.objective_.signal(graph.labelling, self.prior_)
        return [
            self._features(graph).dense,
            self.paths_.label_columns(graph, signal, self.seed_, wanted),
            *(
                attributes_along(graph, self.encoder_, self.reduction_, path)
                for path in self.paths_.attributes
            ),
        ]

    def _inputs(self, graph: Graph, blocks: list[np.ndarray]) -> DesignOf:
        def inputs(nodes: np.ndarray) -> Design:
            dense = np.hstack(
                [block[nodes] * scale for block, scale in zip(blocks, self.scales_, strict=True)]
            )
            return Design([dense], [self._features(graph).sparse[nodes]])

        return inputs
