"""Find the node that each end of an edge names."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from vicinal.errors import InputError
from vicinal.io import headers
from vicinal.io.edges import Edges
from vicinal.io.ids import NOT_FOUND, alike, as_text, few, in_order, match_ids, plain, positions_in
from vicinal.io.nodes import Nodes

_NO_ID = ["NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null", "None", "\\N"]
_LEAST_SHARED = 0.1  # of the ids of whichever table has fewer


@dataclass(frozen=True)
class Joined:
    """The node table's ids, then those seen only in edges; and the ends as positions among them."""

    ids: pl.Series
    sources: np.ndarray
    targets: np.ndarray
    notes: tuple[str, ...]


def join(nodes: Nodes, edges: Edges, bipartite: bool) -> Joined:
    if not len(nodes.ids) and not len(edges.ends[0]):
        raise InputError(f"{edges.name} has no rows. It needs one for each edge.")
    notes: list[str] = []
    ends = _kept_apart(nodes, edges, notes) if bipartite else edges.ends
    ends = alike(*ends)
    named = pl.concat([end.unique().alias("id") for end in ends]).unique()
    found = match_ids(named, nodes.ids, edges.name)
    _check_overlap(nodes, edges, named, found)
    if named.dtype == pl.String:
        respelled = (found != NOT_FOUND) & (
            positions_in(plain(named), plain(as_text(nodes.ids))) == NOT_FOUND
        )
        if respelled.any():
            first = in_order(named.filter(respelled)).head(1)
            notes.append(
                f"Ids in the edges matched despite leading zeros or letter case: {respelled.sum():,}, "
                f"such as {first[0]!r} for {nodes.ids[int(found[positions_in(first, named)[0]])]!r}."
            )
    missing = found == NOT_FOUND
    added, places = _new_nodes(named.filter(missing), nodes, edges.name)
    found[missing] = len(nodes.ids) + places
    if len(added) and len(nodes.ids):
        notes.append(
            f"Added {len(added):,} {'node' if len(added) == 1 else 'nodes'} that the edges name and the node "
            f"table lacks, with no attributes: {few(added)}."
        )
    sources, targets = (found[positions_in(end, named)] for end in ends)
    return Joined(_extended(nodes.ids, added), sources, targets, tuple(notes))


def _new_nodes(strangers: pl.Series, nodes: Nodes, name: str) -> tuple[pl.Series, np.ndarray]:
    """Return the ids to add, in order, and the place of each stranger among them. 4 and 4.0 are one node."""
    if strangers.dtype != pl.String:
        added = strangers.sort()
        return added, positions_in(strangers, added)
    if len(nodes.ids) and len(gaps := strangers.filter(strangers.is_in(_NO_ID)).sort()):
        raise InputError(
            f"{name} has edges to {gaps[0]!r}, which {nodes.name} lacks. If that means an unknown end, "
            "delete those rows. If it is an id, add it to the nodes."
        )
    spellings = in_order(
        plain(strangers) if nodes.ids.dtype.is_numeric() and len(nodes.ids) else strangers.str.strip_chars()
    )
    added = spellings.filter(plain(spellings).is_first_distinct())
    return added, positions_in(plain(strangers), plain(added))


def _extended(ids: pl.Series, added: pl.Series) -> pl.Series:
    """Append ids, in the node table's type if that loses nothing."""
    if not len(added) or not len(ids):
        return ids if len(ids) else added.alias(ids.name)
    if ids.dtype.is_numeric() or ids.dtype == pl.Categorical:
        typed = as_text(added).cast(ids.dtype, strict=False)
        if as_text(typed).equals(as_text(added)):
            return pl.concat([ids, typed.alias(ids.name)], rechunk=True)
    return pl.concat([part.alias(ids.name) for part in alike(ids, added)], rechunk=True)


def _check_overlap(nodes: Nodes, edges: Edges, named: pl.Series, found: np.ndarray) -> None:
    shared = int((found != NOT_FOUND).sum())
    # Row numbers are ids only if the edges plainly count from zero.
    if nodes.numbered and len(named) and (shared < len(named) or not (found == 0).any()):
        raise InputError(
            f"{nodes.name} has no column of ids for {edges.name} to refer to ({few(in_order(named))}). "
            "Name it with --id, or add one named 'id'."
        )
    if shared < _LEAST_SHARED * min(len(nodes.ids), len(named)):
        ends = (f"{end.name!r} has {few(end.unique(maintain_order=True))}" for end in edges.ends)
        raise InputError(
            f"{nodes.name} and {edges.name} share almost no id ({shared:,}). In the nodes, "
            f"{nodes.ids.name!r} has {few(nodes.ids)}; in the edges, {' and '.join(ends)}. Spell the ids "
            "alike, or name the right columns with --id, --source and --target."
        )


def _kept_apart(nodes: Nodes, edges: Edges, notes: list[str]) -> list[pl.Series]:
    """Return the ends, with "column:" before the ids of the end that the node table does not describe."""
    distinct = alike(*(end.unique() for end in edges.ends))
    shared = np.array([(match_ids(ids, nodes.ids, edges.name) != NOT_FOUND).sum() for ids in distinct])
    sizes = np.array([max(1, len(ids)) for ids in distinct])
    listed, likeness = shared / sizes, shared / (sizes + len(nodes.ids) - shared)
    if listed.min() > 0.9 and (positions_in(*distinct) == NOT_FOUND).all():
        return edges.ends  # the node table lists both kinds, under ids that already differ
    kinds = [headers.kind_of(end.name) for end in edges.ends]
    if (own_kind := headers.kind_of(nodes.ids.name)) in kinds:
        far = int(own_kind == kinds[0])
    else:
        far = int(not (likeness[1] > max(0.8, likeness[0]) or listed[0] < _LEAST_SHARED < listed[1]))
    ends = list(edges.ends)
    ends[far] = (f"{kinds[far]}:" + as_text(ends[far]).str.strip_chars()).alias(ends[far].name)
    notes.append(f"The ids in {ends[far].name!r} are kept apart from the others, as '{kinds[far]}:<id>'.")
    return ends
