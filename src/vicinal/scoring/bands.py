"""Conformal intervals for numbers, each as wide as its node's expected error (Papadopoulos et al. 2002)."""

from dataclasses import dataclass

import numpy as np

from vicinal.scoring.conformal import labels_needed
from vicinal.scoring.splitters import Splitter

_PENALTY = 20.0  # on standardised clues, in held-out nodes


@dataclass(frozen=True)
class Band:
    """A node's margin is exp(slopes . clues + level), with each clue held to the range that was fitted."""

    coverage: float
    slopes: np.ndarray
    level: float
    ranges: np.ndarray

    def margins(self, clues: np.ndarray) -> np.ndarray:
        return np.exp(clues.clip(*self.ranges) @ self.slopes + self.level)


def fit_band(clues: np.ndarray, errors: np.ndarray, coverage: float) -> Band | None:
    """Return margins that hold this share of new errors, if there are enough held-out ones to tell.

    Each error is ranked against the size that a fit without it expects, so new ones rank alike.
    """
    if len(errors) < max(labels_needed(coverage), 10):
        return None
    sizes = np.abs(errors) + 1e-3 * np.abs(errors).mean() + 1e-12
    ratios = np.empty(len(sizes))
    for rows in Splitter.of_rows(np.zeros(len(sizes))).parts(5, np.random.default_rng(0)):
        band = _expected_sizes(np.delete(clues, rows, axis=0), np.delete(sizes, rows), coverage)
        ratios[rows] = sizes[rows] / band.margins(clues[rows])
    rank = min(int(np.ceil((len(ratios) + 1) * coverage - 1e-9)), len(ratios))
    return _expected_sizes(clues, sizes, coverage, factor=np.sort(ratios)[rank - 1])


def _expected_sizes(clues: np.ndarray, sizes: np.ndarray, coverage: float, factor: float = 1.0) -> Band:
    """Fit a gamma regression with a log link. Its expected Hessian is constant, so it is inverted once."""
    means, spreads = clues.mean(axis=0), clues.std(axis=0) + 1e-6
    terms = np.column_stack([(clues - means) / spreads, np.ones(len(clues))])
    penalties, fit = (
        np.r_[np.full(len(means), _PENALTY), 0],
        np.r_[np.zeros(len(means)), np.log(sizes.mean())],
    )
    inverse = np.linalg.inv(terms.T @ terms + np.diag(penalties))
    for _ in range(30):
        fit += (inverse @ (terms.T @ (sizes / np.exp(terms @ fit) - 1) - penalties * fit)).clip(-0.3, 0.3) / 2
    slopes = fit[:-1] / spreads
    level = fit[-1] - means @ slopes + np.log(factor)
    return Band(coverage, slopes, float(level), np.array([clues.min(axis=0), clues.max(axis=0)]))
