"""One number a node."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from vicinal.errors import InputError
from vicinal.graph import Graph
from vicinal.graph.labels import Labels
from vicinal.graph.parts import unweighted_adjacency, view, whole_labels, worked_out
from vicinal.objectives.base import Objective
from vicinal.runtime.parted import by_rows
from vicinal.scoring.bands import Band, fit_band
from vicinal.scoring.conformal import labels_needed
from vicinal.scoring.held_out import HeldOut, Trial
from vicinal.scoring.losses import SQUARED
from vicinal.scoring.number_metrics import NUMBER_METRICS

_HEAVY_TAILS = 8.0  # in kurtosis; an exponential distribution has 9
_PILE = 0.05  # an extreme value that this share of the labels have is a bound
_STRATA = 5


@dataclass(frozen=True, eq=False)
class Quantities(Objective):
    """The targets are the values, standardised; those with a heavy tail are first squashed by arcsinh.

    Attributes:
        origin, unit: the values' median, and their typical distance from it.
        squashed: whether arcsinh is applied to the distance in those units.
        center, spread: the mean and standard deviation after that.
        reach: the range of targets that a prediction is held to, before it is unsquashed.
        bounds: the range that the values cannot leave, such as from zero up.
        to_mean: how 1, the target and the unsquashed target combine into a mean, if squashed.
        band: the intervals, in the targets' units.
    """

    origin: float = 0.0
    unit: float = 1.0
    squashed: bool = False
    center: float = 0.0
    spread: float = 1.0
    reach: tuple[float, float] = (-np.inf, np.inf)
    bounds: tuple[float, float] = (-np.inf, np.inf)
    to_mean: np.ndarray | None = None
    coverage: float = 0.9
    band: Band | None = None

    loss = SQUARED
    metrics = NUMBER_METRICS
    member_metrics = ("r2", "mae")

    @classmethod
    def fit(cls, labels: Labels) -> Self:
        values = labels.values[labels.known]
        low, origin, high = np.quantile(values, [0, 0.5, 1]).tolist()
        if low == high:
            raise InputError(f"Every known label is {low:g}. Label some nodes that have other values.")
        unit = float(np.median(np.abs(values[values != origin] - origin)))
        scaled = (values - origin) / unit
        standard = (scaled - scaled.mean()) / np.abs(scaled).max()
        squashed = bool(np.mean(standard**4) > _HEAVY_TAILS * np.mean(standard**2) ** 2)
        scaled = np.arcsinh(scaled) if squashed else scaled
        center, spread = float(scaled.mean()), float(scaled.std())
        reach = [(end - center) / spread for end in (scaled.min().item() - 1, scaled.max().item() + 1)]
        floor, ceiling = ((values == end).sum() > max(2, _PILE * len(values)) for end in (low, high))
        bounds = (low if floor else 0.0 if low >= 0 else -np.inf, high if ceiling else np.inf)
        fitted = replace(
            super().fit(labels), origin=origin, unit=unit, center=center, spread=spread, bounds=bounds
        )
        return replace(fitted, squashed=True, reach=(reach[0], reach[1])) if squashed else fitted

    def encoded(self, proba: np.ndarray) -> np.ndarray:
        scaled = (proba - self.origin) / self.unit
        return ((np.arcsinh(scaled) if self.squashed else scaled) - self.center) / self.spread

    def decoded(self, outputs: np.ndarray) -> np.ndarray:
        scaled = outputs.astype(np.float64).clip(*self.reach) * self.spread + self.center
        return self.origin + self.unit * (np.sinh(scaled) if self.squashed else scaled)

    def strata(self, values: np.ndarray) -> np.ndarray:
        ranks = np.argsort(np.argsort(values, kind="stable"))
        return ranks * min(_STRATA, 1 + len(values) // 20) // max(len(values), 1)

    def can_hold_out(self, labels: Labels, fewest: int) -> bool:
        counts = np.unique(labels.values[labels.known], return_counts=True)[1]
        return super().can_hold_out(labels, fewest) and counts.sum() - counts.max() >= _STRATA

    def with_decision(
        self, graph: Graph, proba: np.ndarray, held_out: HeldOut, coverage: float | None = None, **others: Any
    ) -> Self:
        guesses, coverage = self.encoded(held_out.proba[:, 0]), coverage or self.coverage
        clues = self._clues(graph, held_out.nodes, guesses)
        band = fit_band(clues, self.encoded(held_out.labels) - guesses, coverage)
        to_mean = None
        if self.squashed and len(guesses):
            from scipy.optimize import lsq_linear

            # Unsquashing a mean gives about the median. Errors grow with the value, so weigh them down.
            terms, scaled = self._terms(held_out.proba[:, 0]), (held_out.labels - self.origin) / self.unit
            weights = (1 + np.abs(terms[:, 2])) ** -0.5
            to_mean = lsq_linear(terms * weights[:, None], scaled * weights, ([-np.inf, 0, 0], np.inf)).x
        plain = super().with_decision(graph, proba, held_out, **others)
        return replace(plain, to_mean=to_mean, coverage=coverage, band=band)

    def decide(self, proba: np.ndarray, like: Labels | None = None) -> np.ndarray:
        means = proba[:, 0]
        if self.to_mean is not None:
            means = self.origin + self.unit * (self._terms(means) @ self.to_mean)
        return means.clip(*self.bounds).astype(np.float64)

    def further_columns(self, graph: Graph, proba: np.ndarray, predicted: np.ndarray) -> list[pl.Series]:
        """The interval always holds the prediction, and shrinks to it for a given label."""
        guesses = self.encoded(proba[:, 0])
        margins = self.band.margins(self._clues(graph, slice(None), guesses)) if self.band else np.nan
        low, high = (self.decoded(guesses + side * margins).clip(*self.bounds) for side in (-1, 1))
        ends = {"low": np.minimum(low, predicted), "high": np.maximum(high, predicted)}
        given = graph.labelling.is_known
        return [
            pl.Series(name, np.where(given, predicted, end), nan_to_null=True) for name, end in ends.items()
        ]

    def suspicion(self, graph: Graph, held_out: HeldOut, proba: np.ndarray) -> np.ndarray:
        """A label reaches a half where it leaves its interval."""
        if self.band is None:
            return super().suspicion(graph, held_out, proba)
        guesses = self.encoded(held_out.proba[:, 0])
        errors = np.abs(self.encoded(held_out.labels) - guesses)
        return errors / (errors + self.band.margins(self._clues(graph, held_out.nodes, guesses)))

    def doubt(self, graph: Graph, proba: np.ndarray) -> np.ndarray:
        if self.band is None:
            return super().doubt(graph, proba)
        margins = self.band.margins(self._clues(graph, slice(len(proba)), self.encoded(proba[:, 0])))
        return margins / margins.max()

    def add_facts(
        self,
        summary: dict[str, Any],
        labels: Labels,
        proba: np.ndarray,
        predicted: np.ndarray,
        trial: Trial | None,
    ) -> None:
        if self.band:
            summary["coverage"] = {"rate": self.coverage, "mean_size": None}
        else:
            summary["warnings"].append(
                "The columns low and high are empty: an interval at this coverage takes "
                f"{max(labels_needed(self.coverage), 16):,} labels that predict can hold out."
            )

    def findings(self, summary: dict[str, Any]) -> Iterator[str]:
        yield "The labels were read as numbers, and each prediction is a mean."
        if self.band:
            yield f"The interval from low to high should hold {100 * self.coverage:g}% of the true values."

    def _terms(self, values: np.ndarray) -> np.ndarray:
        return np.column_stack(
            [np.ones(len(values)), self.encoded(values), (values - self.origin) / self.unit]
        )

    def _clues(self, graph: Graph, nodes: np.ndarray | slice, guesses: np.ndarray) -> np.ndarray:
        """Return predictors of a guess's error: its size, and its neighbours' count and disagreement."""

        def around() -> np.ndarray:
            signal = by_rows(self.signal, whole_labels(graph))
            return unweighted_adjacency(graph) @ by_rows(lambda own: np.c_[own, own[:, 0] ** 2], signal)

        scale = self.origin, self.unit, self.center, self.spread
        sums, counts, squares = view(graph, worked_out(graph, ("disagreement", scale), around))[nodes].T
        disagreement = (squares - 2 * guesses * sums + counts * guesses**2 + 1) / (counts + 1)
        sizes = [np.log1p(counts), np.log1p(graph.degrees[nodes])]
        return np.column_stack([*sizes, np.log(disagreement.clip(1e-3)), guesses, np.abs(guesses)])
