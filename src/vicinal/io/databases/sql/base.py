"""What a connection to any SQL database can do."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any, ClassVar

import polars as pl
import polars.selectors as cs

from vicinal.errors import InputError
from vicinal.io.databases.address import Address
from vicinal.io.databases.opened import DeclaredLink
from vicinal.io.databases.uniform import UUID, uniform
from vicinal.io.formats.cells import flattened

MAX_NAME_BYTES = 63  # PostgreSQL's limit, which is the tightest
_CLASSES = {"sqlite": "SQLite", "duckdb": "DuckDB", "postgresql": "PostgreSQL", "mysql": "MySQL"}


@dataclass
class Listing:
    """A table or a view, as its database's catalogue describes it.

    Attributes:
        sql: what follows FROM.
        selected: by column, the SQL that gives its values.
        types: by column, its declared type in lower case.
    """

    name: str
    sql: str
    is_view: bool
    selected: dict[str, str] = field(default_factory=dict)
    types: dict[str, str] = field(default_factory=dict)
    key: tuple[str, ...] = ()
    links: list[DeclaredLink] = field(default_factory=list)

    @property
    def query(self) -> str:
        numbered = (f"{sql} AS c{place}" for place, sql in enumerate(self.selected.values()))
        return f"SELECT {', '.join(numbered)} FROM {self.sql}"


class Connection:
    """An open database, which is read-only unless `writing`.

    Attributes:
        types: the SQL type that stores each of Polars' types.
        has_lists: whether it can store a list. If not, a list is stored as JSON text.
    """

    types: ClassVar[dict[Any, str]] = {
        pl.Boolean: "BOOLEAN",
        pl.Int64: "BIGINT",
        pl.Float64: "DOUBLE PRECISION",
        pl.String: "TEXT",
        pl.Date: "DATE",
        pl.Time: "TIME",
        pl.Datetime: "TIMESTAMP",
        pl.Datetime("us", "UTC"): "TIMESTAMPTZ",
    }
    has_lists = False
    quote_mark = '"'
    driver: Any

    def __init__(self, address: Address, writing: bool) -> None:
        raise NotImplementedError

    @staticmethod
    def errors() -> tuple[type[Exception], ...]:
        """Return the classes of the driver's errors."""
        raise NotImplementedError

    def listings(self) -> list[Listing]:
        raise NotImplementedError

    def read(self, listing: Listing) -> pl.DataFrame:
        """Return all the rows, in the order in which they are stored."""
        raise NotImplementedError

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[tuple]:
        return self.driver.execute(sql, parameters).fetchall()

    def quoted(self, *names: str) -> str:
        mark = self.quote_mark
        return ", ".join(mark + name.replace(mark, 2 * mark) + mark for name in names)

    def add(
        self, name: str, frame: pl.DataFrame, key: Sequence[str] = (), links: Iterable[DeclaredLink] = ()
    ) -> None:
        """Create and fill a table, whole or not at all. It is an error if the name is taken."""
        frame = self._storable(frame)
        with self._new_table(name, self._definition(frame, key, links)) as table:
            self._insert(table, frame)

    def try_adding(self, name: str) -> None:
        """Fail as `add` would for want of rights, and change nothing."""
        with self._new_table(name, "x BIGINT", keep=False):
            pass

    @contextmanager
    def _new_table(self, name: str, definition: str, keep: bool = True) -> Iterator[str]:
        """Yield the name of a table to fill. Closing the connection undoes a transaction that failed."""
        self.rows("BEGIN")
        self.rows(f"CREATE TABLE {self.quoted(name)} ({definition})")
        yield name
        self.rows("COMMIT" if keep else "ROLLBACK")

    def _insert(self, table: str, frame: pl.DataFrame) -> None:
        raise NotImplementedError

    def _definition(self, frame: pl.DataFrame, key: Sequence[str], links: Iterable[DeclaredLink]) -> str:
        uuids = self._uuid_columns(frame)
        parts = [
            f"{self.quoted(name)} {'UUID' if name in uuids else self._type_of(dtype)}"
            for name, dtype in frame.schema.items()
        ]
        parts += [f"PRIMARY KEY ({self.quoted(*key)})"] * bool(key)
        parts += [
            f"FOREIGN KEY ({self.quoted(*columns)}) REFERENCES {self.quoted(parent)} ({self.quoted(*theirs)})"
            for _, columns, parent, theirs in links
        ]
        return ", ".join(parts)

    def _uuid_columns(self, frame: pl.DataFrame) -> list[str]:
        """Ids that are UUIDs in another table are so here, or the two could not be joined."""
        names = [column.name for column in frame.select(cs.string()) if column.str.contains(UUID).all()]
        others = self.listings() if names else []
        return [name for name in names if any(other.types.get(name) == "uuid" for other in others)]

    def _type_of(self, dtype: Any) -> str:
        if isinstance(dtype, pl.List):
            return f"{self._type_of(dtype.inner)}[]"
        return self.types[dtype if getattr(dtype, "time_zone", None) else dtype.base_type()]

    def _storable(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Return `frame` in the few types of `types`, under names that every database keeps apart."""
        columns: dict[str, pl.Series] = {}
        for column in map(uniform, frame):
            name = column.name.encode()[:MAX_NAME_BYTES].decode(errors="ignore").rstrip() or "_"
            stem, number = name.encode()[: MAX_NAME_BYTES - 6].decode(errors="ignore"), 1
            while name.casefold() in columns:
                name = f"{stem}_{(number := number + 1)}"
            columns[name.casefold()] = self._widened(column).alias(name)
        return pl.DataFrame(list(columns.values()))

    def _widened(self, column: pl.Series) -> pl.Series:
        dtype = column.dtype
        if isinstance(dtype, pl.List) and self.has_lists and not dtype.inner.is_nested():
            return column.cast(pl.List(self._widened(column.explode(empty_as_null=False)).dtype))
        if dtype.is_nested():
            return flattened(column.alias("cells").to_frame()).to_series()
        if isinstance(dtype, pl.Datetime):
            return column.cast(pl.Datetime("us", "UTC" if dtype.time_zone else None))
        if dtype.is_integer() and (wide := column.cast(pl.Int64, strict=False)).count() == column.count():
            return wide
        if dtype.is_float():  # through text, so that 0.3 does not become 0.30000001192
            return (column if dtype == pl.Float64 else column.cast(pl.String).cast(pl.Float64)).fill_nan(None)
        if dtype == pl.Duration:
            return column.dt.total_microseconds() / 1e6
        return column if dtype in self.types else column.cast(pl.String)


@contextmanager
def connected(address: Address, writing: bool = False) -> Iterator[Connection]:
    """Yield a connection, and turn the driver's errors into messages that hold no password."""
    kind = resolve_name(f"{__package__}.{address.dialect}:{_CLASSES[address.dialect]}")
    errors, reason = kind.errors(), None
    try:
        connection = kind(address, writing)
        try:
            yield connection
        finally:
            connection.driver.close()
    except errors as error:
        reason = address.censored(str(error.args[-1]) if error.args else repr(error))
    if reason is not None:  # raised out here, so that the driver's error is not attached
        advice = (
            "Check that it is whole, that its disk has room, and that no other program has it locked."
            if address.path
            else "Check the host, port, database, user and password, and the user's rights."
        )
        reason = reason.strip().partition("\n")[0][:300].rstrip(".")
        raise InputError(
            f"{address.database} cannot be {'written' if writing else 'read'}: {reason}. {advice}"
        )
