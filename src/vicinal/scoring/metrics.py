"""Metrics, each with what every node contributes to it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

SMALLEST_PROBABILITY = 1e-15  # keeps the log loss of a certain, wrong answer finite


@dataclass(frozen=True)
class Measure:
    """A metric, written as the mean over strata of a mean over each stratum's nodes.

    Attributes:
        means, sizes: each stratum's mean score, and its effective number of nodes (Kish's).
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
    """`measure` takes (labels, proba, predicted, weights), and gives None where the metric is undefined.

    The weights are positive, one a row: a row of weight 2 counts as if it came twice.
    """

    title: str
    measure: Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], Measure | None]
    perfect: float = 1.0


def _on_truth(labels: np.ndarray, proba: np.ndarray) -> np.ndarray:
    return proba[np.arange(len(labels)), labels].astype(np.float64)


def _log_loss(labels: np.ndarray, proba: np.ndarray, _: np.ndarray, weights: np.ndarray) -> Measure:
    loss = mean_of(-np.log(np.maximum(_on_truth(labels, proba), SMALLEST_PROBABILITY)), weights)
    # It has no ceiling: the extreme is a true class that was given one chance in as many as were scored.
    return replace(loss, bounds=(0.0, np.inf), extremes=(0.0, loss.value + np.log(len(labels) + 1)))


def calibration_error(labels: np.ndarray, proba: np.ndarray, bins: int = 10) -> float:
    """Return the expected gap between the top probability and its accuracy, over bins of equal width."""
    confidence = proba.max(axis=1)
    gaps = (proba.argmax(axis=1) == labels) - confidence
    in_bin = np.minimum(confidence * bins, bins - 1).astype(np.int64)
    return float(np.abs(np.bincount(in_bin, gaps)).sum() / len(labels))


def mean_of(scores: np.ndarray, weights: np.ndarray, strata: np.ndarray | None = None) -> Measure:
    """Return the weighted mean of the nodes' scores, in which each of any `strata` counts alike."""
    strata = np.zeros(len(scores), np.int64) if strata is None else np.unique(strata, return_inverse=True)[1]
    totals = np.bincount(strata, weights)
    means, sizes = np.bincount(strata, weights * scores) / totals, totals**2 / np.bincount(strata, weights**2)
    return Measure(means, sizes, weights * (scores - means[strata]) / (totals[strata] * len(totals)))


def _roc_auc(labels: np.ndarray, proba: np.ndarray, _: np.ndarray, weights: np.ndarray) -> Measure | None:
    """Follow DeLong: a class's AUC is its nodes' mean placement among the rest, and the reverse."""
    present, labels = np.unique(labels, return_inverse=True)
    if len(present) < 2:
        return None
    placements, as_negative = np.empty(len(labels)), np.zeros(len(labels))
    for code, scores in enumerate(proba.T[present]):
        own, rest = labels == code, labels != code
        level = np.unique(scores, return_inverse=True)[1]
        placements[own] = _share_below(level, weights * rest)[level[own]]
        outranking = _share_below(level, weights * own)[level[rest]]
        shares = weights[rest] / weights[rest].sum()
        as_negative[rest] -= shares * (outranking - (shares * outranking).sum())
    auc = mean_of(placements, weights, labels)
    return replace(auc, influence=auc.influence + as_negative / len(present))


def _share_below(level: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the share of the weight that lies below each level. Its own counts as half."""
    held = np.bincount(level, weights)
    return (np.cumsum(held) - held / 2) / held.sum()


def average_precision(true: np.ndarray, scores: np.ndarray, _: np.ndarray, weights: np.ndarray) -> Measure:
    """Return the mean, over the flagged rows, of the precision among those that score as high or higher."""
    levels, level = np.unique(-scores, return_inverse=True)
    found, seen = (np.bincount(level, each, len(levels)) for each in (weights * true, weights))
    precision, seen = np.cumsum(found) / np.cumsum(seen), np.cumsum(seen)
    value = found @ precision / found.sum()
    # A row adds its own precision, and enters that of every flagged row at or below it.
    gain, dilution = (np.cumsum((found * each / seen)[::-1])[::-1][level] for each in (1, precision))
    influence = weights * (true * (precision[level] - value + gain) - dilution) / found.sum()
    return Measure(np.array([value]), np.array([true.sum()]), influence)


def class_precision(
    labels: np.ndarray, proba: np.ndarray, _: np.ndarray, weights: np.ndarray, sought: int | None = None
) -> Measure | None:
    """Return the average precision of the `sought` class; with none, the mean over those that occur."""
    present = np.unique(labels)
    codes = [code for code in present if sought in (None, code)] if len(present) > 1 else []
    return mean_over([average_precision(labels == code, proba[:, code], labels, weights) for code in codes])


def mean_over(parts: list[Measure]) -> Measure | None:
    """Return the mean of measures that were taken on the same rows."""
    if not parts:
        return None
    means, sizes = np.array([(part.value, part.sizes.min()) for part in parts]).T
    return Measure(means, sizes, np.mean([part.influence for part in parts], axis=0))


# Balanced accuracy, BAE and the one-against-the-rest ROC AUC are means over the classes that occur.
CLASS_METRICS = {
    "accuracy": Metric("accuracy", lambda true, _, predicted, weights: mean_of(predicted == true, weights)),
    "balanced_accuracy": Metric(
        "balanced accuracy", lambda true, _, predicted, weights: mean_of(predicted == true, weights, true)
    ),
    "bae": Metric(
        "BAE", lambda true, proba, _, weights: mean_of(1 - _on_truth(true, proba), weights, true), 0.0
    ),
    "log_loss": Metric("log loss", _log_loss, 0.0),
    "roc_auc": Metric("ROC AUC", _roc_auc),
    "average_precision": Metric("average precision", class_precision),
}
