import socket

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import vicinal as package
from vicinal.io.databases.adding import add_tables
from vicinal.io.databases.address import Address
from vicinal.io.databases.sources import open_database
from vicinal.io.writing import check_output
from vicinal.workflows import bank

FIT = "--label label --model lp --no-estimate"


@pytest.fixture
def database(demo):
    tables = {name: pl.read_csv(f"{name}.csv") for name in ("nodes", "edges", "truth")}
    add_tables(tables, Address("sqlite", "net.db"), {}, [])
    return demo / "net.db"


def test_tables_are_read_from_a_database_and_added_to_it(vicinal, database):
    tables = "net.db#nodes sqlite:///net.db#edges"
    ran = vicinal(f"predict {tables} {FIT} -o net.db --output-table first --save m.vicinal")
    assert "Wrote net.db#first, m.vicinal." in ran.err
    assert vicinal(f"apply m.vicinal {tables} -o new.duckdb --output-table second").status == 0
    result = package.predict(
        "nodes.csv",
        "edges.csv",
        label="label",
        model="lp",
        estimate=False,
        output=database,
        output_table="third",
    )
    for source in ("net.db#first", "new.duckdb#second", "net.db#third"):
        assert package.score(source, "net.db#truth", label="label")["log_loss"] == pytest.approx(
            package.score(result, "truth.csv", label="label")["log_loss"]
        )
    assert list(open_database(database).tables) == ["edges", "nodes", "truth"]
    assert vicinal("score sqlite:///net.db#first net.db#truth --label label").status == 0
    assert vicinal("inspect edges.csv --labels sqlite:///net.db#truth").status == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o net.db", "--output-table predictions"),
        ("-o new.db", "--output-table predictions"),
        ("--summary net.db", "never replaced"),
        ("-o net.db --output-table p --save net.db", "never replaced"),
        ("-o new.db --output-table p --save new.db", "two outputs"),
        ("-o net.db --output-table Nodes", "already has a table"),
        ("-o . --output-table nodes", "already has a table"),
        ("-o . --output-table ../p", "cannot be named"),
        ("-o absent/new.db --output-table p", "does not exist"),
        ("--output-table p", "predictions.csv is none"),
    ],
)
def test_a_bad_output_is_refused_before_the_input_is_read(vicinal, database, options, message):
    before = {path: path.read_bytes() for path in database.parent.iterdir()}
    ran = vicinal(f"predict absent.csv {FIT} {options}")
    assert ran.status == 2
    assert message in " ".join(ran.err.split())
    assert before == {path: path.read_bytes() for path in database.parent.iterdir()}


def test_an_output_in_the_input_folder_replaces_only_an_earlier_one(vicinal, demo):
    for line in (
        "predict -o p.csv",
        "predict --top 5 --positive bot -o q.csv",
        "review -o . --output-table r",
    ):
        assert vicinal(f"{line} nodes.csv edges.csv --label label --model lp").status == 0
    assert list(open_database(demo).tables) == ["edges", "nodes", "truth"]
    for name in ("p.csv", "q.csv", "r.csv", "new.csv"):
        check_output(name, [demo], table=True)
    for source in (demo, {"t": "truth.csv"}):
        with pytest.raises(package.InputError, match="also an input"):
            check_output("truth.csv", [source])


@pytest.mark.parametrize(
    "line",
    [
        "predict nodes.csv edges.csv {} --label label",
        "predict nodes.csv --label label --summary {}",
        "predict nodes.csv --label label -o {}",
        "predict nodes.csv --label label --schema {}",
        "compare nodes.csv --label label --models lp -o {}",
        "apply {} nodes.csv",
        "inspect ms{}",
    ],
)
def test_a_url_in_the_wrong_place_shows_no_password(vicinal, line):
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        ran = vicinal(line.format(f"postgresql://ann:s3cret@127.0.0.1:{own.getsockname()[1]}/db"))
    assert ran.status == 2
    assert "s3cret" not in ran.err + ran.out


def test_the_example_bank_is_written_once_with_its_keys(vicinal, demo):
    for _ in range(2):
        assert vicinal("example b --database --nodes 100 --edges 500").status == 0
    opened, made = open_database("b/bank.db"), bank.make_bank(100, 500)
    assert (opened.keys, opened.links) == (bank.KEYS, sorted(bank.LINKS))
    assert_frame_equal(opened.tables["payments"].read(), made.tables["payments"])
    assert_frame_equal(pl.read_csv("b/cases.csv", try_parse_dates=True), made.cases)
    assert "is not this example" in vicinal("example b --database").err
