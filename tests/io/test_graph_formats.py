"""SIF, adjacency lists, Pajek, matrices, JSON, APOC's export and igraph's objects."""

import gzip
import json

import igraph
import networkx as nx
import numpy as np
import pytest
from inputs import labels, links, saved
from scipy.io import mmwrite, savemat
from scipy.sparse import coo_array, csc_array

from vicinal import Graph, InputError


def pairs(graph):
    return {frozenset(map(str, pair)): weight for pair, weight in links(graph).items()}


def write_json(convert):
    return lambda network, path: path.write_text(json.dumps(convert(network)))


def write_with_igraph(method):
    def write(network, path):
        copy = igraph.Graph.from_networkx(network, vertex_attr_hashable="name")
        getattr(copy, method)(str(path))

    return write


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("extension", "write", "keeps"),
    [
        ("net", nx.write_pajek, "weights labels"),
        ("net", write_with_igraph("write_pajek"), "weights"),
        ("adjlist", nx.write_adjlist, ""),
        ("adjlist.gz", nx.write_adjlist, ""),
        ("json", write_json(nx.node_link_data), "weights labels"),
        ("json", write_json(lambda network: nx.node_link_data(network, edges="links")), "weights labels"),
        ("cyjs", write_json(nx.cytoscape_data), "weights labels"),
        ("graphml", nx.write_graphml, "weights labels"),
        ("gexf", nx.write_gexf, "weights labels"),
        ("gml", nx.write_gml, "weights labels"),
    ],
)
def test_what_other_libraries_write_reads_back_equal(tmp_path, extension, write, keeps, seed):
    rng = np.random.default_rng(seed)
    ids = rng.permutation(["007", "7", "1", "Zoë", "a.b", "x:1", "1e5", "source", "-3", "node"]).tolist()
    network = nx.relabel_nodes(nx.gnm_random_graph(9, 14, seed=seed), dict(enumerate(ids)))
    network.add_node(ids[-1])
    nx.set_node_attributes(network, {id: str(rng.choice(["north", "far south"])) for id in ids[2:]}, "side")
    nx.set_edge_attributes(network, {edge: int(rng.integers(1, 9)) / 2 for edge in network.edges}, "weight")
    write(network, path := tmp_path / f"graph.{extension}")

    graph = Graph.from_tables(path, label="side" if "labels" in keeps else None)
    assert sorted(graph.ids) == sorted(ids)
    weights = network.edges(data="weight")
    assert pairs(graph) == {frozenset(ends): weight if "weights" in keeps else 1 for *ends, weight in weights}
    assert graph.attributes.columns == []
    if "labels" in keeps:
        assert dict(zip(graph.ids, labels(graph), strict=True)) == dict(network.nodes(data="side"))


def test_sif_has_types_several_targets_and_lone_nodes(tmp_path):
    graph = Graph.from_tables(saved(tmp_path, "a pp b\r\na pp b\r\n\r\nb  pd c d\r\ne\r\n", "sif"))
    assert sorted(graph.ids) == list("abcde")
    assert pairs(graph) == {frozenset(pair): 1 for pair in ("ab", "bc", "bd")}
    assert sorted(graph.edge_type_names) == ["pd", "pp"]


def test_sif_with_tabs_keeps_spaces_in_names(tmp_path):
    assert links(Graph.from_tables(saved(tmp_path, "p53 a\tbinds to\tb\n", "sif"))) == {("p53 a", "b"): 1}


@pytest.mark.parametrize(
    "text",
    [
        "#made by me\n1 2 3 # two\n2 1\n4\n",
        "1,2,3\n2,,\n4,,\n",
        "1\t2\t3\n4\n",
        "1\t2 3\n4\n",
        "1: 2 3\n4:\n",
        "1: [2, 3]\n4: []\n",
    ],
)
def test_adjacency_lists(tmp_path, text):
    graph = Graph.from_tables(saved(tmp_path, text, "adjlist"))
    assert (sorted(graph.ids), links(graph)) == ([1, 2, 3, 4], {(1, 2): 1, (1, 3): 1})


def test_a_hashtag_in_an_adjacency_list_is_a_node(tmp_path):
    graph = Graph.from_tables(saved(tmp_path, "#a #b\n#b c #a\n", "adjlist"))
    assert links(graph) == {("#a", "#b"): 1, ("#b", "c"): 1}


@pytest.mark.parametrize(
    ("text", "expected", "directed"),
    [
        ("*Vertices 3\n*Edges\n1 2\n2 3 2.5 c Red\n", {(1, 2): 1, (2, 3): 2.5}, False),
        ("% note\n*Network n\n*vertices 3\n*Arcs\n*Edgeslist\n1 2 3\n", {(1, 2): 1, (1, 3): 1}, False),
        ("*Vertices 3\n*Arcslist\n1 2 3\n", {(1, 2): 1, (1, 3): 1}, True),
        ("*Vertices 3\n*Matrix\n0 2 0\n2 0 1\n0 1 0\n", {(1, 2): 2, (2, 3): 1}, False),
        ("*Vertices 3 1\n*Matrix\n1 4\n", {(1, 2): 1, (1, 3): 4}, False),
        ('*Vertices 2\n1 "a b" 0.1 0.2 0.5 ic Red\n2 "1"\n*Edges\n1 2\n', {("a b", "1"): 1}, False),
    ],
)
def test_pajeks_sections(tmp_path, text, expected, directed):
    graph = Graph.from_tables(saved(tmp_path, text, "net"))
    assert (links(graph), graph.outgoing is not None, graph.attributes.columns) == (expected, directed, [])


def test_a_pajek_project_with_relations_and_a_partition(tmp_path):
    text = '*Vertices 3\n*Arcs :1 "likes"\n1 2\n*Arcs :2 "owes"\n2 3\n'
    text += "*Partition side.clu\n*Vertices 3\n1\n2\n1\n"
    graph = Graph.from_tables(saved(tmp_path, text, "paj"), label="side")
    assert (labels(graph), sorted(graph.edge_type_names)) == ([1, 2, 1], ["likes", "owes"])


MATRIX = np.array([[0, 2, 0, 0], [2, 0, 0.5, 0], [0, 0.5, 0, 0], [0, 0, 0, 0]])


@pytest.mark.parametrize("symmetry", ["general", "symmetric"])
@pytest.mark.parametrize("layout", [np.array, coo_array])
def test_matrix_market(tmp_path, layout, symmetry):
    mmwrite(tmp_path / "graph.mtx", layout(MATRIX), symmetry=symmetry)
    graph = Graph.from_tables(tmp_path / "graph.mtx")
    assert graph.ids.to_list() == [1, 2, 3, 4]
    np.testing.assert_array_equal(graph.adjacency.toarray(), MATRIX)


def test_an_oblong_matrix_joins_two_kinds_of_node(tmp_path):
    text = "%MatrixMarket matrix coordinate pattern general\n2 3 2\n1 1\n2 3\n"
    assert links(Graph.from_tables(saved(tmp_path, text, "mtx"))) == {
        ("1", "column:1"): 1,
        ("2", "column:3"): 1,
    }


def test_matlab_with_features_and_a_column_for_each_class(tmp_path):
    group = csc_array([[1.0, 0], [0, 1], [0, 0], [0, 1]])
    variables = {
        "network": csc_array(MATRIX),
        "group": group,
        "X": np.arange(8).reshape(4, 2),
        "notes": [1, 2],
    }
    savemat(tmp_path / "graph.mat", variables)
    graph = Graph.from_tables(tmp_path / "graph.mat", label="group")
    np.testing.assert_array_equal(graph.adjacency.toarray(), MATRIX)
    assert labels(graph) == [1, 2, None, 2]
    assert graph.attributes.to_dict(as_series=False) == {"X_1": [0, 2, 4, 6], "X_2": [1, 3, 5, 7]}
    assert graph.notes == ("The variable 'notes' was left out: it has no row for each node.",)


def test_matlab_with_a_struct_or_a_matrix_for_each_type(tmp_path):
    savemat(tmp_path / "one.mat", {"Problem": {"name": "tiny", "A": csc_array(MATRIX)}})
    assert links(Graph.from_tables(tmp_path / "one.mat")) == {(1, 2): 2, (2, 3): 0.5}
    savemat(tmp_path / "two.mat", {"calls": MATRIX == 2, "pays": MATRIX == 0.5})
    assert sorted(Graph.from_tables(tmp_path / "two.mat").edge_type_names) == ["calls", "pays"]


NODES, EDGE = [{"id": "a", "k": "x"}, {"id": "b", "k": "y"}], {"source": "a", "target": "b"}


@pytest.mark.parametrize(
    "document",
    [
        {"nodes": NODES, "links": [{"source": 0, "target": 1}]},
        {"nodes": [{"name": "a", "k": "x"}, {"name": "b", "k": "y"}], "links": [{"source": 0, "target": 1}]},
        {
            "nodes": [node | {"x": 1, "vx": 0} for node in NODES],
            "links": [{"source": NODES[0], "target": NODES[1]}],
        },
        {"nodes": NODES, "edges": [{"from": "a", "to": "b"}]},
        {"graph": {"nodes": NODES, "edges": [EDGE]}},
        {"nodes": [{"key": node["id"], "attributes": {"k": node["k"]}} for node in NODES], "edges": [EDGE]},
        [{"data": element} for element in [*NODES, EDGE]],
        {"elements": [{"data": element, "position": {"x": 1}} for element in [*NODES, EDGE]]},
        {
            "elements": {
                "nodes": [
                    {
                        "data": {
                            "id": str(suid),
                            "SUID": suid,
                            "name": node["id"],
                            "k": node["k"],
                            "selected": False,
                        }
                    }
                    for suid, node in enumerate(NODES, 70)
                ],
                "edges": [{"data": {"id": "72", "source": "70", "target": "71"}}],
            }
        },
    ],
)
def test_graphs_in_json(tmp_path, document):
    graph = Graph.from_tables(saved(tmp_path, json.dumps(document, indent=1), "json"), label="k")
    assert (links(graph), labels(graph), graph.attributes.columns) == ({("a", "b"): 1}, ["x", "y"], [])


def test_json_lines_with_a_column_named_links_is_a_table(tmp_path):
    text = '{"id": 1, "nodes": [1], "links": [2]}\n{"id": 2, "nodes": [], "links": []}\n'
    assert Graph.from_tables(saved(tmp_path, text, "json")).attributes.columns == ["nodes", "links"]


def test_numbers_in_a_json_graph_may_be_text(tmp_path):
    nodes = [{"id": str(id), "x": x} for id, x in enumerate([1.5, "2", "n/a"])]
    graph = Graph.from_tables(saved(tmp_path, json.dumps({"nodes": nodes, "links": []}), "json"))
    assert (graph.ids.to_list(), graph.attributes["x"].to_list()) == (["0", "1", "2"], [1.5, 2, None])


def test_windows_text_that_is_thick_with_accents(tmp_path):
    path = saved(tmp_path, "É€éüñ pp ßñÉ€é\nüÉ€ñß pp É€éüñ\n", "sif", "cp1252")
    assert sorted(Graph.from_tables(path).ids) == ["É€éüñ", "ßñÉ€é", "üÉ€ñß"]


@pytest.mark.parametrize(("old", "new"), [("", ""), ("\n", "\r"), ("\n", ",\n  \n"), (",", "; ")])
def test_apocs_single_file(tmp_path, old, new):
    text = (
        '"_id","_labels","id","since","_start","_end","_type","since","weight"\n'
        '"0",":Person","p1","2001",,,,,\n"1",":Shop","p2","",,,,,\n,,,,"0","1","KNOWS","1999","2"\n'
    )
    (tmp_path / "all.csv.gz").write_bytes(gzip.compress(text.replace(old, new).encode()))
    graph = Graph.from_tables(tmp_path / "all.csv.gz", label="_labels")
    assert (links(graph), labels(graph)) == ({(0, 1): 2}, [":Person", ":Shop"])
    own = graph.attributes.drop(*graph.derived)
    assert own.to_dict(as_series=False) == {"id attribute": ["p1", "p2"], "since": [2001, None]}


@pytest.mark.parametrize(
    "text",
    [
        "protein1 protein2 combined_score\n9606.A 9606.B 900\n9606.B 9606.A 900\n",
        "protein1 protein2 neighborhood fusion combined_score\n9606.A 9606.B 0 41 900\n",
        "#node1\tnode2\tnode1_string_id\tnode2_string_id\tcombined_score\n9606.A\t9606.B\tp\tq\t900\n",
    ],
)
def test_strings_links(tmp_path, text):
    assert links(Graph.from_tables(saved(tmp_path, text, "txt"))) == {("9606.A", "9606.B"): 900}


@pytest.mark.parametrize("ids", [("a", "b", "c"), (1, 2, 3)])
def test_a_node_table_may_use_pajeks_names_or_its_numbers(tmp_path, ids):
    path = saved(tmp_path, '*Vertices 3\n1 "a"\n2 "b"\n3 "c"\n*Edges\n1 3\n', "net")
    graph = Graph.from_tables({"id": ids, "k": ["x", "y", None]}, path, label="k")
    assert (graph.n_nodes, links(graph)) == (3, {(ids[0], ids[2]): 1})


def test_igraph_agrees_with_its_own_adjacency():
    network = igraph.Graph([(0, 1), (2, 1)], directed=True, edge_attrs={"weight": [2, None]})
    network.vs["side"] = ["x", None, "y"]
    graph = Graph.from_tables(network, label="side")
    assert (links(graph), labels(graph)) == ({(0, 1): 2, (1, 2): 1}, ["x", None, "y"])
    assert graph.outgoing.tolist() == [2, 0, 0, 1]
    network.vs["name"] = ["a", "b", "c"]
    assert links(Graph.from_tables(network)) == {("a", "b"): 2, ("b", "c"): 1}


BANNER = "%%MatrixMarket matrix coordinate"


@pytest.mark.parametrize(
    ("extension", "text", "message"),
    [
        ("sif", "a pp b\nb c\n", "line 2 has two cells"),
        ("sif", "", "has no nodes"),
        ("adjlist", "a 1\nb {'weight': 2}\n", "edge list"),
        ("net", "1 2\n", r"no line \*Vertices"),
        ("net", "*Vertices 2\n*Edges\n1 2\n1 3\n", "line 4"),
        ("net", "*Vertices 2\n*Vertices 2\n", "second network"),
        ("net", "*Vertices 99999999999999\n", "memory"),
        ("mtx", f"{BANNER} pattern general\n2 2 2\n1 2\n", "cannot be read"),
        ("mtx", f"{BANNER} pattern general\n2 2 1\n1 3\n", "cannot be read"),
        ("mtx", f"{BANNER} pattern general\n2 2 99999999999999\n1 2\n", "memory"),
        ("mtx", f"{BANNER} complex general\n2 2 1\n1 2 1 1\n", "complex"),
        ("mat", "1 2\n", "cannot be read"),
        ("json", '{"nodes": [{"id": 1}], "links": [{"source": 1}]}', 'no "target"'),
        ("json", '{"nodes": ' + "[" * 5000 + "]" * 5000 + "}", "levels deep"),
        ("cyjs", '{"elements": {"nodes": [', "line 1 is not JSON"),
    ],
    ids=lambda value: value[:12],
)
def test_bad_files_get_a_message(tmp_path, extension, text, message):
    with pytest.raises(InputError, match=message):
        Graph.from_tables(saved(tmp_path, text, extension))
