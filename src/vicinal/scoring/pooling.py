"""Calibrating and blending several models' probabilities, in one log-linear pool."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from vicinal.scoring.splits import deal

_FLOOR = 1e-4  # no single model may rule a class out
_MOST_ROWS = 50_000  # a handful of weights needs no more
# Gaussian priors, as precisions.
_TEMPERATURE_PRIOR, _OFFSET_PRIOR, _WEIGHT_PRIOR = 1.0, 1.0, 30.0


def evidence(proba: np.ndarray) -> np.ndarray:
    """Return the log-probabilities that a pool reads."""
    return np.log(proba + _FLOOR / proba.shape[1], dtype=np.float32)


@dataclass(frozen=True)
class Pool:
    """P = softmax(sum over models of weight * evidence, plus an offset for each class).

    Attributes:
        shares: each model's part in the blend once calibrated; they sum to one.
    """

    weights: np.ndarray
    offsets: np.ndarray
    shares: np.ndarray

    def proba(self, evidences: np.ndarray) -> np.ndarray:
        """Return (rows, classes) for (models, rows, classes) of evidence."""
        return softmax(np.tensordot(self.weights, evidences, 1) + self.offsets, axis=1)


def even_pool(models: int, classes: int) -> Pool:
    shares = np.full(models, 1 / models)
    return Pool(shares, np.zeros(classes), shares)


def fit_pool(evidences: np.ndarray, labels: np.ndarray) -> Pool:
    """Calibrate each model by a temperature and offsets; then weigh them, shrinking toward even weights."""
    if len(labels) > _MOST_ROWS:
        rows = np.random.default_rng(0).choice(len(labels), _MOST_ROWS, replace=False)
        evidences, labels = evidences[:, rows], labels[rows]
    singles = [_fit(single[None], labels, _TEMPERATURE_PRIOR) for single in evidences]
    scales, offsets = (np.array(part) for part in zip(*singles, strict=True))
    if len(singles) == 1:
        return Pool(scales[0], offsets[0], np.ones(1))
    weights, offset = _fit(evidences * scales[:, :, None] + offsets[:, None], labels, _WEIGHT_PRIOR)
    parts = weights * (scales[:, 0] > 0)
    return Pool(weights * scales[:, 0], weights @ offsets + offset, parts / (parts.sum() or 1))


def cross_pooled(evidences: np.ndarray, labels: np.ndarray, parts: int = 5) -> np.ndarray:
    """Return each row's probabilities from a pool that was fitted without that row."""
    numbers = deal(labels, parts, np.random.default_rng(0))
    proba = np.empty(evidences.shape[1:])
    for number in np.unique(numbers):
        inside = numbers == number
        proba[inside] = fit_pool(evidences[:, ~inside], labels[~inside]).proba(evidences[:, inside])
    return proba


def _fit(evidences: np.ndarray, labels: np.ndarray, precision: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the most probable non-negative weights, and offsets, by projected Newton steps."""
    models, rows, classes = evidences.shape
    # Classes first: NumPy reduces a few long rows many times faster than many short ones.
    inputs = np.ascontiguousarray(evidences.transpose(0, 2, 1), np.float64)
    truth = np.arange(classes)[:, None] == labels
    centre = np.r_[np.full(models, 1 / models), np.zeros(classes)]
    precisions = np.r_[np.full(models, precision), np.full(classes, _OFFSET_PRIOR)]
    lowest = np.r_[np.zeros(models), np.full(classes, -np.inf)]

    def evaluate(point: np.ndarray) -> tuple[float, np.ndarray]:
        logits = (point[:models] @ inputs.reshape(models, -1)).reshape(classes, rows) + point[models:, None]
        logits -= logits.max(axis=0)
        odds = np.exp(logits)
        sums = odds.sum(axis=0)
        penalty = precisions @ (point - centre) ** 2 / 2
        return np.log(sums).sum() - logits[labels, np.arange(rows)].sum() + penalty, odds / sums

    point = centre
    loss, proba = evaluate(point)
    for _ in range(30):
        centred = inputs - np.einsum("mcr,cr->mr", inputs, proba)[:, None]
        flat, weighted, errors = centred.reshape(models, -1), centred * proba, proba - truth
        gradient = np.r_[flat @ errors.ravel(), errors.sum(axis=1)] + precisions * (point - centre)
        cross = weighted.sum(axis=2)
        hessian = np.diag(precisions) + np.block(
            [
                [weighted.reshape(models, -1) @ flat.T, cross],
                [cross.T, np.diag(proba.sum(axis=1)) - proba @ proba.T],
            ]
        )
        free, step = (point > lowest + 1e-6) | (gradient < 0), np.zeros_like(point)
        step[free] = np.linalg.solve(hessian[np.ix_(free, free)], gradient[free])
        for size in 0.5 ** np.arange(20):
            moved = np.maximum(point - size * step, lowest)
            moved_loss, proba = evaluate(moved)
            if moved_loss <= loss:
                break
        gain, point, loss = loss - moved_loss, moved, moved_loss
        if gain < 1e-3:
            break
    return point[:models], point[models:]
