import sqlite3
import subprocess
import sys
import traceback
from contextlib import closing
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from servers import PASSWORD, run_sql

from vicinal import InputError
from vicinal.io.databases.adding import add_tables, destination
from vicinal.io.databases.address import address_of
from vicinal.io.databases.sources import is_database, open_database, single_table
from vicinal.io.databases.sql import rows
from vicinal.io.databases.sql.base import connected
from vicinal.io.writing import check_output, write_table
from vicinal.workflows import bank

ODD = 'a "b`; DROP %s ?'
ID = "123e4567-e89b-12d3-a456-426614174000"


def read(source, table, **options):
    return open_database(source).tables[table].read(**options)


def test_a_bank_comes_back_as_it_was_with_its_keys(new_database, dialect):
    source, made = new_database(dialect), bank.make_bank(50)
    add_tables(made.tables, address_of(source), bank.KEYS, bank.LINKS)
    assert is_database(source)
    opened = open_database(source)
    assert (opened.keys, opened.links) == (bank.KEYS, sorted(bank.LINKS))
    assert "accounts" in open_database(source, labels=f"{source}#accounts").tables
    for name, frame in made.tables.items():
        assert_frame_equal(opened.tables[name].read(), frame, check_exact=True)


def test_odd_names_and_composite_keys(new_database, dialect):
    source = new_database(dialect)
    parent = pl.DataFrame({ODD: [1, 1], "select": [1, 2], "Größe": ["l'a", "b\\"]})
    child = pl.DataFrame({"n": [2, 1], "m": [1, 1], " * ": [0.5, None]})
    link = ("order", ("m", "n"), ODD, (ODD, "select"))
    add_tables({ODD: parent, "order": child}, address_of(source), {ODD: (ODD, "select")}, [link])
    opened = open_database(source)
    assert (opened.keys, opened.links) == ({ODD: (ODD, "select")}, [link])
    assert_frame_equal(opened.tables[ODD].read(), parent)
    assert opened.tables["order"].read().rows() == child.rows()


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb", "postgresql", "mysql", "frames"])
def test_each_source_gives_the_same_types(new_database, dialect):
    noon = datetime(2024, 1, 31, 12, tzinfo=UTC)
    expected = {"price": 12.5, "big": 2**62 + 1, "id": ID, "hash": "0x00ff", "at": noon.replace(tzinfo=None)}
    expected |= {"day": date(2024, 1, 31), "ok": True, "doc": '{"a": 1}', "v": [1.5, 2.0], "w": ["a", "b"]}
    if dialect == "frames":
        cells = expected | {"price": Decimal("12.50"), "big": Decimal(2**62 + 1), "id": UUID(ID).bytes}
        frame = pl.DataFrame([cells | {"hash": b"\0\xff", "at": noon, "photo": bytes(99)}, {}])
        source = {"t": frame.with_columns(pl.col("at").dt.convert_time_zone("Asia/Kolkata"))}
    else:
        source, raw = new_database(dialect), UUID(ID).hex
        lists = ["'[1.5, 2]'", """'["a", "b"]'"""]
        types, values = {
            "sqlite": (
                "BLOB BLOB BLOB TIMESTAMP JSON JSON",
                [f"x'{raw}'", "x'00ff'", "zeroblob(99)", "'2024-01-31 17:30:00+05:30'", *lists],
            ),
            "mysql": (
                "BINARY(16) BLOB BLOB TIMESTAMP JSON JSON",
                [f"x'{raw}'", "x'00ff'", "repeat('a', 99)", "'2024-01-31 12:00:00'", *lists],
            ),
        }.get(
            dialect,
            (
                "UUID BYTEA BYTEA TIMESTAMPTZ NUMERIC[] TEXT[]",
                [
                    f"'{ID}'",
                    "unhex('00ff')" if dialect == "duckdb" else r"'\x00ff'",
                    "repeat('a', 99)::BYTEA",
                    "'2024-01-31 17:30:00+05:30'",
                    "ARRAY[1.5, 2]",
                    "ARRAY['a', 'b']",
                ],
            ),
        )
        names = ["id", "hash", "photo", "at", "v", "w"]
        mark = "`" if dialect == "mysql" else '"'
        columns = ", ".join(
            f"{mark}{name}{mark} {kind} NULL" for name, kind in zip(names, types.split(), strict=True)
        )
        run_sql(
            source,
            f"CREATE TABLE t (price DECIMAL(9, 2), big DECIMAL(20, 0), day DATE, ok BOOLEAN, "
            f"doc JSON, {columns})",
            f"""INSERT INTO t VALUES (12.50, {2**62 + 1}, '2024-01-31', true, '{{"a": 1}}', """
            f"{', '.join(values)})",
            "INSERT INTO t (price) VALUES (NULL)",
        )
    frame = read(source, "t").with_columns(pl.col("at").dt.replace_time_zone(None))
    assert frame["photo"].dtype == pl.Binary
    assert_frame_equal(frame.select(*expected), pl.DataFrame([expected, {}]), check_exact=True)


@pytest.mark.parametrize("dialect", ["duckdb", "postgresql"])
def test_rare_types_are_read(new_database, dialect):
    source = new_database(dialect)
    run_sql(
        source,
        "CREATE TYPE mood AS ENUM ('glad', 'sad')",
        "CREATE TABLE t AS SELECT 'sad'::mood AS m, INTERVAL '1 day 2 seconds' AS i, "
        "'infinity'::TIMESTAMP AS e, NULL::INTEGER[] AS n, '10:30'::TIME AS c, "
        "123456789012345678901234567890::DECIMAL(38, 0) AS k",
        "CREATE TABLE nothing AS SELECT * FROM t WHERE false",
    )
    row = read(source, "t", verbatim=["k"]).row(0)
    assert row == (
        "sad",
        86402,
        None,
        None,
        time(10, 30),
        "123456789012345678901234567890",
    )
    assert read(source, "nothing").shape == (0, 6)


def test_rare_types_of_mysql(new_database):
    source = new_database("mysql")
    run_sql(
        source,
        "CREATE TABLE t (a BIT(1), b BIGINT UNSIGNED, c ENUM('x,y', '~'), d VARCHAR(9) CHARACTER SET latin1, "
        "e DOUBLE, f TIME, g DATETIME, h YEAR, i POINT, j TEXT)",
        "CREATE TABLE nothing LIKE t",
        "SET sql_mode = ''",
        f"INSERT INTO t VALUES (1, {2**64 - 1}, '~', 'é,\\n', 1.2345678901234567e-300, "
        "'10:30', 0, 2024, NULL, '')",
    )
    row = read(source, "t", verbatim=["b", "j"]).row(0)
    assert row == (
        True,
        str(2**64 - 1),
        "~",
        "é,\n",
        1.2345678901234567e-300,
        time(10, 30),
        None,
        2024,
        None,
        "",
    )
    assert read(source, "nothing").shape == (0, 10)


def test_duckdb_structs_schemas_and_a_file_that_the_caller_has_open(new_database):
    source = new_database("duckdb")
    run_sql(
        source,
        "CREATE SCHEMA old",
        "CREATE TABLE old.t AS SELECT 1 AS x",
        "CREATE TABLE t AS SELECT {'a': 1, 'b': {'c': 2.5}} AS s, MAP {'k': 1} AS m, [[1], [2]] AS n",
    )
    with duckdb.connect(source, read_only=True):
        assert read(source, "t").columns == ["s.a", "s.b.c", "m", "n"]
        assert read(source, "old_t").rows() == [(1,)]
    with duckdb.connect(source) as own:
        own.execute("CREATE TABLE gone (x INTEGER); CREATE VIEW broken AS FROM gone; DROP TABLE gone")
        write_table(read(source, "old_t"), destination(source, "new"))
        assert own.sql("FROM new").fetchall() == [(1,)]
        other = [sys.executable, "-c", "import duckdb, sys; duckdb.connect(sys.argv[1])", source]
        assert b"lock" in subprocess.run(other, capture_output=True, check=False).stderr


@pytest.mark.parametrize("batch_rows", [1, 2, 100])
def test_sqlite_cells_of_any_type_are_read_as_in_a_csv_file(new_database, monkeypatch, batch_rows):
    monkeypatch.setattr(rows, "BATCH_ROWS", batch_rows)
    source = new_database("sqlite")
    run_sql(
        source,
        "CREATE TABLE t (id, amount, gaps INTEGER, word, unix DATETIME, julian DATETIME, day DATE, bad)",
        "INSERT INTO t VALUES (1, NULL, 4, 'a', 1706702400, 2460341.0, 20240131, CAST(x'61ff' AS TEXT)), "
        "('2', 2, '', 1.5, NULL, NULL, NULL, x'01'), (3.0, 0.1, 'N/A', 2, NULL, NULL, NULL, 1)",
    )
    noon = datetime(2024, 1, 31, 12)
    assert read(source, "t").rows() == [
        (1, None, 4, "a", noon, noon, date(2024, 1, 31), "a\ufffd"),
        (2, 2.0, None, "1.5", None, None, None, "0x01"),
        (3, 0.1, None, "2", None, None, None, "1"),
    ]


def test_sqlite_declarations_in_any_spelling(new_database):
    source = new_database("sqlite")
    run_sql(
        source,
        "CREATE TABLE Users (Id INTEGER PRIMARY KEY AUTOINCREMENT, boss REFERENCES users)",
        "CREATE TABLE pairs (a, b, PRIMARY KEY (b, a), FOREIGN KEY (A) REFERENCES USERS (ID), "
        "FOREIGN KEY (b) REFERENCES gone (x))",
        "INSERT INTO pairs VALUES (9, 9), (1, 1)",
        "CREATE VIRTUAL TABLE search USING fts5(words)",
        "CREATE VIEW broken AS SELECT * FROM gone",
    )
    opened = open_database(source)
    assert opened.keys == {"Users": ("Id",), "pairs": ("b", "a")}
    assert opened.links == [("Users", ("boss",), "Users", ("Id",)), ("pairs", ("a",), "Users", ("Id",))]
    assert {name: table.read().rows() for name, table in opened.tables.items()} == {
        "Users": [],
        "pairs": [(9, 9), (1, 1)],
    }


def test_rows_still_in_the_log_are_read_and_the_file_is_untouched(tmp_path):
    path = tmp_path / "no extension"
    with closing(sqlite3.connect(path, isolation_level=None)) as writer:
        writer.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (x); INSERT INTO t VALUES (7)")
        before = path.read_bytes()
        assert read(path, "t").rows() == read(f"sqlite:///{path}", "t").rows() == [(7,)]
        assert path.read_bytes() == before
    before = path.read_bytes()
    assert read(path, "t").rows() == [(7,)]
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


def test_a_reading_connection_cannot_write(new_database, dialect):
    source = new_database(dialect)
    with pytest.raises(InputError, match=r"(?i)read.?only"), connected(address_of(source)) as connection:
        connection.rows("CREATE TABLE t (x INTEGER)")


def test_views_results_and_labels_are_no_tables_to_learn_from(new_database, dialect):
    source = new_database(dialect)
    run_sql(
        source,
        "CREATE TABLE t (id INTEGER, x INTEGER)",
        "CREATE TABLE cases (id INTEGER, y INTEGER)",
        "CREATE TABLE earlier (id INTEGER, y INTEGER, given BOOLEAN, confidence REAL)",
        "INSERT INTO t VALUES (1, 2)",
        "CREATE VIEW v AS SELECT id, x + 1 AS z FROM t",
    )
    opened = open_database(source, f"{source}#cases", named=["x"])
    assert list(opened.tables) == ["t"]
    assert "'earlier'" in opened.notes[0]
    assert "--keep 'v.z'" in opened.notes[1]
    for typed in ("z", "v.id"):
        assert open_database(source, named=[typed]).tables["v"].read().rows() == [(1, 3)]
    assert single_table(f"{source}#V").columns == ["id", "z"]
    with pytest.raises(InputError, match="Did you mean 'cases'"):
        single_table(f"{source}#case")


def test_a_table_is_added_whole_and_replaces_nothing(new_database, dialect):
    source = new_database(dialect)
    run_sql(source, "CREATE TABLE mine (x INTEGER)", "INSERT INTO mine VALUES (1)")
    frame = pl.DataFrame(
        {
            "id": pl.Series([1, 2], dtype=pl.UInt32),
            "reasons": [["a, 'b'", "c"], None],
            "p_a": pl.Series([0.3, None], dtype=pl.Float32),
            "p_A": pl.Series(["x", "y"], dtype=pl.Categorical),
            "é" * 40: [True, False],
            "é" * 41: [datetime(2024, 1, 31, 12, 0, 0, 5), None],
        }
    )
    place = destination(source, ODD)
    check_output(place, [source], table=True)
    assert list(open_database(source).tables) == ["mine"]
    write_table(frame, place)
    assert read(source, ODD).rows() == [
        (1, ["a, 'b'", "c"], 0.3, "x", True, datetime(2024, 1, 31, 12, 0, 0, 5)),
        (2, None, None, "y", False, None),
    ]
    with pytest.raises(InputError, match="--output-table 'MINE_2'"):
        check_output(destination(source, "MINE"), table=True)
    for write in (check_output, lambda place: write_table(frame, place)):
        with pytest.raises(InputError, match="is never replaced"):
            write(destination(source, None))
    with pytest.raises(InputError, match="was saved as") as raised:  # the name was taken during the fit
        write_table(frame, destination(source, "mine"))
    kept = Path(str(raised.value).split()[-2])
    assert_frame_equal(pl.read_parquet(kept), frame)
    kept.unlink()
    with pytest.raises(InputError, match="cannot be written"):
        add_tables({"half": pl.DataFrame({"x": [1, 1]})}, address_of(source), {"half": ("x",)}, [])
    assert list(open_database(source).tables) == [ODD, "mine"]
    assert read(source, "mine").rows() == [(1,)]


@pytest.mark.parametrize("dialect", ["duckdb", "postgresql"])
def test_uuids_can_be_joined_to_their_table(new_database, dialect):
    source = new_database(dialect)
    run_sql(source, f"CREATE TABLE t AS SELECT '{ID}'::UUID AS id")
    write_table(read(source, "t"), destination(source, "p"))
    assert run_sql(source, "SELECT count(*) FROM t JOIN p USING (id)") == [(1,)]


def test_postgresql_schemas_and_partitions(new_database):
    source = new_database("postgresql")
    run_sql(
        source,
        'CREATE SCHEMA "Sales"',
        'CREATE TABLE "Sales".t (x INTEGER PRIMARY KEY) PARTITION BY RANGE (x)',
        'CREATE TABLE "Sales".low PARTITION OF "Sales".t FOR VALUES FROM (0) TO (9)',
        'CREATE TABLE "Sales".c (x INTEGER REFERENCES "Sales".t)',
    )
    with pytest.raises(InputError, match=r"\?schema="):
        open_database(source)
    opened = open_database(f"{source}?schema=Sales")
    assert (list(opened.tables), opened.links) == (["c", "t"], [("c", ("x",), "t", ("x",))])


@pytest.mark.parametrize("dialect", ["postgresql", "mysql"])
@pytest.mark.parametrize("fault", [(PASSWORD, "wrong-s3"), ("/d", "/absent"), ("ann:", "bob:")])
def test_a_failed_connection_shows_no_password(new_database, dialect, fault):
    source = new_database(dialect).replace(*fault)
    with pytest.raises(InputError, match=r"@127\.0\.0\.1.* cannot be read") as raised:
        open_database(source)
    assert "s3" not in "".join(traceback.format_exception(raised.value))
    assert raised.value.__context__ is None


@pytest.mark.parametrize(
    ("url", "shown", "password"),
    [
        ("postgres://ann:a%40b@h:1/db", "postgresql://ann@h:1/db", "a@b"),
        ("postgresql+psycopg2://ann:a@b/c#d@h/db#t", "postgresql://ann@h/db#t", "a@b/c#d"),
        ("postgresql://h:1/db?password=a@b&sslmode=require", "postgresql://h:1/db?sslmode=require", "a@b"),
        ("postgresql://ann:a?b=c@h/db", "postgresql://ann@h/db", "a?b=c"),
        ("jdbc:mariadb://ann@corp:a b@h/db", "mysql://ann%40corp@h/db", "a b"),
        (Path("mysql://ann:pw@h/db"), "mysql://ann@h/db", "pw"),
    ],
)
def test_an_address_keeps_its_password_apart(url, shown, password):
    address = address_of(url)
    assert (str(address), address.password) == (shown, password)
    assert password not in repr(address)


def test_a_damaged_or_missing_file_gets_a_message(tmp_path):
    for name in ("a.db", "a.duckdb"):
        (tmp_path / name).write_text("id,x\n" * 500)
        with pytest.raises(InputError, match="cannot be read"):
            open_database(tmp_path / name)
    with pytest.raises(InputError, match="no such file"):
        open_database(f"sqlite:///{tmp_path}/absent.db")
    assert not (tmp_path / "absent.db").exists()
