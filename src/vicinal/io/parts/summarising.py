"""Summarising the edges' own columns for each part's nodes."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from vicinal.features.coders.numbers import as_numbers
from vicinal.graph.schema import Schema
from vicinal.graph.tables import EdgeRecords, named_apart
from vicinal.io.edge_columns import EdgeSummaries, edge_summaries
from vicinal.runtime.parted import Division

_SUMS = ("count", "distinct", "total")  # the statistics that grow with the number of records


def tried_on(columns: pl.DataFrame, n_nodes: int, schema: Schema) -> EdgeSummaries:
    """Return the summaries of some records, dealt evenly to these nodes, to see what is made of them."""
    ends = np.arange(columns.height, dtype=np.int32) % n_nodes
    return edge_summaries(EdgeRecords(ends, ends, read_columns=lambda: columns), n_nodes, schema)


def carried(columns: pl.DataFrame, names: list[str]) -> dict[str, pl.Series]:
    """Return those of the `names` that a batch fills, by their places, in types that DuckDB keeps."""
    plain = columns.drop(cs.binary() | cs.object()).cast({cs.categorical() | cs.enum(): pl.String})
    return {
        f"column{names.index(own.name)}": as_numbers(own) if own.dtype in (pl.Duration, pl.Time) else own
        for own in plain
        if own.name in names and own.count()
    }


def uncarried(records: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    blank = pl.Series([], dtype=pl.String).clear(records.height)
    return pl.DataFrame(
        {name: records.get_column(f"column{at}", default=blank) for at, name in enumerate(names)}
    )


def with_summaries(columns: dict[str, Any], summaries: pl.DataFrame) -> dict[str, Any]:
    return columns | {"attributes": named_apart([*columns["attributes"], *summaries])}


@dataclass(frozen=True)
class Summarising:
    """
    Attributes:
        ends: the folder that `Numbering.sorted_ends` gave.
        names: those of the columns that it has.
        schema: says what is summarised, and names the summaries in `keep`.
        most: the records that a job may hold. Of a hub with more, a sample stands for all.
    """

    division: Division
    ends: Path
    names: list[str]
    schema: Schema
    most: int

    def __call__(self, part: int) -> pl.DataFrame:
        first, size = int(self.division.starts[part]), len(self.division.nodes(part))
        files = sorted(self.ends.glob(f"part={part}/*"))
        ends = pl.scan_parquet(files or next(self.ends.glob("*/*")), glob=False, hive_partitioning=False)
        ends = ends.with_columns(pl.col("node") - first).filter(pl.col("node").is_between(0, size - 1))
        nodes, found = ends.group_by("node").len().collect(engine="streaming").to_numpy().T
        counts = np.bincount(nodes, found, size)
        strides = np.ceil(counts / self.most).clip(1).astype(np.uint32)
        if len(hubs := np.flatnonzero(strides > 1)):
            stride = pl.col("node").replace_strict(hubs, strides[hubs], default=1, return_dtype=pl.UInt64)
            ends = ends.filter(pl.col("row").hash() % stride == 0)
        bounds = [0, *np.flatnonzero(np.diff(np.cumsum(counts / strides) // self.most)) + 1, size]
        pieces = (
            self._summaries(
                ends.filter(pl.col("node").is_between(start, stop - 1)), start, strides[start:stop]
            )
            for start, stop in pairwise(map(int, bounds))
        )
        return pl.concat(pieces, how="vertical_relaxed", rechunk=True)

    def _summaries(self, ends: pl.LazyFrame, first: int, strides: np.ndarray) -> pl.DataFrame:
        """Other ends are numbered after these nodes, so a record counts only at the end that it is for."""
        records, size = ends.collect(engine="streaming").sort("row"), len(strides)
        own, others = (
            records["node"].to_numpy() - first,
            records["other"].rank("dense").to_numpy() + (size - 1),
        )
        sources, targets = np.where(records["is_source"].to_numpy(), (own, others), (others, own))
        links = EdgeRecords(sources, targets, read_columns=partial(uncarried, records, self.names))
        found = edge_summaries(links, int(others.max(initial=size - 1)) + 1, self.schema)
        return pl.DataFrame(
            column.head(size) * pl.Series(strides, dtype=pl.Float32)
            if found.derived[column.name].statistic in _SUMS
            else column.head(size)
            for column in found.columns
        )
