"""Where the attributes of the rows to be predicted depart from those of the labelled rows."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from vicinal.features.matrix import Features
from vicinal.scoring.shift import SURE_OF_PAIRS, gap

# The expected part of a prediction that fails on a row with no like. It is even odds that the difference is
# harmless; if not, anything from none to all may fail.
LOST = 0.25
_OUTERMOST = 0.01  # of the labelled rows lie beyond the edge
_PLAIN_GAP = 0.6  # between two means, in standard deviations
_SURE_GAP = 5.0  # the same, in standard errors: chance does not reach it in a million columns
_SMALLEST_SPREAD = 0.1  # on features whose scale is about one, a gap within this is no plain one


@dataclass(frozen=True, eq=False)
class Novelty:
    """The labelled rows end at `edge` along `direction`, whose unit is their standard deviation."""

    direction: np.ndarray
    edge: float

    def of(self, features: Features) -> np.ndarray:
        """Return how unlike them each row is, from 0 to 1: one less a Gaussian kernel past the edge."""
        beyond = np.maximum(_along(features, self.direction).astype(np.float64) - self.edge, 0)
        return 1 - np.exp(-(beyond**2) / 2)


def toward_prior(outputs: np.ndarray, prior: np.ndarray, unlike: np.ndarray) -> np.ndarray:
    return outputs + (prior - outputs) * LOST * unlike[:, None]


@dataclass(frozen=True)
class Contrast:
    """The line from the mean of the labelled rows to that of the others.

    Attributes:
        own, other: each row's place on it, as the other half of the rows drew it.
        columns: those whose means plainly differ, the plainest first.
        novelty: None unless the two sides surely lie apart on the line.
    """

    own: np.ndarray
    other: np.ndarray
    columns: list[str]
    novelty: Novelty | None


def contrast(own: Features, other: Features, weights: np.ndarray, ignored: str | None) -> Contrast:
    """Compare the weighted labelled rows with the others, in every column but the `ignored` one."""
    sides = (own, weights), (other, np.ones(len(other.dense)))
    means = [_mean(rows, counts) for rows, counts in sides]
    variances = [
        _mean(_squared(rows), counts) - mean**2 for (rows, counts), mean in zip(sides, means, strict=True)
    ]
    variance = np.maximum(*variances).clip(0)
    counted = np.array([source != ignored for source in own.sources], bool)
    scale = counted / (variance + variance.mean() + 1e-12) if own.width else variance
    places = [np.zeros(len(counts)) for _, counts in sides]
    for half in (0, 1):
        taken = [np.arange(len(place)) % 2 == half for place in places]
        start, end = (_mean(rows, counts * ~part) for (rows, counts), part in zip(sides, taken, strict=True))
        for (rows, _), place, part in zip(sides, places, taken, strict=True):
            place[part] = _along(rows, (end - start) * scale)[part] - (end - start) * scale @ means[0]
    gaps = counted * np.abs(means[1] - means[0]) / np.sqrt(np.maximum(variance, _SMALLEST_SPREAD**2))
    least = max(
        _PLAIN_GAP, _SURE_GAP * np.sqrt(sum(counts @ counts / counts.sum() ** 2 for _, counts in sides))
    )
    plain = np.argsort(-gaps)[: np.count_nonzero(gaps > least)]
    direction, novelty = (means[1] - means[0]) * scale, None
    if gap(places[0], places[1], weights) < -SURE_OF_PAIRS:
        edge = direction @ means[0] + np.quantile(places[0], 1 - _OUTERMOST)
        # The labelled may all be equal.
        spread = max(places[0].std(), 0.01 * places[1].std(), 0.01 * abs(places[1].mean()))
        novelty = Novelty((direction / spread).astype(np.float32), float(edge / spread))
    return Contrast(places[0], places[1], list(dict.fromkeys(own.sources[i] for i in plain)), novelty)


def _along(features: Features, direction: np.ndarray) -> np.ndarray:
    dense, sparse = np.split(direction.astype(np.float32), [features.dense.shape[1]])
    return np.einsum("ij,j->i", features.dense, dense) + features.sparse @ sparse


def _mean(features: Features, weights: np.ndarray) -> np.ndarray:
    shares = (weights / weights.sum()).astype(np.float32)
    return np.r_[shares @ features.dense, shares @ features.sparse].astype(np.float64)


def _squared(features: Features) -> Features:
    return Features(features.dense**2, csr_array(features.sparse * features.sparse), features.sources)
