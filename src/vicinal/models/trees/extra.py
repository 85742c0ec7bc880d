"""Extremely randomised trees (Geurts, Ernst and Wehenkel 2006), which are robust to noisy labels."""

import numpy as np

from vicinal import runtime
from vicinal.graph import Graph
from vicinal.kernels.growing import SKETCH, grow_at_random
from vicinal.models.base import Task
from vicinal.models.settings import check_counts, check_number, settings
from vicinal.models.trees.forest import Forest, sketch_directions
from vicinal.models.trees.tabular import OnTable
from vicinal.scoring.losses import LOSSES


@settings
class ExtraTrees(OnTable):
    """The mean of deep trees with random thresholds, on the table that `OnTable` describes.

    Args:
        column_share: the share of the columns that each split may choose from.
    """

    losses = LOSSES

    trees: int = 64
    column_share: float = 0.2

    def _check_settings(self) -> None:
        super()._check_settings()
        check_counts(self, "trees")
        check_number(self, "column_share", 1e-3, 1)

    def _validation_share(self, graph: Graph) -> float:
        return 0.0

    def _fit(self, task: Task) -> None:
        known, width, rng = task.graph.known, self.objective_.width, task.rng
        by_column = np.ascontiguousarray(self._fit_table(task.graph, rng)(known).T)
        targets, sketches = (
            self.objective_.known_targets(task.graph.labelling),
            np.ones((len(known), SKETCH), np.float32),
        )
        leaf = max(min(5, len(known) // 20), len(known) // 500, 1)  # large leaves also bound the model's size
        tries, grown = max(1, int(self.column_share * len(by_column))), []
        for seed in rng.integers(2**31, size=self.trees):
            runtime.checkpoint()
            sketches[:, 2:] = (targets - self.prior_) @ sketch_directions(self.objective_, rng).T
            inputs = by_column, tries, leaf, seed, sketches, targets
            grown.append(Forest.grown(grow_at_random, len(known) // leaf, width, *inputs))
        self.forest_ = Forest.joined(grown)

    def _predict_nodes(self, graph: Graph, nodes: np.ndarray | slice) -> np.ndarray:
        # One more tree votes for the prior, so that no class is ruled out.
        return (self._leaf_sums(graph, nodes) + self.prior_) / (self.trees + 1)
