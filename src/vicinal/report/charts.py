"""The prediction report's charts of how good the predictions are."""

from typing import Any

import numpy as np
import polars as pl
from markupsafe import Markup
from scipy.stats import beta

from vicinal.report.drawing import ACCENT, GREY, as_percent, chart, svg
from vicinal.scoring.held_out import Trial
from vicinal.scoring.intervals import Interval
from vicinal.workflows.results.queue import Queue

_MOST_POINTS = 600
_YIELDS = {
    "precision": "Positives found",
    "recall": "Share of the positives found",
    "mean": "Their mean value",
}


def reliability_chart(groups: pl.DataFrame) -> Markup:
    """Draw `scoring.diagnostics.reliability`, with exact 95% intervals (Clopper and Pearson)."""
    nodes, confidence, accuracy = (groups[name].to_numpy() for name in ("nodes", "confidence", "accuracy"))
    right = np.round(accuracy * nodes)
    low = np.nan_to_num(beta.ppf(0.025, right, nodes - right + 1), nan=0)
    high = np.nan_to_num(beta.ppf(0.975, right + 1, nodes - right), nan=1)
    start = min(low.min(), confidence.min())
    with chart() as axes:
        axes.plot([start, 1], [start, 1], "--", color=GREY, linewidth=1, label="Perfect calibration")
        axes.vlines(confidence, low, high, color=ACCENT, linewidth=1.2, alpha=0.5)
        axes.plot(confidence, accuracy, "o-", color=ACCENT, markersize=5, label="This model")
        axes.set(xlabel="Stated confidence", ylabel="Share that were right")
        axes.xaxis.set_major_formatter(as_percent)
        axes.yaxis.set_major_formatter(as_percent)
        axes.legend(loc="lower right", fontsize=9)
        return svg(axes)


def keeping_chart(curve: pl.DataFrame) -> Markup:
    """Draw `scoring.diagnostics.accuracy_kept`."""
    with chart() as axes:
        axes.plot(curve["kept"], curve["accuracy"], "o-", color=ACCENT, markevery=[0], markersize=5)
        axes.set(xlabel="Share of nodes kept, surest first", ylabel="Accuracy of those kept", xlim=(0, 1.02))
        axes.set_ylim(min(axes.get_ylim()[0], 0.9), 1.005)
        axes.xaxis.set_major_formatter(as_percent)
        axes.yaxis.set_major_formatter(as_percent)
        return svg(axes)


def finds_chart(queue: Queue) -> Markup | None:
    """Draw what checking the predicted rows should yield, from the top down, with its 95% interval."""
    outcome, rows = queue.outcome(queue.size), len(queue.ranking)
    if (key := next((key for key in ("precision", "recall", "mean") if key in outcome), None)) is None:
        return None
    steps = np.linspace(0, min(rows, max(4 * queue.size, 40)), 25)[1:]
    checked = np.union1d(np.ceil(steps).astype(int), [queue.size])
    spans = np.array([[*queue.outcome(size)[key].values()] for size in checked.tolist()], float)
    chance = checked / rows
    if key == "precision":
        spans, chance = spans * checked[:, None], checked * outcome[key]["value"] / outcome["lift"]["value"]
    if key == "mean":
        chance = np.full(len(checked), queue.expected.mean())
    else:  # finds only add up
        spans = np.maximum.accumulate(spans)
    with chart() as axes:
        axes.fill_between(checked, *spans.T[1:], color=ACCENT, alpha=0.15, linewidth=0, label="95% interval")
        at_top = [int(np.searchsorted(checked, queue.size))]
        axes.plot(checked, spans[:, 0], "o-", color=ACCENT, markevery=at_top, label="This model")
        axes.plot(checked, chance, "--", color=GREY, linewidth=1, label="Chance")
        axes.set(xlabel="Rows checked, best first", ylabel=_YIELDS[key], xlim=(0, None))
        axes.xaxis.set_major_formatter("{x:,.0f}")
        if key == "recall":
            axes.yaxis.set_major_formatter(as_percent)
        axes.legend(loc="best", fontsize=9)
        return svg(axes)


def scatter_chart(trial: Trial) -> Markup:
    """Draw held-out predictions of numbers against their true values."""
    every = len(trial.labels) // _MOST_POINTS + 1
    true, predicted = trial.labels[::every], trial.predicted[::every]
    ends = [min(true.min(), predicted.min()), max(true.max(), predicted.max())]
    with chart() as axes:
        axes.plot(ends, ends, "--", color=GREY, linewidth=1)
        axes.plot(true, predicted, "o", color=ACCENT, markersize=3, markeredgewidth=0, alpha=0.5)
        axes.set(xlabel="True value", ylabel="Predicted value")
        if ends[0] > 0 and ends[1] > 20 * np.median(true):
            axes.set(xscale="log", yscale="log")
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_formatter("{x:g}")
                axis.set_minor_formatter("")
        return svg(axes)


def precision_chart(trial: Trial) -> Markup:
    """Draw precision against recall, over the held-out pairs of node and tag, or the held-out positives."""
    scores = trial.proba if trial.labels.ndim == 2 else trial.proba[:, 1]
    flags = trial.labels.ravel()[np.argsort(-scores, axis=None, kind="stable")]
    places = np.flatnonzero(flags) + 1
    found = np.unique(np.linspace(1, len(places), 100).astype(int))
    with chart() as axes:
        axes.plot(found / len(places), found / places[found - 1], color=ACCENT, label="This model")
        axes.axhline(flags.mean(), linestyle="--", color=GREY, linewidth=1, label="Chance")
        axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1.02), ylim=(0, None))
        axes.xaxis.set_major_formatter(as_percent)
        axes.yaxis.set_major_formatter(as_percent)
        axes.legend(loc="best", fontsize=9)
        return svg(axes)


def periods_chart(periods: list[dict[str, Any]], key: str, title: str, span: Interval) -> Markup:
    """Draw each backtested period's score, over the interval that is stated for the next."""
    scored = [period for period in periods if period[key] is not None]
    places = np.arange(len(scored))
    with chart() as axes:
        axes.axhspan(span["low"], span["high"], color=ACCENT, alpha=0.1, linewidth=0, label="Stated interval")
        axes.plot(places, [period[key] for period in scored], "o-", color=ACCENT, label="Backtest")
        axes.set_xticks(places, [period["first"].replace("T", "\n") for period in scored], fontsize=9)
        axes.set(xlabel="Period, by its first moment", ylabel=title, xlim=(-0.5, len(scored) - 0.5))
        axes.legend(loc="best", fontsize=9)
        return svg(axes)
