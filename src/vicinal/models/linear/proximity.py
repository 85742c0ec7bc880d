"""`walk` and `connectivity`: how close each node lies to each class's known members. Neither is trained."""

from collections.abc import Callable, Iterator
from dataclasses import field
from functools import partial
from typing import Any

import numpy as np

from vicinal import runtime
from vicinal.features.operators import by_row, mean_adjacency, sums
from vicinal.graph import Graph
from vicinal.graph.labels import Labels
from vicinal.graph.parts import (
    unweighted_adjacency,
    view,
    whole_adjacency,
    whole_degrees,
    whole_labels,
    worked_out,
)
from vicinal.kernels.products import product
from vicinal.models.settings import check_number, settings
from vicinal.models.training.search import Candidate, Search
from vicinal.runtime.parted import add_scaled, by_rows, for_parts, saved
from vicinal.scoring.losses import LOGISTIC, SOFTMAX

_RESTARTS = (0.1, 0.7, 0.4)  # with no validation nodes, the last is taken
_STEPS = 16


@settings
class Proximity(Search):
    random_state: int | None = 0

    losses = (SOFTMAX, LOGISTIC)
    reads_attributes = False
    is_light = True

    def runs_in_parts(self) -> bool:
        return True

    def _members(self, graph: Graph) -> tuple[np.ndarray, np.ndarray]:
        """Return the network's (nodes, outputs) flags, and their sums. Stand-ins are no class's members."""
        objective = self.objective_

        def flagged(labels: Labels) -> np.ndarray:
            flags = objective.departures(labels)
            flags[:, 0] *= not objective.lacks_negatives
            return flags

        members = by_rows(flagged, whole_labels(graph))
        return members, _totals(members)

    def _as_proba(self, graph: Graph, closeness: np.ndarray) -> np.ndarray:
        loss, baseline, closeness = self.objective_.loss, self.tempering_.baseline, saved(closeness)
        centred = by_rows(np.subtract, closeness, _totals(closeness) / graph.n_network)
        spread = np.sqrt(_totals(by_rows(np.square, centred)).mean() / graph.n_network)
        return by_rows(lambda own: loss.link(baseline + own / (2 * spread + 1e-9)), centred)

    def _kept(self, graph: Graph, key: Any, compute: Callable[[], Any]) -> Any:
        return worked_out(
            graph, (type(self).__name__, self.objective_, self.tempering_.baseline, key), compute
        )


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
        walks = self._kept(graph, restarts, partial(self._walked, graph, restarts))
        return [view(graph, proba)[:] for proba in walks]

    def _walked(self, graph: Graph, restarts: tuple[float, ...]) -> list[np.ndarray]:
        (members, sizes), size = self._members(graph), graph.n_network
        degrees = saved(by_rows(np.expand_dims, by_row(whole_adjacency(graph), sums), 1))
        # The walk is reversible, so its visits a unit of degree spread as means over neighbours do.
        rates = by_rows(
            lambda own, links: own / np.maximum(sizes * links, 1e-20) * (links > 0), members, degrees
        )
        totals: list[Any] = [0] * len(restarts)
        for step in range(_STEPS):
            runtime.checkpoint()
            rates = product(mean_adjacency(graph), rates)
            weights = (np.float32(restart * (1 - restart) ** step) for restart in restarts)
            totals = [by_rows(add_scaled, *pair, rates) for pair in zip(totals, weights, strict=True)]
        visits = (
            by_rows(lambda own, links: np.log(own * links * size + 0.05), own, degrees) for own in totals
        )
        return [self._as_proba(graph, own) for own in visits]


@settings
class Connectivity(Proximity):
    """How unlikely so many neighbours in a class are, at a node's degree (Ghiassian et al. 2015)."""

    def _candidates(
        self, graph: Graph, validation: np.ndarray, rng: np.random.Generator
    ) -> Iterator[Candidate]:
        yield Candidate(self._predict_proba(graph)[validation], dict)

    def _predict_proba(self, graph: Graph) -> np.ndarray:
        return view(graph, self._kept(graph, None, partial(self._connected, graph)))[:]

    def _connected(self, graph: Graph) -> np.ndarray:
        members, sizes = self._members(graph)
        counts = product(unweighted_adjacency(graph), members)
        return self._as_proba(graph, by_rows(_surprise, counts, whole_degrees(graph), sizes, graph.n_network))


def _surprise(counts: np.ndarray, degrees: np.ndarray, sizes: np.ndarray, nodes: int) -> np.ndarray:
    from scipy.stats import hypergeom

    surprise = np.zeros(counts.shape)
    for column, size in enumerate(sizes.astype(np.int64)):
        pairs, pair = np.unique(counts[:, column].astype(np.int64) * nodes + degrees, return_inverse=True)
        linked, own = np.divmod(pairs, nodes)
        surprise[:, column] = -np.log(np.maximum(hypergeom.sf(linked - 1, nodes, size, own), 1e-300))[pair]
    return np.log1p(surprise)


def _totals(values: np.ndarray) -> np.ndarray:
    return np.sum(for_parts(lambda own: own.sum(axis=0, dtype=np.float64).astype(own.dtype), values), axis=0)
