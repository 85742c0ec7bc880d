"""Giving nodes their numbers, and sorting the edges by part. DuckDB does it on disk."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from vicinal import runtime
from vicinal.errors import InputError, NeedsMemoryError
from vicinal.io.inference.ids import as_text, canonical, few
from vicinal.io.inference.joining import LEAST_SHARED
from vicinal.io.parts.budget import spare_memory

_THREAD_BYTES = 2**28  # DuckDB needs about this much for each
MAX_NODES = 2**31 - 1
_CARRIED = "COLUMNS('^(row|column[0-9]+)$')"


class Numbering:
    """Collects the keys of the tables "nodes", "edges" and "labels" in a folder, and joins them."""

    def __init__(self, folder: Path, connection: Any) -> None:
        self._folder, self._connection = folder, connection
        self._files: dict[str, list[str]] = {"nodes": [], "edges": [], "labels": []}
        self._columns = {table: set[str]() for table in self._files}
        self._is_text, self._labelled_by, self.starts = False, "key", [0]

    def add(self, table: str, keys: dict[str, pl.Series], **others: Any) -> None:
        columns = {name: self._key(ids) for name, ids in keys.items()}
        for name, ids in keys.items() if table != "nodes" else ():  # for a node that only this table names
            typed = ids.str.strip_chars() if ids.dtype == pl.String else None
            spelled = (
                pl.lit(None, pl.String) if typed is None else pl.when(typed != columns[name]).then(typed)
            )
            others[f"{name}_spelled"] = spelled
        self._files[table].append(str(self._folder / f"{table}-{len(self._files[table])}.parquet"))
        given = {name: values for name, values in others.items() if values is not None}
        self._columns[table].update(given)
        pl.DataFrame(columns).with_columns(**given).write_parquet(
            self._files[table][-1], compression="lz4", statistics=False
        )

    def add_part(self, ids: pl.Series, own: pl.Series | None = None) -> None:
        """The edges name these nodes by `ids`, and the labels by their `own`, if those differ."""
        first, part = self.starts[-1], len(self.starts) - 1
        if first + len(ids) > MAX_NODES:
            raise InputError(f"The graph has more than {MAX_NODES:,} nodes, which is the limit.")
        nodes = np.arange(first, first + len(ids), dtype=np.int32)
        self.add(
            "nodes",
            {"key": ids} | ({} if own is None else {"own": own}),
            node=nodes,
            part=np.full(len(ids), part, np.int32),
        )
        self._labelled_by = "key" if own is None else "own"
        self.starts.append(first + len(ids))

    def check_distinct(self, name: str) -> None:
        nodes = self._table("nodes", "key")
        if repeated := self._query(f"SELECT key FROM {nodes} GROUP BY key HAVING count(*) > 1 LIMIT 1"):
            raise NeedsMemoryError(
                f"{name}: the id {repeated[0][0]!r} is on several rows. Keep one row for each id, or name "
                "the column of ids with --id."
            )

    def strangers(self, rows: int, names: tuple[str, str]) -> Iterator[pl.Series]:
        """Yield, in order, the ids that the edges name and the nodes lack; with no nodes, the labels' too."""
        listed, path = self.starts[-1], self._folder / "strangers.parquet"
        named = [("edges", "source"), ("edges", "target"), *([] if listed else [("labels", "key")])]
        selects = [
            f"SELECT {key} AS key, {key}_spelled AS spelled FROM {self._table(table, key)}"
            for table, key in named
            if self._files[table]
        ]
        if not selects:
            return
        ends = f"({' UNION ALL '.join(selects)})"
        missing = f"{ends} ANTI JOIN {self._table('nodes', 'key')} USING (key)" if listed else ends
        spelled = "coalesce(min(spelled), key)" if self._is_text else "key"
        found = f"SELECT {spelled} AS key FROM {missing} GROUP BY key ORDER BY 1"
        [(count,)] = self._query(f"COPY ({found}) TO {_text(path)}")
        if listed and count:
            self._check_strangers(path, count, ends, *names)
        for first in range(0, count, rows):
            yield pl.scan_parquet(path, glob=False).slice(first, rows).collect().to_series()

    def _check_strangers(self, path: Path, count: int, ends: str, nodes_name: str, edges_name: str) -> None:
        nodes, examples = (
            self._table("nodes", "key"),
            few(pl.read_parquet(path, n_rows=5, glob=False).to_series()),
        )
        [(shared,)] = self._query(f"SELECT count(*) FROM {nodes} SEMI JOIN {ends} USING (key)")
        if shared < LEAST_SHARED * min(self.starts[-1], shared + count):
            raise InputError(
                f"{nodes_name} and {edges_name} share almost no id ({shared:,}): the nodes lack {examples}. "
                "Spell the ids alike, or name the right columns with --id, --source and --target."
            )
        alike = "lower(ltrim(own.key, '0')) = lower(ltrim(other.key, '0'))"
        tables = f"{nodes} own JOIN read_parquet({_text(path)}) other"
        pairs = f"SELECT other.key, own.key FROM {tables} ON {alike} LIMIT 1"
        if self._is_text and (found := self._query(pairs)):
            raise NeedsMemoryError(
                f"{edges_name} has the id {found[0][0]!r}, and {nodes_name} has {found[0][1]!r}. A graph "
                "that is read in parts must spell its ids alike, in letter case and leading zeros too."
            )

    def sorted_edges(self) -> Path:
        """Return a folder of the edges between node numbers, divided by the part of their lower end."""
        columns = "one.node AS source, other.node AS target, least(one.part, other.part) AS part"
        own = "".join(f', edges."{name}"' for name in sorted(self._columns["edges"] & {"weight", "type"}))
        return self._by_part("edges", "edges", f"SELECT {columns}{own} FROM {self._joined_edges()}")[0]

    def sorted_ends(self) -> Path:
        """Return a folder of each edge's carried columns, once for each end, divided by that end's part."""
        ends = "if(is_source, one.node, other.node) AS node, if(is_source, other.node, one.node) AS other"
        columns = f"{ends}, if(is_source, one.part, other.part) AS part, is_source, {_CARRIED}"
        tables = f"{self._joined_edges()}, (VALUES (true), (false)) AS ends(is_source)"
        return self._by_part("edges", "ends", f"SELECT {columns} FROM {tables}")[0]

    def some_edges(self, share: float) -> pl.DataFrame:
        """Return the carried columns of about this share of the edges, from all over their table."""
        path, edges = self._folder / "some.parquet", self._table("edges", "source")
        select = f"SELECT {_CARRIED} FROM {edges} WHERE hash(row) / pow(2, 64) < {share}"
        self._query(f"COPY ({select}) TO {_text(path)}")
        return pl.read_parquet(path, glob=False, hive_partitioning=False).sort("row")

    def _joined_edges(self) -> str:
        edges, nodes = self._table("edges", "source", "target"), self._table("nodes", "key")
        return f"{edges} edges JOIN {nodes} one ON source = one.key JOIN {nodes} other ON target = other.key"

    def sorted_labels(self) -> tuple[Path, int]:
        """The same for the labels. Also return how many of their rows found a node."""
        labels, nodes = self._table("labels", "key"), self._table("nodes", self._labelled_by)
        tables = f"{labels} labels JOIN {nodes} nodes ON labels.key = nodes.{self._labelled_by}"
        return self._by_part("labels", "labels", f"SELECT node, part, row FROM {tables}")

    def _by_part(self, table: str, name: str, select: str) -> tuple[Path, int]:
        folder = self._folder / name
        if not self._files[table]:
            return folder, 0
        options = "FORMAT parquet, PARTITION_BY part, COMPRESSION lz4"
        return folder, self._query(f"COPY ({select}) TO {_text(folder)} ({options})")[0][0]

    def _key(self, ids: pl.Series) -> pl.Series:
        whole = ids.cast(pl.Int64, strict=False) if ids.dtype.is_numeric() else None
        if whole is not None and whole.eq_missing(ids).all():
            return whole
        self._is_text = True
        return canonical(as_text(ids))

    def _table(self, name: str, *keys: str) -> str:
        casts = ", ".join(f"{key}::{'VARCHAR' if self._is_text else 'BIGINT'} AS {key}" for key in keys)
        files = ", ".join(map(_text, self._files[name]))
        options = "union_by_name = true, hive_partitioning = false"
        return f"(SELECT * REPLACE ({casts}) FROM read_parquet([{files}], {options}))"

    def _query(self, sql: str) -> list[tuple[Any, ...]]:
        runtime.checkpoint()
        return self._connection.execute(sql).fetchall()


@contextmanager
def numbering_in(folder: Path) -> Iterator[Numbering]:
    import duckdb

    allowed = max(spare_memory() // 2, _THREAD_BYTES)
    settings: dict[str, Any] = {
        "memory_limit": f"{allowed}B",
        "threads": max(1, min(runtime.threads(), allowed // _THREAD_BYTES)),
        "temp_directory": str(folder / "spilled"),
        "preserve_insertion_order": False,
        "autoinstall_known_extensions": False,
    }
    with duckdb.connect(config=settings) as connection:
        connection.execute("SET enable_progress_bar = false; SET partitioned_write_flush_threshold = 200000")
        try:
            yield Numbering(folder, connection)
        except duckdb.OutOfMemoryException as error:
            if "max_temp_directory_size" in str(error):  # which is the room on the disk
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from error
            raise InputError("Sorting the edges ran out of memory. Allow more, with --memory.") from error
        except (duckdb.InterruptException, RuntimeError) as error:
            if "interrupted" not in str(error).lower():
                raise
            connection.interrupt()  # its other threads would go on
            raise KeyboardInterrupt from None


def _text(path: Path | str) -> str:
    return "'" + str(path).replace("'", "''") + "'"
