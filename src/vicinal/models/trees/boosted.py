"""Gradient-boosted trees on a node's columns and on summaries of its neighbourhood."""

from typing import Any

import numpy as np

from vicinal import runtime
from vicinal.graph import Graph
from vicinal.models.base import Task
from vicinal.models.linear.regression import softmax
from vicinal.models.settings import check_counts, check_number, settings
from vicinal.models.training.selection import Selector, train
from vicinal.models.trees.forest import Forest
from vicinal.models.trees.tabular import OnTable

_VALIDATE_EVERY = 10
_ROUNDS_WITHOUT_VALIDATION = 50


@settings
class Trees(OnTable):
    """LightGBM on own columns, their means one and two hops out, nearby labels' shares, and structure.

    Args:
        column_share: the share of the columns that each tree may choose from.
        patience: stop after this many rounds without a better validation loss.

    See `OnTable` for the other settings.
    """

    words: int = 300
    leaves: int = 6
    learning_rate: float = 0.07
    column_share: float = 0.3
    max_rounds: int = 1000
    patience: int = 30

    selects_once = True

    def _check_settings(self) -> None:
        super()._check_settings()
        check_counts(self, "max_rounds", "patience")
        check_number(self, "leaves", 2, 256, whole=True)
        check_number(self, "learning_rate", 1e-6, 1)
        check_number(self, "column_share", 1e-3, 1)

    def _fit(self, task: Task) -> Selector:
        import lightgbm  # slow to import, and a fitted model does without

        known, classes, table = task.graph.known, task.graph.n_classes, self._fit_table(task)
        parameters = self._parameters(classes, len(known))
        booster = lightgbm.Booster(
            parameters, lightgbm.Dataset(table(known), task.graph.labels[known], params=parameters)
        )
        validation = table(task.validation)
        scores, scored = np.zeros((len(validation), classes)), 0
        forests: list[Forest] = []

        def validate() -> np.ndarray:
            nonlocal scores, scored
            if booster.current_iteration() > scored:
                forests.append(Forest.of_booster(booster, classes, scored))
                scores, scored = scores + forests[-1].sums(validation, classes), booster.current_iteration()
            return softmax(scores)

        selector = task.selector(-(-self.patience // _VALIDATE_EVERY), sharpen=True)
        most = self.max_rounds if len(validation) else min(self.max_rounds, _ROUNDS_WITHOUT_VALIDATION)
        self._adopt(train(booster.update, validate, forests.copy, selector, most, every=_VALIDATE_EVERY))
        return selector

    def _adopt(self, state: list[Forest]) -> None:
        self.forest_ = Forest.joined(state)

    def _predict_nodes(self, graph: Graph, nodes: np.ndarray | slice) -> np.ndarray:
        return softmax(self._leaf_sums(self.forest_, graph, nodes))

    def _parameters(self, classes: int, examples: int) -> dict[str, Any]:
        objective = (
            {"objective": "binary"} if classes == 2 else {"objective": "multiclass", "num_class": classes}
        )
        return objective | {
            "learning_rate": self.learning_rate,
            "num_leaves": self.leaves,
            "feature_fraction": self.column_share,
            "min_data_in_leaf": int(np.clip(examples // 20, 1, 20)),
            "min_data_in_bin": 1,
            "lambda_l2": 1.0,
            "max_bin": 63,
            "use_missing": False,
            "feature_pre_filter": False,
            "seed": self.seed_,
            # By columns, no sum depends on the thread count.
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": runtime.threads(),
            "verbosity": -1,
        }
