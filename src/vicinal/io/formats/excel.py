"""Tables in spreadsheets."""

import logging
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl

from vicinal.errors import InputError
from vicinal.io.formats import headers
from vicinal.io.formats.base import FrameTable, Table, unreadable
from vicinal.io.formats.cells import lossless
from vicinal.io.formats.files import as_bytes, check_expansion, content
from vicinal.runtime.memory import require_memory

_SHEET_NAMES = {
    "nodes": ("nodes", "vertices"),
    "edges": ("edges", "links", "relationships"),
    "labels": ("labels",),
}
_BYTES_A_CELL = 40
_SILENCE = logging.NullHandler()
_DAY_ZERO = date(1899, 12, 31)  # where a time with no date falls


def sheet_table(path: Path, role: str = "nodes") -> Table:
    """Return the sheet that plainly holds the "nodes", "edges" or "labels", or else the first table."""
    with _reporting_damage(path):
        workbook = _workbook(path)
        edges = _edge_sheet(workbook)
        named = edges if role == "edges" else headers.usual_column(workbook.sheet_names, _SHEET_NAMES[role])
        narrow = None
        for sheet in [named] if named else sorted(workbook.sheet_names, key=lambda name: name == edges):
            table = _table(workbook, sheet, path)
            if table and len(table.columns) > 1:
                return table
            narrow = narrow or table  # a single column may be a cover page
    if narrow is None:
        raise InputError(f"{path} is empty. It needs a header row and a row for each node or edge.")
    return narrow


def sheet_tables(path: Path) -> dict[str, Table]:
    """Return the table on each visible sheet that has one."""
    with _reporting_damage(path):
        workbook = _workbook(path)
        tables = {sheet: _table(workbook, sheet, path) for sheet in workbook.sheet_names}
    for sheet, table in tables.items():
        if table:
            table.name = f"The sheet {sheet!r} of {path}"
    return {sheet: table for sheet, table in tables.items() if table}


def holds_several_tables(path: Path) -> bool:
    """Say whether a workbook has several sheets of several columns, and is not a graph's nodes and edges."""
    with _reporting_damage(path):
        workbook = _workbook(path)
        if len(workbook.sheet_names) < 2 or _edge_sheet(workbook):
            return False
        tops = (_top(workbook, sheet, headers.MAX_TITLE_ROWS)[1] for sheet in workbook.sheet_names)
        return sum(any(sum(map(bool, row)) > 1 for row in rows) for rows in tops) > 1


@contextmanager
def _reporting_damage(path: Path) -> Iterator[None]:
    import fastexcel

    try:
        yield
    except fastexcel.FastExcelError as error:
        raise unreadable(str(path), error) from error


def has_edge_sheet(path: Path) -> bool:
    """Say whether one of several sheets holds edges."""
    workbook = _workbook(path)
    return len(workbook.sheet_names) > 1 and _edge_sheet(workbook) is not None


def _edge_sheet(workbook: Any) -> str | None:
    """Return the sheet that is named for edges, or else the first whose header names their ends."""
    sheets = workbook.sheet_names
    others = [name for name in sheets if headers.bare(name) not in _SHEET_NAMES["nodes"]]
    headed = (
        name for name in others if any(headers.usual_ends(row[:3]) for row in _top(workbook, name, 5)[1])
    )
    return headers.usual_column(sheets, _SHEET_NAMES["edges"]) or (next(headed, None) if sheets[1:] else None)


def _top(workbook: Any, name: str, count: int) -> tuple[Any, list[tuple[str, ...]]]:
    """Return a sheet, and its first rows as text; none if it is hidden."""
    top = workbook.load_sheet(name, header_row=None, skip_rows=0, n_rows=count, dtypes="string")
    return top, top.to_polars().fill_null("").rows() if top.visible == "visible" else []


def _workbook(path: Path) -> Any:
    import fastexcel

    if zipfile.is_zipfile(path):
        try:
            _check_size(path)
        except zipfile.BadZipFile as error:
            raise unreadable(str(path), error) from error
    logging.getLogger("fastexcel").addHandler(_SILENCE)  # else it prints a line for each empty column
    return fastexcel.read_excel(as_bytes(content(path)))


def _check_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        check_expansion(path, sum(member.file_size for member in archive.infolist()))
        for member in archive.namelist():
            with archive.open(member) as stream:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', stream.read(4096))
            if corner:  # the reader holds every cell up to the farthest, filled or not
                columns = sum((letter - 64) * 26**place for place, letter in enumerate(corner[1][::-1]))
                needed = columns * int(corner[2]) * _BYTES_A_CELL
                require_memory(needed, f"Reading {path}", "Delete the stray cells far from the table.")


def _table(workbook: Any, name: str, path: Path) -> Table | None:
    top, rows = _top(workbook, name, 200)
    if not any(map(headers.span, rows)):
        return None
    start = headers.first_table_row(rows)
    has_header = headers.is_header(rows[start], rows[start + 1 :])
    skipped = start + has_header
    names = headers.column_names(rows[start] if has_header else [""] * len(rows[start]), str(path))
    if skipped < top.total_height:
        cells = _cells(workbook, name, skipped)
    else:
        cells = top.to_polars().clear().get_columns()
    columns = [
        _narrowed(column).alias(title)
        for position, (title, column) in enumerate(zip(names, cells, strict=True))
        if title != headers.unnamed(position) or column.null_count() < len(column)
    ]
    table = FrameTable(pl.DataFrame(columns), str(path), untyped=True)
    table.has_header, table.first_row = has_header, skipped + 1
    # Labels 1, 2 and None give the classes 1 and 2, unless the sheet keeps numbers as text on purpose.
    table.text_only = all(lossless(column).dtype == column.dtype for column in columns)
    if has_header and not any(column.name == headers.unnamed(place) for place, column in enumerate(columns)):
        table.top = [table.columns, *pl.DataFrame(columns).head(200).cast(pl.String).fill_null("").rows()]
    return table


def _cells(workbook: Any, name: str, skipped: int) -> list[pl.Series]:
    """Return a sheet's columns. One that mixes numbers and words is text, as it would be in a CSV file."""

    def read(dtypes: str | None) -> pl.DataFrame:
        options = {"header_row": None, "skip_rows": skipped, "schema_sample_rows": None, "dtypes": dtypes}
        return workbook.load_sheet(name, **options).to_polars()

    # Left to itself, the reader drops words such as None, and rounds numbers among text to nine places.
    columns, numbers = [], None
    for position, (guessed, text) in enumerate(zip(read(None), read("string"), strict=True)):
        if guessed.dtype != pl.String and guessed.count() == text.filter(text != "").count():
            columns.append(guessed)
            continue
        if text.str.contains(r"^-?\d").any():
            numbers = read("float") if numbers is None else numbers
            exact = numbers.to_series(position)
            is_rounded = (text.cast(pl.Float64, strict=False) != exact).fill_null(False)
            text = exact.cast(pl.String).zip_with(is_rounded, text).str.strip_prefix(f"{_DAY_ZERO} ")
        columns.append(text.str.strip_suffix(" 00:00:00"))
    return columns


def _narrowed(column: pl.Series) -> pl.Series:
    """A sheet has no integers, plain dates or plain times: tell them by their values."""
    if column.dtype.is_float() and ((column % 1 == 0) & (column.abs() < 2**53)).all():
        return column.cast(pl.Int64)
    if column.dtype == pl.Datetime and (column.dt.date() == _DAY_ZERO).all():
        return column.dt.time()
    if column.dtype == pl.Datetime:
        return (
            column.dt.date() if (column.dt.truncate("1d") == column).all() else column.dt.cast_time_unit("us")
        )
    return column
