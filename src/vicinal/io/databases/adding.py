"""Add a table to a database. Nothing that is there is changed."""

import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from vicinal.errors import InputError, flag
from vicinal.io.databases.address import EXTENSIONS, Address, address_of, ends_as_folder, s3_url
from vicinal.io.databases.opened import DeclaredLink
from vicinal.io.databases.sql.base import MAX_NAME_BYTES, connected
from vicinal.io.formats.files import format_of, table_files
from vicinal.runtime.process import tidy_on_termination


def destination(output: Any, table: str | None) -> Path | Address | str:
    """Return what -o and --output-table name together: a file, a folder, or a new table of a database."""
    address = address_of(output)
    if table is None:
        return address or s3_url(output) or (output if ends_as_folder(output) else Path(output).expanduser())
    if s3_url(output):
        raise InputError("--output-table adds no table on S3. Put the table's whole name in -o.")
    if address:
        return replace(address, table=table)
    path = Path(output).expanduser()
    if path.suffix.lower() in EXTENSIONS and not path.is_dir():
        return Address(EXTENSIONS[path.suffix.lower()], str(path), table)
    if not path.is_dir():
        raise InputError(
            f"--output-table adds a table to a database, and {path} is none. "
            "Give -o a SQLite or DuckDB file, a URL, or a folder."
        )
    if not table or table[0] in "._~" or Path(table).name != table:
        raise InputError(f"A file in {path} cannot be named {table!r}. Choose another --output-table.")
    _check_free(table, (entry.name.partition(".")[0] for entry in path.iterdir()), path)
    is_parquet = any(format_of(file) == ".parquet" for file in table_files(path))
    return path / f"{table}.{'parquet' if is_parquet else 'csv'}"


def check_new_table(address: Address) -> None:
    """Refuse, before any work, a table that could not be added."""
    name = address.table or ""
    if not 0 < len(name.encode()) <= MAX_NAME_BYTES or name != name.strip() or not name.isprintable():
        raise InputError(
            f"A table's name has 1 to {MAX_NAME_BYTES} bytes, and no space at either end. "
            "Choose another --output-table."
        )
    if address.path is None or address.path.exists():
        with connected(address, writing=True) as connection:
            _check_free(name, (listing.name for listing in connection.listings()), address.database)
            connection.try_adding(name)


def add_table(frame: pl.DataFrame, address: Address) -> None:
    """Add `frame` in one transaction. If that fails, keep it in a file, since it may have taken hours."""
    try:
        with tidy_on_termination(), connected(address, writing=True) as connection:
            connection.add(address.table or "", frame)
    except InputError as error:
        raise InputError(f"{error} {_rescued(frame)}".strip()) from None


def _rescued(frame: pl.DataFrame) -> str:
    with tempfile.NamedTemporaryFile(prefix="vicinal-", suffix=".parquet", delete=False) as file:
        kept = Path(file.name)
    try:
        frame.write_parquet(kept)
    except (OSError, pl.exceptions.ComputeError):  # the same disk may be full
        kept.unlink()
        return ""
    return f"The table was saved as {kept} instead."


def add_tables(
    tables: Mapping[str, pl.DataFrame],
    address: Address,
    keys: Mapping[str, tuple[str, ...]],
    links: Sequence[DeclaredLink],
) -> None:
    """Add tables, parents first, and declare their keys and links."""
    with connected(address, writing=True) as connection:
        for name, frame in tables.items():
            connection.add(name, frame, keys.get(name, ()), [link for link in links if link[0] == name])


def _check_free(name: str, names: Iterable[str], place: Path | Address) -> None:
    taken = {other.casefold() for other in names}
    if name.casefold() in taken:
        numbered = (f"{name}_{number}" for number in range(2, len(taken) + 3))
        free = next(other for other in numbered if other.casefold() not in taken)
        raise InputError(
            f"{place} already has a table {name!r}, and vicinal replaces none. "
            f"Choose a new name, as in {flag('output-table', free)}."
        )
