"""Repeated smoothing over the graph, as `sgc` and `cs` use it."""

from collections.abc import Iterator

import numpy as np

from vicinal import runtime
from vicinal.graph import Graph
from vicinal.kernels.products import product
from vicinal.models.operators import normalized_adjacency


def smoothings(graph: Graph, values: np.ndarray) -> Iterator[np.ndarray]:
    """Yield V, S V, S S V and so on without end, where V is `values` and S the normalised adjacency."""
    while True:
        yield values
        runtime.checkpoint()
        values = product(normalized_adjacency(graph), values)
