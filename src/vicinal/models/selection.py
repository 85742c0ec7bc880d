"""Choosing among a model's candidate states (epochs, rounds, settings), and the one training loop."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import permutations
from typing import Any

import numpy as np

from vicinal import runtime
from vicinal.kernels.temperature import fit_sharpness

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
        patience: int | None = None,
        loss: Loss = tempered_loss,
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

    @property
    def sharpness(self) -> float:
        """With `sharpen`, the factor on the best candidate's logits that suits the validation nodes."""
        return self._sharpness(self._judges[0])

    def blind_choices(self) -> Iterator[tuple[np.ndarray, Any, float]]:
        """Yield each half's rows, with the state and the sharpness that the other half chose."""
        for half, other in permutations(self._judges[1:]):
            yield half.rows, other.state, self._sharpness(other)

    def _sharpness(self, judge: _Judge) -> float:
        labels = self.labels[judge.rows].astype(np.int64)
        if not self.sharpen or judge.proba is None or not len(labels):
            return 1.0
        return fit_sharpness(safe_log(judge.proba), labels, 0.5 / len(labels))[0]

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
