"""Reading the tables of a graph in parts, a batch at a time."""

import re
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from vicinal import runtime
from vicinal.errors import InputError, NeedsMemoryError
from vicinal.graph.schema import Schema
from vicinal.io.edge_columns import EdgeSummaries
from vicinal.io.formats import headers
from vicinal.io.formats.base import Table, filled_rows
from vicinal.io.inference.edges import MAX_EDGE_TYPES, read_edges
from vicinal.io.inference.ids import NO_IDS, few
from vicinal.io.inference.joining import LEAST_SHARED, check_strangers
from vicinal.io.inference.nodes import check_filled, read_nodes
from vicinal.io.parts.heads import Heads
from vicinal.io.parts.numbering import Numbering
from vicinal.io.parts.streams import Stream
from vicinal.io.parts.summarising import carried, tried_on, uncarried
from vicinal.runtime.scratch import put
from vicinal.text import counted

_RECORDS_TRIED = 45_000


class Reader:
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
        schema = replace(schema, summarised={f"edges.{name}": [] for name in self._readable(schema)})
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
            if names := self._heads.carried.names():
                own = carried(edges.read_columns(), names) | {
                    "row": self._records + np.arange(len(edges.ends[0]))
                }
                self._note(batch.remarks.values())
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
        schema, edges = self._heads.schema, self._heads.tables.edges
        if not (edges and (names := self._heads.carried.names())):
            return EdgeSummaries(schema)
        some = numbering.some_edges(_RECORDS_TRIED / self._records) if self._records else pl.DataFrame()
        return tried_on(uncarried(some, names), 1, replace(schema, notation=edges.notation | schema.notation))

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

    def _readable(self, schema: Schema) -> set[str]:
        """Return the edges' own columns that can be read, once later rows have settled their notation."""
        names = self._heads.carried.keys()
        doubtful = {name for name, dtype in self._heads.carried.items() if dtype == pl.Binary}
        for batch in self._batches("edges", self._heads.budget.records) if doubtful else ():
            found = read_edges(batch, NO_IDS, schema).read_columns().drop(cs.binary())
            if not (doubtful := doubtful - {column.name for column in found if column.count()}):
                break
        return names - doubtful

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
