"""Counts of words, or of anything like them, to TF-IDF rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

BAG_MIN_COLUMNS = 100
_BAG_MAX_DENSITY = 0.25
_WORD_MAX_DENSITY = 0.75
_WORD_SCALE_RANGE = 30  # how far a word's usual count may lie from that of the median word
_LARGEST = 1e30


@dataclass(frozen=True, eq=False)
class Weighting:
    """Weighs a count c of a word by log(1 + c / usual) * rarity, and scales each row to unit length."""

    usual: np.ndarray
    rarity: np.ndarray

    @classmethod
    def fit(cls, counts: csr_array) -> Self:
        holders, usual = _holders_and_usual(counts)
        return cls(usual, rarity(holders, counts.shape[0]))

    def __call__(self, counts: csr_array) -> csr_array:
        values, words = _finite(counts.data), counts.indices
        weights = np.copysign(np.log1p(np.abs(values) / self.usual[words]), values) * self.rarity[words]
        rows = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
        lengths = np.sqrt(np.bincount(rows, weights**2))[rows]
        np.divide(weights, lengths, out=weights, where=lengths > 0)
        weighted = csr_array((weights, words, counts.indptr), shape=counts.shape, dtype=np.float32, copy=True)
        weighted.eliminate_zeros()
        return weighted


def rarity(holders: np.ndarray, n_rows: int) -> np.ndarray:
    """Return the smoothed inverse document frequency of words that so many of `n_rows` rows hold."""
    return 1 + np.log((1 + n_rows) / (1 + holders))


def bag_columns(sample: np.ndarray) -> np.ndarray:
    """Return which columns form a bag of words: many, mostly zero, never negative, and on one scale."""
    none = np.zeros(sample.shape[1], bool)
    density = (sample > 0).mean(axis=0)
    chosen = (density < _WORD_MAX_DENSITY) & ~(sample < 0).any(axis=0) & (sample == 0).any(axis=0)
    if (chosen & (density > 0)).sum() < BAG_MIN_COLUMNS:
        return none
    _, usual = _holders_and_usual(csr_array(sample))
    chosen &= np.abs(np.log(usual / np.median(usual[chosen]))) < np.log(_WORD_SCALE_RANGE)
    return chosen if chosen.sum() >= BAG_MIN_COLUMNS and density[chosen].mean() < _BAG_MAX_DENSITY else none


def _holders_and_usual(counts: csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each column, how many rows hold it, and the geometric mean of their values."""
    sizes = np.abs(_finite(counts.data))
    words, logs = counts.indices[sizes > 0], np.log(sizes[sizes > 0])
    holders = np.bincount(words, minlength=counts.shape[1])
    means = np.bincount(words, logs, counts.shape[1]) / np.maximum(holders, 1)
    return holders, np.exp(np.where(holders > 0, means, logs.mean() if len(logs) else 0))


def _finite(values: np.ndarray) -> np.ndarray:
    return np.nan_to_num(values.astype(np.float64), copy=False).clip(-_LARGEST, _LARGEST)
