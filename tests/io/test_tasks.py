"""The task is taken from the labels."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from inputs import saved

from vicinal import Graph, InputError

TAGS = [["a", "b"], ["b"], ["c", "a"], None, ["a"], ["b", "c"], ["c"], ["a", "b", "c"]]
FLAGS = np.array([[tag in (tags or ()) for tag in "abc"] for tags in TAGS], int)
RING = np.column_stack([np.arange(600), np.roll(np.arange(600), 1)])


def read(values, edges=None, **options):
    return Graph.from_tables(
        pl.DataFrame({"id": range(len(values)), "y": values}, strict=False), edges, label="y", **options
    )


def tags_of(graph):
    assert graph.labelling.task == "tags"
    return [None if row[0] < 0 else graph.classes.filter(row > 0).to_list() for row in graph.labels]


@pytest.mark.parametrize(
    "spell",
    [
        list,
        ";".join,
        " | ".join,
        ",".join,
        ", ".join,
        " ".join,
        str,
        lambda tags: str(tags).replace("'", '"'),
    ],
)
def test_tags_however_they_are_joined(spell):
    assert tags_of(read([tags and spell(tags) for tags in TAGS])) == [tags and sorted(tags) for tags in TAGS]


def test_tags_from_rows_and_from_indicators(tmp_path):
    expected, edges = [tags and sorted(tags) for tags in TAGS], RING[1:8]
    rows = "".join(f"{node},{tag}\n" for node, tags in enumerate(TAGS) for tag in tags or ())
    wide = pl.DataFrame(FLAGS, list("abc")).with_row_index("id")
    for graph in (
        Graph.from_tables({"id": range(8)}, edges, labels=saved(tmp_path, "id,tag\n" + rows)),
        Graph.from_tables({"id": range(8)}, edges, labels=wide),
        Graph.from_tables(wide, edges, label="a,b,c"),
        Graph.from_arrays(edges, labels=pd.DataFrame(FLAGS, columns=list("abc"))),
    ):
        assert tags_of(graph) == expected
        assert not graph.attributes.width
    for graph in (Graph.from_arrays(edges, labels=FLAGS), read(FLAGS.tolist())):
        assert tags_of(graph) == [tags and ["abc".index(tag) for tag in tags] for tags in expected]


def test_a_ragged_file_of_labels_holds_tags(tmp_path):
    labels = saved(tmp_path, "0 0 2\n1 1\n2 0\n3 1 2\n", "txt")
    assert tags_of(Graph.from_tables({"id": range(5)}, RING[1:5], labels=labels)) == [
        [0, 2],
        [1],
        [0],
        [1, 2],
        None,
    ]


def test_an_empty_list_is_a_node_with_no_tag_only_beside_empty_cells():
    assert tags_of(read([["a", "b"], [], None, ["a"]])) == [["a", "b"], [], None, ["a"]]
    assert tags_of(read([["a", "b"], [], ["a"]])) == [["a", "b"], None, ["a"]]


@pytest.mark.parametrize(
    "classes",
    [
        ["very good", "good", "bad", "very bad"],
        ["high risk", "low risk", "no risk"],
        ["Portland, OR", "Portland, ME", "Salem, OR", "Salem, MA"],
        ["Machine Learning", "Theory", "Rule Learning", "Neural Networks"],
        ["(0, 5]", "(5, 10]", "(10, 20]"],
    ],
)
def test_names_of_several_words_stay_classes(classes):
    assert sorted(read(classes * 3).classes) == sorted(classes)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ([0.13, 2.5, 3.75, None], [0.13, 2.5, 3.75, np.nan]),
        ([f"{n / 8:.3f}".replace(".", ",") for n in range(8)], np.arange(8) / 8),
        (list(range(0, 900, 7)), range(0, 900, 7)),
        (["$1,200.50", "NA", "$3.25", "$0.75", "$8.10"], [1200.5, np.nan, 3.25, 0.75, 8.1]),
    ],
)
def test_measurements_are_numbers(cells, values):
    graph = read(cells)
    assert graph.labelling.task == graph.schema.task == "number"
    np.testing.assert_array_equal(graph.labels, values)


def test_a_word_or_a_filler_among_numbers_is_asked_about():
    with pytest.raises(InputError, match="must hold numbers, and has 'high'"):
        read(["1.5", "high", "2.5"], task="number")
    with pytest.raises(InputError, match="--unlabelled '-999'"):
        read([1.5, -999, 2.25, 7.125, -999, 0.3])
    assert read([1.5, -999, 2.25, 7.125, -999, 0.3], unlabelled=[-999]).known.tolist() == [0, 2, 3, 5]


def test_whole_numbers_are_classes_unless_their_order_shows():
    rng = np.random.default_rng(0)
    percent = np.clip(50 + 45 * np.sin(np.arange(600) / 20) + rng.normal(0, 4, 600), 0, 100).astype(int)
    shown = [int(value) if rng.random() < 0.5 else None for value in percent]
    assert read(shown, RING).labelling.task == "number"
    by_column = pl.DataFrame({"id": range(600), "y": shown, "x": percent + rng.normal(0, 20, 600)})
    assert Graph.from_tables(by_column, label="y").labelling.task == "number"
    assert read(shown, RING, task="class").labelling.task == "class"

    departments = rng.permutation(30)[np.arange(600) // 20]  # neighbours agree, but the codes have no order
    assert read(departments.tolist(), RING).labelling.task == "class"
    one_each = read(
        [node // 14 if node % 14 == 0 and node < 588 else None for node in rng.permutation(600)], RING
    )
    assert (one_each.labelling.task, one_each.n_classes) == ("class", 42)
    assert read((percent // 26).tolist(), RING).labelling.task == "class"  # a few grades


def test_one_class_or_a_list_of_ids_is_the_positives(tmp_path):
    for graph in (
        read(["fraud", None, None, "fraud"]),
        read([1, 0, None, 1], task="positive"),
        Graph.from_tables(
            {"id": list("wxyz")}, [("w", "x"), ("y", "z")], labels=saved(tmp_path, "w\nz\n", "txt")
        ),
    ):
        assert (graph.labelling.task, graph.labels.tolist()) == ("positive", [1, -1, -1, 1])
    with pytest.raises(InputError, match="takes one class"):
        read(["a", "b", None], task="positive")


def test_a_labels_file_may_hold_one_node_of_each_of_many_classes():
    edges = pl.DataFrame({"source": range(199), "target": range(1, 200)})
    labels = pl.DataFrame({"id": range(42), "label": [f"d{number}" for number in range(42)]})
    graph = Graph.from_tables(edges, labels=labels)
    assert (graph.labelling.task, graph.n_nodes, len(graph.classes)) == ("class", 200, 42)
