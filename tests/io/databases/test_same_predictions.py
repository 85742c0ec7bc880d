import json
from functools import cache

import pytest
import xlsxwriter
from polars.testing import assert_frame_equal
from servers import PASSWORD

import vicinal
from vicinal.cli import main
from vicinal.io.databases.adding import add_tables
from vicinal.io.databases.address import address_of
from vicinal.io.databases.sources import single_table
from vicinal.persistence.container import read_model_file
from vicinal.workflows import bank

TABLES = bank.make_bank(200, 1500).tables
OPTIONS = {"label": "fraud", "model": "lr", "estimate": False}


@cache
def expected():
    return vicinal.predict(TABLES, **OPTIONS).predictions


@pytest.mark.parametrize("extension", ["csv", "parquet"])
def test_a_folder_and_the_predictions_written_into_it(tmp_path, extension):
    for name, frame in TABLES.items():
        getattr(frame, f"write_{extension}")(tmp_path / f"{name}.{extension}")
    for _ in range(2):
        result = vicinal.predict(tmp_path, output=tmp_path / "predictions.csv", **OPTIONS)
        assert_frame_equal(result.predictions, expected(), check_exact=True)


def test_a_workbook(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "bank.xlsx") as workbook:
        for name, frame in TABLES.items():
            frame.write_excel(workbook, name)
    result = vicinal.predict(tmp_path / "bank.xlsx", **OPTIONS)
    assert_frame_equal(result.predictions, expected(), check_exact=True)


def test_a_sql_database(new_database, dialect):
    source = new_database(dialect)
    add_tables(TABLES, address_of(source), bank.KEYS, bank.LINKS)
    assert_frame_equal(vicinal.predict(source, **OPTIONS).predictions, expected(), check_exact=True)


def test_a_url_passes_through_the_commands_and_its_password_into_nothing(
    new_database, tmp_path, monkeypatch, capsys
):
    url = new_database("postgresql")
    add_tables(TABLES, address_of(url), bank.KEYS, bank.LINKS)
    monkeypatch.chdir(tmp_path)
    for line in (
        "predict {0} --label fraud --model lr -o {0} --output-table p --summary s --report r --save m",
        "apply m {0} -o {0} --output-table again",
        "inspect {0} --label fraud --save-schema t",
    ):
        with pytest.raises(SystemExit, match="0"):
            main(line.format(url).split())
    assert [len(single_table(f"{url}#{name}").read()) for name in ("p", "again")] == [200, 200]
    shown = [*capsys.readouterr(), json.dumps(read_model_file("m")[0])]
    shown += [(tmp_path / name).read_text(encoding="utf-8") for name in "srt"]
    assert "127.0.0.1" in shown[1]
    assert not any(PASSWORD[:5] in text or "s3%3A" in text for text in shown)
