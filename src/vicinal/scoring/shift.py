"""How held-out rows differ from the rows to be predicted, and the weights that let them stand for those."""

import numpy as np
from scipy.special import expit

from vicinal.graph import Graph
from vicinal.graph.parts import unweighted_adjacency, view, whole_degrees, whole_labels
from vicinal.runtime.parted import by_rows, saved

FEWEST_COMPARED = 20  # nodes on each side
SURE = 4.0  # standard errors: chance gives such a gap about once in 15,000 tests
SURE_OF_PAIRS = SURE * 2**0.5  # where each event counts twice, once for each of two nodes
_LEAST_EFFECTIVE = 0.5  # weights may at most double a variance


def gap(first: np.ndarray, second: np.ndarray, weights: np.ndarray | None = None) -> float:
    """Return how far the first mean is above the second, in standard errors if both come from one source.

    `weights`, at most 1, are those of the first side.
    """
    if min(len(first), len(second)) < FEWEST_COMPARED:
        return 0.0
    weights = np.ones(len(first)) if weights is None else weights
    both, size = np.r_[first, second].astype(np.float64), effective_size(weights)
    if not np.ptp(both):  # rounding would give equal values a variance, and a gap
        return 0.0
    # One more node at the far end keeps a rare value from seeming sure.
    variance = (both.var() + np.ptp(both) ** 2 / min(size, len(second))) * (1 / size + 1 / len(second))
    return float((np.average(first, weights=weights) - second.mean()) / variance**0.5)


def effective_size(weights: np.ndarray) -> float:
    """Return the number of equal rows that these are worth (Kish's)."""
    return float(weights.sum() ** 2 / (weights @ weights))


def places(graph: Graph, nodes: np.ndarray) -> np.ndarray:
    """Return columns that say how many nodes, and how many labels, are near each of these unlabelled ones."""
    links, degrees = unweighted_adjacency(graph), graph.degrees[nodes]
    beside = saved(links @ by_rows(lambda labels: labels.is_known.astype(np.float32), whole_labels(graph)))
    shares = by_rows(lambda own, count: own / np.maximum(count, 1), beside, whole_degrees(graph))
    beyond = (view(graph, links @ shares)[nodes] if graph.window else links[nodes] @ shares) / np.maximum(
        degrees, 1
    )
    sizes, beside = np.log1p(degrees), view(graph, beside)[nodes]
    # With the square, a density ratio can peak at a middling degree.
    return np.column_stack([sizes, sizes**2, sizes == 0, np.log1p(beside), beside == 0, np.sqrt(beyond)])


def log_ratios(own: np.ndarray, other: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each side's log of the density of `other` over that of the weighted `own`, by a logistic fit."""
    rows = np.vstack([own, other])
    rows = np.column_stack(
        [(rows - rows.mean(axis=0)) / np.maximum(rows.std(axis=0), 1e-9), np.ones(len(rows))]
    )
    size, is_other = effective_size(weights), np.arange(len(rows)) >= len(own)
    counts = np.r_[weights * size / weights.sum(), np.ones(len(other))]
    slopes, odds = np.zeros(rows.shape[1]), np.log(len(other) / size)
    for _ in range(50):
        proba = expit(rows @ slopes + odds)
        hessian = (rows.T * (counts * proba * (1 - proba))) @ rows + np.eye(len(slopes))
        step = np.linalg.solve(hessian, rows.T @ (counts * (proba - is_other)) + slopes)
        slopes -= step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-4:
            break
    return rows[: len(own)] @ slopes, rows[len(own) :] @ slopes


def matching_weights(own: np.ndarray, other: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return factors on `weights` that move `own` toward `other`: the density ratio, flattened if uneven."""
    logs = log_ratios(own, other, weights)[0]
    flattened = (np.exp(power * (logs - logs.max())) for power in np.linspace(1, 0, 21))
    factors = next(each for each in flattened if effective_size(each) >= _LEAST_EFFECTIVE * len(each))
    return factors / factors.mean()


def separation(own: np.ndarray, other: np.ndarray, weights: np.ndarray) -> float:
    """Return the total variation distance: the share of `other` that `own` does not account for."""
    return float(np.mean(1 - np.exp(-np.maximum(log_ratios(own, other, weights)[1], 0))))
