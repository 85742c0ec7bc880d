"""The matrix of attributes that a graph built from arrays brings."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array, issparse

from vicinal.errors import InputError
from vicinal.features.coders.base import CONSTANT, Coder, Column, column_read
from vicinal.features.coders.scaling import LIMIT, Scaling
from vicinal.features.coders.weighting import BAG_MIN_COLUMNS, bag_columns, weigh, word_weights
from vicinal.features.rows import row_chunks, sample_rows
from vicinal.graph import Graph

NAME = "features"
_MIN_SPREAD = 0.25  # the least standard deviation of a column that is scaled well


@dataclass(frozen=True, eq=False)
class ReadyMade(Coder):
    """A matrix, which is a bag of words if it is wide and mostly zero, and else a table of numbers."""

    size: int
    method: Scaling | np.ndarray  # how numbers are scaled, or the weight of each word
    as_given: bool = False  # it is scaled well already

    @classmethod
    def fit(cls, matrix: np.ndarray | csr_array) -> Self:
        n_rows, size = matrix.shape
        if issparse(matrix) and size >= BAG_MIN_COLUMNS:
            return cls(size, word_weights(csr_array(matrix[sample_rows(n_rows, 1)])))
        sample = _dense(matrix[sample_rows(n_rows, size)])
        if bag_columns(sample).mean() > 0.9:
            return cls(size, word_weights(csr_array(sample)))
        if _in_range(sample) and (sample.std(axis=0) > _MIN_SPREAD).all():
            return cls(size, Scaling.identity(sample.mean(axis=0, dtype=np.float64)), as_given=True)
        return cls(size, Scaling.fit(sample))

    @property
    def sparse(self) -> bool:
        return not isinstance(self.method, Scaling)

    @property
    def cells(self) -> int:
        return self.size

    @property
    def columns(self) -> list[Column]:
        if isinstance(self.method, Scaling):
            return [column_read(NAME, "numbers", len(self.method.origins), CONSTANT)]
        return [Column(NAME, "word counts", self.size, None)]

    def encode(self, graph: Graph, rows: slice) -> np.ndarray | csr_array:
        block = self._matrix(graph)[rows]
        if isinstance(self.method, Scaling):
            return self.method(_dense(block))
        return weigh(csr_array(block), self.method)

    def uncopied(self, graph: Graph) -> np.ndarray | None:
        """Return the graph's own matrix if encoding would only copy it. It may be mapped from a file."""
        matrix = self._matrix(graph)
        fits = (
            self.as_given
            and not issparse(matrix)
            and matrix.dtype == np.float32
            and matrix.flags.c_contiguous
        )
        return matrix if fits and all(_in_range(matrix[rows]) for rows in row_chunks(*matrix.shape)) else None

    def _matrix(self, graph: Graph) -> np.ndarray | csr_array:
        if graph.matrix is None or graph.matrix.shape[1] != self.size:
            found = "none" if graph.matrix is None else f"one of {graph.matrix.shape[1]}"
            raise InputError(
                f"The model learnt from a feature matrix of {self.size} columns, and this graph has {found}. "
                "Build the graph with the same features as the one that the model was trained on."
            )
        return graph.matrix


def _dense(block: np.ndarray | csr_array) -> np.ndarray:
    return np.asarray(block if isinstance(block, np.ndarray) else block.toarray(), np.float64)


def _in_range(values: np.ndarray) -> bool:
    """Return whether every value is one that scaling could give; NaN is not."""
    return bool(values.min() >= -LIMIT and values.max() <= LIMIT)
