"""The prediction report's charts of held-out labels."""

import numpy as np
import polars as pl
from markupsafe import Markup
from scipy.stats import beta

from vicinal.report.drawing import ACCENT, GREY, as_percent, chart, svg
from vicinal.scoring.held_out import Trial

_MOST_POINTS = 600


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
