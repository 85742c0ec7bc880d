"""Tell a database from a single table, and open it."""

import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from vicinal.errors import InputError, flag
from vicinal.io.databases import folders
from vicinal.io.databases.address import address_of
from vicinal.io.databases.opened import Opened
from vicinal.io.databases.sql.tables import open_sql, open_sql_table
from vicinal.io.databases.uniform import UniformTable
from vicinal.io.formats import excel
from vicinal.io.formats.base import Table
from vicinal.io.formats.files import WORKBOOKS, format_of
from vicinal.io.formats.headers import are_results, matching_columns
from vicinal.io.formats.opening import open_table
from vicinal.text import listed


def is_database(source: Any) -> bool:
    """Say whether `source`, given with no table of edges, holds several tables."""
    if isinstance(source, Mapping):
        return bool(source) and all(map(_is_table, source.values()))
    if address := address_of(source):
        return address.table is None
    if not isinstance(source, str | os.PathLike):
        return isinstance(source, Opened) or hasattr(type(source), "node_types")
    path = Path(source).expanduser()
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        return folders.holds_several_tables(path)
    return format_of(path) in WORKBOOKS and path.is_file() and excel.holds_several_tables(path)


def single_table(source: Any) -> Any:
    """Return the table that "bank.db#cases" or such a URL names. Any other source passes through."""
    address = address_of(source)
    return open_sql_table(address) if address else source


def open_database(source: Any, labels: Any = None, named: Collection[str] = ()) -> Opened:
    """Open what `is_database` accepts, read-only.

    Args:
        labels: the source of the labels. If that is a table that none refers to, it is left out.
        named: the columns that options name. A view is read only if it has one that no table has.
    """
    opened = _opened(source, labels)
    tables = {name: UniformTable.of(table) for name, table in sorted(opened.tables.items())}
    notes = list(opened.notes)
    if (given := address_of(labels)) and given.table and _is_same_database(given, source):
        for name in matching_columns(list(tables), given.table)[:1]:
            if not any(parent == name for _, _, parent, _ in opened.links):
                del tables[name]
    if results := [name for name, table in tables.items() if are_results(table.columns)]:
        notes.append(
            f"Left out {listed(list(map(repr, results)))}: vicinal does not learn from its own output."
        )
        tables = {name: table for name, table in tables.items() if name not in results}
    if views := _unwanted_views(tables, opened.views, named):
        example = flag("keep", f"{views[0]}.{tables[views[0]].columns[-1]}")
        notes.append(
            f"Left out {listed([f'the view {name!r}' for name in views])}, as views repeat tables. "
            f"To read one, name a column of it, as in {example}."
        )
        tables = {name: table for name, table in tables.items() if name not in views}
    if not tables:
        raise InputError(
            f"{opened.name} holds no tables to learn from. Check that it is the right database."
            + " A schema other than the default is named as in ?schema=sales."
            * ("postgresql:" in opened.name)
        )

    def exist(table: str, columns: tuple[str, ...]) -> bool:
        return table in tables and set(columns) <= set(tables[table].columns)

    keys = {table: key for table, key in opened.keys.items() if exist(table, key)}
    links = sorted({link for link in opened.links if exist(*link[:2]) and exist(*link[2:])})
    return replace(opened, tables=tables, keys=keys, links=links, notes=tuple(notes))


def _opened(source: Any, labels: Any) -> Opened:
    if isinstance(source, Opened):
        return source
    if isinstance(source, Mapping):
        tables = {
            str(name): open_table(single_table(one), name=f"The table {name!r}")
            for name, one in source.items()
        }
        return Opened("The database", tables, origins={str(name): one for name, one in source.items()})
    if address := address_of(source):
        return open_sql(address)
    if not isinstance(source, str | os.PathLike):
        from vicinal.io.databases.hetero import open_hetero

        return open_hetero(source)
    path = Path(source).expanduser()
    return folders.open_folder(path, labels) if path.is_dir() else Opened(str(path), excel.sheet_tables(path))


def _is_table(value: Any) -> bool:
    return isinstance(value, str | os.PathLike | Table) or hasattr(type(value), "columns")


def _is_same_database(one: Any, source: Any) -> bool:
    other = address_of(source)
    if other and other.path and one.path:
        return one.path.resolve() == other.path.resolve()
    return one.database == other


def _unwanted_views(tables: dict[str, Table], views: Collection[str], named: Collection[str]) -> list[str]:
    """A view would count its tables' rows twice, and may sum over the future or hold the label."""
    if not views:
        return []
    stored = [column for name, table in tables.items() if name not in views for column in table.columns]
    wanted = [typed for typed in named if not matching_columns(stored, typed)]

    def is_named(view: str) -> bool:
        spellings = [view, *tables[view].columns, *(f"{view}.{column}" for column in tables[view].columns)]
        return any(matching_columns(spellings, typed) for typed in wanted)

    return [name for name in tables if stored and name in views and not is_named(name)]
