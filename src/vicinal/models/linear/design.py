"""The inputs of a linear model, kept in factors."""

from collections.abc import Sequence

import numpy as np

from vicinal.kernels.products import Matrix, product, transposed_product
from vicinal.kernels.simd import LANES


class Design:
    """A matrix of inputs, a row an example, that is never built.

    Its blocks of columns stand side by side, and each is a product of factors: `Design([a], [s, s, x])`
    is [a, s @ s @ x]. So a product that would be dense costs no more than its sparse factors.
    """

    def __init__(self, *blocks: Sequence[Matrix]) -> None:
        self.first = blocks[0]
        self.rows = self.first[0].shape[0]
        self.widths = [factors[-1].shape[1] for factors in blocks]
        self._blocks = [factors for factors in blocks if factors[-1].shape[1]]
        self._starts = np.cumsum([0, *(factors[-1].shape[1] for factors in self._blocks)])
        self.width = int(self._starts[-1])

    def times(self, weights: np.ndarray) -> np.ndarray:
        total = np.zeros((self.rows, weights.shape[1]), np.float32)
        for factors, start, stop in zip(self._blocks, self._starts, self._starts[1:], strict=False):
            values = weights[start:stop]
            for factor in factors[:0:-1]:
                values = product(factor, values)
            product(factors[0], values, add_to=total)
        return total

    def transposed_times(self, values: np.ndarray) -> np.ndarray:
        total = np.empty((self.width, values.shape[1]), np.float32)
        for factors, start, stop in zip(self._blocks, self._starts, self._starts[1:], strict=False):
            part = values
            for factor in factors:
                part = transposed_product(factor, part if isinstance(factor, np.ndarray) else _widened(part))
            total[start:stop] = part[:, : values.shape[1]]
        return total


def _widened(values: np.ndarray) -> np.ndarray:
    """Pad rows to a whole vector: sums into rows that share one stall the processor."""
    if values.shape[1] >= LANES:
        return values
    padded = np.zeros((len(values), LANES), np.float32)
    padded[:, : values.shape[1]] = values
    return padded
