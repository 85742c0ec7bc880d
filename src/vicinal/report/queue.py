"""The report's section on the queue: its first rows, their reasons and surroundings, and its groups."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from vicinal.explain.phrases import Names, value_in_words
from vicinal.explain.surroundings import Surroundings, surroundings_of
from vicinal.graph.groups import NO_GROUP
from vicinal.workflows.explain import keys_of, reasons_in_words
from vicinal.workflows.results.queue import Queue
from vicinal.workflows.results.result import Result

ROWS, _GROUPS, _MEMBERS = 20, 8, 6
_LINES, _MOST_LEAVES = 6, 3  # of a drawing, and of one branch in it
_LINE_HEIGHT = 22


class Spot(NamedTuple):
    """A linked row in a drawing, and the known finds that fan out from it: each a name and a height."""

    name: str
    state: str
    y: float
    leaves: list[tuple[str, float]]


def queue_section(result: Result) -> dict[str, Any] | None:
    """Reasons and drawings reveal values and labels, so they need `--top` or `--explain`."""
    if not (queue := result.queue) or not queue.size:
        return None
    nodes, objective = queue.nodes[:ROWS], queue.objective
    names, is_open = Names(result.graph), queue.is_asked or result.reasons is not None
    reasons: list[Any] = [[]] * len(nodes)
    drawings: list[Any] = [None] * len(nodes)
    if is_open:
        reasons = _reasons(result, queue, nodes)
        around = surroundings_of(result.graph, objective, queue.nodes, ROWS, _LINES)
        drawings = [_drawing(each) if each.links else None for each in around]
    rows = [
        {
            "id": names.id(node),
            "moment": moment_of(result, node),
            "score": queue.expected[at],
            "group": queue.groups[at] if queue.is_asked else NO_GROUP,
            "reasons": reasons[at],
            "drawing": drawings[at],
        }
        for at, node in enumerate(nodes.tolist())
    ]
    return {
        "rows": rows,
        "is_open": is_open,
        "is_probability": bool(len(objective.names)) and not objective.lacks_negatives,
        "sought": names.outcome(objective.sought or 0, 1),
        "states": {spot.state for drawing in drawings if drawing for spot in drawing["spots"]},
        "groups": list(_largest_groups(queue, names)) if queue.is_asked else [],
    }


def moment_of(result: Result, node: int) -> str | None:
    return None if result.graph.moments is None else value_in_words(keys_of(result)[node, -1]).strip("'")


def _reasons(result: Result, queue: Queue, nodes: np.ndarray) -> list[list[str]]:
    """Give the table's own reasons, if it has them for the queue."""
    if result.reasons is not None and queue.is_asked:
        return result.reasons.head(len(nodes)).to_list()
    return reasons_in_words(replace(result, queue=replace(queue, is_asked=True)), nodes).to_list()


def _drawing(around: Surroundings) -> dict[str, Any]:
    """Lay the links out as a tree, from left to right, with a line for each leaf."""
    spots, line = [], 0
    for name, state, finds, count in around.branches:
        if not (room := min(_LINES - line, _MOST_LEAVES)):
            break
        leaves = finds[:room]
        if count > len(leaves):
            leaves[-1] = f"{leaves[-1]} +{count - len(leaves):,}"
        heights = _LINE_HEIGHT * (line + 1 + np.arange(max(len(leaves), 1)))
        spots.append(Spot(name, state, float(heights.mean()), [*zip(leaves, heights.tolist(), strict=False)]))
        line += len(heights)
    more = around.links - len(spots)
    return {
        "spots": spots,
        "links": around.links,
        "more": more,
        "middle": _LINE_HEIGHT * (line + 1) / 2,
        "height": _LINE_HEIGHT * (line + bool(more)) + 10,
    }


def _largest_groups(queue: Queue, names: Names) -> Iterator[dict[str, Any]]:
    sizes = np.bincount(queue.groups)[1:]
    for number in 1 + np.argsort(-sizes, kind="stable")[:_GROUPS]:
        rows = np.flatnonzero(queue.groups == number)
        ids = [*dict.fromkeys(map(names.id, queue.nodes[rows]))]
        yield {
            "number": number,
            "size": len(rows),
            "rank": rows[0] + 1,
            "score": queue.expected[rows].mean(),
            "ids": ids[:_MEMBERS],
            "more": max(len(ids) - _MEMBERS, 0),
        }
