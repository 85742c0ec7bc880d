import networkx as nx
import pandas as pd
import polars as pl
import pytest
from inputs import labels, saved

from vicinal import Graph, InputError
from vicinal.io.inference import nodes as node_reader

NODES = {"id": ["a", "b", "c"], "x": [0.5, 1.5, 2.5]}
EDGES = {"source": ["a", "b", "c"], "target": ["b", "c", "d"]}
GRAPHS = {
    "tables": lambda: (NODES, EDGES),
    "an edge list": lambda: (EDGES,),
    "an edge list with unusual names": lambda: ({"wer": EDGES["source"], "wem": EDGES["target"]},),
    "a whole graph": lambda: (nx.path_graph("abcd"),),
    "a ready graph": lambda: (Graph.from_tables(NODES, EDGES),),
}


def known(graph):
    return {id: label for id, label in zip(graph.ids, labels(graph), strict=True) if label is not None}


@pytest.mark.parametrize("name", GRAPHS)
@pytest.mark.parametrize("text", ["id,topic\nd,x\nb,y\nc,\n", "d x\nb y\n", "topic;who\nx;d\ny;b\nx;d\n"])
def test_labels_come_from_a_file_beside_any_graph(tmp_path, name, text):
    graph = Graph.from_tables(*GRAPHS[name](), labels=saved(tmp_path, text, "txt"))
    assert (known(graph), graph.n_nodes, graph.n_edges) == ({"d": "x", "b": "y"}, 4, 3)


@pytest.mark.parametrize("name", GRAPHS)
@pytest.mark.parametrize(
    "text", ["d\nb\n", "# seeds\ngene\n\nd\nb\nd\n", "Seeds\n\nid\nd\nb\n", "id,\nd,\nb,\n"]
)
def test_a_bare_list_is_the_known_positives(tmp_path, name, text):
    graph = Graph.from_tables(*GRAPHS[name](), labels=saved(tmp_path, text, "txt"))
    assert (known(graph), graph.classes.name, graph.n_nodes) == ({"d": True, "b": True}, "label", 4)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"a": 1, "c": 0}, {"a": 1, "c": 0}),
        (pd.Series({"a": 1, "c": 0}), {"a": 1, "c": 0}),
        ({"c"}, {"c": True}),
    ],
)
def test_labels_in_python_objects(given, expected):
    assert known(Graph.from_tables(NODES, EDGES, labels=given)) == expected


@pytest.mark.parametrize("text", ["id,tag\na,p\nb,q\na,q\n", "a p q\nb q\n"])
def test_several_labels_of_one_id_become_a_list(tmp_path, monkeypatch, text):
    seen = []

    def read_labels(column, *_):
        seen.append(column.to_list())
        return node_reader.no_labels(len(column)), []

    monkeypatch.setattr(node_reader, "read_labels", read_labels)
    Graph.from_tables(NODES, EDGES, labels=saved(tmp_path, text, "txt"))
    assert seen == [[["p", "q"], ["q"]]]


def test_ids_that_the_graph_lacks_are_named_and_a_column_of_old_labels_is_left_out():
    graph = Graph.from_tables(NODES | {"label": ["y", "y", "x"]}, EDGES, labels={"a": "x", "z": "y"})
    assert (known(graph), graph.attributes.columns) == ({"a": "x"}, ["x"])
    assert any("that the graph lacks: 'z'" in note for note in graph.notes)


def test_the_id_column_says_which_kind_of_node_is_labelled():
    given = pl.DataFrame({"shop_id": [1, 2], "label": ["x", "y"]})
    graph = Graph.from_tables({"id": [1, 2]}, {"user": [1, 2], "shop": [2, 1]}, labels=given, bipartite=True)
    assert known(graph) == {"shop:1": "x", "shop:2": "y"}


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        ({"p": "x", "q": "y"}, {}, "almost no id"),
        ({"id": ["a"], "topic": ["z"], "year": [2020]}, {}, "Name the one to predict"),
        ({"by": ["a", "b"], "on": ["b", "a"], "label": ["x", "y"]}, {"label": "label"}, "--label-id 'on'"),
    ],
)
def test_faults_are_named(given, options, message):
    with pytest.raises(InputError, match=message):
        Graph.from_tables(NODES, EDGES, labels=given, **options)


def test_a_total_is_no_node_and_a_trailing_separator_no_tag(tmp_path):
    totalled = saved(tmp_path, "id,y\na,1.5\nb,2.25\nc,4\nTotal,7.75\n", "csv")
    assert Graph.from_tables(EDGES, labels=totalled).ids.to_list() == ["a", "b", "c", "d"]
    flagged = saved(tmp_path, "id,p,q,\na,1,1,\nb,0,1,\nc,1.0E+00,0,\n", "csv")
    assert Graph.from_tables(EDGES, labels=flagged).labels.tolist() == [[1, 1], [0, 1], [1, 0], [-1, -1]]
