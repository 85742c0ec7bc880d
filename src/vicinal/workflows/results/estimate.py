"""How good a model is, by known labels that were hidden from it."""

from typing import Any

import numpy as np

from vicinal.graph.labels import Labels
from vicinal.objectives.base import Objective
from vicinal.scoring.held_out import HeldOut, Trial
from vicinal.scoring.intervals import difference, interval, with_headroom

FEWEST_SCORED = 20  # with fewer labels, an interval would span most of its metric's range


def run_trial(objective: Objective, labels: Labels, held_out: HeldOut) -> Trial | None:
    """Decide the held-out rows as the others are decided; return None if they are too few to score."""
    values, proba = held_out.labels[held_out.scorable], held_out.proba[held_out.scorable]
    if len(values) < FEWEST_SCORED or (values == values[0]).all():
        return None
    return Trial(held_out, values, proba, objective.decide(proba, like=labels))


def estimates(objective: Objective, labels: Labels, trial: Trial) -> dict[str, Any]:
    """Return the summary's entries on quality. The intervals are for the score of the unlabelled nodes."""
    held_out, splitter, hidden = trial.held_out, trial.held_out.splitter, int((~labels.is_known).sum())
    groups = (
        None if splitter.groups is None else splitter.groups[np.searchsorted(splitter.nodes, held_out.nodes)]
    )
    whole = objective.measures(trial.labels, trial.proba, trial.predicted)
    entries = {
        "estimate": {
            name: with_headroom(interval(measure, hidden, groups), objective.metrics[name].perfect)
            for name, measure in whole.items()
        },
        "estimated_from": {"nodes": len(trial.labels), "method": splitter.method, "column": splitter.column},
        "beats_guessing": objective.beats_guessing(trial.labels, whole),
    }
    if held_out.attributes_only is not None:
        proba = held_out.attributes_only[held_out.scorable]
        alone = objective.measures(trial.labels, proba, objective.decide(proba, like=labels))
        entries["attributes_only"] = {name: alone[name].value for name in whole}
        entries["graph_gain"] = {name: difference(whole[name], alone[name], groups) for name in whole}
    return entries
