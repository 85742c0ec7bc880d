"""The report on a comparison of models, and its figure."""

import numpy as np
import polars as pl
from markupsafe import Markup
from matplotlib.axes import Axes
from scipy import stats

from vicinal.errors import InputError, suggest
from vicinal.report.drawing import MARKS, Mark, as_percent, chart, svg
from vicinal.report.page import render
from vicinal.workflows.compare import Comparison

_DASHES = ("-", "--", ":")  # one for each time round the marks
_LEGEND_COLUMNS = 3


def comparison_report(comparison: Comparison) -> str:
    """Return one self-contained HTML page on how the models fared."""
    means, error = comparison.means, comparison.error
    metrics = comparison.scored
    overall = means.group_by("model", maintain_order=True).agg(pl.mean(*metrics))
    ranked = overall.sort(error, maintain_order=True)
    drawn = [name for name in comparison.metrics if means[name].count()]
    return render(
        "comparison.html",
        graph=comparison.graph,
        split=comparison.split,
        is_backtest=comparison.graph.moments is not None,
        trials=means["trials"].max(),
        marks={model: _mark(number) for number, model in enumerate(overall["model"])},
        ranked=ranked.to_dicts(),
        clear_lead=len(ranked) > 1
        and _clearly_ahead(comparison.results.with_columns(error), *ranked["model"][:2]),
        fractions=[part.sort(error).to_dicts() for part in means.partition_by("fraction")],
        reductions=comparison.reductions.sort("average", descending=True, nulls_last=True).to_dicts(),
        figures={name: comparison_figure(comparison, name) for name in drawn},
        metrics=metrics,
        lead=next(iter(comparison.metrics)),
        error_title=comparison.error_title,
    )


def comparison_figure(comparison: Comparison, metric: str | None = None) -> Markup:
    """Return an SVG image of each model's mean `metric` against the share labelled.

    The bars span one standard error each way. With a single share, each model gets a row instead.
    """
    metrics, metric = (
        comparison.scored,
        metric or next(iter(comparison.metrics)),
    )
    if metric not in metrics:
        raise InputError(f"There is no metric {metric!r}. {suggest(metric, metrics)}")
    means = comparison.means.select(
        "model", "fraction", mean=metric, error=pl.col(f"{metric}_se").fill_null(0)
    )
    models = means.partition_by("model")
    title = f"{metrics[metric].title} ({'higher' if metrics[metric].perfect else 'lower'} is better)"
    if means["fraction"].n_unique() == 1:
        with chart(4.6, 0.9 + 0.3 * len(models)) as axes:
            _draw_rows(axes, models, title)
            return svg(axes)
    with chart(4.6, 3.6 + 0.22 * np.ceil(len(models) / _LEGEND_COLUMNS)) as axes:
        _draw_lines(axes, models, title)
        return svg(axes)


def _clearly_ahead(results: pl.DataFrame, first: str, second: str) -> bool:
    """Return whether the first model's error is the lower by a t-test at 95%, paired by trial."""
    by_trial = results.pivot("model", index="trial", values="error", aggregate_function="mean")
    gaps = (by_trial[second] - by_trial[first]).to_numpy()
    return (
        len(gaps) > 1
        and gaps.mean() > stats.t.ppf(0.975, len(gaps) - 1) * gaps.std(ddof=1) / len(gaps) ** 0.5
    )


def _draw_lines(axes: Axes, models: list[pl.DataFrame], title: str) -> None:
    for number, rows in enumerate(models):
        names, fractions, means, errors = (column.to_numpy() for column in rows)
        dashes = _DASHES[number // len(MARKS) % len(_DASHES)]
        axes.errorbar(fractions, means, errors, label=names[0], linestyle=dashes, **_style(number))
    if len(fractions) <= 9:
        axes.set_xticks(fractions)
    axes.set(xlabel="share of the labels shown", ylabel=title)
    axes.xaxis.set_major_formatter(as_percent)
    axes.figure.legend(loc="outside lower center", ncols=_LEGEND_COLUMNS)


def _draw_rows(axes: Axes, models: list[pl.DataFrame], title: str) -> None:
    for number, row in enumerate(models):
        axes.errorbar(row["mean"].to_numpy(), [number], xerr=row["error"].to_numpy(), **_style(number))
    axes.set_yticks(range(len(models)), [row["model"][0] for row in models])
    axes.set(xlabel=title, ylim=(len(models) - 0.5, -0.5))
    axes.locator_params(axis="x", nbins=5)


def _mark(number: int) -> Mark:
    return MARKS[number % len(MARKS)]


def _style(number: int) -> dict:
    mark = _mark(number)
    return {"color": mark.colour, "marker": mark.marker, "markersize": 5, "elinewidth": 1, "capsize": 3}
