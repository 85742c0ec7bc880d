"""Whether classes that are numbers stand in an order that means something."""

import numpy as np
import polars.selectors as cs
from scipy.sparse import csr_array

from vicinal.graph import Graph

_SHUFFLES = 2000
_LEAST_BY_EDGES, _LEAST_BY_COLUMN = 0.2, 0.15  # correlations
_MOST_COLUMNS, _MOST_NODES = 200, 20_000


def is_ordered(graph: Graph, values: np.ndarray) -> bool:
    """Return whether near nodes of different classes have near `values`, or a column rises with them.

    Codes that stand for names could be dealt out in any order, so the true order must beat every shuffle.
    """
    rng = np.random.default_rng(0)
    known = np.sort(rng.permutation(graph.known)[:_MOST_NODES])
    members = csr_array((np.ones(len(known)), (known, graph.labels[known])), (graph.n_nodes, len(values)))
    ranks = values.argsort().argsort().astype(np.float64)
    orders = np.vstack([ranks, rng.permuted(np.tile(ranks, (_SHUFFLES, 1)), axis=1)])

    # Pairs of labelled nodes that are neighbours, or share one. A hub's many pairs count for little.
    around = (graph.adjacency.sign() @ members).multiply(1 / np.maximum(graph.degrees, 1)[:, None])
    pairs = (
        members.T @ around + around.T @ members + around.T @ around.multiply(graph.degrees[:, None])
    ).toarray()
    np.fill_diagonal(pairs, 0)
    if pairs.any():
        scores = _standardised(orders, pairs.sum(axis=1))
        if _beats_shuffles(((scores @ pairs) * scores).sum(axis=1) / pairs.sum(), _LEAST_BY_EDGES):
            return True

    columns = graph.attributes.select(cs.numeric() | cs.boolean())[:, :_MOST_COLUMNS]
    blocks = [np.log1p(graph.degrees[known, None])]
    if columns.width:
        blocks.append(np.nan_to_num(columns[known].select(cs.all().rank()).to_numpy(), nan=len(known) / 2))
    if isinstance(graph.matrix, np.ndarray):
        blocks.append(np.nan_to_num(graph.matrix[known, :_MOST_COLUMNS]))
    totals = _standardised(np.hstack(blocks).T, np.ones(len(known))) @ members[known]
    correlations = _standardised(orders, members.sum(axis=0)) @ totals.T / len(known)
    return _beats_shuffles(np.abs(correlations).max(axis=1), _LEAST_BY_COLUMN)


def _standardised(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    centred = rows - np.average(rows, axis=1, weights=weights, keepdims=True)
    return centred / (np.sqrt(np.average(centred**2, axis=1, weights=weights, keepdims=True)) + 1e-12)


def _beats_shuffles(correlations: np.ndarray, least: float) -> bool:
    return bool(abs(correlations[0]) > max(least, np.abs(correlations[1:]).max()))
