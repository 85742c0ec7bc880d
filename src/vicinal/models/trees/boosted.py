"""Gradient-boosted trees on a node's columns and on summaries of its neighbourhood."""

import math
from collections.abc import Iterator

import numpy as np

from vicinal.graph import Graph
from vicinal.kernels.growing import BINS, Binned, Growth, boost, fill_bins, find_edges
from vicinal.kernels.threads import spread
from vicinal.models.settings import check_choice, check_counts, check_number, settings
from vicinal.models.training.search import Candidate, Search
from vicinal.models.training.selection import checkpoints
from vicinal.models.trees.forest import Forest, sketch_directions
from vicinal.models.trees.tabular import OnTable
from vicinal.scoring.losses import LOSSES, SOFTMAX

_VALIDATE_EVERY = 10
_ROUNDS_WITHOUT_VALIDATION = 50
_MOST_ROWS = 50_000  # past this, each tree sees a sample
_MOST_SORTED = 20_000  # rows, to place the bins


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
        objective, known, table = self.objective_, graph.known, self._fit_table(graph, rng)
        loss, width, binned = objective.loss, objective.width, _binned(table(known))
        targets, start = objective.known_targets(graph.labelling), self.tempering_.baseline.astype(np.float32)
        own_scores, varying = np.tile(start, (len(known), 1)), np.flatnonzero(np.diff(binned.starts) > 1)
        growth = Growth(
            round(self.leaves * np.clip(np.log2(width), 1, 2)),
            int(np.clip(len(known) // 30, 1, 15)),
            _MOST_ROWS / len(known),
            min(len(known) / 40, 8.0),
            # Each of two classes takes half the step, since only their difference counts.
            float(self.learning_rate) / (2 if loss is SOFTMAX and width == 2 else 1),
            bool(self.random_splits),
        )
        # The first tree is a lone leaf, which holds the base rates.
        trees = [Forest(np.zeros((1, 3), np.uint32), np.zeros(1), start[None], np.zeros((1, 3), np.uint32))]

        def learn() -> None:
            columns = np.sort(rng.permutation(varying)[: math.ceil(self.column_share * len(varying))])
            drawn = columns.astype(np.uint32), sketch_directions(objective, rng), int(rng.integers(2**31))
            inputs = binned, *drawn, growth, loss.code, targets, own_scores
            trees.append(Forest.grown(boost, growth.leaves, width, *inputs))

        rows, scores, forests = table(validation), np.zeros((len(validation), width)), []
        most = self.max_rounds if len(validation) else min(self.max_rounds, _ROUNDS_WITHOUT_VALIDATION)
        for _ in checkpoints(learn, most, _VALIDATE_EVERY):
            forests.append(Forest.joined(trees))
            trees.clear()
            scores += forests[-1].sums(rows, width)
            yield Candidate(loss.link(scores), lambda: {"forest_": Forest.joined(forests)})

    def _predict_nodes(self, graph: Graph, nodes: np.ndarray | slice) -> np.ndarray:
        return self.objective_.loss.link(self._leaf_sums(graph, nodes))


def _binned(inputs: np.ndarray) -> Binned:
    ordered = np.array(inputs[:: len(inputs) // _MOST_SORTED + 1].T, order="C")
    ordered.sort()
    starts, edges = np.empty(len(ordered) + 1, np.int64), np.empty(len(ordered) * (2 * BINS + 2))
    find_edges(ordered, starts, edges)
    table = Binned(np.empty(inputs.shape, np.uint8), starts, edges)
    spread(fill_bins, len(inputs), 6 * inputs.size, inputs, table)
    return table
