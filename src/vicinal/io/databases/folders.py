"""A folder as a database: each file is a table, and so is each subfolder of parts."""

import os
import re
from pathlib import Path
from typing import Any

from vicinal.errors import InputError
from vicinal.io.databases.address import EXTENSIONS
from vicinal.io.databases.opened import Opened
from vicinal.io.formats import excel
from vicinal.io.formats.base import Table
from vicinal.io.formats.files import WORKBOOKS, format_of, is_compressed, parquet_parts, table_files
from vicinal.io.formats.headers import are_results
from vicinal.io.formats.opening import open_table


def holds_several_tables(folder: Path) -> bool:
    """Files that share their columns are one table, and so are Parquet files that are named as parts."""
    parts = parquet_parts(folder)
    are_parts = all(_is_named_as_part(path.relative_to(folder)) for path in parts)
    return not _share_columns(parts if parts and are_parts else table_files(folder))


def is_table_of(path: Path, folder: Path) -> bool:
    """Say whether a file holds some of a folder's data, and not the results of an earlier run."""
    is_held = path.is_file() and any(map(path.samefile, table_files(folder)))
    return is_held and not are_results(open_table(path).columns)


def open_folder(folder: Path, labels: Any = None) -> Opened:
    entries = sorted({folder / path.relative_to(folder).parts[0] for path in table_files(folder)})
    if isinstance(labels, str | os.PathLike):
        entries = [entry for entry in entries if entry.resolve() != Path(labels).expanduser().resolve()]
    tables, origins = dict[str, Table](), {}
    notes = [
        f"{path} was left out. To read that database, name it instead of its folder."
        for path in sorted(folder.iterdir())
        if path.suffix.lower() in EXTENSIONS and path.name != "Thumbs.db"
    ]
    for entry in entries:
        if entry.is_dir() and holds_several_tables(entry):
            notes.append(f"The folder {entry} was left out: its files are not parts of one table.")
            continue
        for name, table in _tables_at(entry).items():
            if name in tables:
                raise InputError(
                    f"{tables[name].name} and {table.name} would both be the table {name!r}. "
                    "Rename one, or move it out of the folder."
                )
            tables[name], origins[name] = table, entry
    return Opened(str(folder), tables, notes=tuple(notes), origins=origins)


def _tables_at(path: Path) -> dict[str, Table]:
    name = Path(path.stem).stem if is_compressed(path) else path.stem
    if path.is_dir():
        name = path.name.removesuffix(".parquet").removesuffix(".csv")
    elif format_of(path) in WORKBOOKS and len(sheets := excel.sheet_tables(path)) > 1:
        return {f"{name}_{sheet}": table for sheet, table in sheets.items()}
    return {name: open_table(path)}


def _is_named_as_part(path: Path) -> bool:
    """Spark, Dask, Arrow and DuckDB number their parts, or put them in folders such as year=2024."""
    first = path.parts[0]
    return "=" in first or (len(path.parts) == 1 and bool(re.match(r"(part|data)?[-_.]?\d+\b", first)))


def _share_columns(paths: list[Path]) -> bool:
    seen = set()
    for path in paths if paths[1:] else ():
        columns = open_table(path).columns
        seen |= set() if are_results(columns) else {frozenset(columns)}
        if len(seen) > 1:
            return False
    return True
