"""Sets of candidate classes that cover each class at a chosen rate (Vovk's Mondrian conformal sets)."""

from dataclasses import dataclass

import numpy as np

_ROUNDING = 1e-9


@dataclass(frozen=True)
class ConformalSets:
    """A class is a candidate where its probability reaches its threshold.

    Any `factors` first undo a later change of the classes' shares, on which no class's coverage depends.
    """

    coverage: float
    thresholds: np.ndarray
    factors: np.ndarray | None = None

    def members(self, proba: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Return (nodes, classes) flags. A node with no candidate gets its predicted class."""
        if self.factors is not None:
            proba = proba * self.factors / (proba @ self.factors)[:, None]
        flags = proba >= self.thresholds * (1 - _ROUNDING)
        empty = ~flags.any(axis=1)
        flags[empty, predicted[empty]] = True
        return flags


def conformal_sets(
    labels: np.ndarray, proba: np.ndarray, coverage: float, weights: np.ndarray | None = None
) -> ConformalSets:
    """Return the highest thresholds that held-out probabilities support.

    A new node of a class is as likely to take any of the n + 1 ranks among that class's n held-out nodes,
    so the threshold is the floor((n + 1)(1 - coverage))-th smallest of their probabilities. A class with
    too few nodes to have one is a candidate everywhere. A node takes up ranks by its weight.
    """
    thresholds = np.zeros(proba.shape[1])
    for code in np.unique(labels):
        rows = np.flatnonzero(labels == code)
        rows = rows[np.argsort(proba[rows, code])]
        steps = np.ones(len(rows)) if weights is None else weights[rows] / weights[rows].mean()
        if rank := np.searchsorted(np.cumsum(steps), (len(rows) + 1) * (1 - coverage) + _ROUNDING, "right"):
            thresholds[code] = proba[rows[rank - 1], code]
    return ConformalSets(coverage, thresholds)


def labels_needed(coverage: float) -> int:
    """Return the fewest held-out nodes of a class with which it can be ruled out anywhere."""
    return int(np.ceil(1 / (1 - coverage) - 1 - _ROUNDING))
