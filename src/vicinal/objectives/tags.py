"""Several labels a node."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from vicinal.errors import InputError
from vicinal.graph import Graph
from vicinal.graph.labels import UNKNOWN, Labels
from vicinal.objectives.base import Objective
from vicinal.objectives.columns import lists_of, plain_names, positions_among, probability_columns
from vicinal.scoring.decision import cut_off
from vicinal.scoring.diagnostics import rates
from vicinal.scoring.held_out import HeldOut, Trial
from vicinal.scoring.losses import LOGISTIC
from vicinal.scoring.tag_metrics import TAG_METRICS


@dataclass(frozen=True, eq=False)
class Tags(Objective):
    """The values are (nodes, tags) int8 flags, in the order of `names`.

    Attributes:
        threshold: a node gets the tags that are at least this probable.
        never_empty: every known node has a tag, so each predicted one gets its likeliest.
    """

    threshold: float = 0.5
    never_empty: bool = False

    cells = "names"
    loss = LOGISTIC
    metrics = TAG_METRICS
    member_metrics = ("average_precision",)

    @classmethod
    def fit(cls, labels: Labels) -> Self:
        flags = labels.values[labels.known]
        if (flags == flags[0]).all():
            raise InputError("Every labelled node has the same tags. Label some nodes that have others.")
        return replace(super().fit(labels), never_empty=bool(flags.any(axis=1).all()))

    def strata(self, values: np.ndarray) -> np.ndarray:
        """Return each node's rarest tag among those that can fill a few folds."""
        counts = values.sum(axis=0)
        return np.where(values & (counts >= 5), counts, len(values) + 1).argmin(axis=1)

    def aligned(self, labels: Labels) -> Labels:
        if not len(labels.known) or labels.task != self.task or labels.names.to_list() == self.names.tolist():
            return super().aligned(labels)
        flags = np.zeros((len(labels.values), self.width), np.int8)
        flags[:, positions_among(self.names, labels.names)] = labels.values
        flags[~labels.is_known] = UNKNOWN
        return Labels(flags, pl.Series(labels.names.name, self.names.tolist()), self.task)

    def with_decision(self, graph: Graph, proba: np.ndarray, held_out: HeldOut, **asked: Any) -> Self:
        """Take the threshold with the best expected micro F1, which is half that F1 (Lipton et al. 2014)."""
        ordered = -np.sort(
            -np.vstack([proba[~graph.labelling.is_known][:100_000], held_out.proba]), axis=None
        )
        scores = 2 * np.cumsum(ordered) / (ordered.sum() + 1 + np.arange(len(ordered)))
        threshold = float(scores.max() / 2) if len(scores) else 0.5
        return replace(super().with_decision(graph, proba, held_out, **asked), threshold=threshold)

    def decide(self, proba: np.ndarray, like: Labels | None = None) -> np.ndarray:
        flags = (proba >= self.threshold).astype(np.int8)
        flags[np.arange(len(proba)), proba.argmax(axis=1)] |= self.never_empty
        if self.cost:
            costed = slice(None) if self.sought is None else self.sought
            flags[:, costed] = proba[:, costed] > cut_off(self.cost)
        return flags

    def label_column(self, labels: Labels, values: np.ndarray) -> pl.Series:
        return lists_of(labels.names, values > 0).alias(labels.names.name)

    def further_columns(self, graph: Graph, proba: np.ndarray, predicted: np.ndarray) -> list[pl.Series]:
        labels = graph.labelling
        return probability_columns(labels.names, np.where(labels.is_known[:, None], labels.values, proba))

    def suspicion(self, graph: Graph, held_out: HeldOut, proba: np.ndarray) -> np.ndarray:
        """Return the most that a missing tag is probable, or a given one falls short of its base rate."""
        rates = np.maximum(self.prior(graph.labelling), 1e-9)
        return np.where(held_out.labels, 1 - held_out.proba / rates, held_out.proba).max(axis=1).clip(0)

    def add_facts(
        self,
        summary: dict[str, Any],
        labels: Labels,
        proba: np.ndarray,
        predicted: np.ndarray,
        trial: Trial | None,
    ) -> None:
        true, called = (trial.labels, trial.predicted) if trial else (predicted[:0], predicted[:0])
        figures = rates(*(flags.sum(axis=0) for flags in (true & called, true, called))).select(
            known=labels.values[labels.known].sum(axis=0),
            predicted=predicted[~labels.is_known].sum(axis=0),
            held_out="tested",
            precision="precision",
            recall="recall",
        )
        summary["classes"] = names = plain_names(labels.names)
        summary["per_class"] = [
            {"class": name} | row for name, row in zip(names, figures.to_dicts(), strict=True)
        ]
        if trial:
            bins = np.minimum(10 * trial.proba, 9).astype(np.int64).ravel()
            gaps = np.bincount(bins, (true - trial.proba).ravel())
            summary["calibration_error"] = float(np.abs(gaps).sum() / true.size)

    def findings(self, summary: dict[str, Any]) -> Iterator[str]:
        yield f"The labels were read as tags, {self.width:,} in all."
        if not self.cost or self.sought is not None:
            yield (
                f"A node gets {'the other tags' if self.cost else 'those'} with a probability of "
                f"{self.threshold:.2f} or more{', and always its likeliest' if self.never_empty else ''}."
            )
