"""`cs`: Correct and Smooth (Huang et al. 2021) on logistic regression."""

from collections.abc import Iterator, Sequence
from dataclasses import field, replace
from itertools import islice, pairwise

import numpy as np
import polars as pl

from vicinal.features.operators import smoothings
from vicinal.graph import Graph
from vicinal.models.linear.base import LinearModel
from vicinal.models.linear.logistic import Logistic
from vicinal.models.settings import check_number, settings
from vicinal.models.training.search import Candidate, Search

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

    def _is_sharpened(self) -> bool:
        return self.correction is None or self.smoothing is None

    def _candidates(
        self, graph: Graph, validation: np.ndarray, rng: np.random.Generator
    ) -> Iterator[Candidate]:
        alphas = _SMOOTHINGS if self.smoothing is None else (self.smoothing,)
        # The regression chooses its C among the training labels, so the validation labels choose only once.
        self.base_ = Logistic(C=self.C, tolerance=self.tolerance, random_state=self.random_state)
        base = self._fit_base(graph).predict_proba(graph)
        for correction in _CORRECTIONS if self.correction is None else (self.correction,):
            smoothed = self._smooth(graph, self._correct(graph, base, correction), alphas, validation)
            for smoothing, proba in zip(alphas, smoothed, strict=True):
                state = {"correction_": correction, "smoothing_": smoothing}.copy
                yield Candidate(proba, state, lambda whole: {"base_": self._fit_base(whole)})

    def _fit_base(self, graph: Graph) -> Logistic:
        """The regression would keep attributes that this model has dropped as noise."""
        is_bare = not self._features(graph).width
        return self.base_.fit(replace(graph, attributes=pl.DataFrame(), matrix=None) if is_bare else graph)

    def _predict_proba(self, graph: Graph) -> np.ndarray:
        guesses = self._correct(graph, self.base_.predict_proba(graph), self.correction_)
        return self._smooth(graph, guesses, [self.smoothing_])[0]

    def _correct(self, graph: Graph, base: np.ndarray, alpha: float) -> np.ndarray:
        """Return the corrected predictions, with each known label in place of its node's."""
        objective, known = self.objective_, graph.known
        base = objective.encoded(base)
        [spread] = _diffuse(graph, objective.departures(graph.labelling, base[known]), [alpha], self.passes)
        guesses = objective.loss.clipped((base + self.scale * spread).astype(np.float32))
        guesses[known] = objective.known_targets(graph.labelling)
        return guesses

    def _smooth(
        self,
        graph: Graph,
        guesses: np.ndarray,
        alphas: Sequence[float],
        rows: np.ndarray | slice = slice(None),
    ) -> list[np.ndarray]:
        """Return weighted means of the guesses. A diffused column of ones gives each node's total weight."""
        sums = _diffuse(graph, np.insert(guesses, 0, 1, axis=1), alphas, self.passes, rows)
        return [self.objective_.loss.clipped(part[:, 1:] / part[:, :1]) + np.float32(1e-7) for part in sums]


def _diffuse(
    graph: Graph,
    start: np.ndarray,
    alphas: Sequence[float],
    passes: int,
    rows: np.ndarray | slice = slice(None),
) -> list[np.ndarray]:
    """Return, for each alpha, these rows of Z after `passes` of Z <- alpha S Z + (1 - alpha) `start`.

    Z is a sum of the powers of S on `start`, which all the alphas share.
    """
    sums = [start[rows].copy() for _ in alphas]
    powers = (power[rows] for power in islice(smoothings(graph, start), passes + 1 if any(alphas) else 0))
    for step, (last, power) in enumerate(pairwise(powers), 1):
        change = power - last
        for total, alpha in zip(sums, alphas, strict=True):
            total += alpha**step * change
    return sums
