"""What checking the best-ranked rows will yield, with 95% intervals.

The calibrated predictions for those rows give a first figure. It is corrected by how far the held-out rows
that scored alike fell short of theirs, or beat it. A `TrackRecord` keeps that, so `apply` can use it too.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit, logit

from vicinal.scoring.intervals import Interval

_FIRST_BAND = 20  # rows; each further band is as large as all before it
_DRAWS = 4000
_TRUST = 6.0  # held-out rows that the calibration itself is worth
_FEW_PERIODS = 12
# These are in log odds; or for numbers, in halves of the held-out error. A doubt is a standard deviation.
_LEAST_DOUBT = 0.25
_MOST_GAIN = 0.25  # the final model is an average of those that were tested, and tends to do better
_DOUBT_OF_SHIFT = 1.0  # where the labelled rows and the others do not overlap
_EDGE = 1e-4


@dataclass(frozen=True)
class _Band:
    rows: float  # the effective number
    expected: float
    found: float
    error: float


@dataclass(frozen=True, eq=False)
class TrackRecord:
    """How held-out rows bore out their predictions, in bands of 20 or more from the best-ranked down.

    Attributes:
        sums: (outputs, bands, 5): weight, weight squared, and weighted prediction, truth and squared error.
        inflation: how much rows that err together raise a variance.
        doubt: what the held-out rows cannot show of other rows.
    """

    sums: np.ndarray
    inflation: float = 1.0
    doubt: float = _LEAST_DOUBT

    @classmethod
    def of(
        cls, expected: np.ndarray, found: np.ndarray, weights: np.ndarray, together: np.ndarray | None,
        separation: float,
    ) -> Self:  # fmt: skip
        """Take (rows, outputs) predictions and true values. `together` codes the rows that may err alike."""
        starts = [0, *(_FIRST_BAND << step for step in range((len(found) // _FIRST_BAND).bit_length() - 1))]
        weights, sums = weights / weights.mean(), []
        for guesses, truths in zip(expected.T, found.T, strict=True):
            order = np.argsort(-guesses, kind="stable")
            terms = np.column_stack([np.ones(len(order)), weights, guesses, truths, (truths - guesses) ** 2])
            sums.append(np.add.reduceat((terms * weights[:, None])[order], starts))
        inflation, between = _clustering(expected, found, weights, together)
        doubt = np.linalg.norm([_LEAST_DOUBT, _DOUBT_OF_SHIFT * separation, between])
        return cls(np.array(sums), inflation, float(doubt))

    def less_sure(self, doubt: float) -> Self:
        return replace(self, doubt=float(np.hypot(self.doubt, doubt)))

    def alike(self, output: int, expected: float, *, from_top: bool = True) -> _Band:
        """Return the best-ranked rows, or the worst, whose mean prediction is `expected` or nearest to it."""
        way = 1 if from_top else -1
        weight, squares, guesses, truths, errors = self.sums[output][::way].cumsum(axis=0).T
        figures = (
            weight**2 / squares / self.inflation,
            guesses / weight,
            truths / weight,
            (errors / weight) ** 0.5,
        )
        return _Band(*(np.interp(-way * expected, -way * figures[1], figure) for figure in figures))


def class_yield(
    record: TrackRecord | None,
    output: int,
    chances: np.ndarray,
    size: int,
    counts: tuple[int, int] | None = None,
) -> dict[str, Interval]:
    """Return the precision, recall and lift of the first `size` of these sorted probabilities.

    If those, or the rest, are a sample, `counts` says how many rows each stands for.
    """
    rng, (top, rest) = np.random.default_rng(0), counts or (size, len(chances) - size)
    due, right = _counts(record, output, chances[:size], top, rng, is_top=True)
    left, missed = _counts(record, output, chances[size:], rest, rng, is_top=False)
    recall = _span(right / np.maximum(right + missed, 1), due / (due + left))
    return {
        "precision": _span(right / top, due / top),
        "recall": recall,
        "lift": scaled(recall, (top + rest) / top),
    }


def number_yield(
    record: TrackRecord, guesses: np.ndarray, size: int, bounds: tuple[float, float] = (-np.inf, np.inf)
) -> dict[str, Interval]:
    """Return the true mean of the first `size` of these sorted predictions."""
    mean, rng = float(guesses[:size].mean()), np.random.default_rng(0)
    band = record.alike(0, mean)
    share = band.rows / (band.rows + _TRUST)
    spread = band.error * np.sqrt(1 / band.rows + 1 / size + (record.doubt / 2) ** 2)
    draws = band.expected + _slopes(rng) * (mean - band.expected) + share * (band.found - band.expected)
    draws += rng.uniform(0, _MOST_GAIN, _DRAWS) * band.error / 2
    draws += spread * rng.standard_t(max(band.rows - 1, 3), _DRAWS)
    return {"mean": _span(draws.clip(*bounds))}


def ranking_yield(record: TrackRecord, rows: int, size: int, hidden: float | None) -> dict[str, Interval]:
    """Return the recall and lift of the first `size` of `rows`, where only positives were known.

    `hidden` is the number of positives among those rows. If it is stated, the precision follows.
    """
    rng, (weights, _, _, positives, _) = np.random.default_rng(0), record.sums[-1].T
    checked, met = (np.r_[0, each.cumsum()] / each.sum() for each in (weights - positives, positives))
    share, tested = float(np.interp(size / rows, checked, met)), positives.sum() / record.inflation
    rates = rng.beta(share * tested + 0.5, (1 - share) * tested + 0.5, _DRAWS)
    rates = expit(_log_odds(rates) + rng.normal(0, record.doubt, _DRAWS)) if size < rows else np.ones(_DRAWS)
    rate, due = float(np.median(rates)), hidden or tested  # if not stated, as many again as were tested
    counts, most = rng.poisson(due, _DRAWS), size if hidden else np.inf
    right = rng.binomial(counts, rates).clip(0, most)
    recall = _span(np.where(counts > 0, right / np.maximum(counts, 1), rates), min(rate, most / due))
    found = {"recall": recall, "lift": scaled(recall, rows / size)}
    return {"precision": _span(right / size, min(rate * due / size, 1.0)), **found} if hidden else found


def scaled(span: Interval, factor: float) -> Interval:
    value, low, high = (
        round(factor * span[end], 12) for end in ("value", "low", "high")
    )  # counts stay whole
    return Interval(value=value, low=low, high=high)


def _counts(
    record: TrackRecord | None,
    output: int,
    chances: np.ndarray,
    count: int,
    rng: np.random.Generator,
    *,
    is_top: bool,
) -> tuple[float, np.ndarray]:
    """Return how many positives are due among `count` rows like these, and draws of their number."""
    if not len(chances):
        return 0.0, np.zeros(_DRAWS)
    mean = float(chances.mean(dtype=np.float64))
    unsure = _unsure(float(np.mean(chances * (1 - chances))), mean)
    band = record.alike(output, mean, from_top=is_top) if record else _Band(0, mean, mean, 1.0)
    doubt, gain = record.doubt if record else _LEAST_DOUBT, _MOST_GAIN * is_top
    worth = 1 / _unsure(band.error**2, (band.expected + band.found) / 2)
    hits, rows = worth * (band.rows * band.found + _TRUST * band.expected), worth * (band.rows + _TRUST)
    odds = _log_odds(rng.beta(hits + 0.3, rows - hits + 0.3, _DRAWS))
    odds += _slopes(rng) * (_log_odds(mean) - _log_odds(band.expected))
    rates = expit(odds + unsure * rng.uniform(0, gain, _DRAWS) + unsure**0.5 * rng.normal(0, doubt, _DRAWS))
    trials = round(count / unsure)
    return count * float(np.median(rates)), np.rint(rng.binomial(trials, rates) * count / trials)


def _unsure(variance: float, rate: float) -> float:
    """Return the share of a rate's binomial variance that is left where some rows are near certain."""
    return float(np.clip((variance + _EDGE) / (rate * (1 - rate) + _EDGE), 0.2, 1))


def _slopes(rng: np.random.Generator) -> np.ndarray:
    """Draw how much of a prediction's distance from the tested rows' holds."""
    return rng.normal(0.9, 0.35, _DRAWS)


def _log_odds(rates: np.ndarray | float) -> np.ndarray:
    return logit(np.clip(rates, _EDGE, 1 - _EDGE))


def _span(draws: np.ndarray, value: float | None = None) -> Interval:
    low, middle, high = np.quantile(draws, [0.025, 0.5, 0.975], method="nearest").tolist()
    value = middle if value is None else value
    return Interval(value=value, low=min(low, value), high=max(high, value))


def _clustering(
    expected: np.ndarray, found: np.ndarray, weights: np.ndarray, together: np.ndarray | None
) -> tuple[float, float]:
    """Return the design effect of the groups; and if they are a few periods, the spread between them."""
    if together is None or not together.any():
        return 1.0, 0.0
    errors = (found - expected) * weights[:, None]
    errors -= weights[:, None] * errors.mean(axis=0)
    totals = np.column_stack([np.bincount(together, column) for column in errors.T])
    count, noise = len(totals), max(float((errors**2).sum()), 1e-300)
    effect = max(1.0, float((totals**2).sum()) / noise * count / (count - 1))
    if count > _FEW_PERIODS:
        return effect, 0.0
    # A new period has an error of its own, which no number of rows averages out.
    variance = noise / errors.size
    unit = variance if np.isin(found, (0, 1)).all() else variance**0.5 / 2
    between = np.sqrt((effect - 1) * variance * count / len(errors) * (1 + 1 / count)) / unit
    return 1.0, float(between)
