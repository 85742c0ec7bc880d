"""SQLite, in which any cell may hold any type."""

import os
import re
import sqlite3
from itertools import groupby
from pathlib import Path

import polars as pl

from vicinal.io.databases.address import Address, header_of
from vicinal.io.databases.sql.base import Connection, Listing
from vicinal.io.databases.sql.rows import cells_of, frame_from

_PATIENCE_SECONDS = 30
_INDEX_PARTS = r"_(config|content|data|docsize|idx|node|parent|rowid|segdir|segments|stat)$"


class SQLite(Connection):
    types = Connection.types | {pl.Int64: "INTEGER", pl.Float64: "REAL"}

    def __init__(self, address: Address, writing: bool) -> None:
        path = Path(address.location).resolve()
        mode = "mode=rwc" if writing else _reading_mode(path)
        self.name = str(address.database)
        self.driver = sqlite3.connect(
            f"{path.as_uri()}?{mode}", timeout=_PATIENCE_SECONDS, isolation_level=None, uri=True
        )
        self.rows(f"PRAGMA query_only = {not writing}")

    @staticmethod
    def errors() -> tuple[type[Exception], ...]:
        return (sqlite3.Error,)

    def listings(self) -> list[Listing]:
        found = self.rows(
            "SELECT name, type = 'view', type = 'table' AND rootpage = 0 FROM sqlite_master "
            r"WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\_%' ESCAPE '\'"
        )
        virtual = {name for name, _, is_virtual in found if is_virtual}  # indexes for searching text or maps
        listings = [
            self._listing(name, bool(is_view))
            for name, is_view, _ in found
            if re.sub(_INDEX_PARTS, "", name) not in virtual and name not in virtual
        ]
        for listing in listings:
            self._add_links(listing, {other.name.lower(): other for other in listings})
        return [listing for listing in listings if listing.selected]

    def read(self, listing: Listing) -> pl.DataFrame:
        try:
            return frame_from(self.driver.execute(listing.query), listing.types, self.name)
        except sqlite3.OperationalError as error:
            if "decode" not in str(error):
                raise
        self.driver.text_factory = lambda raw: raw.decode(errors="replace")  # slower, so not the default
        return frame_from(self.driver.execute(listing.query), listing.types, self.name)

    def _listing(self, name: str, is_view: bool) -> Listing:
        # Read through an index, the rows would come in its order.
        listing = Listing(name, self.quoted(name) + ("" if is_view else " NOT INDEXED"), is_view)
        try:
            columns = self.rows("SELECT name, lower(type), pk FROM pragma_table_xinfo(?)", [name])
        except sqlite3.OperationalError:
            if not is_view:
                raise
            columns = []  # a view of a table that is gone, or of its program's own functions
        listing.selected = {column: self.quoted(column) for column, _, _ in columns}
        listing.types = {column: declared for column, declared, _ in columns}
        listing.key = tuple(column for column, _, place in sorted(columns, key=lambda row: row[2]) if place)
        return listing

    def _add_links(self, child: Listing, listings: dict[str, Listing]) -> None:
        """A declaration may spell names in another case, leave the parent's columns out, or name nothing."""
        pairs = self.rows(
            'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id, seq', [child.name]
        )
        for (_, table), group in groupby(pairs, lambda row: row[:2]):
            _, _, columns, theirs = zip(*group, strict=True)
            if parent := listings.get(table.lower()):
                spelled = {column.lower(): column for column in parent.selected}
                theirs = (
                    tuple(spelled.get(name.lower(), name) for name in theirs) if theirs[0] else parent.key
                )
                if len(theirs) == len(columns):
                    child.links.append((child.name, columns, parent.name, theirs))

    def _insert(self, table: str, frame: pl.DataFrame) -> None:
        marks = ", ".join("?" * frame.width)
        self.driver.executemany(f"INSERT INTO {self.quoted(table)} VALUES ({marks})", cells_of(frame))


def _reading_mode(path: Path) -> str:
    """To read a file in WAL mode that nobody has open, SQLite makes a log, which "ro" would leave behind."""
    if header_of(path)[18:19] != b"\2" or Path(f"{path}-wal").exists():
        return "mode=ro"
    return "mode=rw" if os.access(path.parent, os.W_OK) and os.access(path, os.W_OK) else "immutable=1"
