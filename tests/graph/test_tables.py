import csv
import pickle

import polars as pl
import pytest
from inputs import from_text

from vicinal import Graph


def test_each_kind_of_node_has_a_table_under_its_own_ids():
    edges = {"user": [2, 1, 3], "shop": [10, 2, 2]}
    graph = Graph.from_tables({"user_id": [2, 1], "age": [30, 40]}, edges, bipartite=True)
    users, shops = graph.node_tables
    assert (users.kind, users.ids.to_list(), users.columns["age"].to_list()) == (
        "user",
        [2, 1, 3],
        [30, 40, None],
    )
    assert (shops.kind, shops.ids.to_list()) == ("shop", [2, 10])
    assert graph.ids[shops.nodes].to_list() == ["shop:2", "shop:10"]
    assert graph.ids[graph.edge_records[0].targets].to_list() == ["shop:10", "shop:2", "shop:2"]


def test_edge_records_keep_their_columns_unmerged_through_pickling(tmp_path):
    graph = from_text(tmp_path, "id\n1\n2\n", "source,target,amount\n1,2,5\n\n1,2,7\n2,2,9\n")
    (records,) = pickle.loads(pickle.dumps(graph)).edge_records
    assert (records.sources.tolist(), records.targets.tolist()) == ([0, 0, 1], [1, 1, 1])
    assert records.read_columns()["amount"].to_list() == [5, 7, 9]


@pytest.mark.parametrize("unused", [pl.Series([len], dtype=pl.Object), ["01/02/2024"]])
def test_an_unused_edge_column_stops_nothing(unused):
    graph = Graph.from_tables(None, pl.DataFrame({"source": [1], "target": [2], "other": unused}))
    assert pickle.loads(pickle.dumps(graph)).n_edges == 1


def test_a_long_cell_is_read_and_the_csv_modules_limit_is_left_alone(tmp_path):
    limit = csv.field_size_limit()
    assert len(from_text(tmp_path, f"id,text\n1,{'a' * 200_000}\n").attributes["text"][0]) == 200_000
    assert csv.field_size_limit() == limit
