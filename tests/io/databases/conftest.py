import secrets

import pytest
import servers

from vicinal.io.databases.address import Address


@pytest.fixture(scope="session")
def postgresql():
    with servers.postgresql() as url:
        yield f"{url}postgres", url


@pytest.fixture(scope="session")
def mysql():
    with servers.mariadb() as url:
        yield f"{url}mysql", url


@pytest.fixture
def new_database(request, tmp_path):
    """Return a function that gives the path or URL of an empty database in a dialect."""

    def make(dialect):
        name = f"d{secrets.token_hex(4)}"
        if dialect in ("sqlite", "duckdb"):
            path = str(tmp_path / f"it's 100% #1? {name}.db")
            servers.run_sql(Address(dialect, path), "CREATE TABLE t (x INTEGER)", "DROP TABLE t")
            return path
        first, url = request.getfixturevalue(dialect)
        servers.run_sql(first, f"CREATE DATABASE {name}")
        return url + name

    return make


@pytest.fixture(params=["sqlite", "duckdb", "postgresql", "mysql"])
def dialect(request):
    return request.param
