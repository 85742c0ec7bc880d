"""Seconds to write and to read a million payments in each kind of database. It starts the tests' servers."""

from pathlib import Path

from benchmarks.common import SCRATCH, measure, show
from tests import servers
from vicinal.io.databases.adding import add_tables
from vicinal.io.databases.address import Address, address_of
from vicinal.io.databases.sources import open_database
from vicinal.workflows.bank import make_bank


def row(address, payments):
    write = measure(lambda: add_tables({"payments": payments}, address, {}, []))
    read = measure(lambda: open_database(address).tables["payments"].read(lenient=True))
    return {"source": address.dialect, "write": write.seconds, "read": read.seconds}


def main(graphs=()):
    payments = make_bank(50_000, 1_000_000).tables["payments"]
    with servers.postgresql() as postgresql, servers.mariadb() as mariadb:
        servers.run_sql(f"{mariadb}mysql", "CREATE DATABASE bank")
        files = [Address(dialect, str(Path(SCRATCH.name) / dialect)) for dialect in ("sqlite", "duckdb")]
        addresses = [*files, address_of(f"{postgresql}postgres"), address_of(f"{mariadb}bank")]
        show(row(address, payments) for address in addresses)
