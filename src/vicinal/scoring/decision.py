"""From probabilities to one class a node."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vicinal.errors import InputError

Cost = tuple[float, float]  # of a false positive, and of a false negative

RARE_SHARE = 0.05  # among three or more classes; of two, the smaller is the rare one
DROPPED_BELOW = 1 / 3  # of its expected count: a class predicted less often than this is all but dropped
_ENOUGH_TO_CUT = 10  # expected nodes of a class, for its cut-off to hold on other nodes too
_TIE = 1e-9


@dataclass(frozen=True)
class Rule:
    """Picks the class whose probability times its weight is largest.

    It looks at one node at a time, so a node's class does not depend on which others are predicted.

    Attributes:
        name: "most_probable", "balanced" or "rare_class".
        weights: one for each class.
        lifted: the codes of the rare classes, whose weights make them as frequent as they are due to be.
    """

    name: str
    weights: np.ndarray
    lifted: list[int] = field(default_factory=list)

    def decide(self, proba: np.ndarray) -> np.ndarray:
        return (proba * self.weights).argmax(axis=1)

    def matched_to(self, proba: np.ndarray, prior: np.ndarray) -> "Rule":
        """Return the same policy for another model's probabilities. It reads no node's label."""
        if self.name == "balanced":
            return balanced_rule(proba.mean(axis=0))
        return _lift(self.lifted, proba, prior)


def read_cost(stated: Any) -> Cost | None:
    """Take a pair of numbers, or the text of `--cost`."""
    if stated is None:
        return None
    try:
        false_alarm, miss = map(float, stated.split(",") if isinstance(stated, str) else stated)
    except (TypeError, ValueError):
        false_alarm = miss = np.nan
    if not (0 < false_alarm < np.inf and 0 < miss < np.inf):
        raise InputError(
            "--cost takes the costs of a false positive and of a false negative, both above zero, "
            f"as in --cost 1,20, not {stated!r}."
        )
    return false_alarm, miss


def cut_off(cost: Cost | None) -> float:
    """Return the probability above which flagging a row costs less, on average, than passing it."""
    return cost[0] / sum(cost) if cost else 0.5


def balanced_rule(shares: np.ndarray) -> Rule:
    """Return the rule with the best balanced accuracy, where the classes' mean probabilities are `shares`."""
    return Rule("balanced", np.divide(1, shares, out=np.zeros(len(shares)), where=shares > 0))


def default_rule(prior: np.ndarray, unlabelled: np.ndarray, held_out: np.ndarray) -> Rule:
    """Return the most probable class, but for rare classes that this would all but drop.

    `prior` holds the known labels' shares, and `unlabelled` the probabilities of the nodes to predict.
    Where those are too few to place a cut-off, the `held_out` probabilities join them.
    """
    rare = np.flatnonzero((prior > 0) & (prior < (0.5 if len(prior) == 2 else RARE_SHARE)))
    proba = unlabelled
    if len(held_out) > len(unlabelled) and (prior[rare] * len(unlabelled) < _ENOUGH_TO_CUT).any():
        proba = np.vstack([unlabelled, held_out])
    counts = np.bincount(proba.argmax(axis=1), minlength=len(prior))
    dropped = counts < DROPPED_BELOW * _due(proba, prior)
    return _lift(rare[dropped[rare]].tolist(), proba, prior)


def _due(proba: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Return each class's number of nodes at its known share, or fewer if the model expects fewer."""
    return np.round(np.minimum(prior * len(proba), proba.sum(axis=0)))


def _lift(codes: Sequence[int], proba: np.ndarray, prior: np.ndarray) -> Rule:
    due, weights = _due(proba, prior), np.ones(len(prior))
    # Lifted classes take nodes from one another, so several need a second pass.
    for _ in range(min(len(codes), 2)):
        best = (proba * weights).max(axis=1)
        for code in codes:
            own = proba[:, code]
            rivals = best.copy()
            won = own * weights[code] >= best
            rivals[won] = np.delete(proba[won] * weights, code, axis=1).max(axis=1)
            weights[code] = _weight_for(own / np.maximum(rivals, _TIE), due[code])
            best = np.maximum(rivals, own * weights[code])
    lifted = [code for code in codes if weights[code] > 1]
    return Rule("rare_class" if lifted else "most_probable", weights, lifted)


def _weight_for(odds: np.ndarray, due: float) -> float:
    """Return the weight, at least 1, that takes about `due` of the `odds` past 1 and splits no tie."""
    ordered = np.sort(odds)[::-1]
    counts = 1 + np.flatnonzero(ordered[1:] < ordered[:-1] * (1 - _TIE))
    counts = counts[counts <= due / DROPPED_BELOW]
    if not len(counts):
        return 1.0
    count = counts[np.abs(np.log(counts / due)).argmin()]
    return max(1.0, 2 / (ordered[count - 1] + ordered[count]))
