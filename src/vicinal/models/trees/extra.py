"""Extremely randomised trees (Geurts, Ernst and Wehenkel 2006), which are robust to noisy labels."""

import numpy as np

from vicinal import runtime
from vicinal.graph import Graph
from vicinal.models.base import Task
from vicinal.models.settings import check_counts, check_number, settings
from vicinal.models.trees.forest import Forest
from vicinal.models.trees.tabular import OnTable
from vicinal.scoring.losses import LOSSES, SOFTMAX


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
        from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor

        known, width = task.graph.known, self.objective_.width
        inputs = np.asfortranarray(self._fit_table(task.graph, task.rng)(known))
        # Both split one-hot targets alike. The classifier is quicker, but warns of many rare classes.
        if self.objective_.loss is SOFTMAX and width <= len(known) / 2:
            kind, labels = ExtraTreeClassifier, task.graph.labels[known]
        else:
            kind, labels = ExtraTreeRegressor, self.objective_.known_targets(task.graph.labelling)
        leaf = max(min(5, len(known) // 20), len(known) // 500, 1)  # large leaves also bound the model's size
        grown = []
        for seed in task.rng.integers(2**31, size=self.trees):
            runtime.checkpoint()
            tree = kind(min_samples_leaf=leaf, max_features=float(self.column_share), random_state=seed)
            grown.append(Forest.of_tree(tree.fit(inputs, labels, check_input=False), width))
        self.forest_ = Forest.joined(grown)

    def _predict_nodes(self, graph: Graph, nodes: np.ndarray | slice) -> np.ndarray:
        # One more tree votes for the prior, so that no class is ruled out.
        return (self._leaf_sums(graph, nodes) + self.prior_) / (self.trees + 1)
