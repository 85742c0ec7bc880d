import csv
import gzip
import os
import zipfile
from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from vicinal import InputError
from vicinal.io.formats.opening import read_table
from vicinal.io.writing import atomic_path, check_output, write_table, write_text

FORMULAS = [
    "=1+1",
    "+cmd|' /C calc'!A0",
    "-2+3",
    "@SUM(A1:A2)",
    "\t=A1",
    "+A1",
    "'=1",
    '=HYPERLINK("x")',
    "{=1}",
]
ORDINARY = ["@alice", "-1", "+1 (555) 010-0000", "+44 20 7946 0958", "-1.5e-3", "-", "'tis", "a=b", "007"]
FORMATS = ["csv", "tsv", "csv.gz", "tsv.bz2", "csv.xz", "csv.zst", "parquet", "xlsx", "jsonl", "jsonl.gz"]


@pytest.mark.parametrize("extension", FORMATS)
def test_what_is_written_reads_back(tmp_path, extension):
    rows = len(FORMULAS + ORDINARY)
    frame = pl.DataFrame({"id": FORMULAS + ORDINARY}).with_columns(
        pl.Series("=p", [0.25] * rows),
        p_AA=True,
        p_Aa=pl.lit(date(2024, 1, 31)),
        count=pl.Series([None, *range(1, rows)]),
        candidates=pl.Series([['a|"b", c', "=d"], ["é"], None] * (rows // 3)),
    )
    write_table(frame, tmp_path / f"out.{extension}")
    assert_frame_equal(read_table(tmp_path / f"out.{extension}"), frame)
    assert [path.name for path in tmp_path.iterdir()] == [f"out.{extension}"]


def test_csv_escapes_formulas_and_nothing_else(tmp_path):
    cells = pl.Series("=x", FORMULAS[:-1] + ORDINARY, pl.Categorical)
    write_table(cells.to_frame(), tmp_path / "out.csv.gz")
    with gzip.open(tmp_path / "out.csv.gz", "rt", newline="") as file:
        assert [cell for (cell,) in csv.reader(file)] == [
            "'=x",
            *(f"'{text}" for text in FORMULAS[:-1]),
            *ORDINARY,
        ]


def test_excel_holds_no_formula_and_keeps_long_ids(tmp_path):
    write_table(pl.DataFrame({"id": [2**60 + n for n in range(9)], "=x": FORMULAS}), tmp_path / "out.xlsx")
    with zipfile.ZipFile(tmp_path / "out.xlsx") as archive:
        assert b"<f" not in archive.read("xl/worksheets/sheet1.xml")
    assert read_table(tmp_path / "out.xlsx").row(1) == (str(2**60 + 1), FORMULAS[1])


def test_too_many_rows_for_excel(tmp_path):
    with pytest.raises(InputError, match="1,048,575 rows"):
        write_table(pl.int_range(2**20, eager=True).to_frame(), tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())


def test_an_input_is_refused_under_any_name(tmp_path):
    source = tmp_path / "nodes.csv"
    source.write_text("id\n1\n")
    (tmp_path / "soft.csv").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    for name in ("nodes.csv", f"../{tmp_path.name}/nodes.csv", "soft.csv", "hard.csv"):
        with pytest.raises(InputError, match="also an input"):
            check_output(tmp_path / name, [None, pl.DataFrame(), source])
    check_output(tmp_path / "new.csv", [source], table=True)
    assert not (tmp_path / "new.csv").exists()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent/out.csv", "does not exist"),
        ("..", "is a folder"),
        ("out.doc", "extension"),
        ("out.xlsx.gz", "extension"),
        ("x" * 300 + ".csv", "cannot be written"),
    ],
    ids=len,
)
def test_unwritable_paths_are_refused(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        check_output(tmp_path / name, table=True)


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "out.txt"
    write_text("old", path)

    def interrupted():
        with atomic_path(path) as temporary:
            temporary.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.txt", "old")]


@pytest.mark.skipif(os.name != "posix", reason="links and modes")
def test_a_rewrite_follows_a_link_and_keeps_the_mode(tmp_path):
    (tmp_path / "real").touch(mode=0o600)
    (tmp_path / "link").symlink_to(tmp_path / "real")
    write_text("new", tmp_path / "link")
    assert ((tmp_path / "real").read_text(), (tmp_path / "real").stat().st_mode & 0o777) == ("new", 0o600)
