import numpy as np
import pytest
from inputs import assert_same, from_text, links, saved

from vicinal import Graph, InputError

NODES = "id,x\na,1\nb,2\nc,3\n"


def read(folder, edges, **options):
    return from_text(folder, NODES, edges, **options)


def test_an_edge_listed_each_way_is_one_edge(tmp_path):
    once = read(tmp_path, "source,target,weight\na,b,2.5\nb,c,1\n")
    assert_same(read(tmp_path, "source,target,weight\na,b,2.5\nb,c,1\nb,a,2.5\n"), once)
    assert links(read(tmp_path, "source,target\na,b\nb,a\nb,c\n")) == {("a", "b"): 1, ("b", "c"): 1}


def test_repeats_add_up(tmp_path):
    counted = read(tmp_path, "source,target\n" + "a,b\n" * 300 + "b,a\n" * 200)
    assert (links(counted), counted.degrees.tolist()) == ({("a", "b"): 500}, [1, 1, 0])
    summed = read(tmp_path, "source,target,amount\na,b,1.5\na,b,2\nb,a,4\n", weight="amount")
    assert links(summed) == {("a", "b"): 7.5}


def test_self_loops_and_zero_weights_are_no_links(tmp_path):
    graph = read(tmp_path, "source,target,weight\na,a,3\na,b,0\nb,c,1e-60\n")
    assert list(links(graph)) == [("b", "c")]
    assert not graph.adjacency.diagonal().any()
    assert graph.adjacency.data.min() > 0
    assert (graph.counts["self_loops"], graph.counts["zero_weights"]) == (1, 1)


def test_direction_and_types_line_up_with_the_entries(tmp_path):
    edges = "source,target,weight,relation\na,b,2,pays\nb,a,2,calls\nc,b,5,pays\na,c,1,\n"
    graph = read(tmp_path, edges, directed=True)
    # The entries are ab, ac, ba, bc, ca, cb.
    assert graph.adjacency.data.tolist() == [4, 1, 4, 5, 1, 5]
    assert graph.outgoing.tolist() == [2, 1, 2, 0, 0, 5]
    assert graph.edge_type_names == ("calls", "pays")
    assert graph.edge_types.toarray().tolist() == [[1, 1], [0, 0], [1, 1], [0, 1], [0, 0], [0, 1]]
    assert read(tmp_path, edges).outgoing is None


@pytest.mark.parametrize("weight", ["heavy", "", "nan", "inf"])
def test_a_bad_weight_names_its_row(tmp_path, weight):
    with pytest.raises(InputError, match=r"row 4 \(from 'b' to 'c'\).*weight"):
        read(tmp_path, f"source,target,weight\na,b,1\n\nb,c,{weight}\n")


def test_an_edge_with_one_end_names_its_row(tmp_path):
    with pytest.raises(InputError, match=r"row 3 .* no id in 'target'"):
        read(tmp_path, "source,target\na,b\nb,\n")


def test_other_columns_are_summarised_each_way_and_ignored_ones_are_not(tmp_path):
    graph = read(
        tmp_path, "source,target,weight,amount,fee\na,b,1,9,1\na,c,1,3,1\nb,a,1,5,1\n", ignore=["fee"]
    )
    assert graph.attributes["edges by source: mean amount"].to_list()[:2] == [6, 5]
    assert graph.attributes["edges by target: total amount"].to_list() == [5, 9, 3]
    assert {each.source for each in graph.derived.values()} == {"edges", "amount", "source", "target"}
    a_to_b = dict(zip(graph.edge_value_names, graph.edge_values[0], strict=True))
    assert a_to_b == {"amount: amount": 9, "amount: amount, received": 5}


@pytest.mark.parametrize("header", ["source,target,weight\n", "source,target,rating\n", ""])
def test_signed_ratings_are_a_column_and_no_weight(tmp_path, header):
    graph = read(tmp_path, f"{header}a,b,-1\nc,b,-5\nb,c,2\n")
    (received,) = (
        name
        for name, each in graph.derived.items()
        if each.statistic == "min" and name[:16] != "edges by source:" and "by column_1" not in name
    )
    assert graph.attributes[received].to_list()[1:] == [-5, 2]
    assert links(graph) == {("a", "b"): 1, ("b", "c"): 1}


@pytest.mark.parametrize("edges", [None, "source,target\n", "source,target,weight,type\n"])
def test_a_graph_may_have_no_edges(tmp_path, edges):
    graph = read(tmp_path, edges)
    assert (graph.adjacency.shape, graph.n_edges, graph.adjacency.indices.dtype) == ((3, 3), 0, np.int32)


@pytest.mark.parametrize(
    "text",
    [
        "a b\nb c\n",
        "# links\n# from\tto\na\tb\n# more\nb\tc\n",
        "% konect\n  a   b \r\nb\tc # last\r\n\r\n",
        "a,b\nb,c",
        "a b {}\nb c {}\n",
        "#source target\na b\nb c\n",
        "payer,payee\na,b\nb,c\n",
        ",payer,payee\n0,a,b\n1,b,c\n",
        "target,when,source\nb,1,a\nc,2,b\n",
    ],
)
def test_edge_lists_in_many_shapes(tmp_path, text):
    graph = Graph.from_tables(saved(tmp_path, NODES), saved(tmp_path, text, "txt"))
    assert links(graph) == {("a", "b"): 1, ("b", "c"): 1}
    assert graph.n_nodes == 3


def test_a_first_line_of_known_ids_is_an_edge(tmp_path):
    assert links(from_text(tmp_path, "id\nann\nbob\ncy\ndi\n", "ann,bob\ncy,di\n")) == {
        ("ann", "bob"): 1,
        ("cy", "di"): 1,
    }


@pytest.mark.parametrize(
    "text",
    ["#from to\n1 2 0.5\n#2 9 1\n2 30 4\n", "1 2 {'weight': 0.5}\n2 30 {'weight': 4}\n", "1;2;0,5\n2;30;4\n"],
)
def test_an_edge_list_alone_is_a_graph(tmp_path, text):
    assert links(Graph.from_tables(saved(tmp_path, text, "edges"))) == {(1, 2): 0.5, (2, 30): 4}


def test_hashtags_are_ids_not_comments(tmp_path):
    graph = from_text(tmp_path, "id,x\n#a,1\n#b,2\nc,3\n", "source,target\n#a,#b\n#b,c\n")
    assert links(graph) == {("#a", "#b"): 1, ("#b", "c"): 1}


def test_ends_are_not_guessed_wrong(tmp_path):
    edges = "payment,payer,payee\n" + "".join(f"{number},a,b\n" for number in range(30))
    assert links(read(tmp_path, edges)) == {("a", "b"): 30}
    assert links(read(tmp_path, edges, source="payer", target="payee")) == {("a", "b"): 30}


def test_gephis_headers(tmp_path):
    edges = "Source,Target,Type,Id,Label,timeset,Weight\n1,2,Directed,0,,,3.0\n"
    graph = from_text(tmp_path, "Id,Label,party\n1,Ann,x\n2,Bob,y\n", edges, label="party")
    assert (links(graph), graph.edge_types, graph.outgoing) == ({(1, 2): 3}, None, None)
    assert "--directed" in graph.notes[-1]


def test_neo4js_headers(tmp_path):
    nodes = "age:int,userId:ID(User),risk:string,old:IGNORE,:LABEL\n30,1,low,9,User\n40,2,high,9,User\n"
    edges = ":TYPE,:START_ID(User),:END_ID(Shop),weight:float\nBUYS,1,1,2\nRATES,2,1,3\n"
    graph = from_text(tmp_path, nodes, edges, label="risk")
    assert links(graph) == {("1", "shop:1"): 2, ("2", "shop:1"): 3}
    assert (graph.edge_type_names, graph.attributes.columns) == (("BUYS", "RATES"), ["age:int", ":LABEL"])


def test_gremlins_headers(tmp_path):
    edges = "~id,~from,~to,~label,weight:Double\ne1,v1,v2,knows,0.5\ne2,v2,v3,made,1\n"
    graph = from_text(
        tmp_path, "~id,~label,age:Int\nv1,person,1\nv2,person,2\nv3,app,\n", edges, label="label"
    )
    assert links(graph) == {("v1", "v2"): 0.5, ("v2", "v3"): 1}
    assert (graph.classes.to_list(), graph.edge_type_names, graph.notes) == (
        ["app", "person"],
        ("knows", "made"),
        (),
    )


def test_a_hub_takes_memory_in_proportion_to_its_edges():
    leaves = np.arange(1, 100_001)
    graph = Graph.from_tables(None, {"source": leaves * 0, "target": leaves, "type": leaves % 2})
    assert (graph.degrees[0], graph.adjacency.nnz, graph.edge_types.nnz) == (100_000, 200_000, 200_000)


@pytest.mark.parametrize(
    "edges",
    [",source,target\n0,a,b\n", ",index,payer,payee\n0,7,a,b\n", "Source,Target,Id\na,b,0\n"],
)
def test_row_numbers_among_the_edges_are_passed_over_in_silence(tmp_path, edges):
    graph = read(tmp_path, edges)
    assert (links(graph), graph.notes) == ({("a", "b"): 1}, ())


def test_a_list_with_no_header_says_how_its_third_column_was_read(tmp_path):
    assert "--ignore 'column_3'" in read(tmp_path, "a,b,17\nb,c,3\n").notes[0]
    numbered = "".join(f"{row},{row % 3},{row % 2}\n" for row in range(30))
    with pytest.raises(InputError, match="Name them with --source and --target"):
        from_text(tmp_path, "id\n0\n1\n2\n", numbered)


@pytest.mark.parametrize("header", ["", ",0,1,2,3,4\n"])
def test_an_adjacency_matrix_is_not_read_as_a_list_of_edges(tmp_path, header):
    rows = "".join(f"{row}," * bool(header) + "0,1,0,1,0\n" for row in range(5))
    with pytest.raises(InputError, match="like an adjacency matrix"):
        from_text(tmp_path, "id\n0\n1\n2\n3\n4\n", header + rows)
