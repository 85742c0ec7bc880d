"""Choosing among a model's candidate states (epochs, rounds, settings), and the one training loop."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from vicinal import runtime
from vicinal.kernels.temperature import fit_sharpness
from vicinal.scoring.splits import deal

Loss = Callable[[np.ndarray, np.ndarray], float]  # of (probabilities, labels)

_MODERATION = 0.01  # the penalty on a fitted temperature
_PROGRESS = 1e-3  # the least relative gain that renews patience


def safe_log(proba: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(proba, 1e-7, dtype=np.float64))


def tempered_loss(proba: np.ndarray, labels: np.ndarray) -> float:
    """Return the log loss at the best temperature, since calibration will mend mere overconfidence."""
    return fit_sharpness(safe_log(proba), labels.astype(np.int64), _MODERATION)[1]


@dataclass
class _Judge:
    """The choice that some of the validation nodes make."""

    rows: np.ndarray | slice
    loss: float = np.inf
    proba: np.ndarray | None = None
    mark: float = np.inf  # the loss when patience was last renewed
    waited: int = 0


class Selector:
    """Keeps the best candidate offered, and says when to stop offering.

    With `halves`, each half of the validation nodes also makes a choice of its own. `unbiased_proba` gives
    each half the predictions that the other chose, so one set of labels can both stop a model and score it.
    With `sharpen`, the model is to multiply its logits by `sharpness`, and those predictions do likewise.
    With no validation labels, the last candidate wins.
    """

    def __init__(
        self,
        labels: np.ndarray,
        patience: int | None = None,
        loss: Loss = tempered_loss,
        *,
        halves: bool = False,
        sharpen: bool = False,
    ) -> None:
        self.labels, self.patience, self.loss, self.sharpen = labels, patience, loss, sharpen
        self.offers = 0
        self.best: Any = None
        self._judges = [_Judge(slice(None))]
        if halves:
            sides = deal(labels, 2, np.random.default_rng(0))
            self._judges += [_Judge(sides == side) for side in (0, 1)]

    def offer(self, proba: np.ndarray, state: Callable[[], Any]) -> bool:
        """Weigh a candidate by its probabilities on the validation nodes; return whether to go on.

        `state` is called, and its value kept as `best`, only if the candidate is the best so far.
        """
        runtime.checkpoint()
        self.offers += 1
        for judge in filter(self._is_patient, self._judges):
            labels = self.labels[judge.rows]
            loss = self.loss(proba[judge.rows], labels) if len(labels) else -self.offers
            judge.waited += 1
            if loss < judge.mark * (1 - _PROGRESS):
                judge.mark, judge.waited = loss, 0
            if loss < judge.loss or judge.proba is None:
                judge.loss, judge.proba = loss, proba
                if judge is self._judges[0]:
                    self.best = state()
        return any(map(self._is_patient, self._judges))

    @property
    def sharpness(self) -> float:
        """The factor on the best candidate's logits that suits the validation nodes."""
        return self._sharpness(self._judges[0])

    def unbiased_proba(self) -> np.ndarray:
        """Return probabilities for the validation nodes, none of them chosen by its own node's label."""
        first, second = self._judges[1:]
        assert first.proba is not None
        assert second.proba is not None
        logits = safe_log(first.proba) * self._sharpness(first)
        logits[first.rows] = safe_log(second.proba[first.rows]) * self._sharpness(second)
        return softmax(logits, axis=1)

    def _sharpness(self, judge: _Judge) -> float:
        labels = self.labels[judge.rows].astype(np.int64)
        if not self.sharpen or judge.proba is None or not len(labels):
            return 1.0
        return fit_sharpness(safe_log(judge.proba[judge.rows]), labels, 0.5 / len(labels))[0]

    def _is_patient(self, judge: _Judge) -> bool:
        return self.patience is None or judge.waited < self.patience


def train(
    learn: Callable[[], None],
    validate: Callable[[], np.ndarray],
    state: Callable[[], Any],
    selector: Selector,
    max_steps: int,
    *,
    every: int = 1,
) -> Any:
    """Call `learn` until the selector, asked after `every` steps, has had enough; return the best `state`."""
    for step in range(1, max_steps + 1):
        runtime.checkpoint()
        learn()
        if (step % every == 0 or step == max_steps) and not selector.offer(validate(), state):
            break
    return selector.best
