"""Choosing among a model's candidate states (epochs, rounds, settings), and the one training loop."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vicinal import runtime
from vicinal.kernels.losses import fit_sharpness
from vicinal.scoring.losses import Loss

Judge = Callable[[np.ndarray, np.ndarray], float]  # the loss of (predictions, targets)

_MODERATION = 0.01  # the penalty on a fitted temperature
_PROGRESS = 1e-3  # the least relative gain that renews patience


@dataclass(frozen=True)
class Tempering:
    """Scales the scores' departure from those of the base rates, so that a rare class keeps its share.

    Any `tilt` is then added, to move the base rates to other ones.
    """

    baseline: np.ndarray
    sharpness: float = 1.0
    tilt: np.ndarray | None = None

    def __call__(self, loss: Loss, proba: np.ndarray) -> np.ndarray:
        if self.sharpness == 1 and self.tilt is None:
            return proba
        return loss.link(self._centre + self.sharpness * (loss.scores(proba) - self.baseline))

    @property
    def _centre(self) -> np.ndarray:
        return self.baseline if self.tilt is None else self.baseline + self.tilt

    def base_rates(self, loss: Loss) -> np.ndarray:
        return loss.link(self._centre[None])[0]

    def tilted_to(self, loss: Loss, rates: np.ndarray) -> "Tempering":
        """Apply Bayes' rule for other base rates."""
        return replace(self, tilt=loss.scores(rates) - self.baseline)

    def fitted(self, loss: Loss, proba: np.ndarray, targets: np.ndarray) -> "Tempering":
        return replace(self, sharpness=self._best(loss, proba, targets, 0.5 / len(targets))[0])

    def least_loss(self, loss: Loss, proba: np.ndarray, targets: np.ndarray) -> float:
        """Return the loss at the best sharpness, since calibration will correct mere overconfidence."""
        return self._best(loss, proba, targets, _MODERATION)[1]

    def _best(
        self, loss: Loss, proba: np.ndarray, targets: np.ndarray, penalty: float
    ) -> tuple[float, float]:
        lifts = np.ascontiguousarray(loss.scores(proba) - self.baseline)
        return fit_sharpness(loss.code, lifts, self.baseline, np.ascontiguousarray(targets), penalty)


class Selector:
    """Keeps the best candidate offered, and says when to stop offering. With no targets, the last one wins.

    Attributes:
        best, proba: the best candidate's state and predictions.
    """

    def __init__(self, targets: np.ndarray, patience: int | None, judge: Judge) -> None:
        self.targets, self._patience, self._judge = targets, patience or np.inf, judge
        self.best: Any = None
        self.proba: np.ndarray | None = None
        self._least = self._mark = np.inf  # the mark is the loss when patience was last renewed
        self._waited = 0

    def offer(self, proba: np.ndarray, state: Callable[[], Any]) -> bool:
        """Weigh a candidate by its predictions for the validation nodes; return whether to go on.

        `state` is called only if the candidate is to be kept.
        """
        runtime.checkpoint()
        if self._waited < self._patience:
            loss = self._judge(proba, self.targets) if len(proba) else -np.inf
            self._waited += 1
            if loss < self._mark * (1 - _PROGRESS) or not len(proba):
                self._mark, self._waited = loss, 0
            if loss < self._least or self.proba is None or not len(proba):
                self._least, self.proba, self.best = loss, proba, state()
        return self._waited < self._patience


def checkpoints(learn: Callable[[], object], max_steps: int, every: int = 1) -> Iterator[None]:
    """Call `learn` up to `max_steps` times, pausing after `every` steps and after the last."""
    for step in range(1, max_steps + 1):
        runtime.checkpoint()
        learn()
        if step % every == 0 or step == max_steps:
            yield


def train(
    learn: Callable[[], object],
    validate: Callable[[], np.ndarray],
    state: Callable[[], Any],
    selector: Selector,
    max_steps: int,
) -> Any:
    """Call `learn` until the selector has had enough; return the best `state`."""
    for _ in checkpoints(learn, max_steps):
        if not selector.offer(validate(), state):
            break
    return selector.best
