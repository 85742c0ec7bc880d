from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from inputs import from_text, labels

from vicinal import Graph, InputError
from vicinal.io.inference.labels import MAX_CLASSES
from vicinal.io.inference.labels import read_classes as labels_and_notes
from vicinal.objectives.registry import objective_for


def read_labels(*arguments):
    found, notes = labels_and_notes(*arguments)
    return SimpleNamespace(codes=found.values, classes=found.names, notes=tuple(notes))


def read(values, unlabelled=()):
    return read_labels(pl.Series("label", values), unlabelled)


def csv(values):
    return "id,label\n" + "".join(f"{number},{value}\n" for number, value in enumerate(values))


@pytest.mark.parametrize(
    "classes",
    [
        ["-1", "0"],
        ["FALSE", "TRUE"],
        ["false", "true"],
        ["0.0", "1.0"],
        ["007", "7"],
        ["2", "10"],
        ["no", "yes"],
        ["0.5", "1.5"],
        ["1.1", "1.10"],
    ],
)
def test_labels_come_back_in_the_users_spelling(tmp_path, classes):
    graph = from_text(tmp_path, csv([classes[1], "", classes[0], " "]), label="label")
    assert graph.classes.cast(pl.String).to_list() == classes
    assert graph.labels.tolist() == [1, -1, 0, -1]


@pytest.mark.parametrize(
    "column",
    [
        pl.Series([10, None, -1], dtype=pl.Int8),
        pl.Series([1.0, np.nan, 0.0], dtype=pl.Float32),
        pl.Series([True, None, False]),
        pl.Series(["10", "", "9"]),
        pl.Series(["b", None, "a"], dtype=pl.Categorical),
        pl.Series(["b", None, "a"], dtype=pl.Enum(["b", "unused", "a"])),
    ],
)
def test_typed_labels_keep_their_type(column):
    graph = Graph.from_tables({"id": [1, 2, 3], "label": column}, label="label")
    assert graph.classes.dtype == column.dtype
    assert labels(graph) == [column[0], None, column[2]]
    assert graph.labels.tolist() == [1, -1, 0]


@pytest.mark.parametrize(
    ("usual", "stray"),
    [
        ("fraud", "fraud "),
        ("fraud", "Fraud"),
        ("ok", "OK"),
        ("fraud", "fraud."),
        ("y", "Y"),
        ("1", "1.0"),
        ("a b", "a  b"),
    ],
)
def test_a_stray_spelling_joins_its_class(usual, stray):
    read_ = read([stray, *[usual] * 9, "zz"])
    assert read_.classes.to_list() == [usual, "zz"]
    assert read_.codes.tolist() == [0] * 10 + [1]
    assert repr(stray) in read_.notes[0]


@pytest.mark.parametrize(
    "counts",
    [{"AA": 810, "Aa": 180, "aa": 10}, {"AAA": 50, "Aaa": 1}, {"AaBb": 40, "aabb": 2}, {"A": 9, "a": 8}],
)
def test_classes_that_differ_in_case_on_purpose_stay_apart(counts):
    read_ = read([name for name, count in counts.items() for _ in range(count)])
    assert (read_.classes.to_list(), read_.notes) == (list(counts), ())


@pytest.mark.parametrize("word", ["NA", "?", "unknown", "N/A", "NULL", "nan", "Unknown"])
def test_a_word_for_no_label_is_asked_about(tmp_path, word):
    text = csv(["1", word, "0"])
    with pytest.raises(InputError, match=r'"no label".*--unlabelled'):
        from_text(tmp_path, text, label="label")
    assert labels(from_text(tmp_path, text, label="label", unlabelled=[word])) == [1, None, 0]
    assert labels(from_text(tmp_path, text, label="label", unlabelled=[""])) == ["1", word, "0"]


@pytest.mark.parametrize("word", ["NA", "-1", "-999", "unknown", "Pending", "not yet labelled", "(blank)"])
def test_beside_empty_cells_such_a_word_is_asked_about_too(word):
    with pytest.raises(InputError, match='Does that mean "no label"'):
        read(["1", "2", word, None])
    assert read(["1", "2", word, None], [word]).codes.tolist() == [0, 1, -1, -1]
    assert len(read(["1", "2", word, None], [""]).classes) == 3


@pytest.mark.parametrize("classes", [[-1, 1], [-2, -1, 0, 1, 2]])
def test_signed_classes_are_not_asked_about(classes):
    assert read([*classes, None]).classes.to_list() == classes


def test_many_numbered_classes_may_have_one_label_each():
    assert len(read([*range(42), *[None] * 900]).classes) == 42


def test_a_databases_null_is_an_empty_cell():
    assert read(["a", "\\N", "b"]).codes.tolist() == [0, -1, 1]


def test_common_spellings_of_one_number_are_codes_unless_every_class_has_them():
    assert len(read(["250", "250.0", "250.00", "401.9"] * 20).classes) == 4
    assert read(["0", "1", "0.0", "1.0"] * 20).classes.to_list() == ["0", "1"]


def test_classes_may_share_the_parts_around_a_comma():
    assert len(read(["Portland, OR", "Portland, ME", "Salem, OR", "Salem, ME"]).classes) == 4


def test_a_number_can_mean_no_label():
    assert read([-1.0, 0.0, 1.0], unlabelled=[-1]).codes.tolist() == [-1, 0, 1]


@pytest.mark.parametrize(
    "values",
    [
        ["a;b", "a", "c"],
        ["a|b", "b"],
        ["a, b", "a", "b"],
        ["['a', 'b']", "['c']"],
        [["a", "b"], ["a"]],
        ["1,2", "1", "2"],
        ["[1, 2]", "[1]", "[2]"],
    ],
)
def test_several_labels_in_a_cell_are_tags(values):
    found = Graph.from_tables({"id": range(len(values)), "y": values}, label="y").labelling
    assert (found.task, found.values[0].sum()) == ("tags", 2)


@pytest.mark.parametrize(
    "values",
    [["Food, drink", "Food", "Travel"], ["(0, 10]", "(10, 20]", "(20, 30]", "(30, 40]"], [["a"], ["b"]]],
)
def test_a_comma_or_a_list_may_hold_one_label(values):
    assert len(read(values).classes) == len(values)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([f"Title {n}" for n in range(40)], "names, not classes"),
        ([f"c{n}" for n in range(MAX_CLASSES + 1)] * 3, "limit is 1,000"),
    ],
)
def test_what_are_not_classes_is_refused(values, message):
    with pytest.raises(InputError, match=message):
        Graph.from_tables({"id": range(len(values)), "y": values}, label="y")


def test_one_class_alone_is_the_positives_unless_classes_are_asked_for(tmp_path):
    text = csv(["fraud", "", "fraud"])
    assert from_text(tmp_path, text, label="label").labelling.task == "positive"
    with pytest.raises(InputError, match=r"'fraud'.*positive"):
        objective_for(from_text(tmp_path, text, label="label", task="class").labelling)


@pytest.mark.parametrize("filler", ["-", ".", "TBD", "not labelled"])
def test_fillers_of_other_tools_raise_the_question_too(filler):
    with pytest.raises(InputError, match='Does that mean "no label"'):
        read(["a", "b", filler])


def test_a_minus_beside_a_plus_is_a_class():
    assert sorted(read(["+", "-", "-"]).classes) == ["+", "-"]
