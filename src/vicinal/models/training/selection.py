"""Choosing among a model's candidate states (epochs, rounds, settings), and the one training loop."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import permutations
from typing import Any

import numpy as np

from vicinal import runtime
from vicinal.kernels.temperature import fit_sharpness
from vicinal.models.linear.regression import softmax

Loss = Callable[[np.ndarray, np.ndarray], float]  # of (probabilities, labels)

_MODERATION = 0.01  # the penalty on a fitted temperature
_PROGRESS = 1e-3  # the least relative gain that renews patience


def safe_log(proba: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(proba, 1e-7, dtype=np.float64))


@dataclass(frozen=True)
class Tempering:
    """Scales the logits' departure from the classes' base rates, so that a rare class keeps its share."""

    log_rates: np.ndarray
    sharpness: float = 1.0

    def __call__(self, proba: np.ndarray) -> np.ndarray:
        if self.sharpness == 1:
            return proba
        return softmax(self.log_rates + self.sharpness * (safe_log(proba) - self.log_rates))

    def fitted(self, proba: np.ndarray, labels: np.ndarray) -> "Tempering":
        return replace(self, sharpness=self._best(proba, labels, 0.5 / len(labels))[0])

    def least_loss(self, proba: np.ndarray, labels: np.ndarray) -> float:
        """Return the log loss at the best sharpness: calibration will mend mere overconfidence."""
        return self._best(proba, labels, _MODERATION)[1]

    def _best(self, proba: np.ndarray, labels: np.ndarray, penalty: float) -> tuple[float, float]:
        lifts = np.ascontiguousarray(safe_log(proba) - self.log_rates)
        return fit_sharpness(lifts, self.log_rates, labels.astype(np.int64), penalty)


@dataclass
class _Judge:
    """The choice that some of the validation nodes make."""

    rows: np.ndarray
    loss: float = np.inf
    state: Any = None
    proba: np.ndarray | None = None
    mark: float = np.inf  # the loss when patience was last renewed
    waited: int = 0


class Selector:
    """Keeps the best candidate offered, and says when to stop offering.

    With `halves`, each half of the validation nodes also makes a choice of its own, on which the other half
    can then be scored. So one set of labels both stops a model and scores it, and no label flatters itself.
    With no validation labels, the last candidate wins.
    """

    def __init__(
        self,
        labels: np.ndarray,
        patience: int | None,
        loss: Loss,
        *,
        halves: bool = False,
        sharpen: bool = False,
    ) -> None:
        self.labels, self.patience, self.loss, self.sharpen = labels, patience, loss, sharpen
        self.offers = 0
        self._judges = [_Judge(np.arange(len(labels)))]
        if halves:
            self._judges += map(_Judge, np.array_split(np.random.default_rng(0).permutation(len(labels)), 2))

    def offer(self, proba: np.ndarray, state: Callable[[], Any]) -> bool:
        """Weigh a candidate by its probabilities on the validation nodes; return whether to go on.

        `state` is called only if the candidate is to be kept.
        """
        runtime.checkpoint()
        self.offers += 1
        state = cache(state)
        for judge in filter(self._is_patient, self._judges):
            own = proba[judge.rows]
            loss = self.loss(own, self.labels[judge.rows]) if len(own) else -self.offers
            judge.waited += 1
            if loss < judge.mark * (1 - _PROGRESS):
                judge.mark, judge.waited = loss, 0
            if loss < judge.loss or judge.proba is None:
                judge.loss, judge.proba, judge.state = loss, own, state()
        return any(map(self._is_patient, self._judges))

    @property
    def best(self) -> Any:
        """The state of the best candidate."""
        return self._judges[0].state

    def choices(self, neutral: Tempering) -> Iterator[tuple[np.ndarray, Any, Tempering]]:
        """Yield (rows, state, tempering): the choice of all the nodes, then for each half that of the other.

        With `sharpen`, the tempering is fitted by the nodes that chose.
        """
        whole, *halves = self._judges
        for scored, judge in [(whole, whole), *permutations(halves)]:
            tempering = neutral
            if self.sharpen and judge.proba is not None and len(judge.rows):
                tempering = neutral.fitted(judge.proba, self.labels[judge.rows])
            yield scored.rows, judge.state, tempering

    def _is_patient(self, judge: _Judge) -> bool:
        return self.patience is None or judge.waited < self.patience


def train(
    learn: Callable[[], object],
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
