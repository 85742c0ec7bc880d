"""Trees as plain arrays, which a model file can hold and a kernel scores quickly."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from vicinal.kernels.buffers import aligned_zeros
from vicinal.kernels.forest import add_leaves
from vicinal.kernels.simd import LANES
from vicinal.kernels.threads import spread
from vicinal.models.base import require_fit
from vicinal.objectives.base import Objective
from vicinal.scoring.losses import SOFTMAX


@dataclass(frozen=True)
class Forest:
    """See `add_leaves` for the arrays."""

    splits: np.ndarray
    thresholds: np.ndarray
    values: np.ndarray
    trees: np.ndarray

    @classmethod
    def grown(cls, grow: Callable[..., tuple[int, int]], leaves: int, outputs: int, *inputs: Any) -> "Forest":
        """Return the tree that a kernel grows from these `inputs`, with at most this many leaves."""
        size = 2 * leaves
        arrays = np.zeros((size, 3), np.uint32), np.zeros(size), np.zeros((size, outputs), np.float32)
        nodes, depth = grow(*inputs, *arrays)
        splits, thresholds, values = (array[:nodes] for array in arrays)
        return cls(splits, thresholds, values, np.array([[0, depth, 0]], np.uint32))

    @classmethod
    def joined(cls, forests: list["Forest"]) -> "Forest":
        starts = np.cumsum([0, *(len(forest.values) for forest in forests)]).tolist()
        shifted = [
            (
                part.splits + np.array([0, at, at], np.uint32),
                part.thresholds,
                part.values,
                part.trees + np.array([at, 0, 0], np.uint32),
            )
            for part, at in zip(forests, starts, strict=False)
        ]
        return cls(*map(np.concatenate, zip(*shifted, strict=True)))

    def sums(self, inputs: np.ndarray, outputs: int) -> np.ndarray:
        """Return (rows, outputs): the sum of the leaves that each row reaches."""
        nodes, last_column = (
            min(map(len, (self.splits, self.thresholds, self.values))),
            outputs - self.values.shape[1],
        )
        require_fit(self.splits.dtype == self.trees.dtype == np.uint32)
        require_fit(bool((self.splits < (inputs.shape[1], nodes, nodes)).all()))
        require_fit(bool((self.trees < (nodes, nodes, last_column + 1)).all()))
        # Rows of whole vectors: sums into rows that share one stall the processor.
        sums = aligned_zeros(len(inputs), -(-outputs // LANES) * LANES)
        arrays = self.splits, self.thresholds, np.ascontiguousarray(self.values, np.float32), self.trees
        spread(add_leaves, len(inputs), len(inputs) * int(self.trees[:, 1].sum()), inputs, *arrays, sums)
        return sums[:, :outputs].astype(np.float64)


def sketch_directions(objective: Objective, rng: np.random.Generator) -> np.ndarray:
    """Return two random directions among the outputs, at right angles. Of three classes they lose nothing."""
    outputs = objective.width
    first, second = drawn = rng.standard_normal((2, outputs), np.float32)
    if objective.loss is SOFTMAX and outputs > 2:
        drawn -= drawn.mean(axis=1, keepdims=True)  # the classes' gradients sum to zero
    first /= np.sqrt(first @ first)
    second -= (first @ second) * first
    second *= (outputs > 1) / np.sqrt(second @ second + 1e-12)
    return drawn
