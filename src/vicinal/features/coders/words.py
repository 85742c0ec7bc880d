"""Columns of free text and of tags."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from vicinal.features.coders.base import Coder, Column, as_text, column_read, converted
from vicinal.features.coders.categories import MAX_DENSE_CATEGORIES
from vicinal.features.coders.vocabulary import commonest, count_terms
from vicinal.features.coders.weighting import rarity, weigh
from vicinal.features.rows import sample_rows
from vicinal.graph import Graph
from vicinal.graph.store import Stored

STEM_LETTERS = 5
# Scripts that put no space between words are read by characters, and by pairs of them.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Emoji_Presentation}]"
_WORD = rf"[\w--{_UNSPACED}]+|{_UNSPACED}"
_SERIAL = r"^[{(+]?[0-9a-fA-F]+([-:][0-9a-fA-F]+)+[})]?$"  # a UUID, a MAC address, a phone number


def is_text(column: pl.Series) -> bool:
    """Return whether strings are better read by their words than as whole categories."""
    values = column.drop_nulls()
    values = values[sample_rows(len(values), 1_000)]
    distinct = values.unique()
    repeating = len(distinct) <= len(values) / 2
    if (repeating and len(distinct) <= MAX_DENSE_CATEGORIES) or distinct.str.contains(_SERIAL).all():
        return False
    words = pl.concat(_words(as_text(distinct).str.head(200)))["term"]
    length = len(words) / len(distinct)
    recombined = words.n_unique() < len(distinct)
    return length >= 3 or (length > 1.1 and (recombined or not repeating))


@dataclass(frozen=True, eq=False)
class Words(Coder):
    """TF-IDF of the words of a text, or of the items of a list, that at least two rows share.

    Attributes:
        length: about how many terms a row has.
    """

    name: str
    tags: bool
    vocabulary: tuple[str, ...]
    weights: np.ndarray
    length: int

    @classmethod
    def fit(cls, graph: Graph, name: str) -> Self:
        column = graph.attributes[name]
        tags = column.dtype.is_nested()
        values = column.drop_nulls()
        probe = values.gather_every(len(values) // 100 + 1)
        length = len(_terms(probe, tags)) // len(probe) + 1
        values = values[sample_rows(len(values), length // 4)]
        counts, terms = _whole(graph, name, tags) if _is_short(column, length) else _counted(values, tags)
        holders = np.bincount(counts.indices, minlength=len(terms))
        shared = commonest(pl.DataFrame({"term": terms, "count": holders}), len(values))
        if not column.has_nulls():
            shared = shared.filter(pl.col("count") < len(values))
        weights = rarity(shared["count"].to_numpy(), len(values))
        return cls(column.name, tags, tuple(shared["term"]), weights, length)

    @property
    def sparse(self) -> bool:
        return True

    @property
    def cells(self) -> int:
        return self.length

    @property
    def columns(self) -> list[Column]:
        kind, term = ("tags", "item") if self.tags else ("text", "word")
        reason = f"it looks like an identifier: no {term} in it is shared by some rows and not by others"
        return [column_read(self.name, kind, len(self.vocabulary), reason)]

    def encode(self, graph: Graph, rows: slice) -> csr_array:
        column = graph.attributes[self.name]
        if _is_short(column, self.length):
            counts, terms = _whole(graph, self.name, self.tags)
            counts = counts[rows]
        else:
            counts, terms = _counted(column[rows], self.tags)
        counts = counts @ count_terms(terms, np.arange(len(terms)), len(terms), self.vocabulary)
        return weigh(counts.tocsc().tocsr(), self.weights)  # the quickest way to sort each row


def _is_short(column: pl.Series, length: int) -> bool:
    return len(sample_rows(len(column), length // 4)) == len(column)


@Stored
def _whole(graph: Graph, name: str, tags: bool) -> list[Any]:
    """A column that is short enough to learn from in full is counted once, to fit and to encode."""
    return list(_counted(graph.attributes[name], tags))


def _counted(column: pl.Series, tags: bool) -> tuple[csr_array, pl.Series]:
    """Return (rows, terms) counts of all the terms in a column, and those terms."""
    holding, pieces = (None, column) if tags else _pieces(as_text(column))
    terms = _terms(pieces, tags)
    distinct = terms["term"].unique()
    counts = count_terms(terms["term"], terms["row"].to_numpy(), len(pieces), distinct)
    return counts if holding is None else holding @ counts, distinct


def _pieces(text: pl.Series) -> tuple[csr_array | None, pl.Series]:
    """Return (rows, pieces) counts of what lies between spaces, and those pieces.

    Few are distinct, so the slow search for words is done on them. Pairs of characters may span a space, so
    text that has such pairs is returned whole.
    """
    split = text.fill_null("").str.split(" ")
    pieces = split.explode(empty_as_null=False)
    distinct = pieces.unique()
    foreign = distinct.filter(~_is_ascii(distinct))
    if len(foreign) and foreign.str.normalize("NFKC").str.contains(_UNSPACED).any():
        return None, text
    codes = pieces.cast(pl.Enum(distinct)).to_physical().to_numpy().astype(np.int32)
    starts = np.r_[0, split.list.len().to_numpy().cumsum()].astype(np.int32)
    return csr_array((np.ones(len(codes), np.float32), codes, starts), (len(text), len(distinct))), distinct


def _is_ascii(text: pl.Series) -> pl.Series:
    return text.str.contains(r"^[\x00-\x7f]*$")


def _words(text: pl.Series) -> list[pl.DataFrame]:
    """Return each word as a `term`, with its `row`: first for ASCII rows, spared Unicode's slow rules."""
    rows, is_ascii, term = text.to_frame("term").with_row_index("row"), _is_ascii(text), pl.col("term")
    plain = term.str.to_lowercase().str.replace_all("[^a-z0-9_ ]+", " ").str.split(" ")
    parts = [rows.filter(is_ascii).lazy().with_columns(plain)]
    if not is_ascii.all():
        words = term.str.normalize("NFKC").str.to_lowercase().str.extract_all(_WORD)
        parts.append(rows.filter(~is_ascii).lazy().with_columns(words))
    return [part.explode("term", empty_as_null=False).filter(term != "").collect() for part in parts]


def _terms(column: pl.Series, tags: bool) -> pl.DataFrame:
    """Return each `term` of a column, and the `row` that holds it."""
    if tags:
        items = converted(column, pl.List(pl.String), "lists")
        return items.to_frame("term").with_row_index("row").explode("term", empty_as_null=False).drop_nulls()
    words = _words(as_text(column))
    row, term = pl.col("row"), pl.col("term")
    # The first letters of a long word stand for its stem in most languages.
    stems = [
        part.filter(term.str.contains(f"^{letter}+$") & (term.str.len_chars() > STEM_LETTERS)).with_columns(
            term.str.head(STEM_LETTERS)
        )
        for part, letter in zip(words, ("[a-z]", r"[\p{L}\p{M}]"), strict=False)
    ]
    is_unspaced = term.str.contains(f"^{_UNSPACED}")
    adjacent = is_unspaced & is_unspaced.shift(-1) & (row.shift(-1) == row)
    pairs = [
        part.select(row, pl.when(adjacent).then(term + term.shift(-1))).drop_nulls() for part in words[1:]
    ]
    return pl.concat([*words, *stems, *pairs])
