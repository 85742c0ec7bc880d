"""Which ids the edges refer to the nodes by: a column, or row numbers from 0 or from 1."""

from dataclasses import replace

import polars as pl

from vicinal.errors import InputError, flag
from vicinal.io.formats import headers
from vicinal.io.formats.cells import lossless
from vicinal.io.inference.edges import EdgeRows
from vicinal.io.inference.ids import alike, as_text, canonical, distinct, few, in_order
from vicinal.io.inference.nodes import NodeRows, could_be_ids
from vicinal.io.inference.weighing import best_fits, overlap


def better_ids(nodes: NodeRows, ends: list[pl.Series], name: str) -> str | None:
    """Return a column that `ends`, of the table `name`, refer to rather than to the ids that were guessed.

    Row numbers overlap any ids that are small integers, so joining on them would go unnoticed.
    """
    is_counter = nodes.numbered or nodes.ids.name in headers.ROW_NUMBERS
    is_evident = headers.bare(nodes.ids.name) in headers.IDS or headers.is_named_like_ids(nodes.ids.name)
    if not is_counter and (is_evident or nodes.ids.dtype == pl.String):
        firsts = [end.head(1000).unique() for end in ends]
        if any(overlap(first, nodes.ids) > len(first) / 10 for first in firsts):
            return None
    named = distinct(ends)
    rivals = {column.name: column for column in nodes.attributes if could_be_ids(column)}
    shared = {column: overlap(named, ids) for column, ids in rivals.items()}
    best = max(shared, key=shared.__getitem__, default=None)
    if best is None or 2 * shared[best] <= min(len(nodes.ids), len(named)):
        return None
    ours = overlap(named, nodes.ids)
    fitting = best_fits({None: ours, best: shared[best]})
    if len(fitting) == 1 or (is_counter and shared[best] > ours):
        return fitting[-1]
    if as_text(rivals[best]).equals(as_text(nodes.ids)):
        return best if is_counter else None
    own = "its row numbers" if is_counter else repr(nodes.ids.name)
    raise InputError(
        f"{nodes.name}: the ids in {name} fit both {own} and the column {best!r}. Name the right one: "
        f"pass {flag('id', best)}, or {'--first-id 0' if nodes.numbered else flag('id', nodes.ids.name)}."
    )


def renumbered(nodes: NodeRows, edges: EdgeRows, sides: list[int], first_id: int | None) -> NodeRows:
    """Where the edges' `sides` refer to the nodes by row number, from `first_id`, give both the same ids."""
    ids = nodes.ids
    counts_from = [first for first in (0, 1) if _is_count(ids, first)]
    if not len(ids) or not len(edges.ends[0]) or (first_id is None and not counts_from):
        return nodes
    ends = [edges.ends[side] for side in sides] + edges.lone
    ends = alike(*(lossless(canonical(end)) if end.dtype == pl.String else end for end in ends))
    bounds = pl.Series([bound for end in ends for bound in (end.min(), end.max())]).drop_nulls().sort()
    is_integer = bounds.dtype.is_integer()
    fitting = [
        first for first in (0, 1) if is_integer and first <= bounds[0] <= bounds[-1] < first + len(ids)
    ]
    if first_id is None and not nodes.numbered:
        own, other = counts_from[0], 1 - counts_from[0]
        if fitting == [other] and bounds[-1] - bounds[0] == len(ids) - 1 > 2:
            raise InputError(
                f"{edges.name} numbers the nodes from {other}, and {nodes.name} from {own}. If its {other} "
                f"is the node {own}, pass --first-id {other}. If the ids agree, pass --first-id {own}."
            )
        return nodes
    if first_id is None and len(fitting) != 1:
        advice = (
            "If they number its rows, pass --first-id 0 or --first-id 1. Else name" if fitting else "Name"
        )
        raise InputError(
            f"{nodes.name} has no column of ids for {edges.name} to refer to "
            f"({few(in_order(distinct(ends)))}). {advice} it with --id, or add one named 'id'."
        )
    first = fitting[0] if first_id is None else first_id
    nodes = replace(nodes, choices=nodes.choices | {"first_id": first or first_id})
    if nodes.numbered and first:
        note = "The nodes have no ids, so their rows were numbered from 1, as the edges count them."
        return replace(nodes, ids=ids + 1, notes=(*nodes.notes, note))
    if counts_from == [first]:
        return nodes
    if first not in fitting:
        raise InputError(
            f"With --first-id {first}, the edges must name the rows of {nodes.name} by the numbers from "
            f"{first} to {first + len(ids) - 1}, but {edges.name} has {bounds[0]!r} and {bounds[-1]!r}."
        )
    named = [ids.gather(end - first).alias(end.name) for end in ends]
    for side in sides:
        edges.ends[side] = named.pop(0)
    edges.lone = named
    return nodes


def _is_count(ids: pl.Series, first: int) -> bool:
    return ids.dtype.is_integer() and ids.equals(pl.int_range(first, first + len(ids), eager=True))
