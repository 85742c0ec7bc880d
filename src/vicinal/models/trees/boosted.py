"""Gradient-boosted trees on a node's columns and on summaries of its neighbourhood."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from vicinal import runtime
from vicinal.graph import Graph
from vicinal.models.settings import check_choice, check_counts, check_number, settings
from vicinal.models.training.search import Candidate, Search
from vicinal.models.training.selection import checkpoints
from vicinal.models.trees.forest import Forest
from vicinal.models.trees.tabular import OnTable
from vicinal.scoring.losses import SOFTMAX, SQUARED

_VALIDATE_EVERY = 10
_ROUNDS_WITHOUT_VALIDATION = 50


@settings
class Trees(OnTable, Search):
    """LightGBM on own columns, their means one and two hops out, nearby labels' shares, and structure.

    Args:
        column_share: the share of the columns that each tree may choose from.
        random_splits: try one random threshold in each column, which suits noisy labels.
        patience: stop after this many rounds without a better validation loss.

    See `OnTable` for the other settings.
    """

    words: int = 300
    leaves: int = 6
    learning_rate: float = 0.07
    column_share: float = 0.3
    random_splits: bool = False
    max_rounds: int = 1000
    patience: int = 30

    losses = (SOFTMAX, SQUARED)

    def _check_settings(self) -> None:
        super()._check_settings()
        check_counts(self, "max_rounds", "patience")
        check_choice(self, "random_splits", (False, True))
        check_number(self, "leaves", 2, 256, whole=True)
        check_number(self, "learning_rate", 1e-6, 1)
        check_number(self, "column_share", 1e-3, 1)

    def _patience(self) -> int:
        return -(-self.patience // _VALIDATE_EVERY)

    def _candidates(
        self, graph: Graph, validation: np.ndarray, rng: np.random.Generator
    ) -> Iterator[Candidate]:
        import lightgbm  # slow to import, and a fitted model does without

        known, width, table = graph.known, self.objective_.width, self._fit_table(graph, rng)
        parameters, labels = self._parameters(len(known)), self.objective_.known_targets(graph.labelling)
        labels = labels.argmax(axis=1) if width > 1 else labels[:, 0]
        booster = lightgbm.Booster(parameters, lightgbm.Dataset(table(known), labels, params=parameters))
        rows, scores, scored, forests = table(validation), np.zeros((len(validation), width)), 0, []
        most = self.max_rounds if len(validation) else min(self.max_rounds, _ROUNDS_WITHOUT_VALIDATION)
        for _ in checkpoints(booster.update, most, _VALIDATE_EVERY):
            if booster.current_iteration() > scored:
                forests.append(Forest.of_booster(booster, width, scored))
                scores, scored = scores + forests[-1].sums(rows, width), booster.current_iteration()
            yield Candidate(self.objective_.loss.link(scores), lambda: {"forest_": Forest.joined(forests)})

    def _predict_nodes(self, graph: Graph, nodes: np.ndarray | slice) -> np.ndarray:
        return self.objective_.loss.link(self._leaf_sums(graph, nodes))

    def _parameters(self, examples: int) -> dict[str, Any]:
        width = self.objective_.width
        objective: dict[str, Any] = {"objective": "multiclass", "num_class": width}
        if width <= 2:
            objective = {"objective": "binary" if self.objective_.loss is SOFTMAX else "regression"}
        return objective | {
            "learning_rate": self.learning_rate,
            "num_leaves": self.leaves,
            "feature_fraction": self.column_share,
            "min_data_in_leaf": int(np.clip(examples // 20, 1, 20)),
            "min_data_in_bin": 1,
            "extra_trees": self.random_splits,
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
