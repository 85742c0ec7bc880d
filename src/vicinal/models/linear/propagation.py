"""`lp`: label propagation by the weighted vote of neighbours (Macskassy and Provost 2007)."""

from collections.abc import Iterator
from dataclasses import field
from functools import partial
from typing import Any

import numpy as np

from vicinal.graph import Graph
from vicinal.graph.labels import Labels
from vicinal.graph.parts import (
    first_batch,
    links_of,
    view,
    whole_adjacency,
    whole_degrees,
    whole_labels,
    worked_out,
)
from vicinal.graph.store import NetworkWide
from vicinal.kernels.products import product
from vicinal.kernels.voting import heard, solved
from vicinal.models.settings import check_choice, check_number, settings
from vicinal.models.training.search import Candidate, Search
from vicinal.models.training.selection import Tempering
from vicinal.runtime.parted import by_rows, for_parts, saved
from vicinal.scoring.losses import LOSSES

_PRIOR_WEIGHTS = (2.0, 0.5, 0.1, 0.01)
_FEWEST_FITTED, _MOST_FITTED = 50, 2000
_SLIGHT = 1.2


@settings
class LabelPropagation(Search):
    """Each unlabelled node's probabilities are the weighted mean of its neighbours'; known labels stay fixed.

    A node that no label can reach gets the classes' shares among the training labels.

    Args:
        prior_weight: the weight, in average edges, of one more vote at each node for those shares. Zero is
            the plain vote; None chooses it on validation nodes.
        lift: scale up a plain vote's departures from those shares, as far as the known labels bear out.
        tolerance: the solver stops when no probability is further than this from its neighbours' mean.
        max_iter: and after this many steps, each of which carries a label one edge further.
    """

    reads_attributes = False
    losses = LOSSES
    is_light = True
    lifts_ = False  # in a model that was saved before there was `lift`

    prior_weight: float | None = 0.0
    lift: bool = True
    tolerance: float = 1e-3
    max_iter: int = 1000
    random_state: int | None = 0
    prior_weight_: float = field(init=False)

    def _check_settings(self) -> None:
        check_number(self, "prior_weight", 0, 1e6, optional=True)
        check_choice(self, "lift", (False, True))
        check_number(self, "tolerance", 0, 1)
        check_number(self, "max_iter", 1, whole=True)

    def _validation_share(self, graph: Graph) -> float:
        return 0.25 if self.prior_weight is None else 0.0

    def runs_in_parts(self) -> bool:
        return True

    def _patience(self) -> int:
        return 1

    def _is_sharpened(self) -> bool:
        return False

    def _candidates(
        self, graph: Graph, validation: np.ndarray, rng: np.random.Generator
    ) -> Iterator[Candidate]:
        self.prior_ = self.objective_.prior(graph.labelling)
        self.lifts_ = self.lift and self.prior_weight == 0
        for weight in _PRIOR_WEIGHTS if self.prior_weight is None else [self.prior_weight]:
            yield Candidate(
                self._vote(graph, weight)[validation] if len(validation) else validation,
                partial(dict, prior_weight_=weight),
                lambda whole: {"prior_": self.objective_.prior(whole.labelling)},
            )

    def _predict_proba(self, graph: Graph) -> np.ndarray:
        return self._vote(graph, self.prior_weight_)

    def _vote(self, graph: Graph, prior_weight: float) -> np.ndarray:
        key = ("lp", self.objective_, self.prior_, prior_weight, self.lifts_, self.tolerance, self.max_iter)
        return view(graph, worked_out(graph, key, partial(self._votes, graph, prior_weight)))[:]

    def _votes(self, graph: Graph, prior_weight: float) -> np.ndarray:
        """Solve for the departures from the prior by conjugate gradients.

        The classes form one long vector and share each step's length, so every row keeps its sum.
        """
        labels, strengths, prior, loss = (
            whole_labels(graph),
            _strengths(graph),
            self.prior_,
            self.objective_.loss,
        )
        usual = sum(for_parts(np.sum, strengths)) / max(2 * graph.n_edges, 1)
        totals = saved(by_rows(np.add, strengths, np.float32(prior_weight * usual)))
        inverses = saved(by_rows(_inverses, labels, totals))
        solve = _solved_in_parts if graph.window else solved
        start = by_rows(self.objective_.departures, labels, prior)
        departures = solve(whole_adjacency(graph), start, totals, inverses, self.tolerance, self.max_iter)
        is_lifted = self.lifts_ and len(graph.known) >= _FEWEST_FITTED
        lift = _lift(graph, departures, totals, inverses) if is_lifted else 1.0

        def finished(departures: np.ndarray, inverses: np.ndarray) -> np.ndarray:
            proba = loss.clipped(departures + prior)
            if lift > _SLIGHT:  # on the scores, where it keeps the order and cannot saturate
                proba[inverses > 0] = Tempering(loss.scores(prior), lift)(loss, proba[inverses > 0])
            return proba

        return by_rows(finished, departures, inverses)


def _inverses(labels: Labels, totals: np.ndarray) -> np.ndarray:
    """Zero holds a node still."""
    return ~labels.is_known * (totals > 0) / np.maximum(totals, 1e-30)


def _solved_in_parts(
    links: Any, departures: Any, totals: Any, inverses: Any, tolerance: float, steps: int
) -> Any:
    """The steps of `solved`, with its sums taken over the parts."""

    def moved(values: Any, step: float, direction: Any) -> Any:
        return by_rows(lambda own, along: own + np.float32(step) * along, values, direction).saved()

    departures = departures.saved()
    residual, direction, size = links @ departures, None, 0.0
    for _ in range(steps):
        gaps = by_rows(lambda own, scale: own * scale[:, None], residual, inverses)
        found = np.array(for_parts(lambda own, gap: (_dot(own, gap), np.abs(gap).max()), residual, gaps))
        last, size = size, found[:, 0].sum()
        if found[:, 1].max() <= tolerance or not size:
            break
        direction = moved(gaps, size / last, direction) if last else gaps.saved()
        pushed = by_rows(
            lambda own, total, pulled: total[:, None] * own - pulled, direction, totals, links @ direction
        )
        if (curvature := sum(for_parts(_dot, direction, pushed))) <= 0:
            break
        departures, residual = (
            moved(departures, size / curvature, direction),
            moved(residual, -size / curvature, pushed),
        )
    return departures


def _dot(one: np.ndarray, other: np.ndarray) -> float:
    return float((one * other).sum(dtype=np.float64))


def _lift(graph: Graph, departures: np.ndarray, totals: np.ndarray, inverses: np.ndarray) -> float:
    """Return the factor by which the known nodes' own votes best fit their labels.

    Far from any label the vote fades to the prior, where the largest class always wins. A known node's
    vote is taken less the part of its label that its unlabelled neighbours hand straight back.
    """
    known = first_batch(graph, graph.known[:: len(graph.known) // _MOST_FITTED + 1])
    own, weights = view(graph, departures)[known], np.maximum(view(graph, totals)[known], 1e-30)[:, None]
    links, rows, columns = links_of(graph, known)
    sums, echoes = (each / weights for each in heard(links, rows, departures[columns], inverses[columns]))
    votes = (sums - echoes * own) / np.maximum(1 - echoes, 0.1)
    return float((np.vdot(votes, own) + 1) / (np.vdot(votes, votes) + 1))


@NetworkWide
def _strengths(graph: Graph) -> np.ndarray:
    return product(whole_adjacency(graph), by_rows(np.ones_like, whole_degrees(graph)))
