"""Tables that can be read a batch at a time."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import polars as pl

from vicinal import runtime
from vicinal.errors import InputError
from vicinal.io.formats import headers
from vicinal.io.formats.base import FrameTable, Table, unreadable
from vicinal.io.formats.delimited import DelimitedTable
from vicinal.io.formats.files import (
    check_expansion,
    existing_file,
    first_bytes,
    format_of,
    is_compressed,
    opened,
    parquet_parts,
    table_files,
)
from vicinal.io.formats.opening import open_table

_TEXT = ("", ".csv", ".tsv", ".txt", ".tab", ".psv", ".dat", ".edges", ".edgelist")
_HEAD_BYTES, _HEAD_ROWS = 2**23, 50_000
_USUAL_EXPANSION = 4
_LONGEST_CELL = 2**20


@dataclass(frozen=True, eq=False)
class Stream:
    """
    Attributes:
        head: its first rows, on which the reader's choices are made.
        rows: how many it has; for text, as far as its size shows.
        whole: the table, if it can be sliced; or else its text files.
    """

    head: Table
    rows: int
    whole: FrameTable | list[Path]
    row_bytes: float = 0.0

    def batches(self, settled: Table, rows: int) -> Iterator[Table]:
        """Yield tables of about so many rows, to be read as the head was, once it had been `settled`."""
        if isinstance(self.whole, FrameTable):
            self.whole.notation, self.whole.remarks = settled.notation, settled.remarks
            for first in range(0, self.rows, rows):
                runtime.checkpoint()
                yield self.whole.slice(first, rows)
            return
        for number, path in enumerate(self.whole):
            table = cast(DelimitedTable, _text_head(path, **settled.layout) if number else settled)
            if set(table.columns) != set(settled.columns):
                raise InputError(f"{path} has other columns than {settled.name}. Name one of them.")
            table.notation, table.remarks, lines = settled.notation, settled.remarks, 0
            for block in _blocks(path, int(rows * self.row_bytes)):
                runtime.checkpoint()
                rows_in = block.split(b"\n", 0 if lines else table.first_row - 1)[-1]
                if rows_in.strip():
                    yield table.block(block, lines)
                lines += block.count(b"\n")


def open_stream(source: Any, role: str) -> Stream | None:
    """Return None unless it is Parquet, delimited text, a folder of either, or a Polars frame."""
    if isinstance(source, str | os.PathLike):
        path = existing_file(source)
        files = table_files(path) if path.is_dir() else [path]
        is_parquet = parquet_parts(path) if path.is_dir() else first_bytes(path, 4) == b"PAR1"
        if not is_parquet:
            return _text_stream(files) if all(map(_is_plain_text, files)) else None
    elif not isinstance(source, pl.DataFrame | pl.LazyFrame):
        return None
    table = cast(FrameTable, open_table(source, role))
    try:
        return Stream(table.head(_HEAD_ROWS), table.count(), table)
    except pl.exceptions.PolarsError as error:
        raise unreadable(table.name, error) from error


def _is_plain_text(path: Path) -> bool:
    start = first_bytes(path)
    return (
        format_of(path) in _TEXT
        and b"\n" in start
        and b"\0" not in start
        and start.lstrip()[:1] not in b"<{*"
    )


def _text_stream(files: list[Path]) -> Stream:
    files = [path for path in files if not headers.are_results(_text_head(path).columns)] or files
    start = first_bytes(files[0], _HEAD_BYTES)
    row_bytes = len(start) / start.count(b"\n")
    size = sum(path.stat().st_size * (_USUAL_EXPANSION if is_compressed(path) else 1) for path in files)
    return Stream(_text_head(files[0]), int(size / row_bytes), files, row_bytes)


def _text_head(path: Path, **layout: Any) -> DelimitedTable:
    return DelimitedTable(path, next(_blocks(path, _HEAD_BYTES), b""), **layout)


def _blocks(path: Path, size: int) -> Iterator[bytes]:
    """Yield whole lines. A block goes on to the end of a quoted cell, unless that quote is a stray one."""
    try:
        with opened(path) as stream:
            while block := stream.read(size):
                lines = [block + stream.readline()]
                quotes, limit = lines[0].count(b'"'), stream.tell() + _LONGEST_CELL
                while quotes % 2 and stream.tell() < limit and (line := stream.readline()):
                    lines.append(line)
                    quotes += line.count(b'"')
                check_expansion(path, stream.tell())
                whole, is_last = b"".join(lines), not stream.peek(1)  # type: ignore[attr-defined]
                yield whole.rstrip(b"\r\n") + b"\n" if is_last else whole
    except InputError:
        raise
    except Exception as error:  # each codec has errors of its own
        raise unreadable(str(path), error) from error
