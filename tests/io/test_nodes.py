from datetime import date, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from inputs import assert_same, from_text, labels, saved

from vicinal import Graph, InputError
from vicinal.io.loading import load_graph

NODES = {
    "id": ["a", "b", "c"],
    "label": ["x", None, "y"],
    "size": [1.5, None, 3.0],
    "tags": [["p"], [], None],
}
EDGES = {"source": ["a", "b"], "target": ["b", "c"], "weight": [2, 3]}


@pytest.mark.parametrize(
    "convert", [pd.DataFrame, pa.table, pl.LazyFrame, lambda data: pl.DataFrame(data).to_dicts()]
)
def test_every_kind_of_frame_gives_the_same_graph(convert):
    expected = Graph.from_tables(pl.DataFrame(NODES), pl.DataFrame(EDGES), label="label")
    assert_same(Graph.from_tables(convert(NODES), convert(EDGES), label="label"), expected)


def test_pandas_columns_of_objects():
    nodes = pd.DataFrame(
        {
            "id": [1, "b"],
            "label": pd.array([1, None], dtype="Int64"),
            "vector": [np.array([1.0, 2.0]), None],
            "kind": pd.Categorical(["p", None]),
            3: pd.to_datetime(["2024-01-02", None]),
        }
    )
    graph = Graph.from_tables(nodes, label="label")
    assert (graph.ids.to_list(), labels(graph)) == (["1", "b"], [1, None])
    assert graph.attributes.row(0)[:2] == ([1, 2], "p")
    assert graph.attributes.row(1) == (None, None, None)
    assert graph.attributes["3"].dtype == pl.Datetime


def test_attributes_come_in_the_encoders_types():
    nodes = {
        "id": [1, 2],
        "price": [Decimal("1.50"), None],
        "wait": [timedelta(minutes=1), None],
        "at": [time(0, 2), None],
        "ratio": [0.5, float("inf")],
        "zip": ["94110", " "],
        "place": [{"x": 1}, {"x": None}],
        "photo": [b"1", b"2"],
    }
    graph = Graph.from_tables(nodes)
    assert graph.attributes.rows() == [(1.5, 60, 120, 0.5, "94110", 1), (None,) * 6]
    assert list(graph.left_out) == ["photo"]


def test_identical_rows_merge_and_others_are_refused(tmp_path):
    graph = from_text(tmp_path, "id,label,x\n1,a,5\n2,,6\n1,a,5\n2,,6\n", label="label")
    assert (graph.ids.to_list(), labels(graph)) == ([1, 2], ["a", None])
    with pytest.raises(InputError, match=r"the id '2' is on several rows that differ in 'x'"):
        from_text(tmp_path, "id,x\n1,5\n2,6\n2,7\n")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("id,topic\n1,a\n", {"label": "topik"}, "no column 'topik'.*Did you mean 'topic'"),
        ("id,x\n1,a\n\n,b\n", {}, "row 4 has no id"),
        ("id,x\n", {}, "has no rows"),
        ("\n\n", {}, "is empty"),
        ("id,x,x\n1,2,3\n", {}, "two columns named 'x'"),
        ("id,x\n1,a\n", {"ignore": "y"}, "no column 'y' to ignore"),
        ("id,x\n1,a\n", {"label": "id", "id": "id"}, "cannot also be the id"),
        ("id,x\n1,a\n", {"weight": "x"}, "Pass the edge table"),
        ("id,x\n1,a\n", {"set_aside": ["split"]}, "no column 'split'"),
        ("source,target\n1,2\n", {"label": "label"}, "has only edges"),
    ],
)
def test_faults_are_named(tmp_path, text, options, message):
    with pytest.raises(InputError, match=message):
        from_text(tmp_path, text, **options)


def test_a_missing_file_a_folder_and_swapped_tables(tmp_path):
    nodes, edges = saved(tmp_path, "id,x\n1,2\n"), saved(tmp_path, "source,target\n1,1\n")
    with pytest.raises(InputError, match="no such file"):
        load_graph(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="is a folder"):
        load_graph(tmp_path, edges)
    with pytest.raises(InputError, match="Pass the nodes first"):
        load_graph(edges, nodes, label="x")


def test_ignored_and_set_aside_columns_are_not_attributes(tmp_path):
    text = "Unnamed: 0,id,Day,note,x\n0,5,2024-01-31,hello,1\n1,6,2024-02-01,there,1\n"
    graph = from_text(tmp_path, text, "source,target\n5,7\n", ignore=["NOTE"], set_aside=["day"])
    assert graph.attributes.columns == ["x"]
    assert graph.set_aside["day"].to_list() == [date(2024, 1, 31), date(2024, 2, 1), None]
    assert set(graph.left_out) == {"note", "Unnamed: 0"}


def test_a_ready_graph_passes_through_and_can_still_set_columns_aside():
    graph = Graph.from_tables(NODES, EDGES, label="label")
    assert load_graph(graph, label="label") is graph
    adjusted = load_graph(graph, set_aside=["size"], ignore=["tags"])
    assert (adjusted.attributes.columns, adjusted.set_aside.columns) == ([], ["size"])


def test_the_recorded_reading_reads_the_files_alike(tmp_path):
    paths = saved(tmp_path, "Who,Class,n\na,?,1\nb,x,2\n"), saved(tmp_path, "p,q,Weight,t\na,b,2,k\n")
    graph = load_graph(*paths, label="class", unlabelled="?", edge_type="T", directed=True, ignore="n")
    assert (graph.schema.label, graph.schema.id, graph.schema.weight) == (
        "Class",
        "Who",
        "Weight",
    )
    assert_same(
        load_graph(*paths, **{key: value for key, value in vars(graph.schema).items() if key != "task"}),
        graph,
    )


def test_a_row_of_totals_is_no_node(tmp_path):
    assert from_text(tmp_path, "id,x\n1,5\n2,6\nTotal,11\n").ids.to_list() == [1, 2]
    assert from_text(tmp_path, "id,x\nShell,5\nBP,6\nTotal,7\n").n_nodes == 3


def test_one_slip_does_not_turn_measurements_into_text(tmp_path):
    graph = from_text(tmp_path, "id,x\n" + "".join(f"{n},{n}.5\n" for n in range(20)) + "20,about 3\n")
    assert graph.attributes["x"].tail(2).to_list() == [19.5, None]
    assert "'about 3'" in graph.notes[0]


def test_whole_numbers_named_like_codes_are_categories():
    nodes = {"id": [1, 2], "zip": [94110.0, np.nan], "shopId": [3, 4], "paid": [5, 6], "mean_id": [0.5, 1.0]}
    assert Graph.from_tables(nodes).attributes.rows() == [("94110", "3", 5, 0.5), (None, "4", 6, 1.0)]


def test_blank_rows_count_where_row_numbers_are_the_ids(tmp_path):
    graph = from_text(tmp_path, "x,label\n0.5,a\n,\n0.1,b\n\n", "source,target\n0,2\n", label="label")
    assert labels(graph) == ["a", None, "b"]


def test_a_ready_graph_cannot_be_given_a_direction():
    with pytest.raises(InputError, match="direction already"):
        load_graph(Graph.from_tables(NODES, EDGES), directed=True)
