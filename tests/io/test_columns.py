"""A column's type follows most of its cells."""

import re
from datetime import date, datetime

import polars as pl
import pytest
from inputs import saved

import vicinal
from vicinal import Graph, InputError
from vicinal.io.formats.opening import open_table


def written(folder, cells, name="x", separator=","):
    rows = "".join(f'n{number}{separator}"{cell}"\n' for number, cell in enumerate(cells))
    return saved(folder, f"id{separator}{name}\n{rows}")


def read(folder, cells, name="x", separator=","):
    graph = Graph.from_tables(written(folder, cells, name, separator))
    return graph.attributes[name].to_list(), graph.notes


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$678.23", "$1,643.20", "tbc"], [678.23, 1643.2, None]),
        (["3", "5", "3", "five"], [3, 5, 3, None]),
        (["12,5 %", "7 %", "see note"], [0.125, 0.07, None]),
        (["true", "FALSE", "maybe"], [True, False, None]),
        (["2021-03-26", "2020-11-06", "0000-00-00"], [date(2021, 3, 26), date(2020, 11, 6), None]),
        (["26/03/2021", "06/11/2020", "31/02/2020"], [date(2021, 3, 26), date(2020, 11, 6), None]),
        (["08:21:58", "1:00 PM", "noon"], [30118, 46800, None]),
        (["[1.5, 2]", "[3, 4]", "error"], [[1.5, 2], [3, 4], None]),
        (["1.5;2"] * 12 + ["1.5;2;3"], [[1.5, 2]] * 12 + [None]),
        (["['a']", "['a', 'b']", "see above"], [["a"], ["a", "b"], None]),
    ],
)
@pytest.mark.parametrize("step", [1, -1], ids=["last", "first"])
def test_an_odd_cell_is_a_gap_and_is_named(tmp_path, cells, values, step):
    found, notes = read(tmp_path, cells[::step])
    assert found == values[::step]
    assert len(notes) == 1
    assert repr(cells[-1]) in notes[0]


def test_words_in_a_fifth_of_the_cells_are_gaps_too(tmp_path):
    cells = ["on request" if number % 5 == 0 else str(number) for number in range(100)]
    found, notes = read(tmp_path, cells)
    assert found == [number if number % 5 else None for number in range(100)]
    assert "20 other cells" in notes[0]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["5", "120", "3400", "12345678901234567"], [5, 120, 3400, 12345678901234567.0]),
        ([*map(str, range(5, 25)), "007"], [*range(5, 25), 7]),
        (["np.float64(0.5)", "np.int64(2)", "tensor(0.25)", "Decimal('1.5')"], [0.5, 2, 0.25, 1.5]),
        (["USD 5", "7.50 EUR", "R$ 3", "($2)", "12,34,567"], [5, 7.5, 3, -2, 1234567]),
        (["00:00:30.5", "12:00 am", "23:59"], [30.5, 0, 86340]),
        (["36:00:00", "0:01:00", "1 days 00:00:01"], [129600, 60, 86401]),
        (["Wed Jan 31 10:00:00 PST 2024"], [datetime(2024, 1, 31, 10)]),
        (["Friday, March 1st, 2024", "2 Sept 2023"], [date(2024, 3, 1), date(2023, 9, 2)]),
        (["2024-01-31", "31-Jan-24", "31.01.24", "2024/1/31"], [date(2024, 1, 31)] * 4),
        (
            ["Wed Oct 10 20:19:24 +0000 2018", "Wed, 10 Oct 2018 22:19:24 +0200", "10/10/2018 8:19:24 PM"],
            [datetime(2018, 10, 10, 20, 19, 24)] * 3,
        ),
    ],
)
def test_other_spellings(tmp_path, cells, values):
    assert read(tmp_path, cells) == (values, ())


@pytest.mark.parametrize(
    "layout",
    [
        "{}, {}",
        "{},{}",
        "{};{}",
        "{} {}",
        "{}|{}",
        "({}, {})",
        "{{{},{}}}",
        "c({}, {})",
        "[[{} {}]]",
        "tensor([{}, {}])",
        "tensor([{},\n {}], device='cuda:0', grad_fn=<AddBackward0>)",
        "array([{}, {}], dtype=float32)",
        "tf.Tensor([{} {}], shape=(2,), dtype=float32)",
        "[np.float32({}), np.float32({})]",
    ],
)
def test_vectors_however_they_are_joined(tmp_path, layout):
    vectors = [[1.25, -3e-05], [0.5, 2.0]]
    assert read(tmp_path, [*(layout.format(*one) for one in vectors), ""]) == ([*vectors, None], ())


@pytest.mark.parametrize(
    ("name", "cells", "values"),
    [
        ("x", ["0,5;1,25", "2;3,5"], [[0.5, 1.25], [2, 3.5]]),
        ("x", ["1,0,1", "0,0,1"], [[1, 0, 1], [0, 0, 1]]),
        ("x", ["1 0 1", "0 0 1"], [[1, 0, 1], [0, 0, 1]]),
        ("x:float[]", ["1.5;2", "3"], [[1.5, 2], [3]]),
        ("x:Int[]", ["1", "2"], [[1], [2]]),
        ("x:string[]", [r"a b;c\;d", "7"], [["a b", "c;d"], ["7"]]),
    ],
)
def test_other_lists(tmp_path, name, cells, values):
    assert read(tmp_path, cells, name) == (values, ())


def test_an_array_that_was_printed_short_gets_a_warning(tmp_path):
    values, notes = read(tmp_path, ["[0.1 0.2 ... 0.9]", "[0.3 0.4 ... 0.5]"])
    assert values == [[0.1, 0.2, 0.9], [0.3, 0.4, 0.5]]
    assert "'...'" in notes[0]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", ["0", "1", "2", "3+"] * 5),
        ("x", [*map(str, range(94100, 94130)), "02139"]),
        ("x", ["020 7946 0958", "020 7946 0959"]),
        ("x", ["12 Main St", "7 High St", "221 Baker St"]),
        ("x", ["12 7 300", "5 9"]),
        ("x", ["(none given)", "(see above)"]),
        ("x", ["10:30-11:30", "9:00-10:00"]),
        ("x", ["24-01-31", "24-02-15"]),
        ("x", ["1.2.10", "1.12.11"]),
        ("zip", ["94110", "10115", "SW1A 1AA"]),
        ("phone", ["415 555 1100", "415 555 1101"]),
        ("home_phone", ["4155550100", "4155550101"]),
        ("billing_zip", ["94110", "2139"]),
        ("shopId", ["1", "25"]),
    ],
)
def test_codes_and_categories_stay_text(tmp_path, name, cells):
    assert read(tmp_path, cells, name) == (cells, ())


@pytest.mark.parametrize("name", ["minutes_phone", "has_phone", "logins_per_id", "stores_in_zip"])
def test_a_misleading_name_does_not_make_a_code(tmp_path, name):
    assert read(tmp_path, ["67822", "5", "310"], name) == ([67822, 5, 310], ())


def test_a_dot_before_three_digits(tmp_path):
    assert read(tmp_path, ["864", "63.510", "27.307"], separator=";")[0] == [864, 63510, 27307]
    assert read(tmp_path, ["864", "0.510", "27.307"], separator=";")[0] == [864, 0.51, 27.307]
    assert read(tmp_path, ["864", "1.063.510", "27.307"])[0] == [864, 1063510, 27307]
    assert read(tmp_path, ["864", "27.307"])[0] == [864, 27.307]
    with pytest.raises(InputError, match=r"""'27.307' may have .* notation."x" = "decimal comma\""""):
        read(tmp_path, ["864", "27.307"], separator=";")


def test_one_column_shows_the_order_of_anothers_dates(tmp_path):
    table = open_table(saved(tmp_path, "id,a,b\n1,03/04/2024,04/25/2024\n"))
    assert table.read().row(0) == (1, date(2024, 3, 4), date(2024, 4, 25))


def test_dates_in_both_orders_are_asked_about(tmp_path):
    with pytest.raises(InputError, match="'01/02/2024' may have the day or the month first"):
        read(tmp_path, ["01/02/2024", *["13/02/2024"] * 3, *["02/13/2024"] * 2])


@pytest.mark.parametrize(
    ("name", "notation", "cells", "values"),
    [
        ("x", "text", ["1", "2", "3+"], ["1", "2", "3+"]),
        ("x", "decimal point", ["tbc", "tbc", "$5"], [None, None, 5]),
        ("shop_id", "decimal point", ["1", "2"], [1, 2]),
        ("x", "day first", ["02/03/2024", "02/13/2024"], [date(2024, 2, 3), date(2024, 2, 13)]),
    ],
)
def test_a_stated_notation_holds_unless_the_cells_rule_it_out(tmp_path, name, notation, cells, values):
    table = open_table(written(tmp_path, cells, name))
    table.notation[name] = notation
    assert Graph.from_tables(table).attributes[name].to_list() == values


def test_infinities_and_raw_bytes_are_in_the_warnings():
    nodes = pl.DataFrame({"id": [1, 2], "x": [1.0, float("inf")], "blob": [b"a", b"b"]})
    assert Graph.from_tables(nodes).notes == (
        "The column 'blob' was left out: it holds raw bytes or objects.",
        "In the column 'x', 1 infinite value became empty.",
    )


def test_columns_that_give_no_features_are_in_the_warnings():
    nodes = {"id": range(40), "label": ["a", "b", None, None] * 10, "x": range(40), "same": [1] * 40}
    note = "Not learnt from: 'same' (it has the same value in every row)."
    assert note in vicinal.inspect(nodes, label="label")["warnings"]
    assert note in vicinal.predict(nodes, label="label", model="lr").summary["warnings"]


def test_a_column_that_was_text_in_training_stays_text(tmp_path):
    rows = [f"{id},{'b' if id % 4 == 3 else 'a'},{['0', '1', '2', '3+'][id % 4]}\n" for id in range(40)]
    trained = vicinal.predict(
        saved(tmp_path, "id,label,kids\n" + "".join(rows) + "40,,0\n"), label="label", model="lr"
    )
    applied = vicinal.apply(trained, saved(tmp_path, "id,kids\n1,0\n2,1\n3,3+\n"))
    assert applied.graph.attributes["kids"].to_list() == ["0", "1", "3+"]
    assert applied.predictions["label"].to_list() == ["a", "a", "b"]


def test_the_advice_on_a_doubtful_column_works_when_pasted(tmp_path):
    path = written(tmp_path, ["864", "27.307"], "Größe (m)", ";")
    with pytest.raises(InputError) as question:
        Graph.from_tables(path)
    lines = re.findall(r'notation\.".*?" = ".*?"', str(question.value))
    graphs = [Graph.from_tables(path, schema=saved(tmp_path, line, "toml")) for line in lines]
    assert [graph.attributes.item(1, 0) for graph in graphs] == [27.307, 27307]
