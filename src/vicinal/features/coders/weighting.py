"""Counts of words, or of anything like them, to TF-IDF rows."""

import numpy as np
from scipy.sparse import csr_array

BAG_MIN_COLUMNS = 100
_BAG_MAX_DENSITY = 0.25
_WORD_MAX_DENSITY = 0.75
_WORD_SCALE_RANGE = 30  # how far a word's usual count may lie from that of the median word, as a factor
_LARGEST = 1e30


def weigh(counts: csr_array, weights: np.ndarray) -> csr_array:
    """Return the square root of each count times its column's weight, in float32 rows of unit length."""
    values = np.nan_to_num(counts.data.astype(np.float64), copy=False).clip(-_LARGEST, _LARGEST)
    values = np.copysign(np.sqrt(np.abs(values)), values) * weights[counts.indices]
    rows = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
    lengths = np.sqrt(np.bincount(rows, values**2))[rows]
    np.divide(values, lengths, out=values, where=lengths > 0)
    weighted = csr_array((values, counts.indices, counts.indptr), counts.shape, np.float32, copy=True)
    weighted.eliminate_zeros()
    return weighted


def rarity(holders: np.ndarray, n_rows: int) -> np.ndarray:
    """Return the smoothed inverse document frequency of words that so many of `n_rows` rows hold."""
    return 1 + np.log((1 + n_rows) / (1 + holders))


def word_weights(counts: csr_array) -> np.ndarray:
    """Return each column's rarity; or ones if the counts are not whole, and so are weighted already."""
    if (counts.data > np.floor(counts.data)).any():
        return np.ones(counts.shape[1])
    holders = np.bincount(counts.indices[np.abs(counts.data) > 0], minlength=counts.shape[1])
    return rarity(holders, counts.shape[0])


def bag_columns(sample: np.ndarray) -> np.ndarray:
    """Return which columns form a bag of words: many, mostly zero, never negative, and on one scale."""
    positive = sample > 0
    holders, zeros = positive.sum(axis=0), (sample == 0).sum(axis=0)
    density = holders / np.maximum(holders + zeros, 1)
    chosen = (density < _WORD_MAX_DENSITY) & (zeros > 0) & ~(sample < 0).any(axis=0)
    if (used := chosen & (holders > 0)).sum() >= BAG_MIN_COLUMNS:
        with np.errstate(all="ignore"):  # a column of zeros has no usual count, and stays chosen
            usual = sample.sum(axis=0, where=positive) / holders
            chosen &= ~(np.abs(np.log(usual / np.median(usual[used]))) > np.log(_WORD_SCALE_RANGE))
        if chosen.sum() >= BAG_MIN_COLUMNS and density[chosen].mean() < _BAG_MAX_DENSITY:
            return chosen
    return np.zeros_like(chosen)
