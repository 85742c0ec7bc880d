import pandas as pd
import polars as pl
import pytest
from inputs import from_text, labels, links

from vicinal import Graph, InputError
from vicinal.io.inference.ids import match_ids


@pytest.mark.parametrize(
    "ids",
    [
        ["007", "7", "07"],
        ["1.0", "1", "1.00"],
        ["a", "A", "NA"],
        ["1e3", "1000", "+1000"],
        ["-0", "0", "#0"],
        ["12345678901234567890123", "12345678901234567890124", "5"],
        ["TRUE", "true", "null"],
    ],
)
def test_ids_stay_distinct_and_keep_their_spelling(tmp_path, ids):
    a, b, c = ids
    graph = from_text(tmp_path, f"id,x\n{a},1\n{b},2\n{c},3\n", f"source,target\n{a},{c}\n{c},{b}\n")
    assert graph.ids.to_list() == ids
    assert links(graph) == {(a, c): 1, (b, c): 1}


def test_integer_ids_may_have_gaps_and_nineteen_digits(tmp_path):
    big = 2**62
    graph = from_text(tmp_path, f"id\n{big + 1}\n-4\n{big}\n", f"source,target\n-4,{big}\n")
    assert graph.ids.to_list() == [big + 1, -4, big]
    assert links(graph) == {(-4, big): 1}


def test_a_padded_id_far_down_the_file_keeps_all_ids_as_text(tmp_path):
    graph = from_text(tmp_path, "id\n" + "\n".join(map(str, range(250_000))) + "\n007\n")
    assert graph.ids.gather([7, -1]).to_list() == ["7", "007"]


@pytest.mark.parametrize(
    ("ids", "ends"),
    [
        (pl.Series([7, 8], dtype=pl.Int16), ["7", "8"]),
        (pl.Series([7, 8], dtype=pl.UInt64), [7.0, 8.0]),
        (pl.Series(["7", "8"]), [7, 8]),
        (pl.Series(["7", "8"], dtype=pl.Categorical), [7.0, 8.0]),
        (pl.Series([7.0, 8.0]), ["7.0", " 8"]),
        (pl.Series(["007", "008"]), [7, 8]),
        (pl.Series(["Zo\u00eb", "b"]), ["Zoe\u0308", "b"]),
        (pl.Series(["ab-1", "ab-2"]), ["AB-1", "AB-2"]),
    ],
)
def test_ids_typed_differently_are_matched_and_keep_their_type(ids, ends):
    graph = Graph.from_tables({"id": ids}, {"source": ends[:1], "target": ends[1:]})
    assert graph.ids.equals(ids, check_dtypes=True)
    assert links(graph) == {tuple(ids): 1}


def test_an_id_that_could_be_either_of_two_is_refused():
    with pytest.raises(InputError, match="'7' could be '007' or '07'"):
        Graph.from_tables({"id": ["007", "07", "8"]}, {"source": [7], "target": [8]})


def test_a_spelling_that_the_edges_use_beside_the_nodes_own_is_another_node():
    assert match_ids(pl.Series(["7", "007", "7.0", "a"]), pl.Series(["7", "A"])).tolist() == [0, -1, 0, 1]


def test_nodes_seen_only_in_edges_follow_in_order(tmp_path):
    graph = from_text(tmp_path, "id,label,x\n5,a,1.5\n1,b,2\n", "source,target\n5,100\n20,1\n", label="label")
    assert graph.ids.to_list() == [5, 1, 20, 100]
    assert labels(graph) == ["a", "b", None, None]
    assert graph.attributes["x"].to_list() == [1.5, 2, None, None]
    assert graph.counts["added_nodes"] == 2
    assert "Added 2 nodes" in graph.notes[0]


@pytest.mark.parametrize(("stranger", "ids"), [(3, [1, 2, 3]), (999, [1, 2, 999]), ("x", ["1", "2", "x"])])
def test_ids_widen_only_as_far_as_added_nodes_need(stranger, ids):
    nodes = pl.DataFrame({"id": pl.Series([1, 2], dtype=pl.Int8)})
    assert Graph.from_tables(nodes, {"source": [1], "target": [stranger]}).ids.to_list() == ids


def test_tables_that_share_almost_no_id_show_some_of_each():
    edges = {"source": [f"u{n}" for n in range(50)], "target": ["0"] * 50}
    with pytest.raises(InputError, match=r"almost no id.*0, 1, 2.*'u0', 'u1'"):
        Graph.from_tables({"id": range(50)}, edges)


def test_ids_that_floats_have_rounded_are_refused():
    with pytest.raises(InputError, match="floating-point"):
        Graph.from_tables({"id": [2.0**60, 2.0**61]})


def test_bipartite_ends_are_kept_apart(tmp_path):
    edges = "user,merchant\n1,1\n2,1\n2,2\n"
    users = from_text(tmp_path, "id,x\n1,5\n2,6\n", edges, bipartite=True)
    assert links(users) == {("1", "merchant:1"): 1, ("2", "merchant:1"): 1, ("2", "merchant:2"): 1}
    merchants = from_text(tmp_path, "merchant_id,x\n1,5\n2,6\n", edges, bipartite=True)
    assert links(merchants) == {("1", "user:1"): 1, ("1", "user:2"): 1, ("2", "user:2"): 1}


def test_a_bipartite_node_table_describes_the_end_whose_ids_it_has():
    graph = Graph.from_tables({"id": [1, 2]}, {"user": [1, 2, 3, 4], "shop": [1, 1, 2, 2]}, bipartite=True)
    assert graph.ids.to_list() == ["1", "2", "user:1", "user:2", "user:3", "user:4"]


def test_a_bipartite_node_table_may_list_both_kinds(tmp_path):
    same = from_text(tmp_path, "id,kind\n1,user\n1,Shop\n", "user,shop\n1,1\n", bipartite=True)
    assert links(same) == {("1", "shop:1"): 1}
    apart = from_text(tmp_path, "id,x\nu1,1\ns1,2\n", "user,shop\nu1,s1\n", bipartite=True)
    assert links(apart) == {("u1", "s1"): 1}


@pytest.mark.parametrize(
    "nodes",
    [
        pd.DataFrame({"x": [9, 8]}, index=pd.Index(["a", "b"], name="who")),
        pd.DataFrame({"x": [9, 8]}, index=["a", "b"]),
        pd.DataFrame({"who": ["a", "b"], "x": [9, 8]}, index=[4, 2]),
    ],
)
def test_a_pandas_index_is_the_ids_unless_it_is_left_over(nodes):
    graph = Graph.from_tables(nodes, [("a", "b")])
    assert links(graph) == {("a", "b"): 1}
    assert graph.attributes.columns == ["x"]


def test_row_numbers_are_ids_only_if_the_edges_count_from_zero():
    nodes = {"x": [0.5, 0.1, 0.3]}
    assert links(Graph.from_tables(nodes, [(0, 2)])) == {(0, 2): 1}
    with pytest.raises(InputError, match="no column of ids"):
        Graph.from_tables(nodes, [(1, 2)])


def test_an_added_node_that_each_column_types_its_own_way_is_added_once(tmp_path):
    graph = from_text(tmp_path, "id\n1\n3\n", "source,target\n3,4.0\n4,1.0\n")
    assert links(graph) == {(1, 4): 1, (3, 4): 1}


def test_missing_ends_do_not_become_a_hub(tmp_path):
    with pytest.raises(InputError, match="edges to 'NA'"):
        from_text(tmp_path, "id\n1\n2\n", "source,target\n1,NA\n2,NA\n")


@pytest.mark.parametrize(
    "nodes",
    [
        ",account,x\n0,3,5\n1,1,5\n2,2,6\n",
        "index,x,account\n0,5,3\n1,5,1\n2,6,2\n",
        "x,account\n5,3\n5,1\n6,2\n",
    ],
)
def test_row_numbers_give_way_to_the_column_that_the_edges_refer_to(tmp_path, nodes):
    graph = from_text(tmp_path, nodes, "source,target\n3,1\n1,2\n")
    assert (graph.ids.name, links(graph)) == ("account", {(3, 1): 1, (1, 2): 1})
    assert graph.attributes.columns == ["x"]


def test_row_numbers_stay_the_ids_if_no_column_fits_the_edges(tmp_path):
    graph = from_text(tmp_path, ",income\n0,300\n1,1\n2,200\n", "source,target\n0,1\n1,2\n")
    assert (graph.ids.to_list(), graph.attributes.columns) == ([0, 1, 2], ["income"])


def test_row_numbers_and_a_column_that_fit_alike_are_refused(tmp_path):
    nodes, edges = '"","account"\n"1",3\n"2",1\n"3",2\n', "source,target\n3,1\n1,2\n"
    with pytest.raises(InputError, match="both its row numbers and the column 'account'"):
        from_text(tmp_path, nodes, edges)
    assert from_text(tmp_path, nodes, edges, id="column_1").ids.to_list() == [1, 2, 3]


def test_the_end_that_a_bipartite_node_table_describes_is_recorded_and_can_be_named():
    nodes, edges = {"id": [1, 2]}, {"shop": [1, 2], "user": [2, 2]}
    assert Graph.from_tables(nodes, edges, bipartite=True).schema.bipartite == "source"
    assert Graph.from_tables(nodes, edges, bipartite="target").ids.to_list() == ["1", "2", "shop:1", "shop:2"]
