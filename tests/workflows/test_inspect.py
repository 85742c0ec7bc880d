import json

import networkx as nx
import pytest

import vicinal

NODES = {
    "id": range(7),
    "label": ["a", "a", "b", "b", None, None, None],
    "copy": [1, 1, 2, 2, None, None, None],
    "size": [1.0, 2.5, None, 4.0, 5.5, 6.0, 0.5],
    "same": [1] * 7,
}
EDGES = [(0, 1), (0, 1), (1, 0), (1, 2), (2, 3), (3, 3), (4, 5), (3, 9)]


def test_counts_columns_and_classes():
    found = json.loads(json.dumps(vicinal.inspect(NODES, EDGES, label="label")))
    counts = {
        "nodes": 8,
        "edges": 5,
        "known": 4,
        "edge_records": 8,
        "repeats": 1,
        "listed_both_ways": 1,
        "self_loops": 1,
        "added_nodes": 1,
        "isolated": 1,
        "components": 3,
        "largest_component": 5,
        "out_of_reach": 3,
        "max_degree": 2,
    }
    assert {name: found[name] for name in counts} == counts
    columns = {column["name"]: column for column in found["columns"]}
    assert (columns["size"]["left_out"], columns["size"]["empty"]) == (None, 2)
    assert "restates the label" in columns["copy"]["left_out"]
    same = vicinal.inspect(NODES, label="label")["columns"][
        1
    ]  # with edges, the added node leaves a gap in it
    assert (same["name"], same["features"]) == ("same", 0)
    assert "the same value" in same["left_out"]
    assert found["classes"] == [
        {"class": name, "known": 2, "agreement": pytest.approx(2 / 3)} for name in "ab"
    ]


def test_agreement_is_networkxs_assortativity():
    club = nx.karate_club_graph()
    agreement = vicinal.inspect(club, label="club")["agreement"]
    assert agreement["adjusted"] == pytest.approx(nx.attribute_assortativity_coefficient(club, "club"))
    assert (agreement["edges"], agreement["same_label"]) == (78, pytest.approx(67 / 78))


def test_edges_alone_can_be_inspected():
    found = vicinal.inspect(None, EDGES)
    assert (found["nodes"], found["classes"], found["agreement"], found["columns"]) == (7, [], None, [])
