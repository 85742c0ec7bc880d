"""From edge records to the adjacency, whatever their order."""

from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import coo_array, csr_array

from vicinal.errors import InputError
from vicinal.graph.tables import EdgeRecords
from vicinal.runtime.memory import require_memory

MAX_RECORDS = 2**30 - 1  # both directions must fit int32 indices
MIN_WEIGHT, MAX_WEIGHT = 1e-30, 1e30  # models sum and invert weights in float32
_BYTES_A_RECORD = 48


def check_size(records: int, name: str) -> None:
    if records > MAX_RECORDS:
        raise InputError(f"{name} has {records:,} edges, and the limit is {MAX_RECORDS:,}. Use a part of it.")
    require_memory(records * _BYTES_A_RECORD, f"Reading {name}", "Use a part of it, or a larger machine.")


def link_fields(links: EdgeRecords, n_nodes: int, directed: bool) -> tuple[dict[str, Any], dict[str, int]]:
    """Return the `Graph` fields that describe the edges, and counts of what became of the records.

    Repeats add up. So do a pair's two directions, unless the graph is undirected and they are
    equal: that is one edge, listed once each way.
    """
    records = len(links.sources)
    is_loop = links.sources == links.targets
    self_loops = int(is_loop.sum())
    links = _only(links, ~is_loop if links.weights is None else ~is_loop & (links.weights > 0))
    forward = _summed(links, n_nodes)
    distinct_records = forward.nnz
    # One sparse sum lines up both directions of every pair: i to j is real, j to i imaginary.
    forward, backward = forward.astype(np.complex64, copy=False), forward.T.tocsr() * np.complex64(1j)
    both = forward + backward
    del forward, backward
    outgoing, incoming = both.data.real, both.data.imag
    weights = outgoing + incoming
    if not directed:
        np.copyto(weights, outgoing, where=outgoing == incoming)
    indices, indptr = (part.astype(np.int32, copy=False) for part in (both.indices, both.indptr))
    adjacency = csr_array((weights, indices, indptr), shape=both.shape)
    fields = {"adjacency": adjacency, "outgoing": outgoing.copy() if directed else None}
    if links.types is not None and adjacency.nnz:
        fields |= _type_fields(links, links.types, adjacency)
    counts = {
        "edge_records": records,
        "self_loops": self_loops,
        "zero_weights": records - self_loops - len(links.sources),
        "repeats": len(links.sources) - distinct_records,
        "listed_both_ways": distinct_records - adjacency.nnz // 2,
    }
    return fields, counts


def entries_of(adjacency: csr_array, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the position of each pair among the stored entries, or -1."""
    numbers = np.arange(1, adjacency.nnz + 1, dtype=np.int32)
    numbered = csr_array((numbers, adjacency.indices, adjacency.indptr), adjacency.shape)
    return numbered[sources, targets] - 1 if len(sources) else numbers[:0]


def _only(links: EdgeRecords, kept: np.ndarray) -> EdgeRecords:
    if kept.all():
        return links
    weights = None if links.weights is None else links.weights[kept]
    types = None if links.types is None else links.types.filter(kept)
    return EdgeRecords(links.sources[kept], links.targets[kept], weights, types)


def _summed(links: EdgeRecords, n_nodes: int) -> csr_array:
    """Return the total float32 weight from each node to each other."""

    def total(sources: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> csr_array:
        return coo_array((weights, (sources, targets)), shape=(n_nodes, n_nodes)).tocsr()

    if links.weights is None:
        return total(links.sources, links.targets, np.ones(len(links.sources), np.float32))
    summed = total(links.sources, links.targets, links.weights)
    if summed.nnz < len(links.sources) and ((links.weights % 1).any() or summed.max() >= 2**53):
        # Floating-point sums depend on their order. Sort, so that the order of the rows changes nothing.
        records = pl.DataFrame({"source": links.sources, "target": links.targets, "weight": links.weights})
        summed = total(*(column.to_numpy() for column in records.sort(pl.all())))
    summed.data = summed.data.clip(MIN_WEIGHT, MAX_WEIGHT).astype(np.float32)
    return summed


def _type_fields(links: EdgeRecords, types: pl.Series, adjacency: csr_array) -> dict[str, Any]:
    names = types.drop_nulls().unique().sort().to_list()
    if not names:
        return {}
    links = _only(links, types.is_not_null().to_numpy())
    codes = types.drop_nulls().cast(pl.Enum(names)).to_physical().to_numpy().astype(np.int32)
    ends = links.sources, links.targets
    entries = np.concatenate([entries_of(adjacency, *ends), entries_of(adjacency, *ends[::-1])])
    present = coo_array(
        (np.ones(len(entries), bool), (entries, np.tile(codes, 2))), shape=(adjacency.nnz, len(names))
    )
    return {"edge_types": present.tocsr().astype(np.float32), "edge_type_names": tuple(names)}
