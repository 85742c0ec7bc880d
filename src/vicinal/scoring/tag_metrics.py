"""Metrics for several labels a node. The means are over the tags that some rows have and others lack."""

from collections.abc import Callable

import numpy as np

from vicinal.scoring.metrics import CLASS_METRICS, Measure, Metric, average_precision, mean_over

_OfTag = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], Measure | None]


def _f1(true: np.ndarray, _: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> Measure | None:
    hits, tries = (
        each.reshape(len(true), -1).sum(axis=1) for each in (2 * true * predicted, true + predicted)
    )
    if not (total := weights @ tries):
        return None
    value = weights @ hits / total
    return Measure(np.array([value]), np.array([tries.sum() / 2]), weights * (hits - value * tries) / total)


def _roc_auc(
    true: np.ndarray, scores: np.ndarray, predicted: np.ndarray, weights: np.ndarray
) -> Measure | None:
    return CLASS_METRICS["roc_auc"].measure(true, np.column_stack([-scores, scores]), predicted, weights)


def _mean_over_tags(of_tag: _OfTag) -> _OfTag:
    def measure(
        true: np.ndarray, proba: np.ndarray, predicted: np.ndarray, weights: np.ndarray
    ) -> Measure | None:
        varied = np.flatnonzero(true.min(axis=0) < true.max(axis=0))
        found = (of_tag(true[:, tag], proba[:, tag], predicted[:, tag], weights) for tag in varied)
        return mean_over([part for part in found if part is not None])

    return measure


TAG_METRICS = {
    "average_precision": Metric("average precision", _mean_over_tags(average_precision)),
    "roc_auc": Metric("ROC AUC", _mean_over_tags(_roc_auc)),
    "micro_f1": Metric("micro F1", _f1),
    "macro_f1": Metric("macro F1", _mean_over_tags(_f1)),
}
