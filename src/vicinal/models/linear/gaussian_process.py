"""`gp`: Gaussian process regression on each node's position, role and attributes."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack

from vicinal import runtime
from vicinal.features.edges import EdgeProfile, edge_profile
from vicinal.features.encoder import Encoder
from vicinal.features.operators import mean_adjacency
from vicinal.features.positions import positions, unit_rows
from vicinal.features.reduction import reduced, reduction_for
from vicinal.features.views import role, smoothed, unit_spread
from vicinal.graph import Graph
from vicinal.graph.store import Stored
from vicinal.kernels.products import product
from vicinal.models.base import Estimator, Task, require_fit
from vicinal.models.settings import check_counts, check_number, clone, settings
from vicinal.scoring.losses import LOSSES, SQUARED
from vicinal.scoring.splitters import Splitter

# Each kernel is exp(-sum of rate * squared distance), over these views of a node: its position, degree,
# structure and attributes, its neighbours' attributes, and its region's attributes and position.
_RATES = np.array(
    [
        [0.5, 0, 0, 0, 0, 0, 0],
        [3.0, 0, 0, 0, 0, 0, 0],
        [0.5, 0.1, 0, 0, 0, 0, 0],
        [0, 0.3, 0.3, 0, 0, 0, 0],
        [0, 0, 0, 0.05, 0, 0, 0],
        [0, 0, 0, 0.5, 0, 0, 0],
        [0, 0, 0, 0.05, 0.1, 0, 0],
        [0.5, 0, 0, 0.2, 0, 0, 0],
        [0.1, 0.05, 0.05, 0.1, 0, 0.1, 0.1],
    ],
    np.float32,
)
_NOISE_OF_STAND_INS = 10.0
_MOST_WITH_STAND_INS = 3000  # labels; at so much noise, more would add little but time
_REGIONAL = 96  # smoothing leaves little of a position but its leading eigenvectors, which come last
_BLOCK = 96  # rows of a kernel at a time, so that they stay in the processor's cache
_MOST_FITTED = 800  # the labels on which the kernels are weighed
_MOST_PAIRS = 200_000_000  # of a node and a label, for which a prediction computes the kernels
_STEPS = 8
_NEGLIGIBLE = 0.01  # of the targets' variance


@settings
class GaussianProcess(Estimator):
    """Least squares with a sum of Gaussian kernels, whose weights maximise the marginal likelihood.

    Those weights are all that it keeps. It solves anew on the known labels of whichever graph it predicts.

    Args:
        max_labels: it solves on a sample of this many, or of fewer in a large graph.
        components: sparse features are summarised by this many singular vectors.
        noise: given this, it weighs nothing, and uses one kernel over all the views.
    """

    max_labels: int = 6000
    components: int = 64
    noise: float | None = None
    random_state: int | None = 0

    losses = LOSSES

    def _check_settings(self) -> None:
        check_counts(self, "components")
        check_number(self, "max_labels", 2, 20_000, whole=True)
        check_number(self, "noise", 0.01, 1e6, optional=True)

    def among_stand_ins(self) -> Estimator:
        """The likelihood of a few positives among many stand-ins picks kernels that rank badly."""
        return clone(self).set_params(
            noise=self.noise or _NOISE_OF_STAND_INS, max_labels=min(self.max_labels, _MOST_WITH_STAND_INS)
        )

    def _validation_share(self, graph: Graph) -> float:
        return 0.0

    def _fit(self, task: Task) -> None:
        graph, self.edge_profile_ = task.graph, edge_profile(task.graph)
        self.prior_ = self.objective_.loss.link(self.tempering_.baseline[None])[0]
        if self.noise is not None:
            self.weights_ = np.r_[np.zeros(len(_RATES) - 1), 1, self.noise].astype(np.float32)
            self.mixing_ = np.eye(self.objective_.width, dtype=np.float32)
            return
        rows = self._sample(graph, _MOST_FITTED)
        targets, views = self._standardised(graph, rows), self._views(graph)
        kernels = np.array(list(_Kernels(views, rows, _RATES).to(rows)))
        self.weights_, inverse = _weigh(kernels, targets)
        # Outputs inform each other through the correlation of their leave-one-out predictions.
        guesses = targets - inverse @ targets / np.diag(inverse)[:, None]
        sizes = np.linalg.norm(guesses, axis=0) + 1e-9
        others = guesses.T @ guesses / np.outer(sizes, sizes) * (1 - np.eye(len(sizes)))
        terms = np.column_stack([guesses.ravel(), (guesses @ others).ravel()])
        own, borrowed = np.linalg.solve(terms.T @ terms + np.eye(2), terms.T @ targets.ravel() + [1, 0])
        self.mixing_ = (np.eye(len(sizes)) + others * max(borrowed, 0) / max(own, 0.3)).astype(np.float32)

    def _predict_nodes(self, graph: Graph, nodes: np.ndarray | slice) -> np.ndarray:
        require_fit(self.weights_.shape == (len(_RATES) + 1,))
        size = min(self.max_labels, max(_MOST_FITTED, _MOST_PAIRS // graph.n_nodes))
        nodes, rows = np.arange(graph.n_nodes)[nodes], self._sample(graph, size)
        outputs = np.zeros((len(nodes), self.objective_.width), np.float32)
        if len(rows):
            used = np.flatnonzero(self.weights_[:-1])
            kernels = _Kernels(self._views(graph), rows, _RATES[used])
            gram = np.vstack([kernels.summed(part, self.weights_[used]) for part in _blocks(rows)])
            gram.flat[:: len(rows) + 1] += self.weights_[-1]
            factor = cho_factor(gram.T, overwrite_a=True, check_finite=False)
            coefficients = (
                cho_solve(factor, self._standardised(graph, rows), check_finite=False) @ self.mixing_
            )
            outputs = np.vstack(
                [kernels.summed(part, self.weights_[used]) @ coefficients for part in _blocks(nodes)]
            )
        means, loss = self.prior_ + outputs * self._scales(), self.objective_.loss
        if loss is SQUARED:
            return means
        # Least squares strays past 0 and 1, so bend it back smoothly, which keeps the order.
        above, below = (
            (side + np.hypot(side, rate)) for side, rate in ((means, self.prior_), (1 - means, 0.1))
        )
        return above / (above + below)

    def _sample(self, graph: Graph, size: int) -> np.ndarray:
        """Return the same known nodes whatever their labels, and all of them if they are few enough."""
        splitter = Splitter(graph.known, np.zeros(len(graph.known)))
        return splitter.split(
            1 - min(1, size / max(len(graph.known), 1)), np.random.default_rng(self.random_state or 0)
        )[0]

    def _scales(self) -> np.ndarray:
        return np.sqrt(self.objective_.loss.variances(self.prior_))

    def _standardised(self, graph: Graph, rows: np.ndarray) -> np.ndarray:
        return ((self.objective_.targets(graph.labels[rows]) - self.prior_) / self._scales()).astype(
            np.float32
        )

    def _views(self, graph: Graph) -> list[np.ndarray]:
        return _views(graph, self.encoder_, self.edge_profile_, self.components)


@Stored
def _views(graph: Graph, encoder: Encoder, profile: EdgeProfile, components: int) -> list[np.ndarray]:
    """Return the views that `_RATES` lists. In each, two random nodes lie about the root of 2 apart."""
    shape, words = role(graph, profile), reduced(graph, encoder, reduction_for(graph, encoder, components))
    own = np.hstack([unit_spread(encoder.transform(graph).dense), unit_spread(words)])
    near, place = product(mean_adjacency(graph), own), positions(graph)
    regions = smoothed(graph, own, 0.8), smoothed(graph, place[:, -_REGIONAL:], 0.9)
    return [place, shape[:, :1], *map(unit_spread, (shape, own, near, *map(unit_rows, regions)))]


def _blocks(nodes: np.ndarray) -> list[np.ndarray]:
    return np.array_split(nodes, len(nodes) // _BLOCK + 1)


class _Kernels:
    """Gaussian kernels to some fixed nodes. One product gives -|x - y|² = [2x, |x|², 1] . [y, -1, -|y|²]."""

    def __init__(self, views: list[np.ndarray], others: np.ndarray, rates: np.ndarray) -> None:
        self._views, self._rates, self._size = views, rates, len(others)
        self._sides = {}
        for at in np.flatnonzero(rates.any(axis=0)).tolist():
            lengths = np.square(views[at][others]).sum(axis=1)
            self._sides[at] = np.vstack([views[at][others].T, -np.ones_like(lengths), -lengths])

    def to(self, nodes: np.ndarray) -> Iterator[np.ndarray]:
        runtime.checkpoint()
        distances = {}
        for at, side in self._sides.items():
            own = self._views[at][nodes]
            lengths = np.square(own).sum(axis=1)
            distances[at] = np.column_stack([2 * own, lengths, np.ones_like(lengths)]) @ side
        for kernel in self._rates:
            first, *rest = (rate * distances[at] for at, rate in enumerate(kernel) if rate)
            for term in rest:
                first += term
            yield np.exp(first.clip(-30, 0, out=first), out=first)

    def summed(self, nodes: np.ndarray, weights: np.ndarray) -> np.ndarray:
        total = np.zeros((len(nodes), self._size), np.float32)
        for weight, kernel in zip(weights, self.to(nodes), strict=True):
            total += np.multiply(kernel, weight, out=kernel)
        return total


def _weigh(kernels: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the kernels' weights, then the noise's, and the inverse covariance under them.

    At the likelihood's maximum each kernel explains as much of the targets as it is expected to, so each
    step scales its weight by the ratio of the two.
    """
    flat, size = kernels.reshape(len(kernels), -1), len(targets)
    weights = np.append(np.full(len(kernels), 0.15), 0.5).astype(np.float32)
    for _ in range(_STEPS):
        runtime.checkpoint()
        covariance = (weights[:-1] @ flat).reshape(size, size)
        covariance.flat[:: size + 1] += weights[-1]
        upper = lapack.spotri(lapack.spotrf(covariance.T, overwrite_a=True)[0], overwrite_c=True)[0]
        inverse = upper + np.triu(upper, 1).T
        solved = inverse @ targets
        explained = solved @ solved.T / targets.shape[1]
        # One observation's worth of agreement keeps a handful of labels from deciding too much.
        seen, expected = (
            np.append(flat @ each.ravel(), np.trace(each)) * weights + 0.1 for each in (explained, inverse)
        )
        weights = np.clip(weights * seen / expected, 1e-4, 20)
        weights[-1] = max(weights[-1], 0.01 + 1e-3 * weights[:-1].sum())
    return np.where(weights < _NEGLIGIBLE, 0, weights), inverse
