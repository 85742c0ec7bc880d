"""The summary's entry on the queue, in sentences."""

from collections.abc import Iterator
from typing import Any

from vicinal.text import counted, figure


def queue_findings(summary: dict[str, Any]) -> list[str]:
    """Return the headline, then what it rests on and the groups; nothing if there is no queue."""
    if not (queue := summary["queue"]) or not queue["size"]:
        return []
    return [_headline(queue, summary), *_basis(queue, summary), *_groups(queue["groups"])]


def _headline(queue: dict[str, Any], summary: dict[str, Any]) -> str:
    top = f"the top {queue['size']:,} of {counted(queue['out_of'], 'predicted node')}"
    if mean := queue["mean"]:
        return (
            f"Over {top}, {summary['label']!r} should average {figure(mean['value'])} (95% interval "
            f"{figure(mean['low'])} to {figure(mean['high'])}), against {figure(queue['overall_mean'])} "
            "over all of them."
        )
    if not (recall := queue["recall"]):
        return f"The queue holds {top}. How good it is cannot be stated."
    sought = f"{'tagged' if summary['task'] == 'tags' else 'of class'} {queue['positive']!r}"
    lift = f"{queue['lift']['value']:.1f} times what chance would find"
    if right := queue["right"]:
        return (
            f"Of {top}, about {right['value']:,.0f} should be {sought} (95% interval "
            f"{right['low']:,.0f} to {right['high']:,.0f}). That is {lift}: a precision of "
            f"{queue['precision']['value']:.0%}, and a recall of {recall['value']:.0%}."
        )
    return (
        f"About {recall['value']:.0%} of the positives still unknown should be in {top} (95% interval "
        f"{recall['low']:.0%} to {recall['high']:.0%}), or {lift}. For a count, pass --prevalence."
    )


def _basis(queue: dict[str, Any], summary: dict[str, Any]) -> Iterator[str]:
    if summary["estimate"] or not (queue["recall"] or queue["mean"]):
        return
    if not queue["tested"]:
        yield "That rests on the model's own probabilities, which no held-out label has tested."
    elif summary["drift"]:
        yield "That rests on how the model did in training. The data have moved since, so it may not hold."
    else:
        yield "That rests on how the model did in training, and holds only while the data behave as they did."


def _groups(sizes: list[int] | None) -> Iterator[str]:
    if sizes:
        yield (
            f"{sum(sizes):,} of the queue's nodes are linked to others in it, in "
            f"{counted(len(sizes), 'group')}. The largest has {max(sizes):,}."
        )
