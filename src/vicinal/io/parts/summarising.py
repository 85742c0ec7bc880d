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

_NO_ENDS = pl.LazyFrame(
    schema={"node": pl.Int32, "other": pl.Int32, "is_source": pl.Boolean, "row": pl.Int64}
)


def tried_on(columns: pl.DataFrame, n_nodes: int, schema: Schema) -> EdgeSummaries:
    """Return the summaries of some records, dealt evenly to these nodes, to see what is made of them."""
    ends = np.arange(columns.height, dtype=np.int32) % n_nodes
    return edge_summaries(EdgeRecords(ends, ends, read_columns=lambda: columns), n_nodes, schema)


def carried(columns: pl.DataFrame, names: list[str]) -> dict[str, pl.Series]:
    """Return those of the `names` that a batch fills, by their places, in types that DuckDB keeps."""
    plain = columns.drop(cs.binary() | cs.object()).cast({cs.categorical() | cs.enum(): pl.String})
    return {
        f"column{names.index(own.name)}": as_numbers(own)
        if own.dtype in (pl.Duration, pl.Time, pl.Int128)
        else own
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
        most: the records that a job may hold. Where more start or end at a hub, a sample stands for them.
    """

    division: Division
    ends: Path
    names: list[str]
    schema: Schema
    most: int

    def __call__(self, part: int) -> pl.DataFrame:
        first, size = int(self.division.starts[part]), len(self.division.nodes(part))
        files = (
            sorted(self.ends.glob(f"part={part}/*")) or sorted(self.ends.glob("*/*"))[:1]
        )  # for their types
        ends = pl.scan_parquet(files, glob=False, hive_partitioning=False) if files else _NO_ENDS
        ends = ends.with_columns(pl.col("node") - first).filter(pl.col("node").is_between(0, size - 1))
        side = 2 * pl.col("node").cast(pl.Int64) + pl.col("is_source")
        sides, found = ends.group_by(side).len().collect(engine="streaming").to_numpy().T
        counts = np.bincount(sides, found, 2 * size)
        strides = np.ceil(counts / self.most).clip(1).astype(np.uint32)
        if len(hubs := np.flatnonzero(strides > 1)):
            stride = side.replace_strict(hubs, strides[hubs], default=1, return_dtype=pl.UInt64)
            ends = ends.filter(pl.col("row").hash() % stride == 0)
        loads, strides = (counts / strides).reshape(-1, 2).sum(axis=1), strides.reshape(-1, 2)
        bounds = [0, *np.flatnonzero(np.diff(np.cumsum(loads) // self.most)) + 1, size]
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
        is_source = records["is_source"].to_numpy()
        sources, targets = np.where(is_source, (own, others), (others, own))
        links = EdgeRecords(sources, targets, read_columns=partial(uncarried, records, self.names))
        found = edge_summaries(links, int(others.max(initial=size - 1)) + 1, self.schema)
        counts = np.bincount(2 * own + is_source, minlength=2 * size).reshape(-1, 2)

        def for_all(column: pl.Series) -> pl.Series:
            meaning = found.derived[column.name]
            end = int(meaning.route == f"edges by {self.schema.source}")
            if meaning.statistic not in ("count", "total", "distinct"):
                return column
            # The more often a sample's other ends repeat, the fewer new ones the rest can have.
            share = column.to_numpy() / counts[:, end].clip(1) if meaning.statistic == "distinct" else 1
            return column * pl.Series(1 + (strides[:, end] - 1) * share, dtype=pl.Float32)

        return pl.DataFrame(for_all(column.head(size)) for column in found.columns)
