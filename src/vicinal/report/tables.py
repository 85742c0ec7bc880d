"""Lay out a database's tables as boxes, and its links as arrows."""

import math
from collections import Counter
from itertools import groupby
from typing import Any

from vicinal.graph import Graph
from vicinal.workflows.inspect import tables_and_links

_MOST_DRAWN = 30
_PER_ROW = 4
_WIDTH, _BOX_WIDTH, _BOX_HEIGHT, _GAP = 820, 172, 74, 56

Point = tuple[float, float]


def tables_drawn(graph: Graph) -> dict[str, Any] | None:
    """Return the tables and links, with the places of those nearest to the labelled table."""
    if (database := tables_and_links(graph)) is None:
        return None
    tables = {table["name"]: table for table in database["tables"]}
    pairs = [(link["table"], link["parent"]) for link in database["links"]]
    rows = _rows(database["labelled"] or next(iter(tables)), pairs)
    centres = {
        name: (_WIDTH * (place + 0.5) / len(row), (_BOX_HEIGHT + _GAP) * (level + 0.5))
        for level, row in enumerate(rows)
        for place, name in enumerate(row)
    }
    seen, arrows = Counter[frozenset[str]](), []
    for child, parent in pairs:
        if child in centres and parent in centres:
            arrows.append(_arrow(centres[child], centres[parent], seen[frozenset((child, parent))]))
            seen[frozenset((child, parent))] += 1
    boxes = [
        tables[name] | {"x": round(x - _BOX_WIDTH / 2), "y": round(y - _BOX_HEIGHT / 2)}
        for name, (x, y) in centres.items()
    ]
    sizes = {"size": (_WIDTH, (_BOX_HEIGHT + _GAP) * len(rows)), "box": (_BOX_WIDTH, _BOX_HEIGHT)}
    return database | sizes | {"boxes": boxes, "arrows": arrows}


def _rows(first: str, pairs: list[tuple[str, str]]) -> list[list[str]]:
    """Put tables in rows by their number of links from the first."""
    order, distance = [first], {first: 0}
    for name in order:
        for other in sorted({end for pair in pairs if name in pair for end in pair} - distance.keys()):
            order.append(other)
            distance[other] = distance[name] + 1
    levels = [list(level) for _, level in groupby(order[:_MOST_DRAWN], distance.get)]
    return [level[start : start + _PER_ROW] for level in levels for start in range(0, len(level), _PER_ROW)]


def _arrow(child: Point, parent: Point, earlier: int) -> dict[str, Any]:
    """Return a curve between two boxes, and its tip. Each `earlier` arrow between them shifts it aside."""
    shift = 14 * ((earlier + 1) // 2) * (-1) ** earlier
    down = 1 if parent[1] > child[1] else -1
    is_level = parent[1] == child[1]
    apart = 18 if child == parent else math.copysign(40, parent[0] - child[0]) * is_level
    slant = 0 if is_level else max(-55, min(55, (parent[0] - child[0]) / 5))
    start = child[0] + shift + apart + slant, child[1] + down * _BOX_HEIGHT / 2
    into = -down if is_level else down  # between boxes of one row, it arches over them
    end = parent[0] + shift - apart - slant, parent[1] - into * _BOX_HEIGHT / 2
    bend = _GAP * 0.6
    points = [start, (start[0], start[1] + down * bend), (end[0], end[1] - into * bend), end]
    spelled = [f"{x:.0f},{y:.0f}" for x, y in points]
    return {"path": f"M{spelled[0]} C{' '.join(spelled[1:])}", "tip": spelled[-1], "turn": 90 * into}
