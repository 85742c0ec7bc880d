"""A summary in sentences and small tables, for the terminal, the notebook and the report alike."""

from collections.abc import Iterator
from typing import Any

from vicinal.scoring.metrics import METRIC_NAMES
from vicinal.text import counted, figure, listed

Summary = dict[str, Any]
Table = list[list[str]]  # the header, then the rows

_MOST_CLASSES = 12


def findings(summary: Summary) -> list[str]:
    """Return what was done and found, in plain sentences."""
    done = (
        f"Predicted {summary['label']!r} for {summary['predicted']:,} of {counted(summary['nodes'], 'node')} "
        f"with {summary['model']}, from {counted(summary['known'], 'known label')} "
        f"and {counted(summary['edges'], 'edge')}."
    )
    return [done, *_basis(summary), *_gain(summary), *_rule(summary), *_sets(summary)]


def estimate_table(summary: Summary) -> Table:
    """Return each metric with its interval; nothing if there is no estimate."""
    if summary["estimate"] is None:
        return []
    alone = summary["edges"] and summary["attributes_only"]
    table = [["metric", "estimate", "95% interval", *(["attributes alone"] if alone else [])]]
    for key, name in METRIC_NAMES.items():
        score = summary["estimate"][key]
        span = f"{score['low']:.3f} to {score['high']:.3f}"
        table.append([name, figure(score["value"]), span, *([figure(alone[key])] if alone else [])])
    return table


def class_table(summary: Summary) -> Table:
    """Return the counts of the largest classes, with their precision and recall if those were estimated."""
    counts, rates = ["known", "predicted"], ["precision", "recall"] if summary["estimate"] else []
    classes = sorted(summary["per_class"], key=lambda row: -row["known"] - row["predicted"])
    table = [["class", *counts, *rates]]
    for row in classes[:_MOST_CLASSES]:
        table.append([str(row["class"]), *(figure(row[key]) for key in counts + rates)])
    if rest := classes[_MOST_CLASSES:]:
        totals = [figure(sum(row[key] for row in rest)) for key in counts]
        table.append([f"({len(rest):,} more)", *totals, *[""] * len(rates)])
    return table


def _basis(summary: Summary) -> Iterator[str]:
    if basis := summary["estimated_from"]:
        how = {
            "random folds": "in random folds",
            "whole groups": f"in whole groups of {basis['column']!r}",
            "latest dates": f"as the latest by {basis['column']!r}",
        }[basis["method"]]
        yield f"The estimate comes from {basis['nodes']:,} known labels, hidden from the model {how}."


def _gain(summary: Summary) -> Iterator[str]:
    if not summary["edges"]:
        yield "With no edges, the predictions rest on the nodes' own attributes."
    if not summary["edges"] or summary["graph_gain"] is None:
        return
    # Of two classes one is often rare, and accuracy then hides what was gained.
    key = "roc_auc" if len(summary["classes"]) == 2 else "accuracy"
    gain = summary["graph_gain"][key]
    amount = (
        f"{gain['value']:+.3f} {METRIC_NAMES[key]} (95% interval {gain['low']:+.3f} to {gain['high']:+.3f})"
    )
    if gain["low"] > 0:
        yield f"The graph added to what attributes alone give: {amount}."
    elif gain["high"] < 0:
        yield f"This model did worse than one on attributes alone: {amount}."
    else:
        yield f"The graph added nothing clear to what attributes alone give: {amount}."


def _rule(summary: Summary) -> Iterator[str]:
    if summary["rule"]["name"] == "balanced":
        yield "Labels were chosen as if every class mattered equally, which favours the small ones."
    if lifted := [row for row in summary["per_class"] if row["class"] in summary["rule"]["lifted"]]:
        names = listed([*map(_with_rates, lifted)])
        yield (
            f"Taking the most probable class would all but drop {names}, "
            f"so {'it' if len(lifted) == 1 else 'each'} is predicted about as often as it occurs, "
            "on its likeliest nodes."
        )


def _with_rates(row: dict[str, Any]) -> str:
    if row["recall"] is None:
        return f"class {row['class']!r}"
    return f"class {row['class']!r} (precision {figure(row['precision'])}, recall {figure(row['recall'])})"


def _sets(summary: Summary) -> Iterator[str]:
    if (sets := summary["coverage"]) and sets["mean_size"]:
        yield (
            f"The candidates should hold the true class for {100 * sets['rate']:g}% of each class's nodes, "
            f"with {sets['mean_size']:.2f} classes a node on average."
        )
