"""What is asked about each row, and the form in which possible reasons are offered."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
from scipy.sparse import csr_array

from vicinal.kernels.products import Matrix


@dataclass(frozen=True)
class Question:
    """Why is each node's score for its output so high, or with a sign of -1, so low?"""

    nodes: np.ndarray
    outputs: np.ndarray
    signs: np.ndarray

    def __len__(self) -> int:
        return len(self.nodes)

    def of(self, rows: np.ndarray | slice) -> "Question":
        return Question(self.nodes[rows], self.outputs[rows], self.signs[rows])

    def aim(self, row: int) -> tuple[int, int]:
        return int(self.outputs[row]), int(self.signs[row])

    def picked(self, scores: np.ndarray) -> np.ndarray:
        """Return the score in question, from (rows, outputs) of them."""
        return scores[np.arange(len(self)), self.outputs] * self.signs

    def weighed(self, entries: csr_array, scores: np.ndarray) -> csr_array:
        """Multiply (rows, things) `entries` by the scores in question, from (things, outputs) of them."""
        rows = rows_of(entries)
        factors = scores[entries.indices, self.outputs[rows]] * self.signs[rows]
        return csr_array((entries.data * factors, entries.indices, entries.indptr), entries.shape)


@dataclass(frozen=True)
class Clues:
    """A possible reason for each row of a question.

    Attributes:
        guesses: what each is thought to add to the score; no more than zero where a row has none.
        say: puts a row's into words.
        form, taken: how it is taken away, with a row for each row. "ties" has the neighbours to cut off, and
            "words" the sparse features to delete. "donors" has, at each dense feature to replace, one more
            than the node whose value it gets.
        discount: the share of its measured effect that counts.
    """

    guesses: np.ndarray
    say: Callable[[int], str]
    form: Literal["ties", "words", "donors"]
    taken: csr_array
    discount: np.ndarray | float = 1.0


class Source(Protocol):
    """One kind of evidence."""

    def inputs(self, nodes: np.ndarray) -> list[Sequence[Matrix]]:
        """Return its blocks of a `Design`, from which a regression can imitate the model."""

    def clues(self, question: Question, weights: np.ndarray) -> Iterator[Clues]:
        """Yield possible reasons, given that regression's (inputs, outputs) weights."""


def rows_of(entries: csr_array) -> np.ndarray:
    return np.repeat(np.arange(entries.shape[0]), np.diff(entries.indptr))


def span_of(entries: csr_array, row: int | np.integer) -> slice:
    return slice(entries.indptr[row], entries.indptr[row + 1])


def only(entries: csr_array, kept: np.ndarray) -> csr_array:
    """Return the stored entries that are flagged."""
    starts = np.r_[0, np.cumsum(kept)][entries.indptr].astype(entries.indptr.dtype)
    return csr_array((entries.data[kept], entries.indices[kept], starts), entries.shape)


def strongest(entries: csr_array, share: float = 0.0, most: np.ndarray | float = np.inf) -> csr_array:
    """Keep each row's `most` largest positive entries, and of those, the ones with a `share` of the first."""
    entries = only(entries, entries.data > 0)
    rows = rows_of(entries)
    order, starts = np.lexsort((-entries.data, rows)), entries.indptr[rows]
    ranks = np.argsort(order) - starts
    limits = np.broadcast_to(most, entries.shape[0])[rows]
    return only(entries, (ranks < limits) & (entries.data >= share * entries.data[order[starts]]))


def ranked(entries: csr_array, row: int) -> np.ndarray:
    """Return the columns of a row's entries, the largest first."""
    span = span_of(entries, row)
    return entries.indices[span][np.argsort(-entries.data[span], kind="stable")]
