"""Choosing among a model's candidate states (epochs, rounds, settings) on validation labels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from vicinal import runtime
from vicinal.scoring.splits import deal


@dataclass
class _Best:
    loss: float = np.inf
    offer: int = 0
    proba: np.ndarray | None = None


def node_log_losses(proba: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return -np.log(np.maximum(proba[np.arange(len(labels)), labels], 1e-12))


class Selector:
    """Keeps the best candidate offered, and says when to stop offering.

    Each half of the validation nodes also makes a choice of its own. `unbiased_proba` gives each half the
    predictions that the other half chose, so that one set of labels can both stop a model and score it.
    With no validation labels, the last candidate wins.
    """

    def __init__(self, labels: np.ndarray, patience: int | None = None) -> None:
        self.labels = labels
        self.patience = patience
        self.offers = 0
        self.best: Any = None
        self._in_first = deal(labels, 2, np.random.default_rng(0)) == 0
        self._whole, self._first, self._second = _Best(), _Best(), _Best()

    def offer(self, proba: np.ndarray, state: Callable[[], Any]) -> bool:
        """Weigh a candidate by its probabilities on the validation nodes; return whether to go on.

        `state` is called, and its value kept as `best`, only if the candidate is the best so far.
        """
        runtime.checkpoint()
        self.offers += 1
        losses = node_log_losses(proba, self.labels)
        first, second = losses[self._in_first].sum(), losses[~self._in_first].sum()
        for best, loss in ((self._whole, first + second), (self._first, first), (self._second, second)):
            if best.proba is None or not len(losses) or (loss < best.loss and not self._has_stopped(best)):
                best.loss, best.offer, best.proba = loss, self.offers, proba
        if self._whole.offer == self.offers:
            self.best = state()
        return not all(map(self._has_stopped, (self._whole, self._first, self._second)))

    def _has_stopped(self, best: _Best) -> bool:
        return self.patience is not None and self.offers - best.offer > self.patience

    def unbiased_proba(self) -> np.ndarray:
        """Return probabilities for the validation nodes, none of them chosen by its own node's label."""
        assert self._first.proba is not None
        assert self._second.proba is not None
        return np.where(self._in_first[:, None], self._second.proba, self._first.proba)
