"""`cs`: Correct and Smooth (Huang et al. 2021) on logistic regression."""

from collections.abc import Sequence
from functools import partial
from itertools import islice, pairwise

import numpy as np

from vicinal.features.operators import smoothings
from vicinal.graph import Graph
from vicinal.models.base import Task
from vicinal.models.linear.logistic import LinearModel, Logistic
from vicinal.models.settings import check_number, settings
from vicinal.models.training.selection import Selector

# With no validation nodes, the last of each is taken.
_CORRECTIONS = (0.0, 0.8)
_SMOOTHINGS = (0.0, 0.3, 0.5, 0.7, 0.9, 0.8)


@settings
class CorrectAndSmooth(LinearModel):
    """Spreads a regression's errors on the known nodes over the graph, then smooths the mended predictions.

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

    def _check_settings(self) -> None:
        super()._check_settings()
        check_number(self, "correction", 0, 1, optional=True)
        check_number(self, "smoothing", 0, 1, optional=True)
        check_number(self, "scale", 0, 1e6)
        check_number(self, "passes", 1, whole=True)

    def _fit(self, task: Task) -> Selector:
        corrections = _CORRECTIONS if self.correction is None else (self.correction,)
        alphas = _SMOOTHINGS if self.smoothing is None else (self.smoothing,)
        selector = task.selector(sharpen=len(corrections) * len(alphas) > 1)
        # The regression chooses its C among the training labels, so the validation labels choose only once.
        self.base_ = Logistic(C=self.C, tolerance=self.tolerance, random_state=self.random_state)
        base = self.base_.fit(task.graph).predict_proba(task.graph)
        for correction in corrections:
            guesses = self._correct(task.graph, base, correction)
            smoothed = _diffuse(task.graph, guesses, alphas, self.passes, task.validation)
            for smoothing, scores in zip(alphas, smoothed, strict=True):
                selector.offer(_as_proba(scores), partial(tuple, (correction, smoothing)))
        self._adopt(selector.best)
        if len(task.whole.known) > len(task.graph.known):
            self.base_.fit(task.whole)
        return selector

    def _adopt(self, state: tuple[float, float]) -> None:
        self.correction_, self.smoothing_ = state

    def _predict_proba(self, graph: Graph) -> np.ndarray:
        guesses = self._correct(graph, self.base_.predict_proba(graph), self.correction_)
        [scores] = _diffuse(graph, guesses, [self.smoothing_], self.passes)
        return _as_proba(scores)

    def _correct(self, graph: Graph, base: np.ndarray, alpha: float) -> np.ndarray:
        """Return the corrected predictions, with each known label in place of its node's."""
        known = graph.known
        labels, errors = graph.one_hot_labels()[known], np.zeros(base.shape, np.float32)
        errors[known] = labels - base[known]
        [spread] = _diffuse(graph, errors, [alpha], self.passes)
        guesses = (base + self.scale * spread).astype(np.float32).clip(0, 1)
        guesses[known] = labels
        return guesses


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


def _as_proba(scores: np.ndarray) -> np.ndarray:
    scores = np.maximum(scores, 1e-7, order="F")
    return scores / scores.sum(axis=1, keepdims=True)
