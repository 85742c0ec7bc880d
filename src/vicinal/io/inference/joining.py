"""Find the node that each end of an edge names."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from vicinal.errors import InputError
from vicinal.io.formats import headers
from vicinal.io.inference.edges import Edges
from vicinal.io.inference.ids import NOT_FOUND, alike, as_text, few, in_order, match_ids, plain, positions_in
from vicinal.io.inference.nodes import Nodes, could_be_ids

_NO_ID = ["NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null", "None", "\\N"]
_LEAST_SHARED = 0.1  # of the ids of whichever table has fewer
_NEARLY = 0.9
_ENDS = ("source", "target")


@dataclass(frozen=True)
class Joined:
    """The node table's ids, then those seen only in edges; and the ends as positions among them.

    `described` is the end whose ids the node table has, "source" or "target", if the two were kept apart.
    """

    ids: pl.Series
    sources: np.ndarray
    targets: np.ndarray
    notes: tuple[str, ...]
    described: str | None


def better_ids(nodes: Nodes, edges: Edges) -> str | None:
    """If row numbers were taken for the ids, return the column that the edges plainly refer to instead.

    Row numbers overlap any ids that are small integers, so joining on them would go unnoticed.
    """
    if not (nodes.numbered or nodes.ids.name in headers.ROW_NUMBERS):
        return None
    rivals = [column for column in nodes.attributes if could_be_ids(column)]
    if not rivals or not len(edges.ends[0]):
        return None
    named = _named(alike(*edges.ends))

    def shared(ids: pl.Series) -> int:
        return int((match_ids(named, ids, edges.name) != NOT_FOUND).sum())

    best = max(rivals, key=shared)
    theirs, ours = shared(best), shared(nodes.ids)
    if 2 * theirs <= min(len(best), len(named)) or theirs < _NEARLY * ours:
        return None
    if theirs > ours or as_text(best).equals(as_text(nodes.ids)):
        return best.name
    numbers = "a column 'id' of row numbers" if nodes.numbered else repr(nodes.ids.name)
    raise InputError(
        f"{nodes.name}: the ids in {edges.name} fit both its row numbers and the column {best.name!r}. "
        f"Name the right one with --id: {best.name!r}, or {numbers}."
    )


def join(nodes: Nodes, edges: Edges, bipartite: bool | str) -> Joined:
    """`bipartite` may say which end the node table describes: "source" or "target"."""
    if not len(nodes.ids) and not len(edges.ends[0]):
        raise InputError(f"{edges.name} has no rows. It needs one for each edge.")
    notes: list[str] = []
    described = bipartite if isinstance(bipartite, str) else bipartite and _described_end(nodes, edges)
    ends = alike(*(_kept_apart(edges, described, notes) if described else edges.ends))
    named = _named(ends)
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
    return Joined(_extended(nodes.ids, added), sources, targets, tuple(notes), described or None)


def _named(ends: list[pl.Series]) -> pl.Series:
    return pl.concat([end.unique().alias("id") for end in ends]).unique()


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


def _described_end(nodes: Nodes, edges: Edges) -> str | None:
    """Return the end that the node table describes; None if it lists both, under ids that already differ."""
    distinct = alike(*(end.unique() for end in edges.ends))
    shared = np.array([(match_ids(ids, nodes.ids, edges.name) != NOT_FOUND).sum() for ids in distinct])
    sizes = np.array([max(1, len(ids)) for ids in distinct])
    listed, likeness = shared / sizes, shared / (sizes + len(nodes.ids) - shared)
    if listed.min() > 0.9 and (positions_in(*distinct) == NOT_FOUND).all():
        return None
    kinds = [headers.kind_of(end.name) for end in edges.ends]
    if (own_kind := headers.kind_of(nodes.ids.name)) in kinds:
        return _ENDS[kinds.index(own_kind)]
    is_target = likeness[1] > max(0.8, likeness[0]) or listed[0] < _LEAST_SHARED < listed[1]
    return "target" if is_target else "source"


def _kept_apart(edges: Edges, described: str, notes: list[str]) -> list[pl.Series]:
    """Return the ends, with "column:" before the ids of the end that the node table does not describe."""
    if described not in _ENDS:
        raise InputError(f"bipartite is True, False, 'source' or 'target', not {described!r}.")
    ends, far = list(edges.ends), 1 - _ENDS.index(described)
    own, other = ends[1 - far].name, ends[far].name
    kind = headers.kind_of(other)
    ends[far] = (f"{kind}:" + as_text(ends[far]).str.strip_chars()).alias(other)
    notes.append(
        f"The node table was taken to describe {own!r}. Ids in {other!r} are kept apart, as '{kind}:<id>'."
    )
    return ends
