"""`prototypes`: a class's mean direction in views that need no labels, refined on the unlabelled nodes."""

from dataclasses import dataclass

import numpy as np

from vicinal import runtime
from vicinal.features import views
from vicinal.features.edges import EdgeProfile, edge_profile
from vicinal.features.encoder import Encoder
from vicinal.features.operators import mean_adjacency
from vicinal.features.positions import coarse_positions, unit_rows
from vicinal.features.rows import sample_rows
from vicinal.graph import Graph
from vicinal.graph.store import Stored
from vicinal.kernels.products import product
from vicinal.models.base import Estimator, Task, require_fit
from vicinal.models.settings import check_number, settings
from vicinal.scoring.losses import SOFTMAX

# The share of a view's variance that may lie between the classes. Each but the first is as likely.
_SHARES = np.array([0, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8])
# The chance that the share is nil, in the order of `_views`.
_DOUBTS = (0.5, 0.5, 0.7, 0.9, 0.9, 0.1)
_REACH = 0.9
_SHARPNESS = 25.0  # of the assignments in a round, on cosines
_CONFIDENCE = 0.25  # the part of that sharpness that the answer keeps
_ANCHOR = 0.5  # the weight of a class's labels, beside 1 for all the nodes assigned to it
_MOMENTUM = 0.7  # under 1, so that a large class cannot swallow the rest
_NEGLIGIBLE = 0.01
_MOST_SAMPLED = 800  # as a width for `sample_rows`: about 5,000 nodes refine the prototypes
_TRUST = 3.0


@settings
class Prototypes(Estimator):
    """For a few labels a class. It keeps only the views' weights, and finds each graph's prototypes anew.

    Args:
        rounds: of assigning the nodes to the nearest prototype, and moving each prototype to its nodes.
    """

    rounds: int = 8
    random_state: int | None = 0

    is_light = True

    def _check_settings(self) -> None:
        check_number(self, "rounds", 0, 1000, whole=True)

    def _validation_share(self, graph: Graph) -> float:
        return 0.0

    def _fit(self, task: Task) -> None:
        graph, self.edge_profile_ = task.graph, edge_profile(task.graph)
        targets = self.objective_.known_targets(graph.labelling)
        found = zip(_views(graph, self.encoder_, self.edge_profile_), _DOUBTS, strict=True)
        worth = np.array([view.worth(graph.known, targets, doubt) for view, doubt in found])
        # Squared, because self-training drifts along any view that is kept, however little it tells.
        weights = worth**2 / (worth @ worth + 1e-30)
        self.weights_ = np.where(weights < _NEGLIGIBLE, 0, weights)

    def _predict_nodes(self, graph: Graph, nodes: np.ndarray | slice) -> np.ndarray:
        require_fit(self.weights_.shape == (len(_DOUBTS),))
        if not len(graph.known) or not self.weights_.any():
            return SOFTMAX.link(np.tile(self.tempering_.baseline, (graph.n_nodes, 1)))[nodes]
        found = zip(_views(graph, self.encoder_, self.edge_profile_), self.weights_, strict=True)
        used = [(view.rows, np.float32(weight**0.5)) for view, weight in found if weight]

        def points(rows: np.ndarray | slice) -> np.ndarray:
            return np.hstack([view[rows] * scale for view, scale in used])

        targets = self.objective_.known_targets(graph.labelling)
        sample = points(sample_rows(graph.n_rows, _MOST_SAMPLED))
        prototypes, offsets = self._refined(targets.T @ points(graph.known), targets.sum(axis=0), sample)
        return SOFTMAX.link(points(nodes) @ prototypes.T + offsets)

    def _refined(
        self, sums: np.ndarray, counts: np.ndarray, sample: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the weights and offsets of a linear classifier, by soft spherical k-means."""
        anchors = prototypes = unit_rows(sums)
        given = np.where(counts, np.log(counts + 1e-6), -10 * _SHARPNESS).astype(np.float32)
        drift = np.zeros_like(given)  # few labels, or as many of each class, say little of the classes' sizes
        for _ in range(self.rounds):
            runtime.checkpoint()
            assigned = SOFTMAX.link(sample @ (_SHARPNESS * prototypes).T + (given + drift))
            prototypes = unit_rows(_ANCHOR * anchors + unit_rows(assigned.T @ sample))
            drift = _MOMENTUM * (np.log(assigned.mean(axis=0) + 1e-6) - given) * (counts > 0)
        return _CONFIDENCE * _SHARPNESS * prototypes, given + _CONFIDENCE * drift


@dataclass(frozen=True)
class _View:
    """Unit vectors, which vary about `centre` as if in this many independent `dimensions`."""

    rows: np.ndarray
    centre: np.ndarray
    dimensions: float
    trust: float = 1.0

    @staticmethod
    def of(rows: np.ndarray, trust: float = 1.0) -> "_View":
        sample = views.unit_spread(rows[sample_rows(len(rows), _MOST_SAMPLED)])
        covariance = sample.T @ sample / len(sample)
        dimensions = np.trace(covariance) ** 4 / (np.vdot(covariance, covariance) + 1e-12)
        return _View(rows, rows.mean(axis=0), float(dimensions), trust)

    def worth(self, known: np.ndarray, targets: np.ndarray, doubt: float) -> float:
        """Return the expected ratio of the variance between classes to that within, over all dimensions.

        This is an analysis of variance with random effects. One label a class leaves the prior as it is.
        """
        targets = targets[:, targets.any(axis=0)]
        points, counts = self.rows[known] - self.centre, targets.sum(axis=0)
        variance = np.vdot(points, points) / len(known) + 1e-9
        between = np.square(targets.T @ points).sum(axis=1) / counts / variance
        of_means = 1 + np.outer(_SHARES, counts - 1)
        deviance = (
            (len(known) - between.sum()) / (1 - _SHARES)
            + (len(known) - len(counts)) * np.log(1 - _SHARES)
            + (between / of_means + np.log(of_means)).sum(axis=1)
        )
        prior = np.where(_SHARES, (1 - doubt) / (len(_SHARES) - 1), doubt)
        posterior = SOFTMAX.link((np.log(prior) - self.dimensions * deviance / 2)[None])[0]
        return float(self.trust * self.dimensions * posterior @ (_SHARES / (1 - _SHARES)))


@Stored
def _views(graph: Graph, encoder: Encoder, profile: EdgeProfile) -> list[_View]:
    """Return a node's position, its region's, its degree, its role, its attributes, and its region's."""
    place, role = views.directions(coarse_positions(graph)), views.role(graph, profile)
    own = views.content(graph, encoder)
    # Smoothed attributes earn their trust by the number of columns on which neighbours agree.
    linked = own[graph.degrees > 0]
    agreement = np.einsum("ij,ij->j", own, product(mean_adjacency(graph), own))
    agreeing = max(float((agreement / (np.einsum("ij,ij->j", linked, linked) + 1e-9)).sum()), 0)
    plain = place, views.smoothed(graph, place, _REACH), role[:, :1], role, own
    return [
        *(_View.of(views.directions(view)) for view in plain),
        _View.of(views.directions(views.smoothed(graph, own, _REACH)), _TRUST * agreeing / (agreeing + 4)),
    ]
