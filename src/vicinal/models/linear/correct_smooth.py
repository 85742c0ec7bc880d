"""`cs`: Correct and Smooth (Huang et al. 2021) on logistic regression."""

from collections.abc import Iterator, Sequence
from dataclasses import field, replace
from itertools import islice

import numpy as np
import polars as pl

from vicinal.features.operators import smoothings
from vicinal.graph import Graph
from vicinal.graph.labels import Labels
from vicinal.graph.parts import everywhere, view, whole_labels, worked_out
from vicinal.models.linear.base import LinearModel
from vicinal.models.linear.logistic import Logistic
from vicinal.models.settings import check_number, settings
from vicinal.models.training.search import Candidate, Search
from vicinal.runtime.parted import add_scaled, by_rows

# With no validation nodes, the last of each is taken.
_CORRECTIONS = (0.0, 0.8)
_SMOOTHINGS = (0.0, 0.3, 0.5, 0.7, 0.9, 0.8)


@settings
class CorrectAndSmooth(LinearModel, Search):
    """Spreads a regression's errors on the known nodes over the graph, then smooths the predictions.

    Args:
        correction: the alpha of the errors' diffusion; 0 skips it. None chooses it on validation nodes.
        smoothing: the same for the predictions' diffusion.
        scale: the factor on the diffused errors.
        passes: the steps of each diffusion.
        C, tolerance: those of the `Logistic` underneath; see `LinearModel`.
    """

    searched = ("correction", "smoothing")

    correction: float | None = None
    smoothing: float | None = None
    scale: float = 2.0
    passes: int = 10
    correction_: float = field(init=False)
    smoothing_: float = field(init=False)

    def _check_settings(self) -> None:
        super()._check_settings()
        check_number(self, "correction", 0, 1, optional=True)
        check_number(self, "smoothing", 0, 1, optional=True)
        check_number(self, "scale", 0, 1e6)
        check_number(self, "passes", 1, whole=True)

    def runs_in_parts(self) -> bool:
        return True

    def _is_sharpened(self) -> bool:
        return self.correction is None or self.smoothing is None

    def _candidates(
        self, graph: Graph, validation: np.ndarray, rng: np.random.Generator
    ) -> Iterator[Candidate]:
        alphas = _SMOOTHINGS if self.smoothing is None else (self.smoothing,)
        # The regression chooses its C among the training labels, so the validation labels choose only once.
        self.base_ = Logistic(C=self.C, tolerance=self.tolerance, random_state=self.random_state)
        self._fit_base(graph)
        base = self._base(graph)
        for correction in _CORRECTIONS if self.correction is None else (self.correction,):
            smoothed = self._smooth(graph, self._correct(graph, base, correction), alphas, validation)
            for smoothing, proba in zip(alphas, smoothed, strict=True):
                state = {"correction_": correction, "smoothing_": smoothing}.copy
                yield Candidate(proba, state, lambda whole: {"base_": self._fit_base(whole)})

    def _fit_base(self, graph: Graph) -> Logistic:
        """The regression would keep attributes that this model has dropped as noise."""
        is_bare = not self._features(graph).width
        return self.base_.fit(replace(graph, attributes=pl.DataFrame(), matrix=None) if is_bare else graph)

    def _predict_nodes(self, graph: Graph, nodes: np.ndarray | slice) -> np.ndarray:
        def smoothed() -> np.ndarray:
            return self._smooth(
                graph, self._correct(graph, self._base(graph), self.correction_), [self.smoothing_]
            )[0]

        key = ("cs", self.base_, self.correction_, self.smoothing_, self.scale, self.passes)
        return view(graph, worked_out(graph, key, smoothed))[nodes]

    def _base(self, graph: Graph) -> np.ndarray:
        proba = by_rows(self.objective_.encoded, everywhere(graph, self.base_.predict_proba))
        return worked_out(graph, ("base", self.base_, self.objective_), lambda: proba, reads_labels=False)

    def _correct(self, graph: Graph, base: np.ndarray, alpha: float) -> np.ndarray:
        """Return the corrected predictions, with each known label in place of its node's."""
        objective, scale, labels = self.objective_, self.scale, whole_labels(graph)

        def corrected(labels: Labels, base: np.ndarray, spread: np.ndarray) -> np.ndarray:
            guesses = objective.loss.clipped((base + scale * spread).astype(np.float32))
            guesses[labels.known] = objective.known_targets(labels)
            return guesses

        errors = by_rows(lambda labels, base: objective.departures(labels, base[labels.known]), labels, base)
        return by_rows(corrected, labels, base, *_diffuse(graph, errors, [alpha], self.passes))

    def _smooth(
        self, graph: Graph, guesses: np.ndarray, alphas: Sequence[float], rows: np.ndarray | None = None
    ) -> list[np.ndarray]:
        """Return weighted means of the guesses. A diffused column of ones gives each node's total weight."""
        sums = _diffuse(graph, by_rows(np.insert, guesses, 0, 1, 1), alphas, self.passes, rows)
        clipped = self.objective_.loss.clipped
        return [
            by_rows(lambda own: clipped(own[:, 1:] / own[:, :1]) + np.float32(1e-7), each) for each in sums
        ]


def _diffuse(
    graph: Graph, start: np.ndarray, alphas: Sequence[float], passes: int, rows: np.ndarray | None = None
) -> list[np.ndarray]:
    """Return, for each alpha, Z after `passes` of Z <- alpha S Z + (1 - alpha) `start`: these rows, or all.

    Z is a sum of the powers of S on `start`, which all the alphas share.
    """
    powers = (power if rows is None else view(graph, power)[rows] for power in smoothings(graph, start))
    sums = [last := next(powers)] * len(alphas)
    for step, power in enumerate(islice(powers, passes if any(alphas) else 0), 1):
        change, last = by_rows(np.subtract, power, last), power
        sums = [
            by_rows(add_scaled, total, alpha**step, change) for total, alpha in zip(sums, alphas, strict=True)
        ]
    return sums
