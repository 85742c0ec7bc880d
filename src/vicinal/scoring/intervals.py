"""95% intervals for the score that other nodes will get."""

from typing import TypedDict

import numpy as np
from scipy.special import stdtrit

from vicinal.scoring.metrics import Measure

_Z = 1.96
_ODDS_FACTOR = 1.5  # an assumption, as in any sensitivity analysis: no label can test it


class Interval(TypedDict):
    value: float
    low: float
    high: float


def interval(measure: Measure, hidden: int = 0, groups: np.ndarray | None = None) -> Interval:
    """Return the range in which the score of `hidden` further nodes will lie, 19 times in 20.

    With none hidden, it is the range of the long-run score. `groups` holds codes for the scored nodes,
    if those of one group may err together.
    """
    scored = len(measure.influence)
    # The hidden nodes are a finite sample too, so the two variances add.
    inflation = 1 + scored / hidden if hidden else 1.0
    spread = _margin(measure.influence, groups) * np.sqrt(inflation)
    # A sample's variance misses outcomes too rare to have occurred in it. As in Wilson's interval,
    # allow in each stratum for z² more nodes at either extreme.
    unseen = _Z**2 / (measure.sizes / inflation + _Z**2) / len(measure.sizes)
    (bottom, top), (floor, ceiling) = measure.extremes, measure.bounds
    # A few hidden nodes can score a share only in steps.
    half_step = 0.5 / hidden if hidden and ceiling - floor == 1 else 0.0
    below = np.hypot(spread, np.linalg.norm(unseen * (measure.means - bottom))) + half_step
    above = np.hypot(spread, np.linalg.norm(unseen * (top - measure.means))) + half_step
    low, high = np.clip([measure.value - below, measure.value + above], floor, ceiling).tolist()
    return Interval(value=measure.value, low=low, high=high)


def carried_over(
    span: Interval, change: float, doubt: float, leeways: list[float], bounds: tuple[float, float]
) -> Interval:
    """Move a held-out interval by `change`, and add an independent margin of `doubt`.

    Each of `leeways` then extends the end on its own side, for an outcome that cannot be ruled out.
    """
    value = float(np.clip(span["value"] + change, *bounds))
    below = np.hypot(span["value"] - span["low"], doubt) - np.minimum(leeways, 0).sum()
    above = np.hypot(span["high"] - span["value"], doubt) + np.maximum(leeways, 0).sum()
    low, high = np.clip([value - below, value + above], *bounds).tolist()
    return Interval(value=value, low=low, high=high)


def sensitivity(value: float, guess: float, perfect: float) -> float:
    """Return how far a score moves if its odds, between a `guess` and the `perfect` one, grow by half."""
    skill = np.clip((value - guess) / (perfect - guess), 0, 1) if perfect != guess else 0.0
    return float(np.log(_ODDS_FACTOR) * skill * (1 - skill) * abs(perfect - guess))


def with_misses(accuracy: Interval, lone: int, known: int) -> Interval:
    """Count as misses the `lone` labels that are their class's only one, as they would be if held out.

    Their share is Good and Turing's estimate of the nodes whose class has no label at all.
    """
    share = lone / known
    margin = _Z * np.sqrt(share * (1 - share) / known) * accuracy["value"]
    value = accuracy["value"] * (1 - share)
    below, above = (
        np.hypot((1 - share) * (accuracy[end] - accuracy["value"]), margin) for end in ("low", "high")
    )
    return Interval(value=value, low=float(max(value - below, 0)), high=float(min(value + above, 1)))


def difference(first: Measure, second: Measure, groups: np.ndarray | None = None) -> Interval:
    """Return the long-run value of `first` minus `second`, both measured on the same nodes."""
    value = first.value - second.value
    one_node, most = (
        np.ptp(first.extremes) * np.linalg.norm(1 / first.sizes) / len(first.sizes),
        np.ptp(first.bounds),
    )
    margin = float(np.hypot(_margin(first.influence - second.influence, groups), _Z * one_node))
    return Interval(value=value, low=float(max(value - margin, -most)), high=float(min(value + margin, most)))


def _margin(influence: np.ndarray, groups: np.ndarray | None) -> float:
    """Return Student's margin of error, by nodes or by whole groups, whichever is wider."""
    samples = [influence] if groups is None else [influence, np.bincount(groups, influence)]
    return max(
        stdtrit(len(terms) - 1, 0.975) * np.sqrt(terms @ terms * len(terms) / (len(terms) - 1))
        for terms in samples
        if len(terms) > 1
    )
