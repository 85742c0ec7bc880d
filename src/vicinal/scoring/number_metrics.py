"""Metrics for numbers."""

from dataclasses import replace

import numpy as np

from vicinal.scoring.metrics import Measure, Metric, mean_of


def _mean_error(errors: np.ndarray, weights: np.ndarray) -> Measure:
    return replace(mean_of(errors, weights), bounds=(0.0, np.inf), extremes=(0.0, float(errors.max())))


def _mae(true: np.ndarray, _: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> Measure:
    return _mean_error(np.abs(true - predicted), weights)


def _rmse(true: np.ndarray, _: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> Measure:
    squares = _mean_error(np.square(true - predicted), weights)
    root = np.sqrt(squares.value)
    slope = 1 / (2 * root) if root else 0.0
    extremes = (root / 2, root + slope * (squares.extremes[1] - squares.value))  # to first order
    return Measure(np.array([root]), squares.sizes, slope * squares.influence, squares.bounds, extremes)


def _r2(true: np.ndarray, _: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> Measure | None:
    errors, spreads = np.square(true - predicted), np.square(true - np.average(true, weights=weights))
    if true.min() == true.max():
        return None
    variance = np.average(spreads, weights=weights)
    unexplained = np.average(errors, weights=weights) / variance
    scores = 1 - unexplained - (errors - unexplained * spreads) / variance  # each node's, to first order
    return replace(mean_of(scores, weights), bounds=(-np.inf, 1.0), extremes=(scores.min(), scores.max()))


NUMBER_METRICS = {
    "r2": Metric("R²", _r2),
    "mae": Metric("MAE", _mae, 0.0),
    "rmse": Metric("RMSE", _rmse, 0.0),
}
