"""`walk` and `connectivity`: how close each node lies to each class's known members. Neither is trained."""

from collections.abc import Iterator
from dataclasses import field

import numpy as np

from vicinal import runtime
from vicinal.features.operators import mean_adjacency
from vicinal.graph import Graph
from vicinal.graph.parts import unweighted_adjacency
from vicinal.kernels.products import product
from vicinal.models.settings import check_number, settings
from vicinal.models.training.search import Candidate, Search
from vicinal.scoring.losses import LOGISTIC, SOFTMAX

_RESTARTS = (0.1, 0.7, 0.4)  # with no validation nodes, the last is taken
_STEPS = 16


@settings
class Proximity(Search):
    random_state: int | None = 0

    losses = (SOFTMAX, LOGISTIC)
    reads_attributes = False
    is_light = True

    def _members(self, graph: Graph) -> np.ndarray:
        """Return (nodes, outputs) flags. Stand-ins are no class's members."""
        flags = self.objective_.departures(graph.labelling)
        flags[:, 0] *= not self.objective_.lacks_negatives
        return flags

    def _as_proba(self, closeness: np.ndarray) -> np.ndarray:
        centred = closeness - closeness.mean(axis=0)
        return self.objective_.loss.link(self.tempering_.baseline + centred / (2 * centred.std() + 1e-9))


@settings
class RestartWalk(Proximity):
    """The log of how often a walk visits a node, if it keeps restarting at a class's members.

    Args:
        restart: the chance of a restart at each step; None chooses it on validation nodes.
    """

    restart: float | None = None
    restart_: float = field(init=False)

    def _check_settings(self) -> None:
        check_number(self, "restart", 0.01, 0.99, optional=True)

    def _candidates(
        self, graph: Graph, validation: np.ndarray, rng: np.random.Generator
    ) -> Iterator[Candidate]:
        restarts = _RESTARTS if self.restart is None else (self.restart,)
        for restart, proba in zip(restarts, self._walks(graph, restarts), strict=True):
            yield Candidate(proba[validation], {"restart_": restart}.copy)

    def _predict_proba(self, graph: Graph) -> np.ndarray:
        return self._walks(graph, (self.restart_,))[0]

    def _walks(self, graph: Graph, restarts: tuple[float, ...]) -> list[np.ndarray]:
        members, degrees = self._members(graph), graph.adjacency.sum(axis=1)[:, None]
        # The walk is reversible, so its visits a unit of degree spread as means over neighbours do.
        rates = members / np.maximum(members.sum(axis=0) * degrees, 1e-20) * (degrees > 0)
        totals = np.zeros((len(restarts), *members.shape), np.float32)
        for step in range(_STEPS):
            runtime.checkpoint()
            rates = product(mean_adjacency(graph), rates)
            for total, restart in zip(totals, restarts, strict=True):
                total += np.float32(restart * (1 - restart) ** step) * rates
        return [self._as_proba(np.log(total * degrees * graph.n_nodes + 0.05)) for total in totals]


@settings
class Connectivity(Proximity):
    """How unlikely so many neighbours in a class are, at a node's degree (Ghiassian et al. 2015)."""

    def _candidates(
        self, graph: Graph, validation: np.ndarray, rng: np.random.Generator
    ) -> Iterator[Candidate]:
        yield Candidate(self._predict_proba(graph)[validation], dict)

    def _predict_proba(self, graph: Graph) -> np.ndarray:
        from scipy.stats import hypergeom

        members = self._members(graph)
        counts = product(unweighted_adjacency(graph), members).astype(np.int64)
        surprise = np.zeros(counts.shape)
        for column, size in enumerate(members.sum(axis=0).astype(np.int64)):
            pairs, pair = np.unique(counts[:, column] * graph.n_nodes + graph.degrees, return_inverse=True)
            linked, degrees = np.divmod(pairs, graph.n_nodes)
            chance = hypergeom.sf(linked - 1, graph.n_nodes, size, degrees)
            surprise[:, column] = -np.log(np.maximum(chance, 1e-300))[pair]
        return self._as_proba(np.log1p(surprise))
