"""Columns of categories, free text and tags."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from vicinal.features.coder import CONSTANT, FLAG_WORDS, IDENTIFIER, Coder, Column, converted, describe
from vicinal.features.rows import sample_rows
from vicinal.features.weighting import Weighting, rarity
from vicinal.graph import Graph

MAX_VOCABULARY = 50_000
_MAX_DENSE_CATEGORIES = 32
_MIN_COVERAGE = 0.01  # the share of a column's values that must have something in common with another
_GAP = ""

# Scripts that put no space between words are read a character at a time.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Emoji_Presentation}"
_WORD = rf"[\w--[{_UNSPACED}]]+|[{_UNSPACED}]"
_SERIAL = r"^[{(+]?[0-9a-fA-F]+([-:][0-9a-fA-F]+)+[})]?$"  # a UUID, a MAC address, a phone number


def fit_strings(column: pl.Series) -> Coder:
    """Return the coder for a column of text: as words if its values are made of shared parts."""
    values = column.drop_nulls()
    distinct = values[sample_rows(len(values), 1_000)].unique()
    sampled = min(len(values), len(sample_rows(len(values), 1_000)))
    if len(distinct) <= min(_MAX_DENSE_CATEGORIES, sampled / 2) or distinct.str.contains(_SERIAL).all():
        return Categories.fit(column)
    words = _words(distinct)
    length = words.list.len().to_numpy().mean()
    combined = words.explode().n_unique() < len(distinct)
    if length >= 3 or (length > 1.1 and (combined or len(distinct) > sampled / 2)):
        return Words.fit(column)
    return Categories.fit(column)


@dataclass(frozen=True, eq=False)
class Categories(Coder):
    """An indicator for each value that repeats. A gap is a value; a rare or unseen one gives zeros."""

    name: str
    values: tuple[str, ...]
    reason: str

    @classmethod
    def fit(cls, column: pl.Series) -> Self:
        counts = _tally(_names(column).fill_null(_GAP))
        repeated = counts.filter(pl.col("count") > 1).head(MAX_VOCABULARY)
        if repeated.filter(pl.col("value") != _GAP)["count"].sum() < _MIN_COVERAGE * column.count():
            repeated = repeated.filter(pl.col("value") == _GAP)
        if len(counts) == 1:
            return cls(column.name, (), CONSTANT)
        return cls(column.name, tuple(repeated["value"].sort()), IDENTIFIER)

    @property
    def sparse(self) -> bool:
        return len(self.values) > _MAX_DENSE_CATEGORIES

    @property
    def columns(self) -> list[Column]:
        return [describe(self.name, "category", len(self.values), self.reason)]

    def encode(self, graph: Graph, rows: slice) -> np.ndarray | csr_array:
        column = graph.attributes[self.name][rows]
        names = self._respelled(column) if column.dtype.is_numeric() or column.dtype == pl.Boolean else column
        indicators = _counts(_names(names).fill_null(_GAP), np.arange(len(column)), len(column), self.values)
        return indicators if self.sparse else indicators.toarray()

    def _respelled(self, column: pl.Series) -> pl.Series:
        """Return the spellings of categories, such as 1.50 or TRUE, that were read as numbers or flags."""
        spellings = pl.Series(self.values, dtype=pl.String)
        if column.dtype == pl.Boolean:
            meanings = spellings.str.to_lowercase().replace_strict(FLAG_WORDS, default=None)
        else:
            meanings = spellings
        dtype = pl.Int128 if column.dtype.is_integer() else pl.Float64
        meanings = meanings.cast(dtype, strict=False)
        usable = meanings.is_not_null() & meanings.is_first_distinct()
        return column.cast(dtype).replace_strict(
            meanings.filter(usable), spellings.filter(usable), default=column.cast(pl.String)
        )


@dataclass(frozen=True, eq=False)
class Words(Coder):
    """TF-IDF of the words of a text, or of the items of a list, that at least two rows share."""

    name: str
    tags: bool
    vocabulary: tuple[str, ...]
    rarity: np.ndarray

    @classmethod
    def fit(cls, column: pl.Series) -> Self:
        tags = column.dtype.is_nested()
        values = column.drop_nulls()
        values = values[sample_rows(len(values), 1)]
        terms = _terms(values, tags)
        counts = _tally(terms.list.unique().explode().drop_nulls())
        # A word in every row tells nothing, unless some rows are empty.
        shared = counts.filter(pl.col("count").is_between(2, len(values) - (not column.has_nulls())))
        kept = shared.head(MAX_VOCABULARY if shared["count"].sum() >= _MIN_COVERAGE * len(values) else 0)
        kept = kept.sort("value")
        return cls(column.name, tags, tuple(kept["value"]), rarity(kept["count"].to_numpy(), len(values)))

    @property
    def sparse(self) -> bool:
        return True

    @property
    def columns(self) -> list[Column]:
        reason = f"no {'item' if self.tags else 'word'} in it sets a group of rows apart"
        return [describe(self.name, "tags" if self.tags else "text", len(self.vocabulary), reason)]

    def encode(self, graph: Graph, rows: slice) -> csr_array:
        terms = _terms(graph.attributes[self.name][rows], self.tags)
        lengths = terms.list.len().fill_null(0).to_numpy()
        holders = np.repeat(np.arange(len(terms)), lengths)
        counts = _counts(terms.filter(lengths > 0).explode(), holders, len(terms), self.vocabulary)
        return Weighting(np.ones(len(self.rarity)), self.rarity)(counts)


def as_text(column: pl.Series) -> pl.Series:
    return converted(column, pl.String, "text")


def _names(column: pl.Series) -> pl.Series:
    return as_text(column).str.strip_chars()


def _words(column: pl.Series) -> pl.Series:
    return as_text(column).str.normalize("NFKC").str.to_lowercase().str.extract_all(_WORD)


def _terms(column: pl.Series, tags: bool) -> pl.Series:
    """Return a list of strings a row."""
    return converted(column, pl.List(pl.String), "lists") if tags else _words(column)


def _tally(values: pl.Series) -> pl.DataFrame:
    """Return each `value` and its `count`, commonest first, in an order that ties cannot change."""
    return values.alias("value").value_counts().sort("count", "value", descending=[True, False])


def _counts(terms: pl.Series, holders: np.ndarray, n_rows: int, vocabulary: tuple[str, ...]) -> csr_array:
    """Return (rows, vocabulary) counts, given each term and the row that holds it."""
    codes = (
        terms.cast(pl.Enum(vocabulary), strict=False).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    )
    seen = codes >= 0
    entries = np.ones(seen.sum(), np.float32), (holders[seen].astype(np.int32), codes[seen])
    return csr_array(entries, shape=(n_rows, len(vocabulary)))
