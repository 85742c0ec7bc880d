"""Gradient-boosted trees on a node's columns and on summaries of its neighbourhood."""

from collections.abc import Iterator

import numpy as np

from vicinal.graph import Graph
from vicinal.models.settings import check_choice, check_counts, check_number, settings
from vicinal.models.training.search import Candidate, Search
from vicinal.models.training.selection import checkpoints
from vicinal.models.trees.boosting import Booster, Shape
from vicinal.models.trees.forest import Forest
from vicinal.models.trees.tabular import OnTable
from vicinal.scoring.losses import LOSSES

_VALIDATE_EVERY = 10
_FEWEST_ROUNDS = 50  # also those run without validation
_MOST_STEPS = 15_000  # rounds times outputs


@settings
class Trees(OnTable, Search):
    """Boosting on own columns, their means one and two hops out, nearby labels' shares, and structure.

    Args:
        leaves: those of a tree. One tree serves all the outputs, and has up to twice as many for several.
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

    losses = LOSSES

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
        objective, table = self.objective_, self._fit_table(graph, rng)
        loss, width, targets = objective.loss, objective.width, objective.known_targets(graph.labelling)
        shape = Shape(self.leaves, self.learning_rate, self.column_share, self.random_splits)
        booster = Booster(objective, table(graph.known), targets, self.tempering_.baseline, shape, rng)
        rows, scores, forests = table(validation), np.zeros((len(validation), width)), []
        most = min(self.max_rounds, max(_MOST_STEPS // width * bool(len(validation)), _FEWEST_ROUNDS))
        for _ in checkpoints(booster.grow, most, _VALIDATE_EVERY):
            forests.append(Forest.joined(booster.trees))
            booster.trees.clear()
            scores += forests[-1].sums(rows, width)
            yield Candidate(loss.link(scores), lambda: {"forest_": Forest.joined(forests)})

    def _predict_nodes(self, graph: Graph, nodes: np.ndarray | slice) -> np.ndarray:
        return self.objective_.loss.link(self._leaf_sums(graph, nodes))
