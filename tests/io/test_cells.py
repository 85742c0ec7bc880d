from datetime import date, datetime

import polars as pl
import pytest
from inputs import saved

from vicinal import InputError
from vicinal.io.formats.opening import open_table, read_table


def column(folder, cells, separator=","):
    rows = "".join(f'{number}{separator}"{cell}"\n' for number, cell in enumerate(cells))
    return read_table(saved(folder, f"id{separator}x\n{rows}"))["x"]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "NA", "", "-20", "#N/A", "?"], [1, None, None, -20, None, None]),
        (["1", "2.5e-3", " 4 "], [1.0, 0.0025, 4.0]),
        (["1,234.5", "$3", "(5)", "50%", "\N{MINUS SIGN}1"], [1234.5, 3.0, -5.0, 0.5, -1.0]),
        (["0,5", "1.234,5"], [0.5, 1234.5]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["2024-01-31", "NA"], [date(2024, 1, 31), None]),
        (["01/02/2024", "13/02/2024"], [date(2024, 2, 1), date(2024, 2, 13)]),
        (["1/2/24", "2/13/24"], [date(2024, 1, 2), date(2024, 2, 13)]),
        (["01.02.2024"], [date(2024, 2, 1)]),
        (["Feb 3, 2024"], [date(2024, 2, 3)]),
        (
            ["2024-01-31T10:00:00+02:00", "2024-01-31T10:00:00.5Z", "2024-02-01"],
            [datetime(2024, 1, 31, 8), datetime(2024, 1, 31, 10, 0, 0, 500_000), datetime(2024, 2, 1)],
        ),
        (["[0.5, 1]", "[ 1e-3  2. ]", ""], [[0.5, 1.0], [0.001, 2.0], None]),
        (["['a, b', 'c']", "[]"], [["a, b", "c"], []]),
    ],
)
def test_cells_get_their_types(tmp_path, cells, values):
    read = column(tmp_path, cells)
    assert read.to_list() == values
    assert read.dtype == pl.Series(values).dtype


@pytest.mark.parametrize(
    "cells",
    [
        ["94110", "02139"],
        ["4111111111111111", "4111111111111112"],
        ["+14155550100", "+14155550101"],
        ["NA", "DE"],
        ["1.2.3", "1.2.4"],
        ["10.0.0.1"],
        ["[draft] a", "[b]"],
        ["2024-01-31", "soon"],
    ],
)
def test_codes_and_words_stay_text(tmp_path, cells):
    assert column(tmp_path, cells).to_list() == cells


def test_the_separator_settles_what_a_comma_means(tmp_path):
    assert column(tmp_path, ["1,234"]).to_list() == [1234]
    assert column(tmp_path, ["1,234"], ";").to_list() == [1.234]
    assert read_table(saved(tmp_path, "id;a;b\n1;0,5;1.234\n")).row(0) == (1, 0.5, 1234)


def test_dates_that_read_either_way_are_refused(tmp_path):
    with pytest.raises(InputError, match="'01/02/2024' may have the day or the month first"):
        column(tmp_path, ["01/01/2024", "01/02/2024"])


def test_a_late_row_can_change_a_columns_type(tmp_path):
    table = read_table(
        saved(tmp_path, "id,a,b,c,d,e\n" + "1,1,1,1,,1\n" * 40_000 + "1,0.5,007,NA,word,true\n")
    )
    assert table.row(0) == (1, 1.0, 1, 1, None, "1")
    assert table.row(-1) == (1, 0.5, 7, None, "word", "true")


def test_a_columns_notation_is_reported_and_settles_the_next_file(tmp_path):
    first = open_table(saved(tmp_path, 'id,day,x\n1,02/13/2024,"1.234,5"\n'))
    first.read()
    assert first.notation == {"day": "month first", "x": "decimal comma"}
    second = open_table(saved(tmp_path, "id,day,x\n1,02/03/2024,1.234\n"))
    second.notation.update(first.notation)
    assert second.read().row(0) == (1, date(2024, 2, 3), 1234)
