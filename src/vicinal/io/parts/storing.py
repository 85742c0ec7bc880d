"""Building a `Network` from the streamed tables."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from vicinal import runtime
from vicinal.errors import InputError
from vicinal.features.operators import counts
from vicinal.graph.derived import Derived
from vicinal.graph.parts import Network
from vicinal.io.inference.nodes import listed_by_id
from vicinal.io.parts.heads import Heads
from vicinal.io.parts.numbering import numbering_in
from vicinal.io.parts.reading import Reader
from vicinal.io.parts.streams import Stream
from vicinal.io.parts.summarising import Summarising, with_summaries
from vicinal.io.parts.tiling import Tiling
from vicinal.runtime.parted import Division, Parted, by_rows, for_parts
from vicinal.runtime.scratch import Scratch, get

_RECORD_CELLS = 10  # a record takes as much memory as this many of its summaries


@dataclass(frozen=True)
class Parts:
    """A network whose `labels` are still the cells of the label column.

    Attributes:
        listed: how many of its nodes, the first, are in the node table.
        text_only: whether the labels came from text, in which 1 and true may have been numbers and flags.
        derived: the meanings of the attributes that summarise the edges' own columns.
    """

    network: Network
    listed: int
    text_only: bool
    derived: dict[str, Derived]
    notes: tuple[str, ...]


def store_graph(
    streams: dict[str, Stream], heads: Heads, set_aside: list[str], scratch: Scratch, folder: Path
) -> Parts:
    """Stream the tables, and write the parts to `folder`."""
    reader = Reader(streams, heads, set_aside, folder)
    staging = scratch.passing(reader)
    with numbering_in(staging) as numbering:
        reader.read_nodes(numbering)
        listed = numbering.starts[-1]
        types = reader.read_edges(numbering)
        rows = reader.read_labels(numbering, staging)
        reader.add_strangers(numbering)
        with runtime.tracking("Sorting the edges"):
            records, (labelled, found) = numbering.sorted_edges(), numbering.sorted_labels()
            tried = reader.try_summaries(numbering)
            ends = numbering.sorted_ends() if tried.columns else None
    division, schema = Division(scratch, np.array(numbering.starts)), tried.schema
    if not len(division):
        raise InputError(f"{heads.tables.tables[0].name} has no rows. It needs one for each edge.")
    if labels := heads.tables.labels:
        reader.check_found(labels.name, found, rows[-1], numbering.starts[-1])
        cells = Parted(division, partial(_joined_labels, division, labelled, staging, rows)).saved()
        has_lists = any(for_parts(lambda own: own.dtype.is_nested(), cells))
        (by_rows(_as_lists, cells) if has_lists else cells).saved(folder / "cells")
    schema = schema if types else replace(schema, edge_type=None)
    tiling = Tiling(division, records, folder / "tiles", bool(schema.directed), types, heads.budget.records)
    with runtime.tracking("Building the parts"):
        adjacency, is_weighted = tiling.tiled()
    degrees = by_rows(partial(np.asarray, dtype=np.int32), adjacency.totals(counts)).saved(folder / "degrees")
    columns = Parted.of_files(division, folder / "columns")
    if ends:
        most = heads.budget.records * _RECORD_CELLS // (_RECORD_CELLS + len(tried.columns)) + 1
        summarising = Summarising(
            division, ends, heads.carried.names(), replace(schema, keep=(*tried.derived,)), most
        )
        with runtime.tracking("Summarising the edges' columns"):
            columns = by_rows(
                with_summaries, columns, Parted(division, summarising).saved(folder / "summaries")
            )
    network = Network(
        columns=columns,
        labels=Parted.of_files(division, folder / "cells"),
        adjacency=adjacency,
        degrees=degrees,
        n_edges=sum(for_parts(lambda own: int(own.sum(dtype=np.int64)), degrees)) // 2,
        n_known=0,
        is_weighted=is_weighted,
        most_entries=heads.budget.entries,
        schema=schema,
    )
    source = heads.tables.labels or heads.tables.nodes
    return Parts(
        network, listed, bool(source and source.text_only), tried.derived, (*reader.notes, *tried.notes)
    )


def _as_lists(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_nested():
        return cells
    return pl.select(pl.when(cells.is_not_null()).then(pl.concat_list(cells))).to_series().alias(cells.name)


def _joined_labels(division: Division, found: Path, cells: Path, starts: list[int], part: int) -> pl.Series:
    """Return a cell for each node of the part. Several rows for one node make a list."""
    nodes = pl.DataFrame({"node": division.nodes(part).astype(np.int32)})
    if not (files := sorted(found.glob(f"part={part}/*"))):
        return get(cells / "cells-0").clear(len(nodes))
    rows = pl.read_parquet(files, glob=False, hive_partitioning=False).sort("row")
    batches = np.searchsorted(starts, rows["row"], "right") - 1
    pieces = [
        get(cells / f"cells-{batch}").gather(rows["row"].filter(batches == batch) - starts[batch]).to_frame()
        for batch in np.unique(batches)
    ]
    own = pl.concat(pieces, how="vertical_relaxed").to_series()
    listed = listed_by_id(pl.DataFrame({"node": rows["node"], "cell": own}), "node", "cell")
    return nodes.join(listed, "node", "left", maintain_order="left")["cell"].alias(own.name)
