"""Whether the labelled nodes are plainly unlike the rest."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from vicinal.graph import Graph
from vicinal.graph.labels import UNKNOWN

_FEWEST, _MOST = 20, 5000  # nodes looked at on each side
_PLAIN_GAP = 0.6  # between the two means, in standard deviations
_SURE_GAP = 5.0  # the same, in standard errors: chance does not reach it in a million columns
_SMALLEST_SPREAD = 0.1  # on columns whose scale is about one, a gap within this is no plain one

Block = tuple[np.ndarray | csr_array, Sequence[str]]


def unlike_the_rest(graph: Graph, blocks: Sequence[Block] = ()) -> list[str]:
    """Return the ways in which labelled and unlabelled nodes plainly differ, the plainest first.

    It looks at their places in the network, and at `blocks`: each a matrix with a row a node and values
    on a scale of about one, and the words for its columns.
    """
    labelled = graph.labels != UNKNOWN
    rng = np.random.default_rng(0)
    sides = [rng.permutation(np.flatnonzero(side))[:_MOST] for side in (labelled, ~labelled)]
    if min(map(len, sides)) < _FEWEST:
        return []
    names = ["their number of neighbours", "how many of their neighbours are labelled"]
    gaps = [_plain_gaps(*(_place(graph, labelled, side) for side in sides))]
    for matrix, columns in blocks:
        names += columns
        gaps.append(_plain_gaps(*(matrix[side] for side in sides)))
    gap = np.concatenate(gaps)
    return list(dict.fromkeys(names[column] for column in np.argsort(-gap)[: np.count_nonzero(gap)]))


def _place(graph: Graph, labelled: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    neighbors = graph.adjacency[nodes].sign()
    degrees = np.diff(neighbors.indptr)
    return np.column_stack([np.log1p(degrees), neighbors @ labelled / np.maximum(degrees, 1)])


def _plain_gaps(first: np.ndarray | csr_array, second: np.ndarray | csr_array) -> np.ndarray:
    """Return each column's gap between the means, in standard deviations; zero where it is not plain."""
    means = [side.mean(axis=0) for side in (first, second)]
    variances = [
        (side * side).mean(axis=0) - mean**2 for side, mean in zip((first, second), means, strict=True)
    ]
    gap = np.abs(means[0] - means[1]) / np.sqrt(np.maximum(np.maximum(*variances), _SMALLEST_SPREAD**2))
    standard_error = np.sqrt(1 / first.shape[0] + 1 / second.shape[0])
    return np.where(gap > max(_PLAIN_GAP, _SURE_GAP * standard_error), gap, 0)
