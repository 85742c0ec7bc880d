"""Scoring rows with a forest of small trees."""

import numpy as np

from vicinal.kernels.simd import EDGE, LANES, kernel, load, store

_ROWS = 64  # walk this many rows down a tree together: no branch is taken, so their steps overlap


@kernel
def add_leaves(
    start: int, stop: int, inputs: np.ndarray, splits: np.ndarray, thresholds: np.ndarray, values: np.ndarray,
    trees: np.ndarray, scores: np.ndarray,
) -> None:  # fmt: skip
    """Add each tree's leaf values to the scores of rows [start, stop).

    `trees` has a row of (root, depth, first column of `scores`) for each. `splits` has a row for each node:
    (input column, child at or below the threshold, child above it). A leaf is its own child.
    """
    places = np.empty(_ROWS, np.uint32)
    for first in range(start, stop, _ROWS):
        block = inputs[first : min(first + _ROWS, stop)]
        for tree in range(len(trees)):
            for row in range(len(block)):
                places[row] = trees[tree, 0]
            for _ in range(trees[tree, 1]):
                for row in range(len(block)):
                    node = places[row]
                    above = block[row, splits[node, 0]] > thresholds[node]
                    places[row] = splits[node, np.uint64(1 + above)]
            for row in range(len(block)):
                for at in range(0, values.shape[1], LANES):
                    column = trees[tree, 2] + at
                    sums = load(scores, first + row, column, EDGE) + load(values, places[row], at, EDGE)
                    store(scores, first + row, column, EDGE, sums)
