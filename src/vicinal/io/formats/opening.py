"""Open a table in any format, or a frame of any library."""

import json
import os
import re
import sys
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from vicinal.errors import InputError
from vicinal.io.formats import excel, headers
from vicinal.io.formats.base import FrameTable, Table, filled_rows, unreadable
from vicinal.io.formats.delimited import DelimitedTable
from vicinal.io.formats.files import (
    TABLES,
    WORKBOOKS,
    as_bytes,
    content,
    existing_file,
    first_bytes,
    format_of,
    parquet_parts,
    table_files,
    text_of,
)
from vicinal.runtime.memory import require_memory
from vicinal.runtime.process import check_fork

MAX_DEPTH = 100


def read_table(source: Any, verbatim: Collection[str] = ()) -> pl.DataFrame:
    """Return a file or a frame with typed columns. Those named in `verbatim` keep their spelling."""
    table = open_table(source)
    exact = [column for typed in verbatim for column in headers.matching_columns(table.columns, typed)]
    frame = table.read(verbatim=[*exact, *filter(None, [headers.usual_column(table.columns, headers.IDS)])])
    return frame.filter(filled_rows(frame))


def open_table(source: Any, role: str = "nodes", name: str | None = None) -> Table:
    """Return the table at a path or in a frame. `role` picks a workbook's sheet, and `name` is a frame's."""
    check_fork()
    # Polars otherwise panics on a time zone such as +05:30, which Arrow allows. `FrameTable` converts it.
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
    is_path = isinstance(source, str | os.PathLike)
    name = str(source) if is_path else name or f"The table of {role}"
    try:
        return _open_file(existing_file(source), role) if is_path else _open_object(source, name)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise unreadable(name, error) from error


def _open_file(path: Path, role: str) -> Table:
    extension = format_of(path)
    if path.is_dir():
        return _open_parts(path, role)
    if extension in WORKBOOKS:
        return excel.sheet_table(path, role)
    if extension in (".parquet", ".pq") or (extension not in TABLES and first_bytes(path, 4) == b"PAR1"):
        return FrameTable(pl.scan_parquet(content(path), glob=False), str(path))
    if extension in (".arrow", ".feather"):
        return FrameTable(pl.read_ipc(as_bytes(content(path))), str(path))
    if extension in (".jsonl", ".ndjson", ".json", ".cyjs"):
        return FrameTable(_json_records(path), str(path), untyped=True)
    if extension in (".npz", ".npy", ".pt", ".pkl", ".pickle"):
        raise InputError(f"{path} holds arrays, not a table. Load it in Python, and call Graph.from_arrays.")
    if extension in (".dot", ".gv", ".gdf"):
        raise InputError(f"{path} is in a format that vicinal does not read. Export it as GraphML or CSV.")
    return DelimitedTable(path)


def _open_parts(folder: Path, role: str) -> Table:
    """Return the one table whose rows are spread over a folder's files."""
    if parts := parquet_parts(folder):
        is_partitioned = "=" in str(parts[0].parent.relative_to(folder))
        return FrameTable(pl.scan_parquet(parts, glob=False, hive_partitioning=is_partitioned), str(folder))
    tables = [_open_file(path, role) for path in table_files(folder)]
    first, *others = tables = [one for one in tables if not headers.are_results(one.columns)] or tables
    if odd := next((other for other in others if set(other.columns) != set(first.columns)), None):
        raise InputError(
            f"{folder} is a folder of several tables, such as {first.name} and {odd.name}. Name one of them."
        )
    if not others:
        return first
    frames = [part.read(first.columns, verbatim=first.columns) for part in tables]
    if first.text_only:
        frames = [frame.cast(pl.String) for frame in frames]
    table = FrameTable(pl.concat(frames, how="vertical_relaxed"), str(folder), first.untyped)
    table.text_only, table.semicolons, table.has_header = first.text_only, first.semicolons, first.has_header
    return table


def _json_records(path: Path) -> pl.DataFrame:
    text = text_of(path)
    if not text.strip():
        raise InputError(f"{path} is empty. It needs a JSON object on each line.")
    check_json_depth(text, path)
    is_array = text.lstrip().startswith("[")
    try:
        return (pl.read_json if is_array else pl.read_ndjson)(text.encode(), infer_schema_length=None)
    except pl.exceptions.PolarsError:
        pass  # Python's parser is slower, but takes NaN and mixed types, and can name the line at fault
    records = []
    for number, line in enumerate([text] if is_array else re.split(r"\r\n?|\n", text)):
        try:
            records += json.loads(line if is_array else f"[{line}]")
        except json.JSONDecodeError as error:
            raise InputError(
                f"{path}: line {number + error.lineno} is not JSON ({error.msg}). Fix it."
            ) from error
    if not all(isinstance(record, dict) for record in records):
        raise InputError(f'{path} holds values that are not objects. Write each row as {{"id": 1, ...}}.')
    return frame_of(records, str(path))


def frame_of(records: Sequence[Mapping[str, Any]], name: str, first: Sequence[str] = ()) -> pl.DataFrame:
    """Return a column for each of the keys `first`, then for every other key."""
    keys = list(dict.fromkeys([*first, *(key for record in records for key in record)]))
    names = headers.column_names([str(key) for key in keys], name)
    require_memory(24 * len(keys) * len(records), f"Reading {name}", "Remove the attributes you do not need.")
    columns = ([record.get(key) for record in records] for key in keys)
    return pl.DataFrame(list(map(series_of, names, columns)))


def check_json_depth(text: str, path: Path) -> None:
    brackets = pl.Series([text]).str.replace_all(r'"(\\.|[^"\\])*"|[^\[\]{}"]+', "").item()
    codes = np.frombuffer(brackets.encode(), np.uint8)
    if np.where(np.isin(codes, list(b"[{")), 1, -1).cumsum().max(initial=0) > MAX_DEPTH:
        raise InputError(
            f"{path} nests more than {MAX_DEPTH} levels deep, which is the limit. Flatten its records."
        )


def _open_object(source: Any, name: str) -> Table:
    pandas = sys.modules.get("pandas")
    if isinstance(source, Table):
        return source
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return FrameTable(source, name)
    if pandas and isinstance(source, pandas.DataFrame | pandas.Series):
        return FrameTable(_from_pandas(pandas.DataFrame(source), name), name)
    if isinstance(source, Mapping):
        source = {
            key: series_of(str(key), one) if hasattr(one, "isna") else one for key, one in source.items()
        }
    if isinstance(source, Mapping) or hasattr(source, "__arrow_c_stream__"):
        return FrameTable(pl.DataFrame(source, strict=False), name)
    if isinstance(source, list | tuple) and source and isinstance(source[0], Mapping):
        return FrameTable(frame_of(source, name), name)
    is_rows = isinstance(source, list | tuple) and all(isinstance(row, list | tuple) for row in source)
    if is_rows or (isinstance(source, np.ndarray) and source.ndim == 2 and source.shape[1] <= 3):
        names = [headers.unnamed(position) for position in range(len(source[0]) if len(source) else 2)]
        table = FrameTable(
            pl.DataFrame(source, names, orient="row", strict=False, infer_schema_length=None), name
        )
        table.has_header = False
        return table
    raise InputError(
        f"{name} is a {type(source).__name__}. Pass a path, or a pandas, Polars or Arrow table; "
        "for other objects see Graph.from_arrays, from_networkx and from_pyg."
    )


def _from_pandas(frame: Any, name: str) -> pl.DataFrame:
    """Convert a frame. An index that says more than the row number becomes a column."""
    names = headers.column_names([str(column) for column in frame.columns], name)
    columns = [series_of(title, values) for title, (_, values) in zip(names, frame.items(), strict=True)]
    has_keys = headers.usual_column(names, (*headers.IDS, headers.PANDAS_INDEX)) or headers.usual_ends(names)
    is_plain = list(frame.index.names) == [None] and not has_keys
    for level, title in enumerate(frame.index.names):
        index = frame.index.get_level_values(level)
        if title is not None and str(title) not in names:
            columns.insert(level, series_of(str(title), index))
        elif is_plain and not np.array_equal(index, np.arange(len(index))):
            columns.append(series_of(headers.PANDAS_INDEX, index))
    return pl.DataFrame(columns)


def series_of(name: str, values: Any) -> pl.Series:
    """Return a column from a list, an array or a pandas column. Values of mixed types become text."""
    if isinstance(values, pl.Series):
        return values.alias(name)
    if hasattr(values, "isna") and not hasattr(values, "where"):  # a pandas array, as `series.values` gives
        values = sys.modules["pandas"].Series(values)
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return pl.Series(name, np.asarray(values))
    if isinstance(dtype, np.dtype) and dtype.kind in "Mm":
        return pl.Series(name, np.asarray(values).astype(f"{dtype.kind}8[us]"))
    if hasattr(values, "isna"):
        values = values.astype(object).where(~values.isna(), None)
    cells = [cell.tolist() if isinstance(cell, np.ndarray | np.generic) else cell for cell in values]
    cells = [None if isinstance(cell, float) and np.isnan(cell) else cell for cell in cells]
    cells = [sorted(cell, key=str) if isinstance(cell, set | frozenset) else cell for cell in cells]
    kinds = {list if isinstance(cell, tuple) else type(cell) for cell in cells if cell is not None}
    if len(kinds) <= 1 or kinds == {int, float}:
        try:
            column = pl.Series(name, cells, strict=False)
            if column.dtype != pl.Object and column.null_count() == sum(cell is None for cell in cells):
                return column
        except (TypeError, OverflowError, pl.exceptions.PolarsError):
            pass
    return pl.Series(name, [None if cell is None else str(cell) for cell in cells], pl.String)
