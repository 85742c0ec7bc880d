"""`kernel`: kernel ridge regression on where each node lies, its role, and the attributes around it."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky, solve_triangular

from vicinal.features import views
from vicinal.features.edges import EdgeProfile, edge_profile
from vicinal.features.encoder import Encoder
from vicinal.features.positions import coarse_positions
from vicinal.features.rows import row_chunks
from vicinal.graph import Graph
from vicinal.graph.store import Stored
from vicinal.models.base import Estimator, Task
from vicinal.models.settings import check_number, settings
from vicinal.scoring.losses import SOFTMAX

_PENALTIES = (0.3, 1.0, 3.0, 10.0)
_ENOUGH_TO_TEMPER = 4  # labels a class
_SHARPNESS = 5.0  # least squares gives about a probability, and this makes it about a logit
_JITTER = 0.02  # two landmarks may be one point


@settings
class KernelRidge(Estimator):
    """Least squares on a Gaussian kernel, approximated through landmark nodes (Williams and Seeger 2001).

    It keeps only its penalty. It embeds whichever graph it predicts, and solves on that graph's labels.

    Args:
        position, role, attributes, region: the scale of each view. A region is the smoothed attributes.
        landmarks: how many nodes the kernel is taken to.
        penalty: None chooses it by leave-one-out error.
    """

    position: float = 1.0
    role: float = 0.4
    attributes: float = 0.0
    region: float = 0.0
    landmarks: int = 400
    penalty: float | None = None
    random_state: int | None = 0

    is_light = True

    def _check_settings(self) -> None:
        for name in ("position", "role", "attributes", "region"):
            check_number(self, name, 0, 100)
        check_number(self, "landmarks", 1, 5000, whole=True)
        check_number(self, "penalty", 1e-3, 1e6, optional=True)

    def _validation_share(self, graph: Graph) -> float:
        return 0.0

    def _fit(self, task: Task) -> None:
        """Choose the penalty, and the sharpness, by leave-one-out predictions in closed form."""
        graph, self.edge_profile_ = task.graph, edge_profile(task.graph)
        own, departures = self._inputs(graph)[graph.known], self._departures(graph)
        if len(own) < own.shape[1]:
            squares, axes = np.linalg.eigh(own @ own.T)
            rotated = axes * np.sqrt(squares.clip(0))
        else:
            squares, axes = np.linalg.eigh(own.T @ own)
            rotated = own @ axes
        moments, leverages, guesses = rotated.T @ departures, np.square(rotated), {}
        for penalty in _PENALTIES if self.penalty is None else (self.penalty,):
            inverses = 1 / (squares.clip(0)[:, None] + np.float32(penalty))
            shares = np.minimum(leverages @ inverses, 0.999)
            guesses[penalty] = (rotated @ (moments * inverses) - shares * departures) / (1 - shares)
        self.penalty_ = min(guesses, key=lambda penalty: np.square(guesses[penalty] - departures).sum())
        targets = self.objective_.known_targets(graph.labelling)
        if len(own) >= _ENOUGH_TO_TEMPER * self.objective_.width:
            self.tempering_ = self.tempering_.fitted(SOFTMAX, self._linked(guesses[self.penalty_]), targets)

    def _predict_nodes(self, graph: Graph, nodes: np.ndarray | slice) -> np.ndarray:
        inputs, departures = self._inputs(graph), self._departures(graph)
        own = inputs[graph.known]
        is_dual = len(own) < own.shape[1]  # the smaller of two equal systems
        gram = own @ own.T if is_dual else own.T @ own
        gram.flat[:: len(gram) + 1] += self.penalty_
        factor = cho_factor(gram.T, overwrite_a=True, check_finite=False)
        solved = cho_solve(factor, departures if is_dual else own.T @ departures, check_finite=False)
        return self._linked(inputs[nodes] @ (own.T @ solved if is_dual else solved))

    def _linked(self, departures: np.ndarray) -> np.ndarray:
        return SOFTMAX.link(self.tempering_.baseline + _SHARPNESS * departures)

    def _departures(self, graph: Graph) -> np.ndarray:
        prior = np.exp(self.tempering_.baseline).astype(np.float32)
        return self.objective_.known_targets(graph.labelling) - prior

    def _inputs(self, graph: Graph) -> np.ndarray:
        scales = self.position, self.role, self.attributes, self.region
        return _features(graph, self.encoder_, self.edge_profile_, scales, self.landmarks)


@Stored
def _features(
    graph: Graph, encoder: Encoder, profile: EdgeProfile, scales: tuple[float, ...], landmarks: int
) -> np.ndarray:
    """Return centred rows whose products are nearly exp(-squared distance / 2), over the scaled views."""
    makers = (
        lambda: coarse_positions(graph),
        lambda: views.unit_spread(views.role(graph, profile)),
        lambda: views.content(graph, encoder),
        lambda: views.directions(views.smoothed(graph, views.content(graph, encoder), 0.8)),
    )
    parts = [np.float32(scale) * make() for scale, make in zip(scales, makers, strict=True) if scale]
    points = np.hstack([np.zeros((graph.n_nodes, 1), np.float32), *parts])
    halves = np.einsum("ij,ij->i", points, points) / 2
    chosen = np.random.default_rng(0).permutation(graph.n_rows)[:landmarks]
    marks = points[chosen].T

    def kernel(rows: np.ndarray | slice) -> np.ndarray:
        exponents = points[rows] @ marks
        exponents -= halves[rows, None]
        exponents -= halves[chosen]
        return np.exp(exponents.clip(-30, 0, out=exponents), out=exponents)

    identity = np.eye(len(chosen), dtype=np.float32)
    whitening = solve_triangular(cholesky(kernel(chosen) + _JITTER * identity), identity)
    features = np.empty((graph.n_nodes, len(chosen)), np.float32)
    for rows in row_chunks(*features.shape):
        np.matmul(kernel(rows), whitening, out=features[rows])
    features -= features[: graph.n_rows].mean(axis=0)
    return features
