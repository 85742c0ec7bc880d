"""Which of the user's tables are too large to hold, and how to read the database with a slice of each."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl

from vicinal.graph.database import Cases, Database
from vicinal.graph.schema import Schema
from vicinal.io.databases import intake, names, plain
from vicinal.io.databases.drafts import Draft
from vicinal.io.databases.links import stated_links
from vicinal.io.databases.opened import Opened
from vicinal.io.databases.reading import read_database
from vicinal.io.databases.sources import is_database, single_table
from vicinal.io.databases.sql.tables import count_rows, table_slice
from vicinal.io.formats.base import FrameTable, Table
from vicinal.io.inference.ids import NO_IDS
from vicinal.io.inference.layouts import settled
from vicinal.io.inputs import has_column
from vicinal.io.parts.budget import sampling_stream
from vicinal.io.parts.streams import open_stream

_A_ROW, _A_CELL = 60, 25  # bytes, at the peak of a run in memory


def row_bytes(columns: int) -> int:
    return _A_ROW + _A_CELL * columns


@dataclass(frozen=True, eq=False)
class Sliced:
    """A table whose `slices` have about as many rows as they are asked for. `head` shows its columns."""

    head: Table
    rows: int
    slices: Callable[[int], Iterator[Table]]

    @property
    def size(self) -> int:
        return self.rows * row_bytes(len(self.head.columns))

    def within(self, size: float) -> Iterator[Table]:
        return self.slices(max(1, int(size / row_bytes(len(self.head.columns)))))

    def thinned(self, size: float, slice_size: float) -> Table:
        """Return rows drawn from all over the table, as they are spelled."""
        rng, frames, table = sampling_stream(), [], self.head
        for table in self.within(slice_size):
            frame = table.read(verbatim=table.columns)
            frames.append(frame.filter(rng.random(frame.height) < size / self.size))
        some = FrameTable(pl.concat(frames, how="diagonal_relaxed"), self.head.name, table.untyped)
        some.text_only, some.semicolons = table.text_only, table.semicolons
        return some


@dataclass(frozen=True, eq=False)
class Sources:
    """
    Attributes:
        opened: the database; or None for a node table and an edge table.
        sliced: the tables that can be read in slices. The others' sizes are not known.
    """

    given: dict[str, Any]
    opened: Opened | None
    sliced: dict[str, Sliced]

    @staticmethod
    def of(given: dict[str, Any], schema: Schema) -> "Sources":
        opened, origins = None, {name: given[name] for name in (plain.NODES, plain.EDGES) if name in given}
        if plain.EDGES not in given and is_database(given[plain.NODES]):
            opened = intake.source_of(given[plain.NODES], given.get("labels"), schema)
            origins = {name: one for name, one in opened.origins.items() if name in opened.tables}
        found = {name: _sliced(one, name, None if opened else schema) for name, one in origins.items()}
        return Sources(given, opened, {name: table for name, table in found.items() if table})

    def count_cases(self, schema: Schema, at: Any) -> int:
        """Return about how many cases there are to be."""
        listed = _sliced(self.given.get("labels"), "labels", None)
        own = [one.rows for name, one in self.sliced.items() if self._has_cases(name, schema)]
        return (listed.rows if listed else 0) + max(own, default=0) * (at is not None or not listed)

    def leaves(self, schema: Schema) -> list[str]:
        """Return the tables that hold no cases, and that no link points at, as far as names show."""
        if not self.opened:
            return [plain.EDGES] * (plain.EDGES in self.sliced and not self._has_cases(plain.EDGES, schema))
        tables = self.opened.tables
        stated = stated_links({name: Draft(name, table) for name, table in tables.items()}, schema.link)
        parents = {*(one.parent for one in stated), *(link[2] for link in self.opened.links)}
        ids = [
            (name, column) for name in tables for column in tables[name].columns if names.may_be_id(column)
        ]
        if listed := _sliced(self.given.get("labels"), "labels", None):
            ids += [("", column) for column in listed.head.columns if names.may_be_id(column)]
        return [
            name
            for name in self.sliced
            if name not in parents
            and not self._has_cases(name, schema)
            and not any(other != name and names.closeness(column, name) for other, column in ids)
        ]

    def _has_cases(self, name: str, schema: Schema) -> bool:
        label = (schema.label or "").removeprefix(f"{name}.")
        return name == schema.table or (
            "labels" not in self.given and has_column(self.sliced[name].head, label)
        )

    def read(
        self, slices: dict[str, Table], schema: Schema, at: Any, saved: Schema | None
    ) -> tuple[Database, Cases, Schema]:
        """As `read_database`, with these `slices` in place of their tables."""
        nodes, edges = self.given.get(plain.NODES), self.given.get(plain.EDGES)
        if self.opened:
            nodes = replace(self.opened, tables=self.opened.tables | slices)
        else:
            edges = slices.get(plain.EDGES, edges)
        return read_database(nodes, edges, self.given.get("labels"), schema, [], at, saved)


def _sliced(origin: Any, role: str, schema: Schema | None) -> Sliced | None:
    """With a `schema`, it is a plain table, whose layout is settled by its role."""
    if isinstance(origin, tuple):
        address, listing = origin
        count, read = count_rows(address, listing), partial(table_slice, address, listing)
        return Sliced(read(0, 1), count, lambda rows: (read(first, rows) for first in range(0, count, rows)))
    is_table = isinstance(origin, str | os.PathLike | pl.DataFrame | pl.LazyFrame)
    if not (is_table and (stream := open_stream(single_table(origin), role))):
        return None
    head = settled(stream.head, role, schema, NO_IDS) if schema else stream.head
    return Sliced(head, stream.rows, partial(stream.batches, head))
