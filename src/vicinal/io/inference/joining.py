"""Find the node that each end of an edge names."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from vicinal.errors import InputError
from vicinal.graph.tables import EdgeRecords, NodeTable
from vicinal.io.formats import headers
from vicinal.io.formats.cells import lossless
from vicinal.io.inference.edges import EdgeRows
from vicinal.io.inference.ids import (
    NOT_FOUND,
    alike,
    as_text,
    canonical,
    distinct,
    few,
    in_order,
    match_ids,
    positions_in,
    text_order,
)
from vicinal.io.inference.nodes import NodeRows
from vicinal.text import counted

_NO_ID = ["NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null", "None", "\\N"]
LEAST_SHARED = 0.1  # of the ids of whichever table has fewer
ENDS = ("source", "target")


def join(
    nodes: NodeRows, edges: EdgeRows, described: str | None, lists_all: bool = True
) -> tuple[list[NodeTable], EdgeRecords]:
    """Return a table for each kind of node, and the edges between them. Notes are added to `edges`.

    If the ends are of two kinds, `described` is the one that the node table is about; its table comes first.
    Nodes that it lacks are worth a note only if it is meant to list them all.
    """
    if not len(nodes.ids) and not len(edges.ends[0]):
        raise InputError(f"{edges.name} has no rows. It needs one for each edge.")
    listed = len(nodes.ids)
    if described:
        tables = _two_kinds(nodes, edges, ENDS.index(described))
    else:
        tables = {(0, 1): NodeTable(headers.kind_of(nodes.ids.name), nodes.ids, np.arange(listed))}
    rows, added = dict[int, np.ndarray](), list[pl.Series]()
    for sides, table in tables.items():
        ends = alike(*(edges.ends[side] for side in sides), *([] if described else edges.lone))
        new, found = _find(replace(nodes, ids=table.ids), edges, ends, is_described=not added)
        rows.update(zip(sides, found, strict=False))
        added.append(prefixed(table.kind, new) if added else new)
        tables[sides] = replace(table, ids=_extended(table.ids, new))
    # Nodes that only the edges name follow the node table's, sorted as the outputs spell them.
    shown = pl.concat([ids.alias("id") for ids in alike(*added)]) if described else added[0]
    order = text_order(shown).to_numpy() if described else np.arange(len(shown))
    if len(shown) and listed and lists_all:
        edges.notes.append(
            f"Added {counted(len(shown), 'node')} that the edges name and the node table lacks, "
            f"with no attributes: {few(shown.gather(order))}."
        )
    places = np.split(listed + np.argsort(order), [len(added[0])])
    for (sides, table), more in zip(tables.items(), places, strict=False):
        tables[sides] = replace(table, nodes=np.r_[table.nodes, more].astype(np.int32))
        rows |= {side: tables[sides].nodes[rows[side]] for side in sides if described}
    return list(tables.values()), EdgeRecords(
        rows[0], rows[1], edges.weights, edges.types, edges.read_columns
    )


def _find(
    nodes: NodeRows, edges: EdgeRows, ends: list[pl.Series], is_described: bool
) -> tuple[pl.Series, list[np.ndarray]]:
    """Return the ids that `nodes` lacks, and each end's rows in `nodes` followed by those."""
    named = distinct(ends)
    found = match_ids(named, nodes.ids, edges.name)
    if is_described:
        _check_overlap(nodes, edges, named, found)
    if named.dtype == pl.String:
        respelled = (found != NOT_FOUND) & (
            positions_in(canonical(named), canonical(as_text(nodes.ids))) == NOT_FOUND
        )
        if respelled.any():
            first = in_order(named.filter(respelled)).head(1)
            edges.notes.append(
                f"Ids in the edges matched despite leading zeros or letter case: {respelled.sum():,}, "
                f"such as {first[0]!r} for {nodes.ids[int(found[positions_in(first, named)[0]])]!r}."
            )
    missing = found == NOT_FOUND
    added, places = _new_nodes(named.filter(missing), nodes, edges.name)
    found[missing] = len(nodes.ids) + places
    return added, [found[positions_in(end, named)] for end in ends]


def _new_nodes(strangers: pl.Series, nodes: NodeRows, name: str) -> tuple[pl.Series, np.ndarray]:
    """Return the ids to add, in order, and the place of each stranger among them. 4 and 4.0 are one node."""
    if strangers.dtype != pl.String:
        added = strangers.sort()
        return added, positions_in(strangers, added)
    if len(nodes.ids):
        check_strangers(strangers, nodes.name, name)
    spellings = in_order(
        canonical(strangers)
        if nodes.ids.dtype.is_numeric() and len(nodes.ids)
        else strangers.str.strip_chars()
    )
    added = spellings.filter(canonical(spellings).is_first_distinct())
    return added, positions_in(canonical(strangers), canonical(added))


def check_strangers(strangers: pl.Series, nodes_name: str, name: str) -> None:
    """Refuse text that the edges name and the node table lacks, if it cannot be an id."""
    if len(gaps := strangers.filter(strangers.is_in(_NO_ID)).sort()):
        raise InputError(
            f"{name} has edges to {gaps[0]!r}, which {nodes_name} lacks. If that means an unknown end, "
            "delete those rows. If it is an id, add it to the nodes."
        )
    if len(rounded := strangers.filter(strangers.str.contains(r"^\d[.,]\d+E\+\d\d$")).sort()):
        raise InputError(
            f"{name} has edges to {rounded[0]!r}, which {nodes_name} lacks. A spreadsheet has rounded that "
            "id. Export the ids again as text."
        )


def _extended(ids: pl.Series, added: pl.Series) -> pl.Series:
    """Append ids, in the node table's type if that loses nothing."""
    if not len(added) or not len(ids):
        return ids if len(ids) else added.alias(ids.name)
    if ids.dtype.is_numeric() or ids.dtype == pl.Categorical:
        typed = as_text(added).cast(ids.dtype, strict=False)
        if as_text(typed).equals(as_text(added)):
            return pl.concat([ids, typed.alias(ids.name)], rechunk=True)
    return pl.concat([part.alias(ids.name) for part in alike(ids, added)], rechunk=True)


def _check_overlap(nodes: NodeRows, edges: EdgeRows, named: pl.Series, found: np.ndarray) -> None:
    shared = int((found != NOT_FOUND).sum())
    if shared < LEAST_SHARED * min(len(nodes.ids), len(named)):
        ends = (f"{end.name!r} has {few(end.unique(maintain_order=True))}" for end in edges.ends)
        raise InputError(
            f"{nodes.name} and {edges.name} share almost no id ({shared:,}). In the nodes, "
            f"{nodes.ids.name!r} has {few(nodes.ids)}; in the edges, {' and '.join(ends)}. Spell the ids "
            "alike, or name the right columns with --id, --source and --target. If the edges count the "
            "rows of the node table, pass --first-id 0 or --first-id 1."
        )


def described_end(nodes: NodeRows, edges: EdgeRows, bipartite: bool | str) -> str | None:
    """Return the end that the node table describes; None if it lists both, under ids that already differ."""
    if isinstance(bipartite, str) and bipartite not in ENDS:
        raise InputError(f"bipartite is True, False, 'source' or 'target', not {bipartite!r}.")
    if isinstance(bipartite, str) or nodes.kinds is not None:
        return bipartite if isinstance(bipartite, str) else "source"
    distinct = alike(*(end.unique() for end in edges.ends))
    shared = np.array([(match_ids(ids, nodes.ids, edges.name) != NOT_FOUND).sum() for ids in distinct])
    sizes = np.array([max(1, len(ids)) for ids in distinct])
    listed, likeness = shared / sizes, shared / (sizes + len(nodes.ids) - shared)
    if listed.min() > 0.9 and (positions_in(*distinct) == NOT_FOUND).all():
        return None
    kinds = [headers.kind_of(end.name) for end in edges.ends]
    if (own_kind := headers.kind_of(nodes.ids.name)) in kinds:
        return ENDS[kinds.index(own_kind)]
    is_target = likeness[1] > max(0.8, likeness[0]) or listed[0] < LEAST_SHARED < listed[1]
    return "target" if is_target else "source"


def _two_kinds(nodes: NodeRows, edges: EdgeRows, own: int) -> dict[tuple[int, ...], NodeTable]:
    """Split the node table's rows between the two ends. The other kind's say so, or have its prefix."""
    own_end, other_end = edges.ends[own].name, edges.ends[1 - own].name
    kind, text = headers.kind_of(other_end), as_text(nodes.ids)
    is_other = text.str.starts_with(f"{kind}:")
    if nodes.kinds is not None:
        is_other = nodes.kinds == kind if kind in nodes.kinds else nodes.kinds != headers.kind_of(own_end)
    edges.notes.append(
        f"The node table was taken to describe {own_end!r}. "
        f"Ids in {other_end!r} are kept apart, as '{kind}:<id>'."
    )
    others = lossless(text.filter(is_other).str.strip_prefix(f"{kind}:"))
    return {
        (own,): NodeTable(headers.kind_of(own_end), nodes.ids.filter(~is_other), np.flatnonzero(~is_other)),
        (1 - own,): NodeTable(kind, others, np.flatnonzero(is_other)),
    }


def shown_ids(tables: Sequence[NodeTable]) -> pl.Series:
    """Return the ids of all nodes, in the graph's order."""
    ids = tables[0].ids
    if len(tables) == 1:
        return ids
    shown = [as_text(ids), *(prefixed(table.kind, table.ids).alias(ids.name) for table in tables[1:])]
    return pl.concat(shown).gather(np.argsort(np.concatenate([table.nodes for table in tables])))


def prefixed(kind: str, ids: pl.Series) -> pl.Series:
    """Spell the ids of a second kind of node as the outputs do."""
    return f"{kind}:" + as_text(ids)
