"""The scores that a model expects of itself, on labels drawn from its own calibrated predictions.

The differences between such scores carry a held-out score over to the final model and the predicted rows.
"""

from dataclasses import dataclass

import numpy as np

from vicinal.models.ensemble.novelty import toward_prior
from vicinal.objectives.base import Objective
from vicinal.scoring.held_out import Outlook, Trial
from vicinal.scoring.losses import SOFTMAX, SQUARED

Scores = dict[str, float]

_MOST_DRAWS, _MOST_CELLS, _MOST_REPEATS = 50_000, 250_000, 20


@dataclass(frozen=True)
class Forecast:
    """Each metric's change from the held-out rows to the predicted ones.

    Attributes:
        gain: from one fold's models to the average of all.
        transfer: from the held-out rows to the others, for one fold's models.
        unlike: if the predictions held in full for the rows that have no like.
    """

    gain: Scores
    transfer: Scores
    unlike: Scores


def forecast(objective: Objective, trial: Trial, outlook: Outlook) -> Forecast:
    judge, loss = _Judge(objective, trial), objective.loss
    trusted = loss.link(_denoised(outlook.by_fold, is_relative=loss is SOFTMAX))
    believed = toward_prior(trusted, outlook.prior, outlook.unlike)
    rows, labels = judge.draw(believed)
    folds = (rows + np.arange(len(rows)) // len(believed)) % outlook.tested
    single, bagged = (
        judge.scores(labels, loss.link(scores), at)
        for scores, at in (
            (outlook.by_fold.reshape(-1, objective.width), folds * len(believed) + rows),
            (outlook.by_fold.mean(axis=0), rows),
        )
    )
    if not trial.held_out.shift.ways:
        return Forecast(_less(bagged, single), {}, {})
    final, held_out = judge.scores(labels, outlook.outputs, rows), objective.encoded(trial.proba)
    at_best = judge.scores(judge.draw(trusted)[1], outlook.outputs, rows) if outlook.unlike.any() else final
    rows, labels = judge.draw(held_out)
    gain, whole = (
        _less(bagged, single),
        _less(final, judge.scores(labels, held_out, rows, trial.weights)),
    )
    return Forecast(gain, _less(whole, gain), _less(at_best, final))


@dataclass(frozen=True)
class _Judge:
    objective: Objective
    trial: Trial

    def draw(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return rows, each many times over, and a label for each. A row's draws are spread evenly."""
        objective, rng = self.objective, np.random.default_rng(0)
        repeats = int(
            np.clip(min(_MOST_DRAWS, _MOST_CELLS / objective.width) / len(outputs), 1, _MOST_REPEATS)
        )
        rows, known = np.tile(np.arange(len(outputs)), repeats), objective.targets(self.trial.labels)
        starts = rng.random((len(outputs), 1 if objective.loss is SOFTMAX else objective.width))
        lots = (starts[rows] + (np.arange(len(rows)) // len(outputs) / repeats)[:, None]) % 1
        if objective.loss is SOFTMAX:
            codes = (np.cumsum(outputs, axis=1)[rows, :-1] < lots).sum(axis=1)
            targets = codes[:, None] == np.arange(objective.width)
        elif objective.loss is not SQUARED and np.isin(known, (0, 1)).all():
            targets = lots < outputs[rows]
        else:
            errors = np.sort(known - objective.encoded(self.trial.proba), axis=0)
            targets = outputs[rows] + np.take_along_axis(errors, (lots * len(errors)).astype(int), axis=0)
        return rows, objective.decide(objective.decoded(targets.astype(np.float64)))

    def scores(
        self, labels: np.ndarray, outputs: np.ndarray, rows: np.ndarray, weights: np.ndarray | None = None
    ) -> Scores:
        """Score these rows of `outputs`. A row's draws of one class are scored once, and weigh as many."""
        proba = self.objective.decoded(outputs)
        predicted, counts = self.objective.decide(proba[rows]), np.ones(len(rows), np.intp)
        if self.objective.loss is SOFTMAX:
            width = self.objective.width
            keys = (rows * width + labels) * width + predicted
            _, kept, counts = np.unique(keys, return_index=True, return_counts=True)
            labels, rows, predicted = labels[kept], rows[kept], predicted[kept]
        counts = counts * (1.0 if weights is None else weights[rows])
        found = self.objective.measures(labels, proba[rows], predicted, weights=counts)
        return {name: measure.value for name, measure in found.items()}


def _denoised(by_fold: np.ndarray, is_relative: bool) -> np.ndarray:
    """Return the calibrated scores of the folds' average.

    Calibration shrinks one fold's scores for their noise. The average has less, so it is stretched by the
    ratio of their variances.
    """
    scores = by_fold - by_fold.mean(axis=2, keepdims=True) if is_relative else by_fold
    average, centre = scores.mean(axis=0), scores.mean(axis=(0, 1))
    ratio = scores.var(axis=1).sum(axis=1).mean() / max(average.var(axis=0).sum(), 1e-12)
    return centre + ratio * (average - centre)


def _less(first: Scores, second: Scores) -> Scores:
    return {name: first[name] - second[name] for name in first if name in second}
