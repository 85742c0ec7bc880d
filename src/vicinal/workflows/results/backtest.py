"""The estimate under `--as-of`: what the next period will score, judging by the earlier ones."""

from typing import Any

import numpy as np
from scipy.special import stdtrit

from vicinal.graph.database import DAY
from vicinal.objectives.base import Objective
from vicinal.scoring.held_out import Trial
from vicinal.scoring.intervals import Interval, carried_over, interval, sensitivity
from vicinal.scoring.metrics import Measure
from vicinal.scoring.periods import Backtest


def by_period(
    objective: Objective, trial: Trial, backtest: Backtest, whole: dict[str, Measure], hidden: int
) -> dict[str, Any]:
    """Return the summary's `periods`, and an `estimate` that is their mean, give or take their spread."""
    periods, guesses = [], objective.guesses(trial.labels)
    for number in np.unique(backtest.strata):
        rows = backtest.strata == number
        ends = np.array([backtest.moments[rows].min(), backtest.moments[rows].max()], "datetime64[us]")
        first, last = np.datetime_as_string(
            ends, "D" if np.ptp(backtest.moments) > 4 * DAY or not np.ptp(backtest.moments) else "s"
        ).tolist()
        own = objective.scores(trial.labels[rows], trial.proba[rows], trial.predicted[rows])
        periods.append({"first": first, "last": last, "nodes": int(rows.sum()), **own})
    estimate: dict[str, Interval] = {}
    for name, measure in whole.items():
        scores = [period[name] for period in periods if period[name] is not None] or [measure.value]
        if len(scores) > 2:  # Student's interval for one more period
            doubt = stdtrit(len(scores) - 1, 0.975) * np.std(scores, ddof=1) * np.sqrt(1 + 1 / len(scores))
        else:
            guess, perfect = guesses.get(name, measure).value, objective.metrics[name].perfect
            doubt = 2 * np.hypot(np.ptp(scores), sensitivity(measure.value, guess, perfect))
        change = float(np.mean(scores)) - measure.value
        estimate[name] = carried_over(interval(measure, hidden), change, float(doubt), [], measure.bounds)
    return {"periods": periods, "estimate": estimate}
