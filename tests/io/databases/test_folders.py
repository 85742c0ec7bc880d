import gzip

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

from vicinal import InputError
from vicinal.io.databases.sources import is_database, open_database
from vicinal.io.formats.opening import read_table

USERS = pl.DataFrame({"user_id": [1, 2, 3], "age": [30, None, 41]})
ORDERS = pl.DataFrame({"order_id": [7, 8, 9, 10], "user_id": [1, 1, 3, 2], "total": [1.5, 2.0, 9.25, 4.0]})


def assert_holds(source, **expected):
    assert is_database(source)
    tables = open_database(source).tables
    assert list(tables) == sorted(expected)
    for name, frame in expected.items():
        assert_frame_equal(tables[name].read(), frame)


def test_a_folder_holds_a_table_a_file_and_strays_are_passed_over(tmp_path):
    (tmp_path / "users.CSV.gz").write_bytes(gzip.compress(USERS.write_csv().encode()))
    ORDERS.write_parquet(tmp_path / "orders.parquet")
    USERS.write_json(tmp_path / "a.json")
    USERS.write_csv(tmp_path / "b.txt", separator="|")
    for name, text in {
        "README.txt": "a,b\n1,2\n",
        "notes.txt": "These are the users, and their orders.\nAsk Ann.\n",
        "settings.json": '{"tables": ["users"]}\n',
        "schema.json": '[{"table": "users"}]',
        ".hidden.csv": "a,b\n1,2\n",
        "~$book.xlsx": "locked",
        "load.sql": "COPY users FROM 'users.csv';",
        "empty.csv": "",
    }.items():
        (tmp_path / name).write_text(text)
    assert_holds(tmp_path, users=USERS, orders=ORDERS, a=USERS, b=USERS)


@pytest.mark.parametrize("extension", ["csv", "parquet"])
def test_a_folder_of_parts_is_one_table(tmp_path, extension):
    (tmp_path / "orders").mkdir()
    for month, part in zip(["april", "may"], ORDERS.iter_slices(2), strict=True):
        getattr(part, f"write_{extension}")(tmp_path / "orders" / f"{month}.{extension}")
    assert not is_database(tmp_path / "orders")
    assert_frame_equal(read_table(tmp_path / "orders"), ORDERS)
    USERS.write_csv(tmp_path / "users.csv")
    assert_holds(tmp_path, users=USERS, orders=ORDERS)


def test_partitions_stay_one_table_beside_another_file(tmp_path):
    ORDERS.write_parquet(tmp_path, partition_by="user_id")
    USERS.write_csv(tmp_path / "sample.csv")
    assert not is_database(tmp_path)


def test_the_file_of_labels_is_no_table(tmp_path):
    for name, frame in {"users": USERS, "orders": ORDERS, "cases": USERS}.items():
        frame.write_csv(tmp_path / f"{name}.csv")
    assert list(open_database(tmp_path, tmp_path / "cases.csv").tables) == ["orders", "users"]
    USERS.write_parquet(tmp_path / "users.parquet")
    with pytest.raises(InputError, match="would both be the table 'users'"):
        open_database(tmp_path)


@pytest.mark.parametrize(("second", "expected"), [("orders", True), ("edges", False)])
def test_a_workbook_is_a_database_unless_it_is_a_graph(tmp_path, second, expected):
    with xlsxwriter.Workbook(tmp_path / "shop.xlsx") as workbook:
        USERS.write_excel(workbook, "users")
        ORDERS.write_excel(workbook, second)
        workbook.add_worksheet("blank")
    assert is_database(tmp_path / "shop.xlsx") == expected
    if expected:
        assert_holds(tmp_path / "shop.xlsx", users=USERS, orders=ORDERS)


def test_a_dict_of_frames_is_a_database_and_one_of_columns_is_not():
    frames = {"a": ORDERS.lazy(), "b": ORDERS.to_arrow(), "c": ORDERS.to_pandas().set_index("order_id")}
    assert_holds(frames, a=ORDERS, b=ORDERS, c=ORDERS)
    for column in ([1, 2], pd.Series([1, 2]), pl.Series([1, 2]), USERS.to_arrow()["age"]):
        assert not is_database({"id": column})
