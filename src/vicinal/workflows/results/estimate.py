"""How good a model is, by known labels that were hidden from it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from vicinal.models.ensemble.held_out import HeldOut
from vicinal.scoring.decision import Rule
from vicinal.scoring.intervals import difference, interval, with_headroom, with_misses
from vicinal.scoring.metrics import METRIC_NAMES, PERFECT, calibration_error, measures

FEWEST_SCORED = 20  # with fewer labels, an interval would span most of its metric's range


@dataclass(frozen=True)
class Design:
    """How labels were held out.

    Attributes:
        method: "random folds", "whole groups" or "latest dates".
        column: the column that holds the groups or dates.
        groups: a code for each held-out node's group.
    """

    method: str = "random folds"
    column: str | None = None
    groups: np.ndarray | None = None


@dataclass(frozen=True)
class Trial:
    """Held-out predictions, and the classes that the decision rule makes of their scorable rows.

    Attributes:
        predicted: the classes, from the whole model.
        predicted_alone: the same, from attributes alone; None if no such model was fitted.
        lone, known: how many labels are their class's only one, and so were not held out, of how many.
    """

    held_out: HeldOut
    design: Design
    predicted: np.ndarray
    predicted_alone: np.ndarray | None
    lone: int
    known: int

    @property
    def labels(self) -> np.ndarray:
        return self.held_out.labels[self.held_out.scorable]


def run_trial(held_out: HeldOut, design: Design, rule: Rule, counts: np.ndarray) -> Trial | None:
    """Apply the decision rule to held-out predictions; return None if they are too few to score.

    `counts` holds each class's number of known labels.
    """
    rows, prior = held_out.scorable, counts / counts.sum()
    labels = held_out.labels[rows]
    if len(labels) < FEWEST_SCORED or len(np.unique(labels)) < 2:
        return None

    def decide(proba: np.ndarray) -> np.ndarray:
        return rule.matched_to(proba, prior).decide(proba)

    alone = held_out.attributes_only
    lone = 0 if design.column else int(np.sum(counts == 1))
    predicted_alone = None if alone is None else decide(alone[rows])
    return Trial(held_out, design, decide(held_out.proba[rows]), predicted_alone, lone, int(counts.sum()))


def estimates(trial: Trial | None, hidden: int) -> dict[str, Any]:
    """Return the summary's entries on quality. The intervals are for the score of `hidden` nodes."""
    entries: dict[str, Any] = dict.fromkeys(
        ("estimate", "estimated_from", "calibration_error", "beats_guessing", "attributes_only", "graph_gain")
    )
    if trial is None:
        return entries
    held_out, design, labels = trial.held_out, trial.design, trial.labels
    proba = held_out.proba[held_out.scorable]
    whole = measures(labels, proba, trial.predicted)
    entries |= {
        "estimate": {
            name: with_headroom(interval(whole[name], hidden, design.groups), PERFECT[name])
            for name in METRIC_NAMES
        },
        "estimated_from": {"nodes": len(labels), "method": design.method, "column": design.column},
        "calibration_error": calibration_error(labels, proba),
        "beats_guessing": bool(
            interval(whole["roc_auc"])["low"] > 0.5
            or interval(whole["accuracy"])["low"] > np.bincount(labels).max() / len(labels)
        ),
    }
    entries["estimate"]["accuracy"] = with_misses(entries["estimate"]["accuracy"], trial.lone, trial.known)
    if held_out.attributes_only is not None:
        alone = measures(labels, held_out.attributes_only[held_out.scorable], trial.predicted_alone)
        entries |= {
            "attributes_only": {name: alone[name].value for name in METRIC_NAMES},
            "graph_gain": {
                name: difference(whole[name], alone[name], design.groups) for name in METRIC_NAMES
            },
        }
        entries["attributes_only"]["accuracy"] *= 1 - trial.lone / trial.known
    return entries
