"""MySQL and MariaDB servers."""

import os
import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import polars as pl

from vicinal.errors import InputError, import_extra, suggest
from vicinal.io.databases.address import Address
from vicinal.io.databases.sql.base import Connection, Listing
from vicinal.io.databases.sql.rows import cells_of, frame_from

_OPTIONS = ("ssl_ca", "ssl_cert", "ssl_key", "unix_socket", "read_default_file", "user", "charset")
_COLUMNS = """
SELECT c.table_name, t.table_type LIKE '%VIEW', c.column_name, lower(c.column_type)
FROM information_schema.columns c JOIN information_schema.tables t
ON t.table_schema = c.table_schema AND CAST(t.table_name AS BINARY) = CAST(c.table_name AS BINARY)
WHERE c.table_schema = database() AND t.table_schema = database() ORDER BY c.table_name, c.ordinal_position
"""
_KEYS = """
SELECT table_name, constraint_name, referenced_table_name, column_name, referenced_column_name
FROM information_schema.key_column_usage
WHERE table_schema = database() AND (constraint_name = 'PRIMARY' OR referenced_table_schema = database())
ORDER BY table_name, constraint_name, ordinal_position
"""


class MySQL(Connection):
    types = Connection.types | {pl.String: "LONGTEXT", pl.Time: "TIME(6)"}
    types |= dict.fromkeys([pl.Datetime, pl.Datetime("us", "UTC")], "DATETIME(6)")
    quote_mark = "`"

    def __init__(self, address: Address, writing: bool) -> None:
        pymysql, url = _pymysql(), urlsplit(address.location)
        self.name, options = str(address.database), dict[str, Any](parse_qsl(url.query))
        if unknown := options.keys() - _OPTIONS:
            raise InputError(f"{self.name} has an unknown option. {suggest(min(unknown), _OPTIONS)}")
        if not re.match(r"mysql://([^/]*@)?(\[.*\]|[^/:@]*)(:\d{1,5})?/[^/?]", address.location):
            raise InputError(f"Write {self.name} as mysql://USER:PASSWORD@HOST:PORT/DATABASE.")
        options.setdefault("user", url.username and unquote(url.username))
        # Dates and decimals stay text, which Polars converts far faster.
        readers = {kind: read for kind, read in pymysql.converters.decoders.items() if read in (int, float)}
        self.driver = pymysql.connect(
            host=url.hostname,
            port=url.port or 0,
            database=unquote(url.path.strip("/")),
            password=(address.password or os.environ.get("MYSQL_PWD", "")).encode(),
            conv=pymysql.converters.encoders | readers,
            cursorclass=pymysql.cursors.SSCursor,
            ssl_verify_cert="ssl_ca" in options or None,
            ssl_verify_identity="ssl_ca" in options or None,
            **options | {"charset": "utf8mb4"},
        )
        self.rows("SET time_zone = '+00:00'")
        self.rows(f"SET SESSION TRANSACTION READ {'WRITE' if writing else 'ONLY'}")

    @staticmethod
    def errors() -> tuple[type[Exception], ...]:
        return _pymysql().Error, OSError

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[tuple]:
        with self.driver.cursor() as cursor:
            cursor.execute(sql)
            return list(cursor)

    def listings(self) -> list[Listing]:
        listings: dict[str, Listing] = {}
        for table, is_view, column, kind in self.rows(_COLUMNS):
            # Read through an index, the rows would come in its order.
            sql = self.quoted(table) + ("" if is_view else " USE INDEX ()")
            listing = listings.setdefault(table, Listing(table, sql, bool(is_view)))
            listing.selected[column] = self.quoted(column) + " + 0" * kind.startswith("bit")
            listing.types[column] = kind
        for (table, _, parent), group in groupby(self.rows(_KEYS), lambda row: row[:3]):
            *_, columns, theirs = zip(*group, strict=True)
            if table in listings and parent is None:
                listings[table].key = columns
            elif table in listings:
                listings[table].links.append((table, columns, parent, theirs))
        return list(listings.values())

    def read(self, listing: Listing) -> pl.DataFrame:
        with self.driver.cursor() as cursor:
            cursor.execute(listing.query)
            return frame_from(cursor, listing.types, self.name)

    @contextmanager
    def _new_table(self, name: str, definition: str, keep: bool = True) -> Iterator[str]:
        """MySQL cannot undo CREATE TABLE. So a table is filled under another name, and renamed when whole."""
        draft = f"vicinal_{secrets.token_hex(6)}"
        self.rows(f"CREATE TABLE {draft} ({definition}) CHARACTER SET utf8mb4")
        try:
            yield draft
            if keep:
                self.driver.commit()
                self.rows(f"RENAME TABLE {draft} TO {self.quoted(name)}")
        finally:
            self.rows(f"DROP TABLE IF EXISTS {draft}")

    def _insert(self, table: str, frame: pl.DataFrame) -> None:
        with self.driver.cursor() as cursor:
            cursor.executemany(
                f"INSERT INTO {table} VALUES ({', '.join(['%s'] * frame.width)})", cells_of(frame)
            )


def _pymysql() -> Any:
    return import_extra("pymysql", extra="mysql", needed_for="A MySQL URL")
