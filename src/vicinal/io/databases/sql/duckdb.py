"""DuckDB files."""

from collections.abc import Iterator
from typing import Any

import duckdb
import polars as pl

from vicinal import runtime
from vicinal.io.databases.address import Address
from vicinal.io.databases.sql.base import Connection, Listing
from vicinal.io.databases.uniform import MAX_KEY_BYTES

_INTEGERS = [sign + name for sign in ("", "u") for name in ("tinyint", "smallint", "integer", "bigint")]
_PLAIN = ("boolean", "float", "double", "decimal", "varchar", "time", *_INTEGERS)


class DuckDB(Connection):
    has_lists = True

    def __init__(self, address: Address, writing: bool) -> None:
        options: dict[str, Any] = {"autoinstall_known_extensions": False, "threads": runtime.threads()}
        self.driver, path = duckdb.connect(config=options), address.location.replace("'", "''")
        try:
            self.rows(f"ATTACH '{path}' AS source (TYPE duckdb{'' if writing else ', READ_ONLY'})")
            self.rows("USE source")
        except duckdb.Error as error:
            if "already attached" not in str(error):
                raise
            try:  # the caller has it open: join that instance, in its mode
                self.driver = duckdb.connect(address.location)
            except duckdb.ConnectionException:
                self.driver = duckdb.connect(address.location, read_only=True)
        self.rows("SET enable_progress_bar = false")
        if not writing:
            self.rows("BEGIN TRANSACTION READ ONLY")

    @staticmethod
    def errors() -> tuple[type[Exception], ...]:
        return (duckdb.Error,)

    def listings(self) -> list[Listing]:
        found = self.rows(
            "SELECT table_schema, table_name, table_type = 'VIEW' FROM information_schema.tables "
            "WHERE table_catalog = current_database()"
        )
        [(catalog,)] = self.rows("SELECT current_database()")
        names = [name for _, name, _ in found]
        listings = {}
        for schema, name, is_view in found:
            title = name if schema == "main" or names.count(name) == 1 else f"{schema}_{name}"
            listing = Listing(title, ".".join(map(self.quoted, [catalog, schema, name])), is_view)
            try:
                shape = self.driver.sql(f"FROM {listing.sql}")
            except duckdb.Error:  # a view of a table or a file that is gone
                continue
            for column, kind in zip(shape.columns, shape.types, strict=True):
                listing.selected.update(self._selected(column, self.quoted(column), kind))
                listing.types[column] = kind.id
            listings[schema, name] = listing
        by_folded = {(schema, name.lower()): listing for (schema, name), listing in listings.items()}
        for schema, name, columns, parent, theirs in self.rows(
            "SELECT schema_name, table_name, constraint_column_names, referenced_table, "
            "referenced_column_names FROM duckdb_constraints() "
            "WHERE database_name = current_database() "
            "AND constraint_type IN ('PRIMARY KEY', 'FOREIGN KEY')"
        ):
            listing = listings[schema, name]
            if parent is None:
                listing.key = tuple(columns)
            elif other := by_folded.get((schema, parent.lower())):
                listing.links.append((listing.name, tuple(columns), other.name, tuple(theirs)))
        return list(listings.values())

    def read(self, listing: Listing) -> pl.DataFrame:
        frame = pl.DataFrame(self.driver.sql(listing.query))
        frame.columns = list(listing.selected)
        return frame

    def _selected(self, name: str, sql: str, kind: Any) -> Iterator[tuple[str, str]]:
        """Yield names and SQL for a column, or for each field of a struct."""
        if kind.id == "struct":
            for part, inner in kind.children:
                yield from self._selected(f"{name}.{part}", f"({sql}).{self.quoted(part)}", inner)
        elif kind.id in ("list", "array"):
            inner = kind.children[0][1].id
            stored = "BIGINT" if inner in _INTEGERS[:7] else "DOUBLE" if inner in _PLAIN[1:4] else "VARCHAR"
            yield name, f"{sql}::{'FLOAT' if inner == 'float' else stored}[]"
        elif kind.id.startswith(("date", "timestamp")):
            yield name, f"CASE WHEN isfinite({sql}) THEN {sql} END"
        elif kind.id == "interval":
            yield name, f"epoch({sql})"
        elif kind.id == "blob":
            yield name, f"{sql}[:{MAX_KEY_BYTES + 1}]"
        else:
            yield name, sql if kind.id in _PLAIN else f"{sql}::VARCHAR"

    def _insert(self, table: str, frame: pl.DataFrame) -> None:
        self.driver.register("vicinal_rows", _Stream(frame))
        self.rows(f"INSERT INTO {self.quoted(table)} FROM temp.main.vicinal_rows")


class _Stream:
    """Given a frame itself, DuckDB would import PyArrow."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self.frame = frame

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.frame.__arrow_c_stream__()
