"""Metrics, each with what every node contributes to it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

SMALLEST_PROBABILITY = 1e-15  # keeps the log loss of a certain, wrong answer finite


@dataclass(frozen=True)
class Measure:
    """A metric, written as the mean over strata of a mean over each stratum's nodes.

    Attributes:
        means, sizes: each stratum's mean score and number of nodes.
        influence: each node's first-order effect on `value`; the squares sum to its variance.
        bounds: the range of the metric.
        extremes: the least and greatest scores of a node, allowing for one too rare to have been seen.
    """

    means: np.ndarray
    sizes: np.ndarray
    influence: np.ndarray
    bounds: tuple[float, float] = (0.0, 1.0)
    extremes: tuple[float, float] = (0.0, 1.0)

    @property
    def value(self) -> float:
        return float(self.means.mean())


@dataclass(frozen=True)
class Metric:
    """`measure` takes (labels, proba, predicted), and gives None where the metric is undefined."""

    title: str
    measure: Callable[[np.ndarray, np.ndarray, np.ndarray], Measure | None]
    perfect: float = 1.0


def _on_truth(labels: np.ndarray, proba: np.ndarray) -> np.ndarray:
    return proba[np.arange(len(labels)), labels].astype(np.float64)


def _log_loss(labels: np.ndarray, proba: np.ndarray, _: np.ndarray) -> Measure:
    loss = mean_of(-np.log(np.maximum(_on_truth(labels, proba), SMALLEST_PROBABILITY)))
    # It has no ceiling: the extreme is a true class that was given one chance in as many as were scored.
    return replace(loss, bounds=(0.0, np.inf), extremes=(0.0, loss.value + np.log(len(labels) + 1)))


def calibration_error(labels: np.ndarray, proba: np.ndarray, bins: int = 10) -> float:
    """Return the expected gap between the top probability and its accuracy, over bins of equal width."""
    confidence = proba.max(axis=1)
    gaps = (proba.argmax(axis=1) == labels) - confidence
    in_bin = np.minimum(confidence * bins, bins - 1).astype(np.int64)
    return float(np.abs(np.bincount(in_bin, gaps)).sum() / len(labels))


def mean_of(scores: np.ndarray, strata: np.ndarray | None = None) -> Measure:
    """Return the mean of the nodes' scores, in which each of any `strata` counts alike."""
    strata = np.zeros(len(scores), np.int64) if strata is None else np.unique(strata, return_inverse=True)[1]
    sizes = np.bincount(strata)
    means = np.bincount(strata, scores) / sizes
    return Measure(means, sizes, (scores - means[strata]) / (sizes[strata] * len(sizes)))


def _roc_auc(labels: np.ndarray, proba: np.ndarray, _: np.ndarray) -> Measure | None:
    """Follow DeLong: a class's AUC is its nodes' mean placement among the rest, and the reverse."""
    present, labels = np.unique(labels, return_inverse=True)
    if len(present) < 2:
        return None
    placements, as_negative = np.empty(len(labels)), np.zeros(len(labels))
    for code, scores in enumerate(proba.T[present]):
        positive = labels == code
        placements[positive] = _share_below(scores[positive], scores[~positive])
        outranking = _share_below(scores[~positive], scores[positive])
        as_negative[~positive] += (outranking.mean() - outranking) / len(outranking)
    auc = mean_of(placements, labels)
    return replace(auc, influence=auc.influence + as_negative / len(present))


def _share_below(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the share of `others` below each value. A tie counts as half."""
    ordered = np.sort(others)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / (2 * len(others))


# Balanced accuracy, BAE and the one-against-the-rest ROC AUC are means over the classes that occur.
CLASS_METRICS = {
    "accuracy": Metric("accuracy", lambda labels, _, predicted: mean_of(predicted == labels)),
    "balanced_accuracy": Metric(
        "balanced accuracy", lambda labels, _, predicted: mean_of(predicted == labels, labels)
    ),
    "bae": Metric("BAE", lambda labels, proba, _: mean_of(1 - _on_truth(labels, proba), labels), 0.0),
    "log_loss": Metric("log loss", _log_loss, 0.0),
    "roc_auc": Metric("ROC AUC", _roc_auc),
}
