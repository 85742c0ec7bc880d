"""A summary in sentences and small tables, for the terminal, the notebook and the report alike."""

from collections.abc import Iterator
from typing import Any

from vicinal.objectives.base import Objective
from vicinal.objectives.registry import metrics_of
from vicinal.scoring.top_metrics import TOP_METRICS
from vicinal.text import counted, figure, listed
from vicinal.workflows.results.queue_wording import queue_findings

Summary = dict[str, Any]
Rows = list[list[str]]  # the header, then the rows

_MOST_CLASSES = 12
_MOST_CHANGES = 6


def findings(summary: Summary, objective: Objective) -> list[str]:
    """Return what was done and found, in plain sentences."""
    done = (
        f"Predicted {summary['label']!r} for {summary['predicted']:,} of {counted(summary['nodes'], 'node')} "
        f"with {summary['model']}, from {counted(summary['known'], 'known label')} "
        f"and {counted(summary['edges'], 'edge')}."
    )
    if database := summary["database"]:
        rows = f"{counted(summary['nodes'], 'row')} of {database['table']!r}"
        # At a new moment no row has a label, though earlier ones may be inputs.
        labels = f"{counted(summary['known'], 'known label')} and " if summary["known"] else ""
        done = (
            f"Predicted {summary['label']!r} for {summary['predicted']:,} of {rows} with {summary['model']}, "
            f"from {labels}{counted(len(database['tables']), 'table')}"
            f"{', each as it stood at the moment' if database['as_of'] else ''}."
        )
    return [
        done,
        *queue_findings(summary),
        *objective.findings(summary),
        *_parts(summary),
        *_basis(summary),
        *_shares(summary),
        *_gain(summary, objective),
        *_rule(summary),
        *_cost(summary),
        *_sets(summary),
    ]


def in_brief(changes: list[str]) -> list[str]:
    """Return the first few sentences on drift, and a count of the rest."""
    rest = len(changes) - _MOST_CHANGES
    return [
        *changes[:_MOST_CHANGES],
        *([f"There are {rest:,} more such changes."] if rest > 1 else changes[_MOST_CHANGES:]),
    ]


def doubts(summary: Summary) -> Iterator[str]:
    yield from in_brief([change["text"] for change in summary["drift"] or ()])
    if not summary["predicted"]:
        yield (
            "Every node has a label, so nothing was left to predict. "
            'If one of the values means "no label", name it with --unlabelled.'
        )
    if summary["shift"]:
        yield from _unlike(summary["shift"], summary["estimate"] is not None)
    if summary["beats_guessing"] is False:
        yield (
            "The model may be guessing: on held-out labels it is not clearly better than chance. "
            "Do not rely on these predictions; more labels or other attributes may help."
        )


def estimate_table(summary: Summary) -> Rows:
    """Return each metric with its interval; nothing if there is no estimate."""
    if summary["estimate"] is None:
        return []
    alone = summary["edges"] and summary["attributes_only"]
    table = [["metric", "estimate", "95% interval", *(["attributes alone"] if alone else [])]]
    metrics, estimate = metrics_of(summary["task"]), summary["estimate"]
    first = [*TOP_METRICS, "average_precision"] if summary["queue"] else []
    for key in dict.fromkeys(key for key in [*first, *estimate] if key in estimate):
        name, score = metrics[key].title, estimate[key]
        span = f"{figure(score['low'])} to {figure(score['high'])}"
        table.append([name, figure(score["value"]), span, *([figure(alone.get(key))] if alone else [])])
    return table


def class_table(summary: Summary) -> Rows:
    """Return the counts of the largest classes, with their precision and recall if those were estimated."""
    counts, rates = ["known", "predicted"], ["precision", "recall"] if summary["estimate"] else []
    classes = sorted(summary["per_class"] or (), key=lambda row: -row["known"] - row["predicted"])
    table = [["tag" if summary["task"] == "tags" else "class", *counts, *rates]]
    for row in classes[:_MOST_CLASSES]:
        table.append([str(row["class"]), *(figure(row[key]) for key in counts + rates)])
    if rest := classes[_MOST_CLASSES:]:
        totals = [figure(sum(row[key] for row in rest)) for key in counts]
        table.append([f"({len(rest):,} more)", *totals, *[""] * len(rates)])
    return table if classes else []


def _parts(summary: Summary) -> Iterator[str]:
    if parts := summary["parts"]:
        yield f"The graph did not fit in memory, and was kept on disk in {counted(parts['count'], 'part')}."
        if parts["trained_on"] and parts["trained_on"] < summary["known"]:
            yield f"Training used a sample of {parts['trained_on']:,} labels. All the labels were inputs."


def _basis(summary: Summary) -> Iterator[str]:
    if periods := summary["periods"]:
        yield (
            f"The estimate comes from backtests of {counted(len(periods), 'period')}, "
            f"{periods[0]['first']} to {periods[-1]['last']}, each predicted from its past. "
            "The intervals allow for their spread."
        )
    elif basis := summary["estimated_from"]:
        how = {
            "random folds": "in random folds",
            "twins together": "with each record and its repeats together",
            "network blocks": "in blocks of neighbours",
            "whole groups": f"in whole groups of {basis['column']!r}",
            "latest dates": f"as the latest by {basis['column']!r}",
        }[basis["method"]]
        yield f"The estimate comes from {basis['nodes']:,} known labels, hidden from the model {how}."
        if summary["shift"] and (others := summary["shift"]["other_kind"]):
            why = "are not listed with the labels" if summary["database"] else "seem to be of another kind"
            yield f"It leaves out {counted(others, 'node')} that {why}."


def _shares(summary: Summary) -> Iterator[str]:
    if not (shift := summary["shift"]) or not shift["shares"]:
        return
    rows = sorted(shift["shares"], key=lambda row: row["share"])[: 1 if len(shift["shares"]) == 2 else None]
    shares = listed([f"{100 * row['share']:.3g}% {row['class']!r}" for row in rows])
    if shift["shares_stated"]:
        yield f"By --prevalence, the probabilities take the predicted nodes to be {shares}."
    else:
        yield (
            "The classes seem to be labelled out of proportion, so the probabilities take the predicted "
            f"nodes to be about {shares}. If you know the true shares, pass --prevalence."
        )


def _unlike(shift: dict[str, Any], is_estimated: bool) -> Iterator[str]:
    if not shift["ways"]:
        return
    columns = listed([*map(repr, shift["columns"])]) if shift["columns"] else "their attributes"
    words = {
        "date": ("their dates", "some of the latest nodes"),
        "distance": ("how near they are to other labels", "nodes spread over the whole network"),
        "degree": ("their number of neighbours", "nodes with few and with many neighbours"),
        "attributes": (columns, f"nodes across the range of {columns}"),
    }
    ways, remedies = zip(*(words[way] for way in reversed(shift["ways"])), strict=True)
    remedy = ", and ".join(remedies) if len(remedies) < 3 else "a random sample of the rest"
    yield (
        f"The labelled nodes are plainly unlike the rest in {listed(ways)}. The "
        f"{'estimate allows' if is_estimated else 'probabilities allow'} for that as far as the labels can "
        f"show. To be surer, label {remedy}."
    )
    if shift["unlike"] >= 0.01:
        widened = ", and the intervals are wider for them" if is_estimated else ""
        yield (
            f"About {shift['unlike']:.0%} of the predicted nodes have attributes like no labelled node's. "
            f"Their probabilities were moved toward the prior{widened}."
        )


def _gain(summary: Summary, objective: Objective) -> Iterator[str]:
    if not summary["edges"] and not summary["database"]:
        yield "With no edges, the predictions rest on the nodes' own attributes."
    if not summary["edges"] or summary["graph_gain"] is None:
        return
    key = objective.headline
    gain, metric = summary["graph_gain"][key], objective.metrics[key]
    amount = f"{gain['value']:+.3f} {metric.title} (95% interval {gain['low']:+.3f} to {gain['high']:+.3f})"
    worse, better = gain["high"] < 0, gain["low"] > 0
    # In a database, the attributes hold most of what the other tables tell.
    alone = "attributes and the linked tables' summaries" if summary["database"] else "attributes alone"
    if better if metric.perfect else worse:
        yield f"The graph added to what {alone} give: {amount}."
    elif worse or better:
        yield f"This model did worse than one on {alone}: {amount}."
    else:
        yield f"The graph added nothing clear to what {alone} give: {amount}."


def _rule(summary: Summary) -> Iterator[str]:
    if not summary["rule"]:
        return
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


def _cost(summary: Summary) -> Iterator[str]:
    if cost := summary["cost"]:
        yield (
            f"With a false positive at {cost['false_positive']:,g} and a false negative at "
            f"{cost['false_negative']:,g}, it pays to flag from a probability of {cost['cut_off']:.3g} up. "
            f"That flags {cost['flagged']:,}, for an expected cost of {figure(cost['expected'])}; "
            f"flagging all or none would cost at least {figure(cost['without_model'])}."
        )


def _sets(summary: Summary) -> Iterator[str]:
    if (sets := summary["coverage"]) and sets.get("mean_size"):
        yield (
            f"The candidates should hold the true class for {100 * sets['rate']:g}% of each class's nodes, "
            f"with {sets['mean_size']:.2f} classes a node on average."
        )
