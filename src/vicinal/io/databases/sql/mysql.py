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
from vicinal.io.databases.sql.rows import as_declared, cells_of, frame_from
from vicinal.io.databases.uniform import MAX_KEY_BYTES, numbers_in

_OPTIONS = ("ssl_ca", "ssl_cert", "ssl_key", "unix_socket", "read_default_file", "user", "charset")
_NULL = "~"
# Declared types, by how their cells are sent. All others are text, sent in hexadecimal.
_WHOLE, _REAL = r"(tiny|small|medium|big)?int|year|bit", r"float|double"
_PLAIN = rf"{_WHOLE}|{_REAL}|decimal|date|time"
_BYTES = r"(var)?binary|\w*blob|geom|multi|point|linestring|polygon|vector"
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
        self.driver = pymysql.connect(
            host=url.hostname,
            port=url.port or 0,
            database=unquote(url.path.strip("/")),
            password=(address.password or os.environ.get("MYSQL_PWD", "")).encode(),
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
            listing.selected[column] = _selected(self.quoted(column), kind)
            listing.types[column] = kind
        for (table, _, parent), group in groupby(self.rows(_KEYS), lambda row: row[:3]):
            *_, columns, theirs = zip(*group, strict=True)
            if table in listings and parent is None:
                listings[table].key = columns
            elif table in listings:
                listings[table].links.append((table, columns, parent, theirs))
        return list(listings.values())

    def read(self, listing: Listing) -> pl.DataFrame:
        """The driver is slow for each cell. So the server joins a row's cells, and Polars splits them."""
        cells = ", ".join(f"IFNULL({sql}, '{_NULL}')" for sql in listing.selected.values())
        with self.driver.cursor() as cursor:
            cursor.execute(f"SELECT CONVERT(CONCAT_WS(',', {cells}) USING ascii) FROM {listing.sql}")
            lines = frame_from(cursor, {"line": ""}, self.name).to_series().cast(pl.String)
        if lines.has_nulls():
            raise InputError(
                f"A row of {listing.name} is too long for {self.name}. Raise its max_allowed_packet."
            )
        fields = lines.str.split_exact(",", len(listing.types) - 1).struct.unnest()
        return pl.DataFrame(
            as_declared(_decoded(text.replace(_NULL, None), kind), kind).alias(name)
            for text, (name, kind) in zip(fields, listing.types.items(), strict=True)
        )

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


def _selected(sql: str, kind: str) -> str:
    """Return SQL for a cell as text that holds no comma."""
    if re.match(_PLAIN, kind):
        return f"CAST({sql}{' + 0' * kind.startswith('bit')} AS CHAR)"
    if re.match(_BYTES, kind):
        return f"HEX(LEFT({sql}, {MAX_KEY_BYTES + 1}))"
    return f"HEX(CAST({sql} AS CHAR CHARACTER SET utf8mb4))"


def _decoded(text: pl.Series, kind: str) -> pl.Series:
    if re.match(_PLAIN, kind):
        is_whole, is_real = re.match(_WHOLE, kind), re.match(_REAL, kind)
        return numbers_in(text) if is_whole else text.cast(pl.Float64) if is_real else text
    raw = text.str.decode("hex")
    return raw if re.match(_BYTES, kind) else raw.cast(pl.String)
