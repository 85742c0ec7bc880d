"""How good a model is, by known labels that were hidden from it."""

from typing import Any

import numpy as np

from vicinal.graph.labels import Labels
from vicinal.models.ensemble.novelty import LOST
from vicinal.objectives.base import Objective
from vicinal.objectives.columns import plain_names
from vicinal.scoring.held_out import HeldOut, Trial
from vicinal.scoring.intervals import carried_over, difference, interval, sensitivity
from vicinal.scoring.metrics import Measure
from vicinal.scoring.periods import Backtest
from vicinal.scoring.shift import effective_size
from vicinal.scoring.yields import TrackRecord
from vicinal.workflows.results.backtest import by_period
from vicinal.workflows.results.outlook import Forecast, forecast

FEWEST_SCORED = 20  # with fewer labels, an interval would span most of its metric's range


def why_not(objective: Objective, labels: Labels, held_out: HeldOut) -> str | None:
    """Return why these rows can give no estimate, if they cannot."""
    values = held_out.labels[held_out.scorable]
    if len(values) < FEWEST_SCORED or (values == values[0]).all():
        return f"that takes {FEWEST_SCORED} that can be held out, of two values or more"
    return objective.why_unscorable(labels)


def run_trial(objective: Objective, labels: Labels, held_out: HeldOut) -> Trial:
    """Decide the held-out rows as the others are decided."""
    proba = held_out.proba[held_out.scorable]
    return Trial(
        held_out, held_out.labels[held_out.scorable], proba, _decided(objective, labels, held_out, proba)
    )


def track_record(objective: Objective, trial: Trial) -> TrackRecord:
    held_out = trial.held_out
    return TrackRecord.of(
        objective.expected_finds(trial.proba),
        objective.finds(trial.labels),
        trial.weights,
        held_out.splitter.erring_together(held_out.nodes[held_out.scorable]),
        held_out.shift.separation,
    )


def estimates(objective: Objective, labels: Labels, trial: Trial) -> dict[str, Any]:
    """Return the summary's entries on quality. The intervals are for the score of the unlabelled nodes."""
    held_out, splitter, outlook = trial.held_out, trial.held_out.splitter, trial.held_out.outlook
    hidden = outlook.population if outlook else int((~labels.is_known).sum())
    groups = splitter.erring_together(held_out.nodes[held_out.scorable])
    whole = objective.measures(trial.labels, trial.proba, trial.predicted, weights=trial.weights)
    ahead = forecast(objective, trial, outlook) if outlook else Forecast({}, {}, {})
    doubts = _doubts(objective, trial, whole, ahead)
    estimate, refitted = {}, whole
    if outlook:
        proba = objective.decoded(outlook.refitted[held_out.scorable])
        refitted = objective.measures(
            trial.labels, proba, _decided(objective, labels, held_out, proba), weights=trial.weights
        )
    for name, measure in whole.items():
        gain, transfer, unlike = (part.get(name, 0.0) for part in (ahead.gain, ahead.transfer, ahead.unlike))
        # The gain is forecast, not measured, so it may be nil or twice as much. The predictions for rows
        # with no like may hold in full, or not at all. The final pool lies between one that was fitted
        # without a row and one that was fitted with it.
        leeways = [
            -gain,
            gain,
            unlike,
            unlike * (1 - 1 / LOST),
            refitted.get(name, measure).value - measure.value,
        ]
        span = interval(measure, hidden, groups)
        estimate[name] = carried_over(span, gain + transfer, doubts[name], leeways, measure.bounds)
    tested = int(labels.is_known[held_out.nodes[held_out.scorable]].sum())  # stand-ins are no labels
    entries = {
        "estimate": estimate,
        "estimated_from": {"nodes": tested, "method": splitter.method, "column": splitter.column},
        "beats_guessing": objective.beats_guessing(
            trial.labels,
            objective.measures(trial.labels, trial.proba, trial.predicted) if held_out.is_weighted else whole,
        ),
    }
    if isinstance(splitter, Backtest):
        entries |= by_period(objective, trial, splitter, whole, hidden)
    if held_out.attributes_only is not None:
        proba = held_out.attributes_only[held_out.scorable]
        alone = objective.measures(
            trial.labels, proba, _decided(objective, labels, held_out, proba), weights=trial.weights
        )
        entries["graph_gain"] = gains = {name: difference(whole[name], alone[name], groups) for name in whole}
        entries["attributes_only"] = {
            name: float(np.clip(estimate[name]["value"] - gains[name]["value"], *whole[name].bounds))
            for name in whole
        }
    return entries


def shift_entry(labels: Labels, held_out: HeldOut) -> dict[str, Any] | None:
    """Return what the summary says of how the labelled nodes differ from the rest, if they do."""
    shift, outlook = held_out.shift, held_out.outlook
    other_kind = int((~labels.is_known).sum()) - outlook.population if outlook else 0
    if not (shift.ways or other_kind or shift.shares is not None):
        return None
    shares = (
        [] if shift.shares is None else zip(plain_names(labels.names), shift.shares.tolist(), strict=True)
    )
    return {
        "ways": shift.ways,
        "columns": shift.columns,
        "effective_nodes": round(effective_size(held_out.weights)) if len(held_out.weights) else 0,
        "unlike": float(outlook.unlike.mean()) if outlook else 0.0,
        "other_kind": other_kind,
        "shares": [{"class": name, "share": share} for name, share in shares] or None,
        "shares_stated": shift.are_stated,
    }


def _decided(objective: Objective, labels: Labels, held_out: HeldOut, proba: np.ndarray) -> np.ndarray:
    # A cut-off can be placed anew only on rows that stand for the others one for one.
    return objective.decide(proba, like=None if held_out.is_weighted else labels)


def _doubts(
    objective: Objective, trial: Trial, whole: dict[str, Measure], ahead: Forecast
) -> dict[str, float]:
    """Return each metric's margin for what the held-out labels cannot show."""
    shift, rows = trial.held_out.shift, (trial.labels, trial.proba, trial.predicted)
    rivals = [
        objective.measures(*rows, weights=each[trial.held_out.scorable]) for each in shift.other_weights
    ]
    guesses, doubts = objective.guesses(trial.labels, trial.weights) if shift.ways else whole, {}
    for name, measure in whole.items():
        transfer = ahead.transfer.get(name, 0.0)
        perfect, guess = objective.metrics[name].perfect, guesses.get(name, measure).value
        margins = [
            transfer,
            shift.separation * sensitivity(measure.value + transfer, guess, perfect),
            1.96 * float(np.std([each[name].value for each in rivals] or [0.0])),
        ]
        doubts[name] = float(np.linalg.norm(margins))
    return doubts
