"""Sets of candidate classes that cover each class at a chosen rate (Vovk's Mondrian conformal sets)."""

from dataclasses import dataclass

import numpy as np

_ROUNDING = 1e-9


@dataclass(frozen=True)
class ConformalSets:
    """A class is a candidate where its probability reaches its threshold."""

    coverage: float
    thresholds: np.ndarray

    def members(self, proba: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Return (nodes, classes) flags. A node with no candidate gets its predicted class."""
        flags = proba >= self.thresholds * (1 - _ROUNDING)
        empty = ~flags.any(axis=1)
        flags[empty, predicted[empty]] = True
        return flags


def conformal_sets(labels: np.ndarray, proba: np.ndarray, coverage: float) -> ConformalSets:
    """Return the highest thresholds that held-out probabilities can vouch for.

    A new node of a class is as likely to take any of the n + 1 ranks among that class's n held-out nodes,
    so the threshold is the floor((n + 1)(1 - coverage))-th smallest of their probabilities. A class with
    too few nodes to have one is a candidate everywhere.
    """
    thresholds = np.zeros(proba.shape[1])
    for code in np.unique(labels):
        own = np.sort(proba[labels == code, code])
        if rank := int((len(own) + 1) * (1 - coverage) + _ROUNDING):
            thresholds[code] = own[min(rank, len(own)) - 1]
    return ConformalSets(coverage, thresholds)


def labels_needed(coverage: float) -> int:
    """Return the fewest held-out nodes of a class with which it can be ruled out anywhere."""
    return int(np.ceil(1 / (1 - coverage) - 1 - _ROUNDING))
