"""The terms that get a feature each: categories, words or tags."""

import numpy as np
import polars as pl
from scipy.sparse import csr_array

MAX_VOCABULARY = 20_000
_MIN_SHARING = 0.01  # shared terms a row, below which the few repeats are taken for chance


def shared_terms(terms: pl.Series, n_rows: int) -> pl.DataFrame:
    """Return, in order, each commonest `term` that occurs at least twice, and its `count`."""
    return commonest(terms.alias("term").value_counts(), n_rows)


def commonest(counts: pl.DataFrame, n_rows: int) -> pl.DataFrame:
    """Do as `shared_terms` does, given each `term` with its `count`."""
    shared = counts.filter(pl.col("count") > 1)
    size = MAX_VOCABULARY if shared["count"].sum() >= _MIN_SHARING * n_rows else 0
    return shared.sort("count", "term", descending=[True, False]).head(size).sort("term")


def count_terms(
    terms: pl.Series, rows: np.ndarray, n_rows: int, vocabulary: tuple[str, ...] | pl.Series
) -> csr_array:
    """Return (n_rows, vocabulary) float32 counts, given each term and the row that holds it."""
    codes = terms.cast(pl.Enum(vocabulary), strict=False).to_physical().cast(pl.Int32)
    seen = codes.is_not_null().to_numpy()
    places = rows[seen].astype(np.int32), codes.drop_nulls().to_numpy()
    return csr_array((np.ones(seen.sum(), np.float32), places), shape=(n_rows, len(vocabulary)))
