"""Tell a database from a single table, and open it."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from vicinal.errors import InputError
from vicinal.io.databases import folders
from vicinal.io.databases.opened import Opened
from vicinal.io.formats import excel
from vicinal.io.formats.base import Table
from vicinal.io.formats.files import format_of
from vicinal.io.formats.opening import open_table

__all__ = ["Opened", "is_database", "open_database"]


def is_database(source: Any) -> bool:
    """Say whether `source`, given with no table of edges, holds several tables."""
    if isinstance(source, Mapping):
        return bool(source) and all(map(_is_table, source.values()))
    if not isinstance(source, str | os.PathLike):
        return isinstance(source, Opened)
    path = Path(source).expanduser()
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        return folders.holds_several_tables(path)
    return format_of(path) in excel.EXTENSIONS and path.is_file() and excel.holds_several_tables(path)


def open_database(source: Any, labels: Any = None) -> Opened:
    """Open what `is_database` accepts, read-only. If `labels` is one of a folder's files, it is no table."""
    opened = _opened(source, labels)
    if not opened.tables:
        raise InputError(f"{opened.name} holds no tables. Check that it is the right database.")
    return replace(opened, tables=dict(sorted(opened.tables.items())))


def _opened(source: Any, labels: Any) -> Opened:
    if isinstance(source, Opened):
        return source
    if isinstance(source, Mapping):
        tables = {str(name): open_table(one, name=f"The table {name!r}") for name, one in source.items()}
        return Opened("The database", tables)
    path = Path(source).expanduser()
    return folders.open_folder(path, labels) if path.is_dir() else Opened(str(path), excel.sheet_tables(path))


def _is_table(value: Any) -> bool:
    return isinstance(value, str | os.PathLike | Table) or hasattr(type(value), "columns")
