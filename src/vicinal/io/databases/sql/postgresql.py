"""PostgreSQL servers, through ADBC, which copies columns in binary."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode

import polars as pl

from vicinal.errors import import_extra
from vicinal.io.databases.address import Address
from vicinal.io.databases.sql.base import Connection, Listing
from vicinal.io.databases.uniform import MAX_KEY_BYTES, numbers_in

_PLAIN = ("bool", "int2", "int4", "int8", "float4", "float8", "time")
_ITEMS = {"_int2": "int8", "_int4": "int8", "_int8": "int8", "_float4": "float4"}
_ITEMS |= {"_float8": "float8", "_numeric": "float8"}
_CASTS = {
    **dict.fromkeys(("date", "timestamp", "timestamptz"), "CASE WHEN isfinite({0}) THEN {0} END"),
    "interval": "extract(epoch FROM {0})::float8",
    "money": "{0}::numeric::float8",
    "bytea": f"substr({{0}}, 1, {MAX_KEY_BYTES + 1})",
}
# The tables on the search path, less the partitions of others, with the columns that the user may read.
_COLUMNS = """
SELECT c.relname::text, c.relkind IN ('v', 'm'), a.attname::text, coalesce(base.typname, t.typname)::text
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace JOIN pg_attribute a ON a.attrelid = c.oid
JOIN pg_type t ON t.oid = a.atttypid LEFT JOIN pg_type base ON base.oid = t.typbasetype
WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm') AND NOT c.relispartition AND pg_table_is_visible(c.oid)
AND n.nspname NOT IN ('pg_catalog', 'information_schema') AND a.attnum > 0 AND NOT a.attisdropped
AND has_column_privilege(c.oid, a.attnum, 'SELECT') ORDER BY c.relname, a.attnum
"""
_NAMES = """ARRAY(SELECT attname::text FROM unnest(k.{numbers}) WITH ORDINALITY u(number, place)
JOIN pg_attribute ON attrelid = k.{table} AND attnum = number ORDER BY place)"""
_KEYS = f"""
SELECT c.relname::text, {_NAMES.format(numbers="conkey", table="conrelid")} AS own,
p.relname::text AS parent, {_NAMES.format(numbers="confkey", table="confrelid")} AS theirs
FROM pg_constraint k JOIN pg_class c ON c.oid = k.conrelid LEFT JOIN pg_class p ON p.oid = k.confrelid
WHERE pg_table_is_visible(c.oid) AND (k.contype = 'p' OR (k.contype = 'f' AND pg_table_is_visible(p.oid)))
"""


class PostgreSQL(Connection):
    has_lists = True

    def __init__(self, address: Address, writing: bool) -> None:
        place, _, query = address.location.partition("?")
        options = {"connect_timeout": "30", "client_encoding": "UTF8"} | dict(parse_qsl(query))
        schemas = options.pop("schema", None) or options.pop("currentSchema", None)
        options |= {"password": address.password} if address.password else {}
        self.driver = _adbc().connect(f"{place}?{urlencode(options, quote_via=quote)}", autocommit=True)
        if schemas:
            self.rows(f"SET search_path = {self.quoted(*schemas.split(','))}")
        self.rows(f"SET default_transaction_read_only = {not writing}")
        # Otherwise a large table's rows come in another order each time.
        self.rows("SET synchronize_seqscans = off")
        self.rows("SET max_parallel_workers_per_gather = 0")

    @staticmethod
    def errors() -> tuple[type[Exception], ...]:
        return _adbc().Error, OSError, pl.exceptions.PolarsError

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[tuple]:
        if sql.lstrip().startswith("SELECT"):
            return self._frame(sql).rows()
        with self.driver.cursor() as cursor:
            cursor.executescript(sql)
        return []

    def listings(self) -> list[Listing]:
        listings: dict[str, Listing] = {}
        for table, is_view, column, kind in self.rows(_COLUMNS):
            listing = listings.setdefault(table, Listing(table, self.quoted(table), is_view))
            listing.selected[column], listing.types[column] = _selected(self.quoted(column), kind), kind
        for table, columns, parent, theirs in self.rows(_KEYS):
            if table in listings and parent is None:
                listings[table].key = tuple(columns)
            elif table in listings:
                listings[table].links.append((table, tuple(columns), parent, tuple(theirs)))
        return list(listings.values())

    def read(self, listing: Listing) -> pl.DataFrame:
        frame = self._frame(listing.query)
        return pl.DataFrame(
            (numbers_in(column) if kind == "numeric" else column).alias(name)
            for column, (name, kind) in zip(frame, listing.types.items(), strict=True)
        )

    def _frame(self, query: str) -> pl.DataFrame:
        with self.driver.cursor() as cursor:
            cursor.execute(query)
            return cursor.fetch_polars()

    def _insert(self, table: str, frame: pl.DataFrame) -> None:
        uuids = [frame[name].str.replace_all("-", "").str.decode("hex") for name in self._uuid_columns(frame)]
        with self.driver.cursor() as cursor:
            cursor.adbc_ingest(table, frame.with_columns(uuids), mode="append")


def _adbc() -> Any:
    return import_extra("adbc_driver_postgresql.dbapi", extra="postgresql", needed_for="A PostgreSQL URL")


def _selected(sql: str, kind: str) -> str:
    """Return SQL for a column in a type that Arrow has. UUIDs, JSON, enums and the rest are text."""
    if kind.startswith("_"):
        return f"{sql}::{_ITEMS.get(kind, 'text')}[]"
    return _CASTS.get(kind, "{0}::" + (kind if kind in _PLAIN else "text")).format(sql)
