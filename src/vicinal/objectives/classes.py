"""One class a node."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl

from vicinal.errors import InputError
from vicinal.graph import Graph
from vicinal.graph.labels import UNKNOWN, Labels
from vicinal.objectives.base import Objective
from vicinal.objectives.columns import lists_of, plain_names, positions_among, probability_columns
from vicinal.scoring.conformal import ConformalSets, conformal_sets, labels_needed
from vicinal.scoring.decision import Cost, Rule, balanced_rule, cut_off, default_rule
from vicinal.scoring.diagnostics import class_scores, confusion
from vicinal.scoring.held_out import HeldOut, Trial
from vicinal.scoring.intervals import interval, with_misses
from vicinal.scoring.losses import SOFTMAX
from vicinal.scoring.metrics import CLASS_METRICS, Measure, calibration_error, class_precision
from vicinal.scoring.prevalence import Prevalence, stated_shares
from vicinal.text import listed

_TOO_FEW_A_CLASS = 3
_RARE = 0.2  # of two classes. Always answering the other is then right four times in five.


@dataclass(frozen=True, eq=False)
class Classes(Objective):
    """The values are positions in `names`.

    Attributes:
        rule: how probabilities become one class; by default, the most probable.
        sets: how they become a set of candidates, if that was asked for.
    """

    rule: Rule | None = None
    sets: ConformalSets | None = None

    cells = "name"
    loss = SOFTMAX
    metrics = CLASS_METRICS
    member_metrics = ("log_loss", "accuracy")
    compared = (
        "bae",
        "balanced_accuracy",
        "roc_auc",
        "accuracy",
    )  # BAE rewards overconfidence, so never alone

    @classmethod
    def fit(cls, labels: Labels) -> Self:
        if len(present := np.flatnonzero(counts := class_counts(labels))) == 1:
            raise InputError(
                f"Every known label is {labels.names[int(present[0])]!r}: one class only. If these are the "
                "positive cases, also label some nodes that are known to be negative."
            )
        return super().fit(labels).seeking_the_rarer(counts)

    def seeking_the_rarer(self, counts: np.ndarray) -> Self:
        """Of two classes, seek the rarer; or the second, such as true, if they are as common."""
        if self.width != 2:
            return self
        is_rare = bool(counts.min() < _RARE * counts.sum())
        return replace(self, sought=int(counts[1] <= counts[0]), leads_with_queue=is_rare)

    def aimed(self, positive: Any = None, cost: Cost | None = None, top: int | None = None) -> Self:
        if (aimed := super().aimed(positive, cost, top)).cost and aimed.sought is None:
            raise self.unnamed("--cost")
        return aimed

    @property
    def headline(self) -> str:
        return "roc_auc" if self.width == 2 else "accuracy"  # of two classes, one is often rare

    def targets(self, values: np.ndarray) -> np.ndarray:
        return (values[:, None] == np.arange(self.width)).astype(np.float32)

    def decoded(self, outputs: np.ndarray) -> np.ndarray:
        return outputs / np.einsum("ij->i", outputs)[:, None]  # faster than `sum` on short rows

    def strata(self, values: np.ndarray) -> np.ndarray:
        return values

    def can_hold_out(self, labels: Labels, fewest: int) -> bool:
        counts = class_counts(labels)
        return bool((counts > 1).sum() > 1 and counts[counts > 1].sum() >= fewest)

    def why_unscorable(self, labels: Labels) -> str | None:
        counts = class_counts(labels)
        if counts[(counts > 1) & (counts <= _TOO_FEW_A_CLASS)].sum() <= counts[counts > 1].sum() / 2:
            return None
        return (
            "most are in classes of two or three, and a model that lacks one of those does far worse. "
            f"Label {_TOO_FEW_A_CLASS + 2} or more nodes of each class"
        )

    def check_prevalence(self, stated: Prevalence) -> None:
        stated_shares(stated, self.names, 1.0 + np.arange(self.width))

    def signal(self, labels: Labels, prior: np.ndarray | float = 0.0) -> np.ndarray:
        return super().signal(labels, prior)[:, int(self.width == 2) :]  # of two classes, one says it all

    def aligned(self, labels: Labels) -> Labels:
        if labels.task == "positive":  # a graph that brings labels of one class alone
            labels = Labels(np.minimum(labels.values, 0), labels.names, self.task)
        own, given = self.names.tolist(), labels.names.to_list()
        if own == given or labels.task != self.task:
            return labels if own == given else super().aligned(labels)
        recode = np.array([*positions_among(self.names, labels.names), UNKNOWN], np.int32)
        return Labels(recode[labels.values], pl.Series(labels.names.name, own), self.task)

    def with_decision(
        self, graph: Graph, proba: np.ndarray, held_out: HeldOut, balance: bool = False,
        coverage: float | None = None, **others: Any,
    ) -> Self:  # fmt: skip
        counts, unlabelled = class_counts(graph.labelling), proba[~graph.labelling.is_known]
        shares = counts / counts.sum() if held_out.shift.shares is None else held_out.shift.shares
        if balance:
            rule = balanced_rule((counts + unlabelled.sum(axis=0)) / len(proba))
        else:
            rule = default_rule(shares, unlabelled, held_out.proba[: 0 if held_out.is_weighted else None])
        sets = (
            None
            if coverage is None
            else conformal_sets(held_out.labels, held_out.proba, coverage, held_out.weights)
        )
        plain = super().with_decision(graph, proba, held_out, **others).seeking_the_rarer(shares)
        return replace(plain, rule=rule, sets=sets)

    def at_shares(self, shares: np.ndarray, ratios: np.ndarray, unlabelled: np.ndarray) -> Self:
        """Return a copy that answers for probabilities that `ratios` have moved to these `shares`."""
        rule, sets = default_rule(shares, unlabelled, unlabelled[:0]), self.sets
        if self.rule and self.rule.name == "balanced":
            rule = replace(self.rule, weights=self.rule.weights / ratios)
        if sets:
            sets = replace(sets, factors=(1 if sets.factors is None else sets.factors) / ratios)
        return replace(self, rule=rule, sets=sets)

    def decide(self, proba: np.ndarray, like: Labels | None = None) -> np.ndarray:
        if self.cost:
            is_sought = np.arange(self.width) == self.sought
            others = np.where(is_sought, -1, proba).argmax(axis=1)
            return np.where(self.priority(proba) > cut_off(self.cost), is_sought.argmax(), others).astype(
                np.int32
            )
        if self.rule is None:
            return proba.argmax(axis=1).astype(np.int32)
        rule = (
            self.rule if like is None else self.rule.matched_to(proba, class_counts(like) / len(like.known))
        )
        return rule.decide(proba).astype(np.int32)

    def label_column(self, labels: Labels, values: np.ndarray) -> pl.Series:
        return labels.names.gather(values)

    def further_columns(self, graph: Graph, proba: np.ndarray, predicted: np.ndarray) -> list[pl.Series]:
        """A given label has probability 1, and is the only candidate."""
        labels = graph.labelling
        given, certain = labels.is_known[:, None], self.departures(labels)
        shown = np.where(given, certain, proba)
        columns = [pl.Series("confidence", shown[np.arange(len(shown)), predicted])]
        columns += probability_columns(labels.names, shown)
        if self.sets:
            flags = np.where(given, certain > 0, self.sets.members(proba, predicted))
            columns.append(lists_of(labels.names, flags).alias("candidates"))
        return columns

    def suspicion(self, graph: Graph, held_out: HeldOut, proba: np.ndarray) -> np.ndarray:
        """Return the likeliest other class's share of the probability that it and the given class have."""
        given = self.targets(held_out.labels)
        rival = (held_out.proba * (1 - given)).max(axis=1)
        return rival / (rival + (held_out.proba * given).sum(axis=1))

    def doubt(self, graph: Graph, proba: np.ndarray) -> np.ndarray:
        second, first = np.partition(proba, -2, axis=1)[:, -2:].T
        return 1 - (first - second)

    def _measure(self, name: str, *rows: np.ndarray) -> Measure | None:
        measure = partial(class_precision, sought=self.sought)
        return (measure if name == "average_precision" else self.metrics[name].measure)(*rows)

    def beats_guessing(self, values: np.ndarray, found: dict[str, Measure]) -> bool:
        commonest = np.bincount(values).max() / len(values)
        return bool(interval(found["roc_auc"])["low"] > 0.5 or interval(found["accuracy"])["low"] > commonest)

    def add_facts(
        self,
        summary: dict[str, Any],
        labels: Labels,
        proba: np.ndarray,
        predicted: np.ndarray,
        trial: Trial | None,
    ) -> None:
        hidden, counts, names = ~labels.is_known, class_counts(labels), plain_names(labels.names)
        true, called, weights = (
            (trial.labels, trial.predicted, trial.weights) if trial else [predicted[:0]] * 3
        )
        figures = class_scores(confusion(true, called, self.width, weights)).select(
            known=counts,
            predicted=np.bincount(predicted[hidden], minlength=self.width),
            held_out=np.bincount(true, minlength=self.width),
            precision="precision",
            recall="recall",
        )
        rule = self.rule or Rule("most_probable", np.ones(self.width))
        rule = Rule("least_cost", rule.weights) if self.cost else rule
        summary["classes"] = names
        summary["per_class"] = [
            {"class": name} | row for name, row in zip(names, figures.to_dicts(), strict=True)
        ]
        summary["rule"] = {"name": rule.name, "lifted": [names[code] for code in rule.lifted]}
        if self.sets:
            sizes = self.sets.members(proba[hidden], predicted[hidden]).sum(axis=1)
            summary["coverage"] = {
                "rate": self.sets.coverage,
                "mean_size": float(sizes.mean()) if len(sizes) else None,
            }
            needed = labels_needed(self.sets.coverage)
            if len(scarce := labels.names.filter(self.sets.thresholds == 0)):
                summary["warnings"].append(
                    f"Every predicted node has {listed([*map(repr, scarce)])} among its candidates: ruling a "
                    f"class out at this coverage takes {needed:,} held-out labels of it."
                )
        if trial:
            summary["calibration_error"] = calibration_error(*trial.resampled()[:2])
            if trial.held_out.splitter.column is None and (counts == 1).any():
                _count_lone_labels(summary, labels.names.filter(counts == 1))


def class_counts(labels: Labels) -> np.ndarray:
    """Return each class's number of known labels."""
    return np.bincount(labels.values[labels.known], minlength=len(labels.names))


def _count_lone_labels(summary: dict[str, Any], lone: pl.Series) -> None:
    summary["estimate"]["accuracy"] = with_misses(
        summary["estimate"]["accuracy"], len(lone), summary["known"]
    )
    if summary["attributes_only"]:
        summary["attributes_only"]["accuracy"] *= 1 - len(lone) / summary["known"]
    summary["warnings"].append(
        f"With one label, {listed([*map(repr, lone)])} could not be held out. "
        "The estimated accuracy counts such labels as misses; the other metrics leave them out."
    )
