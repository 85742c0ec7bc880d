"""Known positives, and no negative: every other node is ranked."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from vicinal.errors import InputError
from vicinal.graph import Graph
from vicinal.graph.labels import POSITIVE, Labels
from vicinal.objectives.base import Objective
from vicinal.objectives.columns import plain_names, positions_among
from vicinal.scoring.decision import Cost, cut_off
from vicinal.scoring.held_out import HeldOut, Trial
from vicinal.scoring.losses import SOFTMAX
from vicinal.scoring.metrics import CLASS_METRICS, Measure, Metric
from vicinal.scoring.prevalence import stated_shares
from vicinal.scoring.top_metrics import places_taken, recall

_TOP = 100
_FEWEST = 5  # positives, to hold some out


@dataclass(frozen=True, eq=False)
class Positives(Objective):
    """Two classes, in which unlabelled nodes stand in for the negatives. `names` holds the positive one.

    The odds of the two are, up to a factor, how much likelier a node is to be positive than a random one.

    Attributes:
        unlabelled: how many nodes the training graph had to rank.
        factor: turns those odds into a score. With a prevalence it makes them probabilities.
    """

    unlabelled: int = 0
    factor: float = 1.0
    prevalence: float | None = None

    cells = "mark"
    loss = SOFTMAX
    metrics = {"roc_auc": CLASS_METRICS["roc_auc"], "recall_at_100": Metric("recall at 100", recall)}  # noqa: RUF012
    corrects_shift = False
    lacks_negatives = True

    @classmethod
    def fit(cls, labels: Labels) -> Self:
        if not (labels.values == POSITIVE).any() or (labels.values == POSITIVE).mean() > 0.9:
            raise InputError(
                f"Nearly every node is a known {labels.names[0]!r}, or none is: one class only, with "
                "nothing to rank it against. List the other nodes too, with an empty label."
            )
        return replace(
            super().fit(labels), unlabelled=int((labels.values != POSITIVE).sum()) + labels.unsampled
        )

    def aimed(self, positive: Any = None, cost: Cost | None = None, top: int | None = None) -> Self:
        return replace(super().aimed(positive, cost, top), sought=POSITIVE, leads_with_queue=True)

    def expected_finds(self, proba: np.ndarray) -> np.ndarray:
        """These are probabilities only with a prevalence."""
        scores = self._scores(proba)
        return np.column_stack([1 - scores, scores])

    def usual_top(self, proba: np.ndarray) -> int:
        return _TOP

    @property
    def width(self) -> int:
        return 2

    def targets(self, values: np.ndarray) -> np.ndarray:
        return np.eye(2, dtype=np.float32)[values]

    def decoded(self, outputs: np.ndarray) -> np.ndarray:
        return outputs / outputs.sum(axis=1, keepdims=True)

    def strata(self, values: np.ndarray) -> np.ndarray:
        return values

    def can_hold_out(self, labels: Labels, fewest: int) -> bool:
        return bool((labels.values == POSITIVE).sum() >= _FEWEST)

    def signal(self, labels: Labels, prior: np.ndarray | float = 0.0) -> np.ndarray:
        """Every node shows whether it is a known positive, so that the stand-ins add no noise."""
        return np.column_stack([labels.values == POSITIVE, np.ones(len(labels.values))]).astype(np.float32)

    def aligned(self, labels: Labels) -> Labels:
        if len(labels.known) and labels.task == self.task:
            positions_among(self.names, labels.names)
        return super().aligned(labels)

    def with_decision(
        self, graph: Graph, proba: np.ndarray, held_out: HeldOut, prevalence: Any = None, **others: Any
    ) -> Self:
        odds, known = _odds(proba[~graph.labelling.is_known]), graph.labelled_share
        plain = replace(
            super().with_decision(graph, proba, held_out, **others), factor=float(1 / odds.mean())
        )
        if prevalence is None:
            return plain
        if isinstance(prevalence, dict):
            prevalence = stated_shares(prevalence, np.array(["", str(self.names[0])]), np.ones(2))[1].item()
        hidden = (prevalence - known) / (1 - known)
        if hidden <= 0:
            raise InputError(
                f"--prevalence is the positives' share of all nodes, and {known:.3g} of them "
                f"are known already. Give a larger share than {prevalence:g}."
            )
        from scipy.optimize import brentq

        power = brentq(lambda power: np.tanh(np.exp(power) * odds).mean() - hidden, -60, 60)
        return replace(plain, factor=float(np.exp(power)), prevalence=prevalence)

    def decide(self, proba: np.ndarray, like: Labels | None = None) -> np.ndarray:
        """A node is called positive only where a prevalence gives it a probability past the cut-off."""
        return ((self._scores(proba) > cut_off(self.cost)) & (self.prevalence is not None)).astype(np.int32)

    def label_column(self, labels: Labels, values: np.ndarray) -> pl.Series:
        return labels.names.gather(
            pl.Series(values).replace_strict({POSITIVE: 0}, default=None, return_dtype=pl.UInt32)
        )

    def further_columns(self, graph: Graph, proba: np.ndarray, predicted: np.ndarray) -> list[pl.Series]:
        given = graph.labelling.is_known
        odds = pl.Series(np.where(given, np.nan, _odds(proba)), nan_to_null=True)
        scores = pl.Series("score", np.where(given, 1.0, self._scores(proba)))
        return [scores, odds.rank("ordinal", descending=True).alias("rank")]

    def suspicion(self, graph: Graph, held_out: HeldOut, proba: np.ndarray) -> np.ndarray:
        """Return the share of the unlabelled nodes that outrank each known positive."""
        others = np.sort(proba[~graph.labelling.is_known, 1])
        return 1 - np.searchsorted(others, held_out.proba[:, 1], "right") / len(others)

    def doubt(self, graph: Graph, proba: np.ndarray) -> np.ndarray:
        """The likeliest nodes are the ones worth checking."""
        return (self._scores(proba) / self._scores(proba).max()) ** 4

    def measures(
        self, values: np.ndarray, proba: np.ndarray, predicted: np.ndarray, names: Iterable[str] = (),
        weights: np.ndarray | None = None,
    ) -> dict[str, Measure]:  # fmt: skip
        """Held-out positives are placed among a sample of the unlabelled nodes; else all rows compete."""
        rivals = proba[values != POSITIVE if self.unlabelled else slice(None), 1]
        places = min(
            len(rivals), max(1, round(_TOP * len(rivals) / (self.unlabelled or max(len(rivals), 1))))
        )
        return super().measures(values, proba, places_taken(proba[:, 1], rivals, places), names, weights)

    def add_facts(
        self,
        summary: dict[str, Any],
        labels: Labels,
        proba: np.ndarray,
        predicted: np.ndarray,
        trial: Trial | None,
    ) -> None:
        summary["classes"] = plain_names(labels.names)

    def findings(self, summary: dict[str, Any]) -> Iterator[str]:
        yield f"Every known label is {summary['classes'][0]!r}, so the other nodes were ranked."
        if self.prevalence is None:
            yield "A score of 0.5 is an average node's. For probabilities, pass --prevalence."

    def _scores(self, proba: np.ndarray) -> np.ndarray:
        """A probability grows in proportion to the odds until it nears 1."""
        lifts = self.factor * _odds(proba)
        return lifts / (1 + lifts) if self.prevalence is None else np.tanh(lifts)


def _odds(proba: np.ndarray) -> np.ndarray:
    return proba[:, 1] / np.maximum(proba[:, 0], 1e-12)
