"""Calibrating and blending several models' predictions, in one pool of their scores."""

from dataclasses import dataclass, replace

import numpy as np

from vicinal.scoring.losses import LOGISTIC, Loss
from vicinal.scoring.splitters import Splitter

_FLOOR = 1e-4  # no single model may rule a class out
_MOST_ROWS = 50_000  # a handful of weights needs no more
# Gaussian priors, as precisions.
_TEMPERATURE_PRIOR, _OFFSET_PRIOR, _WEIGHT_PRIOR, _SLOPE_PRIOR = 1.0, 1.0, 30.0, 10.0


def evidence(loss: Loss, proba: np.ndarray) -> np.ndarray:
    """Return the scores that a pool reads: for classes, log-probabilities."""
    return loss.scores(proba, _FLOOR).astype(np.float32)


@dataclass(frozen=True)
class Pool:
    """Each output's score is its slope times the sum over models of weight * evidence, plus its offset.

    Attributes:
        shares: each model's part in the blend once calibrated; they sum to one.
        slopes: they differ only where each output is a question of its own, as a tag is.
    """

    weights: np.ndarray
    offsets: np.ndarray
    shares: np.ndarray
    slopes: np.ndarray | float = 1.0

    def scores(self, evidences: np.ndarray) -> np.ndarray:
        """Return (rows, outputs) for (models, rows, outputs) of evidence."""
        return self.slopes * np.tensordot(self.weights, evidences, 1) + self.offsets

    def mixed(self, other: "Pool", share: float) -> "Pool":
        """Return a pool that is this `share` of the way to the other."""
        weights, offsets, slopes = (
            own + share * (others - own) for own, others in zip(self._terms(), other._terms(), strict=True)
        )
        return Pool(weights, offsets, self.shares, slopes)

    def _terms(self) -> tuple[np.ndarray, ...]:
        return self.weights, self.offsets, np.asarray(self.slopes)


def even_pool(models: int, outputs: int) -> Pool:
    shares = np.full(models, 1 / models)
    return Pool(shares, np.zeros(outputs), shares)


def fit_pool(
    loss: Loss, evidences: np.ndarray, targets: np.ndarray, counts: np.ndarray | None = None
) -> Pool:
    """Calibrate each model by a temperature and offsets; then weigh them, shrinking toward even weights.

    `counts` weigh the rows. Uneven ones add up to their effective number, so the priors count for more.
    """
    counts = np.ones(len(targets)) if counts is None else counts
    pool = _shared_pool(loss, evidences, targets, counts)
    return _with_slopes(pool, pool.scores(evidences), targets, counts) if loss is LOGISTIC else pool


def _shared_pool(loss: Loss, evidences: np.ndarray, targets: np.ndarray, counts: np.ndarray) -> Pool:
    counts = counts * counts.sum() / (counts @ counts)
    if len(targets) > _MOST_ROWS:
        rows = Splitter.of_rows(np.zeros(len(targets))).split(
            _MOST_ROWS / len(targets), np.random.default_rng(0)
        )[1]
        evidences, targets, counts = evidences[:, rows], targets[rows], counts[rows]
    singles = [_fit(loss, single[None], targets, counts, _TEMPERATURE_PRIOR) for single in evidences]
    scales, offsets = (np.array(part) for part in zip(*singles, strict=True))
    if len(singles) == 1:
        return Pool(scales[0], offsets[0], np.ones(1))
    calibrated = evidences * scales[:, :, None] + offsets[:, None]
    weights, offset = _fit(loss, calibrated, targets, counts, _WEIGHT_PRIOR)
    parts = weights * (scales[:, 0] > 0)
    return Pool(weights * scales[:, 0], weights @ offsets + offset, parts / (parts.sum() or 1))


def _with_slopes(pool: Pool, scores: np.ndarray, targets: np.ndarray, counts: np.ndarray) -> Pool:
    """Recalibrate each output alone. The priors hold one with few positives near the shared calibration."""
    middles, counts = scores.mean(axis=0), counts * counts.sum() / (counts @ counts)
    terms = np.stack([(scores - middles).T, np.ones(scores.shape[::-1])], axis=1)  # (outputs, 2, rows)
    changes, precisions = np.zeros((len(terms), 2, 1)), np.diag([_SLOPE_PRIOR, _OFFSET_PRIOR])
    for _ in range(4):
        proba = LOGISTIC.link(scores.T + (changes * terms).sum(axis=1))
        gradients = terms @ ((proba - targets.T) * counts)[:, :, None] + precisions @ changes
        hessians = (terms * (proba * (1 - proba) * counts)[:, None]) @ terms.transpose(0, 2, 1) + precisions
        changes -= np.linalg.solve(hessians, gradients).clip(-0.5, 0.5)
    slopes = np.maximum(1 + changes[:, 0, 0], 0.1)
    return replace(
        pool, slopes=slopes, offsets=slopes * (pool.offsets - middles) + middles + changes[:, 1, 0]
    )


def cross_pooled(
    loss: Loss, evidences: np.ndarray, targets: np.ndarray, parts: list[np.ndarray], counts: np.ndarray
) -> np.ndarray:
    """Return the predictions for each of these `parts` of the rows, from a pool fitted on the rest."""
    scores = np.empty(evidences.shape[1:])
    levels, middle = np.empty_like(scores), evidences.mean(axis=1, keepdims=True)
    for rows in parts:
        rest = np.delete(np.arange(len(targets)), rows)
        pool = _shared_pool(loss, evidences[:, rest], targets[rest], counts[rest])
        scores[rows], levels[rows] = pool.scores(evidences[:, rows]), pool.scores(middle)
    if loss is LOGISTIC:
        # A part that holds more of a rare tag leaves less to the rest, whose pool would then rank it lower.
        # So each tag is calibrated once, on all the parts, which cannot change its ranking.
        scores += levels.mean(axis=0) - levels
        scores = _with_slopes(even_pool(1, targets.shape[1]), scores, targets, counts).scores(scores[None])
    return loss.link(scores)


def _fit(
    loss: Loss, evidences: np.ndarray, targets: np.ndarray, counts: np.ndarray, precision: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the most probable non-negative weights, and offsets, by projected Newton steps."""
    models, rows, outputs = evidences.shape
    # Column by column in memory: NumPy reduces a few long columns many times faster than many short rows.
    flat = np.ascontiguousarray(evidences.transpose(0, 2, 1), np.float64).reshape(models, -1)
    inputs, targets = flat.reshape(models, outputs, rows).transpose(0, 2, 1), np.asfortranarray(targets)
    centre = np.r_[np.full(models, 1 / models), np.zeros(outputs)]
    precisions = np.r_[np.full(models, precision), np.full(outputs, _OFFSET_PRIOR)]
    lowest = np.r_[np.zeros(models), np.full(outputs, -np.inf)]

    def evaluate(point: np.ndarray) -> tuple[float, np.ndarray]:
        cells, proba = loss.each((point[:models] @ flat).reshape(outputs, rows).T + point[models:], targets)
        return counts @ cells.sum(axis=1) + precisions @ (point - centre) ** 2 / 2, proba

    point = centre
    total, proba = evaluate(point)
    for _ in range(30):
        curved, errors = (
            loss.curved(proba, inputs).transpose(0, 2, 1) * counts,
            (proba - targets) * counts[:, None],
        )
        gradient = np.r_[flat @ errors.T.ravel(), errors.sum(axis=0)] + precisions * (point - centre)
        cross, hessian = curved.sum(axis=2), np.diag(precisions)
        hessian += np.block(
            [[curved.reshape(models, -1) @ flat.T, cross], [cross.T, loss.hessian(proba, counts)]]
        )
        free, step = (point > lowest + 1e-6) | (gradient < 0), np.zeros_like(point)
        step[free] = np.linalg.solve(hessian[np.ix_(free, free)], gradient[free])
        for size in 0.5 ** np.arange(20):
            moved = np.maximum(point - size * step, lowest)
            moved_total, proba = evaluate(moved)
            if moved_total <= total:
                break
        gain, point, total = total - moved_total, moved, moved_total
        if gain < 1e-3:
            break
    return point[:models], point[models:]
