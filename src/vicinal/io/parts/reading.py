"""Streaming the tables into a `Network`."""

import re
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from vicinal import runtime
from vicinal.errors import InputError, NeedsMemoryError
from vicinal.features.operators import counts
from vicinal.graph.derived import Derived
from vicinal.graph.parts import Network
from vicinal.io.edge_columns import EdgeSummaries
from vicinal.io.formats import headers
from vicinal.io.formats.base import Table, filled_rows
from vicinal.io.inference.edges import MAX_EDGE_TYPES, read_edges
from vicinal.io.inference.ids import NO_IDS, few
from vicinal.io.inference.joining import LEAST_SHARED, check_strangers
from vicinal.io.inference.nodes import check_filled, listed_by_id, read_nodes
from vicinal.io.parts.heads import Heads
from vicinal.io.parts.numbering import Numbering, numbering_in
from vicinal.io.parts.streams import Stream
from vicinal.io.parts.summarising import Summarising, carried, tried_on, uncarried, with_summaries
from vicinal.io.parts.tiling import Tiling
from vicinal.runtime.parted import Division, Parted, by_rows, for_parts
from vicinal.runtime.scratch import Scratch, get, put
from vicinal.text import counted

_RECORDS_TRIED = 45_000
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
    """Read each table once, and write the parts to `folder`."""
    reader = _Reader(streams, heads, set_aside, folder)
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
            division, ends, heads.carried, replace(schema, keep=(*tried.derived,)), most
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


class _Reader:
    def __init__(self, streams: dict[str, Stream], heads: Heads, set_aside: list[str], folder: Path) -> None:
        self._streams, self._heads, self._set_aside, self._folder = streams, heads, set_aside, folder
        self.notes, self._kinds, self._records = list[str](), set[str](), 0
        self._note(heads.notes)
        for name in ("columns", "cells", "degrees", "tiles", "summaries"):
            shutil.rmtree(folder / name, ignore_errors=True)  # a killed run may have begun it
            (folder / name).mkdir()

    def read_nodes(self, numbering: Numbering) -> None:
        schema, tables = self._heads.schema, self._heads.tables
        own = replace(schema, id=schema.id or "", label=None if tables.labels else schema.label)
        for batch in self._batches("nodes", self._heads.budget.rows):
            rows = read_nodes(batch, own, self._set_aside, defers_labels=True)
            positions = (
                pl.int_range(len(rows.ids), eager=True) + numbering.starts[-1] + (schema.first_id or 0)
            )
            ids = positions.alias(rows.ids.name) if rows.numbered else rows.ids
            self._write_part(numbering, ids, rows.attributes, rows.set_aside, rows.cells)
            numbering.add_part(*([ids] if schema.first_id is None else [positions, ids]))
            self._note(rows.notes)
        if tables.nodes:
            numbering.check_distinct(tables.nodes.name)

    def read_edges(self, numbering: Numbering) -> tuple[str, ...]:
        """Return the names of the edges' types."""
        schema, types = self._heads.schema, set[str]()
        schema = replace(schema, weight=schema.weight or "", edge_type=schema.edge_type or "")
        for batch in self._batches("edges", self._heads.budget.records):
            edges = read_edges(batch, NO_IDS, schema)
            self._note(edges.notes)
            if any(map(len, edges.lone)):
                raise NeedsMemoryError(
                    f"{edges.name} has lists of neighbours. In parts, it needs a row for each edge."
                )
            if schema.weight and edges.weights is None:
                raise InputError(
                    f"{edges.name}: row {batch.first_row} has no weight in {schema.weight!r}. Fill it in."
                )
            ends = dict(zip(("source", "target"), edges.ends, strict=True))
            weights = None if edges.weights is None else edges.weights.astype(np.float64)
            own: dict[str, Any] = {}
            if names := self._heads.carried:
                own = carried(edges.read_columns(), names) | {
                    "row": self._records + np.arange(len(edges.ends[0]))
                }
            self._records += len(edges.ends[0])
            numbering.add("edges", ends, weight=weights, type=edges.types, **own)
            types.update(() if edges.types is None else edges.types.drop_nulls().unique())
            if len(types) > MAX_EDGE_TYPES:
                raise InputError(
                    f"{edges.name} has more than {MAX_EDGE_TYPES} edge types. Merge the rare ones."
                )
        return tuple(sorted(types)) if len(types) > 1 or self._heads.has_types else ()

    def try_summaries(self, numbering: Numbering) -> EdgeSummaries:
        """Settle what is made of the edges' own columns, on a sample of them."""
        if not (self._heads.carried and self._records):
            return EdgeSummaries(self._heads.schema)
        some = uncarried(numbering.some_edges(_RECORDS_TRIED / self._records), self._heads.carried)
        return tried_on(some, 1, self._heads.schema)

    def read_labels(self, numbering: Numbering, folder: Path) -> list[int]:
        """Keep each batch of labels in `folder`, and return the rows at which they start, and their count."""
        schema, starts = self._heads.schema, [0]
        for batch in self._batches("labels", self._heads.budget.rows):
            names = [str(schema.label_id), str(schema.label)]
            frame = batch.read(names, verbatim=names)
            check_filled(frame[names[0]], filled := filled_rows(frame), batch)
            ids, cells = frame.filter(filled)
            put(cells, folder / f"cells-{len(starts) - 1}")
            numbering.add("labels", {"key": ids}, row=starts[-1] + np.arange(len(ids)))
            starts.append(starts[-1] + len(ids))
        return starts

    def add_strangers(self, numbering: Numbering) -> None:
        tables, listed, examples = self._heads.tables, numbering.starts[-1], None
        names = self._heads.nodes.name, tables.edges.name if tables.edges else ""
        for ids in numbering.strangers(self._heads.budget.rows, names):
            if listed and (first := self._heads.schema.first_id) is not None:
                raise InputError(
                    f"With --first-id {first}, the edges must name the rows of {names[0]} by the numbers "
                    f"from {first} to {first + listed - 1}, but {names[1]} has {few(ids)}."
                )
            if listed and ids.dtype == pl.String:
                check_strangers(ids, *names)
            examples = examples or few(ids)
            name = self._heads.nodes.ids.name if listed else self._heads.schema.label_id or "id"
            self._write_part(numbering, ids.alias(name), pl.DataFrame(), pl.DataFrame(), None)
            numbering.add_part(ids)
        if listed and examples:
            self.notes.append(
                f"Added {counted(numbering.starts[-1] - listed, 'node')} that the edges name and the node "
                f"table lacks, with no attributes: {examples}."
            )

    def check_found(self, name: str, found: int, rows: int, nodes: int) -> None:
        if found < LEAST_SHARED * min(rows, nodes):
            raise InputError(
                f"{name} shares almost no id with the graph. Spell the ids alike, or name the right columns "
                "with --label-id and --id."
            )
        if found < rows:
            self.notes.append(f"Left out {counted(rows - found, 'id')} of {name} that the graph lacks.")

    def _note(self, notes: Iterable[str]) -> None:
        """Keep one note of each kind. Its counts are only those of the rows in which it was first made."""
        for note in notes:
            if (kind := re.sub(r"\d[\d,]*|s\b", "", note[:80])) not in self._kinds:
                self._kinds.add(kind)
                self.notes.append(
                    note + " Other rows may have more." * bool(re.search(r"\b\d[\d,]* \w", note))
                )

    def _batches(self, role: str, rows: int) -> Iterator[Table]:
        if table := getattr(self._heads.tables, role):
            with runtime.tracking(f"Reading the {role}", -(-self._streams[role].rows // rows)) as advance:
                for batch in self._streams[role].batches(table, rows):
                    yield batch
                    advance()

    def _write_part(
        self,
        numbering: Numbering,
        ids: pl.Series,
        attributes: pl.DataFrame,
        apart: pl.DataFrame,
        cells: pl.Series | None,
    ) -> None:
        heads, name = self._heads, str(len(numbering.starts) - 1)
        attributes, apart = (
            _conformed(*pair, len(ids))
            for pair in ((attributes, heads.nodes.attributes), (apart, heads.nodes.set_aside))
        )
        if heads.tables.labels:  # a column that is named like the label would give it away
            attributes = attributes.drop(
                cs.by_name(headers.matching_columns(attributes.columns, str(heads.schema.label)))
            )
        else:
            blank = pl.Series("label", [], pl.String) if heads.nodes.cells is None else heads.nodes.cells
            put(blank.clear(len(ids)) if cells is None else cells, self._folder / "cells" / name)
        put({"ids": ids, "attributes": attributes, "set_aside": apart}, self._folder / "columns" / name)


def _conformed(frame: pl.DataFrame, head: pl.DataFrame, rows: int) -> pl.DataFrame:
    """Return the columns that the `head` has, in its order."""
    return pl.DataFrame(
        [frame[column.name] if column.name in frame else column.clear(rows) for column in head]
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
