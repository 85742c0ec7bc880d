"""Gradient-boosted trees on a node's columns and on summaries of its neighbourhood."""

from typing import Any

import numpy as np

from vicinal import runtime
from vicinal.features.reduction import reduction_for
from vicinal.features.rows import row_chunks
from vicinal.graph import Graph
from vicinal.models.base import Estimator, Task
from vicinal.models.forest import Forest
from vicinal.models.links import Links
from vicinal.models.neighborhoods import attribute_summaries, label_summaries, structure
from vicinal.models.selection import Selector, train
from vicinal.models.settings import check_choice, check_counts, check_number, settings
from vicinal.models.softmax import softmax

_VALIDATE_EVERY = 10
_ROUNDS_WITHOUT_VALIDATION = 50


@settings
class Trees(Estimator):
    """LightGBM on own columns, their means one and two hops out, nearby labels' shares, and structure.

    Args:
        hops: how far out attributes are summarised. With 0 the edges are ignored altogether.
        components: sparse features are reduced to this many singular vectors.
        column_share: the share of the columns that each split may choose from.
        randomized: try one random threshold for each column, which overfits noisy labels less.
        patience: stop after this many rounds without a better validation loss.
    """

    hops: int = 2
    components: int = 32
    leaves: int = 15
    learning_rate: float = 0.05
    column_share: float = 0.3
    randomized: bool = True
    max_rounds: int = 1000
    patience: int = 40
    random_state: int | None = 0

    selects_once = True

    def reads_labels(self) -> bool:
        return self.hops > 0

    def _check_settings(self) -> None:
        check_counts(self, "components", "max_rounds", "patience")
        check_number(self, "hops", 0, 8, whole=True)
        check_number(self, "leaves", 2, 10_000, whole=True)
        check_number(self, "learning_rate", 1e-6, 1)
        check_number(self, "column_share", 1e-3, 1)
        check_choice(self, "randomized", (False, True))

    def _fit(self, task: Task) -> Selector:
        import lightgbm  # slow to import, and a fitted model does without

        graph, known = task.graph, task.graph.known
        self.links_ = Links.of(graph)
        self.reduction_ = reduction_for(graph, self._features(graph), self.components)
        self.prior_ = np.bincount(graph.labels[known], minlength=graph.n_classes) / len(known)
        self.seed_ = int(task.rng.integers(2**31))
        blocks = self._blocks(graph)
        parameters = self._parameters(graph.n_classes, len(known))
        examples = lightgbm.Dataset(_rows(blocks, known), graph.labels[known], params=parameters)
        booster, validation = lightgbm.Booster(parameters, examples), _rows(blocks, task.validation)
        scores, scored = np.zeros((len(validation), graph.n_classes)), 0
        forests = []

        def validate() -> np.ndarray:
            nonlocal scores, scored
            if booster.current_iteration() > scored:
                forests.append(Forest.of(booster, graph.n_classes, scored))
                scores, scored = scores + forests[-1].scores(validation), booster.current_iteration()
            return softmax(scores)

        selector = task.selector(-(-self.patience // _VALIDATE_EVERY), sharpen=True)
        most = self.max_rounds if len(validation) else min(self.max_rounds, _ROUNDS_WITHOUT_VALIDATION)
        train(booster.update, validate, forests.copy, selector, most, every=_VALIDATE_EVERY)
        self._adopt(selector.best, selector.sharpness)
        return selector

    def _adopt(self, state: list[Forest], sharpness: float) -> None:
        self.forest_, self.sharpness_ = Forest.joined(state), sharpness

    def _predict_nodes(self, graph: Graph, nodes: np.ndarray | slice) -> np.ndarray:
        blocks, nodes = self._blocks(graph), np.arange(graph.n_nodes)[nodes]
        scores = np.empty((len(nodes), graph.n_classes))
        for rows in row_chunks(len(nodes), sum(block.shape[1] for block in blocks)):
            scores[rows] = self.forest_.scores(_rows(blocks, nodes[rows]))
        return softmax(scores * self.sharpness_)

    def _parameters(self, classes: int, examples: int) -> dict[str, Any]:
        objective = (
            {"objective": "binary"} if classes == 2 else {"objective": "multiclass", "num_class": classes}
        )
        return objective | {
            "learning_rate": self.learning_rate,
            "num_leaves": self.leaves,
            "feature_fraction": self.column_share,
            "extra_trees": self.randomized,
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

    def _blocks(self, graph: Graph) -> list[np.ndarray]:
        features = self._features(graph)
        own = [
            features.dense,
            graph.cached(("reduced", self.reduction_), lambda: self.reduction_.transform(features)),
        ]
        if not self.hops:
            return own if features.width else [np.zeros((graph.n_nodes, 1), np.float32)]
        around = graph.cached(
            ("attribute summaries", self.encoder_, self.reduction_, self.links_, self.hops),
            lambda: attribute_summaries(graph, self.links_, own, self.hops),
        )
        return [
            *own,
            *around,
            structure(graph, self.links_),
            label_summaries(graph, self.links_, self.prior_, self.seed_),
        ]


def _rows(blocks: list[np.ndarray], rows: np.ndarray | slice) -> np.ndarray:
    return np.hstack([block[rows] for block in blocks], dtype=np.float32)
