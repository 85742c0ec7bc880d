"""A database's links as edges, which carry the columns of the rows that make them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, islice
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from vicinal.features.relational.batches import in_turn, up_name
from vicinal.features.relational.values import Value, Values
from vicinal.graph.adjacency import check_size, entries_of, link_fields
from vicinal.graph.database import Database
from vicinal.graph.tables import EdgeRecords, NodeTable
from vicinal.kernels.histories import whole_summaries

_MOST_PAIRED = 3  # a row with more links joins the first to each of the others
_MOST_VALUES, _MOST_CELLS = 12, 100_000_000


class Ties(NamedTuple):
    """The distinct pairs of nodes that one table's rows join in one way.

    Attributes:
        pairs: each row's pair, or -1.
        is_within: whether both ends are of one kind, so that direction matters.
    """

    name: str
    sources: np.ndarray
    targets: np.ndarray
    pairs: np.ndarray
    values: list[Value]
    is_within: bool


def network_fields(database: Database, kinds: Sequence[NodeTable], values: Values) -> dict[str, Any]:
    """Return the `Graph` fields that describe the edges. A pair's weight grows with the log of its rows."""
    ties, size = list(_ties(database, kinds, values)), sum(len(kind.nodes) for kind in kinds)
    check_size(sum(len(each.sources) for each in ties), "The database")
    none, names = np.empty(0, np.int32), pl.Series(sorted({each.name for each in ties}), dtype=pl.String)
    codes = [np.full(len(each.sources), names.index_of(each.name), np.int32) for each in ties]
    records = EdgeRecords(
        np.concatenate([none, *(each.sources for each in ties)]),
        np.concatenate([none, *(each.targets for each in ties)]),
        np.concatenate([none, *(np.frexp(np.bincount(each.pairs + 1)[1:])[1] for each in ties)], dtype=float),
        names.cast(pl.Enum(names)).gather(np.concatenate([none, *codes])),
    )
    fields, counts = link_fields(records, size, any(each.is_within for each in ties))
    return fields | value_fields(fields["adjacency"], ties) | {"edge_records": (records,), "counts": counts}


def value_fields(adjacency: csr_array, ties: Iterable[Ties]) -> dict[str, Any]:
    """Return the means of the first columns at each entry: apart for each direction, within a kind."""
    budget = min(_MOST_VALUES, _MOST_CELLS // max(adjacency.nnz, 1))
    chosen = islice(in_turn([(each, value) for value in each.values] for each in ties), budget)
    columns, entries = dict[str, np.ndarray](), dict[str, list[np.ndarray]]()
    for each, value in chosen:
        if each.name not in entries:
            ends = each.sources, each.targets
            entries[each.name] = [entries_of(adjacency, *ends), entries_of(adjacency, *ends[::-1])]
        means = np.empty((5, len(each.sources)), np.float32)
        whole_summaries(each.pairs, np.array(value.read()), means)
        name = f"{value.source}: {value.name}"
        for way, found in zip(("", ", received" * each.is_within), entries[each.name], strict=True):
            column = columns.setdefault(name + way, np.full(adjacency.nnz + 1, np.nan, np.float32))
            column[found] = means[0]  # a pair with no entry writes to the spare cell
    if not columns:
        return {}
    return {"edge_values": np.column_stack([*columns.values()])[:-1], "edge_value_names": tuple(columns)}


def ties_of(
    name: str, sources: np.ndarray, targets: np.ndarray, values: list[Value], is_within: bool
) -> Ties:
    """Merge the rows that join the same two nodes. A row with an end of -1 joins none."""
    is_whole, pairs = (sources >= 0) & (targets >= 0), np.full(len(sources), -1, np.int32)
    keys, pairs[is_whole] = np.unique(
        (sources.astype(np.int64) << 32 | targets)[is_whole], return_inverse=True
    )
    return Ties(name, (keys >> 32).astype(np.int32), keys.astype(np.int32), pairs, values, is_within)


def _ties(database: Database, kinds: Sequence[NodeTable], values: Values) -> Iterator[Ties]:
    """A row that is a node is tied to its parents. Any other row ties its parents together."""
    nodes = {kind.kind: np.append(kind.nodes, -1).astype(np.int32) for kind in kinds}
    for table in database.tables.values():
        links = sorted(database.links_from(table.name), key=lambda link: link.parent != kinds[0].kind)
        if table.name in nodes:
            for link in links:
                ends = nodes[table.name][:-1], nodes[link.parent][link.rows]
                yield ties_of(link.name, *ends, [], link.parent == table.name)
            continue
        own = sorted(values.of(table), key=lambda value: value.is_flag)
        for pair in islice(combinations(links, 2), None if len(links) <= _MOST_PAIRED else len(links) - 1):
            name = f"{table.name}: {' and '.join(up_name(database, link) for link in pair)}"
            sources, targets = (nodes[link.parent][link.rows] for link in pair)
            yield ties_of(name, sources, targets, own, pair[0].parent == pair[1].parent)
