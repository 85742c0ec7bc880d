"""A SQL database's tables, each read whole when it is first needed, or else in slices."""

from dataclasses import replace

from vicinal.errors import InputError, suggest
from vicinal.io.databases.address import Address
from vicinal.io.databases.opened import Opened
from vicinal.io.databases.sql.base import Listing, connected
from vicinal.io.databases.uniform import UniformTable
from vicinal.io.formats.base import FrameTable, Table
from vicinal.io.formats.files import existing_file
from vicinal.io.formats.headers import column_names, matching_columns


def open_sql(address: Address) -> Opened:
    if address.path:
        existing_file(address.path)
    with connected(address) as connection:
        listings = connection.listings()

    def spelled(columns: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(column_names([column], str(address))[0] for column in columns)

    return Opened(
        str(address.database),
        {listing.name: _table(address, listing) for listing in listings},
        {listing.name: spelled(listing.key) for listing in listings if listing.key},
        [
            (child, spelled(columns), parent, spelled(theirs))
            for listing in listings
            for child, columns, parent, theirs in listing.links
        ],
        views=frozenset(listing.name for listing in listings if listing.is_view),
        origins={
            listing.name: (address, listing) for listing in listings if address.path and not listing.is_view
        },
    )


def open_sql_table(address: Address) -> Table:
    """Return the table or view that is named after the #."""
    tables = open_sql(address).tables
    if address.table is None and len(tables) == 1:
        return next(iter(tables.values()))
    if address.table is None:
        example = next(iter(tables), "TABLE")
        raise InputError(f"{address} is a database. Name one of its tables, as in '{address}#{example}'.")
    if not (matches := matching_columns(list(tables), address.table)):
        raise InputError(
            f"{address.database} has no table {address.table!r}. {suggest(address.table, tables)}"
        )
    return tables[matches[0]]


def count_rows(address: Address, listing: Listing) -> int:
    with connected(address) as connection:
        return connection.rows(f"SELECT count(*) FROM {listing.sql}")[0][0]


def table_slice(address: Address, listing: Listing, first: int, rows: int) -> Table:
    """Only a database in a file is sure to give its rows in one order."""
    return _table(address, replace(listing, sql=f"{listing.sql} LIMIT {rows} OFFSET {first}"))


def _table(address: Address, listing: Listing) -> Table:
    name = f"{address.database}#{listing.name}"

    def load() -> Table:  # at one go, since two queries need not give the rows in one order
        with connected(address) as connection:
            return FrameTable(connection.read(listing), name)

    return UniformTable(name, column_names(list(listing.selected), name), load)
