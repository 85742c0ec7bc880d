"""Gradient boosting on a plain table."""

import math
from typing import NamedTuple

import numpy as np

from vicinal.kernels.growing import BINS, Binned, Growth, boost, fill_bins, find_edges
from vicinal.kernels.threads import spread
from vicinal.models.trees.forest import Forest, sketch_directions
from vicinal.objectives.base import Objective

_MOST_ROWS = 50_000  # past this, each tree sees a sample
_MOST_SORTED = 20_000  # rows, to place the bins


class Shape(NamedTuple):
    """See the settings of `Trees`."""

    leaves: int
    learning_rate: float
    column_share: float
    random_splits: bool = False


class Booster:
    """
    Attributes:
        trees: those grown so far. The first is a lone leaf, which holds the `start` scores.
        credits: for each column, how much its splits have gained.
    """

    def __init__(
        self, objective: Objective, table: np.ndarray, targets: np.ndarray, start: np.ndarray, shape: Shape,
        rng: np.random.Generator,
    ) -> None:  # fmt: skip
        size, width, start = len(table), objective.width, start.astype(np.float32)
        self._objective, self._targets, self._rng, self._share = objective, targets, rng, shape.column_share
        self._table, self._scores = _binned(table), np.tile(start, (size, 1))
        self._growth = Growth(
            round(shape.leaves * np.clip(np.log2(width), 1, 2)),
            int(np.clip(size // 30, 1, 15)),
            _MOST_ROWS / size,
            min(size / 40, 8.0),
            # Two classes each take half the step, since only their difference counts. Among many, a tree
            # serves only a few, and they take longer steps.
            float(shape.learning_rate * (np.clip(np.sqrt(width / 3), 1, 3) if width > 2 else 1 / width)),
            bool(shape.random_splits),
        )
        self._varying, self.credits = (
            np.flatnonzero(np.diff(self._table.starts) > 1),
            np.zeros(table.shape[1]),
        )
        self.trees = [
            Forest(np.zeros((1, 3), np.uint32), np.zeros(1), start[None], np.zeros((1, 3), np.uint32))
        ]

    def grow(self) -> None:
        objective, rng, growth = self._objective, self._rng, self._growth
        columns = np.sort(rng.permutation(self._varying)[: math.ceil(self._share * len(self._varying))])
        drawn = columns.astype(np.uint32), sketch_directions(objective, rng), int(rng.integers(2**31))
        inputs = self._table, *drawn, growth, objective.loss.code, self._targets, self._scores, self.credits
        self.trees.append(Forest.grown(boost, growth.leaves, objective.width, *inputs))


def _binned(inputs: np.ndarray) -> Binned:
    ordered = np.array(inputs[:: len(inputs) // _MOST_SORTED + 1].T, order="C")
    ordered.sort()
    starts, edges = np.empty(len(ordered) + 1, np.int64), np.empty(len(ordered) * (2 * BINS + 2))
    find_edges(ordered, starts, edges)
    table = Binned(np.empty(inputs.shape, np.uint8), starts, edges)
    spread(fill_bins, len(inputs), 6 * inputs.size, inputs, table)
    return table
