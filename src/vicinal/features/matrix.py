"""The numeric form of a graph's attributes."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, hstack


@dataclass(frozen=True, eq=False)
class Features:
    """A row a node: a dense block, then a sparse one. Both are finite float32; either may be empty.

    Attributes:
        dense: C-ordered, on a scale of about one: numbers, flags, small categories, vectors.
        sparse: with int32 indices: text, large categories, and numbers that are mostly zero.
        sources: for each feature, dense ones first, the name of the column that it came from.
    """

    dense: np.ndarray
    sparse: csr_array
    sources: tuple[str, ...]

    @property
    def width(self) -> int:
        return self.dense.shape[1] + self.sparse.shape[1]

    def of(self, nodes: np.ndarray) -> "Features":
        """Return the rows of the nodes at these positions."""
        return Features(self.dense[nodes], self.sparse[nodes], self.sources)

    def stacked(self) -> np.ndarray | csr_array:
        """Return both blocks as one matrix, which is sparse if any feature is."""
        if not self.sparse.shape[1]:
            return self.dense
        return hstack([csr_array(self.dense), self.sparse], format="csr") if self.dense.size else self.sparse
