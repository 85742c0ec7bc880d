"""The five metrics, each with what every node contributes to it."""

from dataclasses import dataclass, replace

import numpy as np

METRIC_NAMES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "bae": "BAE",
    "log_loss": "log loss",
    "roc_auc": "ROC AUC",
}
PERFECT = {"accuracy": 1.0, "balanced_accuracy": 1.0, "bae": 0.0, "log_loss": 0.0, "roc_auc": 1.0}
SMALLEST_PROBABILITY = 1e-15  # keeps the log loss of a certain, wrong answer finite


@dataclass(frozen=True)
class Measure:
    """A metric, written as the mean over strata of a mean over each stratum's nodes.

    Attributes:
        means, sizes: each stratum's mean score and number of nodes.
        influence: each node's first-order effect on `value`; the squares sum to its variance.
        ceiling: the highest score that a node can get. The lowest is zero.
    """

    means: np.ndarray
    sizes: np.ndarray
    influence: np.ndarray
    ceiling: float = 1.0

    @property
    def value(self) -> float:
        return float(self.means.mean())


def metrics(
    labels: np.ndarray, proba: np.ndarray, predicted: np.ndarray | None = None
) -> dict[str, float | None]:
    """Score (nodes, classes) probabilities against class codes; None where a metric is undefined.

    `predicted` defaults to the most probable classes. Balanced accuracy, BAE and the one-against-the-rest
    ROC AUC are means over the classes that occur in `labels`.
    """
    found = measures(labels, proba, predicted)
    return {name: found[name].value if name in found else None for name in METRIC_NAMES}


def measures(
    labels: np.ndarray, proba: np.ndarray, predicted: np.ndarray | None = None
) -> dict[str, Measure]:
    """Return those of the `metrics` that are defined, in the form that intervals need."""
    if not len(labels):
        return {}
    right = (proba.argmax(axis=1) if predicted is None else predicted) == labels
    on_truth = proba[np.arange(len(labels)), labels].astype(np.float64)
    present, by_class = np.unique(labels, return_inverse=True)
    together = np.zeros_like(by_class)
    found = {
        "accuracy": _mean(right, together),
        "balanced_accuracy": _mean(right, by_class),
        "bae": _mean(1 - on_truth, by_class),
        "log_loss": _mean(-np.log(np.maximum(on_truth, SMALLEST_PROBABILITY)), together, np.inf),
    }
    if len(present) > 1:
        found["roc_auc"] = _roc_auc(by_class, proba[:, present])
    return found


def calibration_error(labels: np.ndarray, proba: np.ndarray, bins: int = 10) -> float:
    """Return the expected gap between the top probability and its accuracy, over bins of equal width."""
    confidence = proba.max(axis=1)
    gaps = (proba.argmax(axis=1) == labels) - confidence
    in_bin = np.minimum(confidence * bins, bins - 1).astype(np.int64)
    return float(np.abs(np.bincount(in_bin, gaps)).sum() / len(labels))


def _mean(scores: np.ndarray, strata: np.ndarray, ceiling: float = 1.0) -> Measure:
    sizes = np.bincount(strata)
    means = np.bincount(strata, scores) / sizes
    return Measure(means, sizes, (scores - means[strata]) / (sizes[strata] * len(sizes)), ceiling)


def _roc_auc(labels: np.ndarray, proba: np.ndarray) -> Measure:
    """Follow DeLong: a class's AUC is its nodes' mean placement among the rest, and the reverse."""
    placements, as_negative = np.empty(len(labels)), np.zeros(len(labels))
    for code, scores in enumerate(proba.T):
        positive = labels == code
        placements[positive] = _share_below(scores[positive], scores[~positive])
        outranking = _share_below(scores[~positive], scores[positive])
        as_negative[~positive] += (outranking.mean() - outranking) / len(outranking)
    auc = _mean(placements, labels)
    return replace(auc, influence=auc.influence + as_negative / proba.shape[1])


def _share_below(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the share of `others` below each value. A tie counts as half."""
    ordered = np.sort(others)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / (2 * len(others))
