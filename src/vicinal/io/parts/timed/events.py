"""The large tables on disk, each slice with its links looked up and its times settled."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from vicinal import runtime
from vicinal.errors import NeedsMemoryError, flag
from vicinal.graph.database import Cases, Database, Relation
from vicinal.graph.schema import Schema
from vicinal.io.databases.drafts import NONE
from vicinal.io.formats.base import Table
from vicinal.io.parts.timed.sources import Sources, row_bytes
from vicinal.runtime.scratch import get, put

_A_HASH = 32  # bytes, while they are sorted


@dataclass(frozen=True, eq=False)
class Events:
    """
    Attributes:
        slices: by large table, its files in order.
        loads: by table, the bytes of the large tables' rows that point at each of its own.
    """

    slices: dict[str, list[Path]]
    loads: dict[str, np.ndarray]

    def cut(self, database: Database, owners: dict[str, np.ndarray]) -> Database:
        """Return `database` with just the large tables' rows that point at flagged `owners`, in order."""
        tables, links = dict(database.tables), {link.name: link for link in database.links}
        for name, paths in self.slices.items():
            own, like = database.links_from(name), database.tables[name]
            flags = {
                link.name: np.append(owners[link.parent], False) for link in own if link.parent in owners
            }
            frames, times, parents = zip(*(_rows_in(path, flags) for path in paths), strict=True)
            for link in own:
                links[link.name] = replace(link, rows=np.concatenate([each[link.name] for each in parents]))
            tables[name] = Relation(
                name,
                len(links[own[0].name].rows),
                columns=pl.concat(frames, how="vertical_relaxed", rechunk=True),
                times=None if like.times is None else np.concatenate(times),
                time_name=like.time_name,
            )
        return replace(database, tables=tables, links=tuple(links.values()))

    def history_of(self, database: Database, table: str, rows: np.ndarray) -> Database:
        """Return the cut that holds the children and grandchildren of these rows."""
        is_own = np.zeros(database.tables[table].height + 1, bool)
        is_own[rows] = True
        owners = {table: is_own[:-1]}
        for link in database.links_to(table):
            if link.child not in self.slices:
                owners[link.child] = owners.get(link.child, False) | is_own[link.rows]
        return self.cut(database, owners)

    def history_loads(self, database: Database, table: str) -> np.ndarray:
        """Return the bytes that each row adds to `history_of`."""
        loads = self.loads[table].copy()
        for link in database.links_to(table):
            if link.child not in self.slices:
                loads += np.bincount(link.rows + 1, self.loads[link.child], len(loads) + 1)[1:]
        return loads


def _rows_in(path: Path, flags: dict[str, np.ndarray]) -> tuple[pl.DataFrame, Any, dict[str, np.ndarray]]:
    runtime.checkpoint()
    times, parents, _ = get(path)
    rows = np.flatnonzero(np.logical_or.reduce([own[parents[name]] for name, own in flags.items()]))
    frame = pl.read_ipc(path.with_suffix(".arrow"))
    return (
        frame[rows] if frame.width else frame,
        None if times is None else times[rows],
        {name: own[rows] for name, own in parents.items()},
    )


def store_events(
    sources: Sources, thinned: dict[str, Table], read: tuple[Database, Cases, Schema], at: Any, size: float,
    folder: Path,
) -> Events:  # fmt: skip
    """Read each slice of `size` bytes as the `thinned` tables were `read`, beside the whole of the others."""
    database, cases, schema = read
    slices: dict[str, list[Path]] = {name: [] for name in thinned if name in database.tables}
    loads = {name: np.zeros(table.height) for name, table in database.tables.items() if name not in slices}
    for place, (name, paths) in enumerate(slices.items()):
        if name == cases.table or database.links_to(name):
            raise NeedsMemoryError(f"The table {name} has the rows to label, or other tables point at it.")
        like, source = database.tables[name], sources.sliced[name]
        for number, table in enumerate(source.within(size)):
            found, own_cases, _ = sources.read(thinned | {name: table}, schema, at, schema)
            for other in loads:
                is_same = found.tables[other].key.equals(database.tables[other].key)
                if not is_same or (other == cases.table and not np.array_equal(own_cases.rows, cases.rows)):
                    raise NeedsMemoryError(f"No table lists all the ids of {other} that {name} has.")
            own, links = found.tables[name], found.links_from(name)
            paths.append(path := folder / f"{place}-{number}")
            pl.DataFrame(_typed_like(own, like)).write_ipc(path.with_suffix(".arrow"))
            put((own.times, {link.name: link.rows for link in links}, _hashes(own.key)), path)
            for link in links:
                counts = np.bincount(link.rows + 1, minlength=len(loads[link.parent]) + 1)[1:]
                loads[link.parent] += counts * row_bytes(like.columns.width + len(links))
        if _has_repeats(paths, 1 + int(source.rows * _A_HASH / size)):
            raise NeedsMemoryError(
                f"The key of {name}, {'+'.join(like.key.columns)!r}, has repeats. Delete the rows that were "
                f"saved twice, or train with {flag('key', f'{name}={NONE}')}."
            )
    return Events(slices, loads)


def _typed_like(own: Relation, like: Relation) -> Iterator[pl.Series]:
    """A slice's few cells may suggest another type. Whole numbers and fractions are reconciled later."""
    for usual in like.columns:
        column = own.columns.get_column(usual.name, default=usual.clear(own.height))
        are_numbers = column.dtype.is_numeric() and usual.dtype.is_numeric()
        yield column if are_numbers else column.cast(usual.dtype, strict=False)


def _hashes(key: pl.DataFrame) -> np.ndarray:
    key = key.drop_nulls().with_columns(cs.all().cast(pl.String))
    return key.hash_rows().to_numpy() if key.width else np.empty(0, np.uint64)


def _has_repeats(paths: list[Path], passes: int) -> bool:
    for number in range(passes):
        hashes = np.concatenate([own[own % passes == number] for _, _, own in map(get, paths)])
        if not np.diff(np.sort(hashes)).all():
            return True
    return False
