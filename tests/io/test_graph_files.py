import networkx as nx
import numpy as np
import pytest
from graphs import SHARED, needs_shared
from inputs import labels, links, saved

from vicinal import Graph, InputError

GRAPHML = """<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="k" for="node" attr.name="kind"><default>plain</default></key>
<key id="n" for="node" attr.name="name"/><key id="w" for="edge" attr.name="weight"/>
<graph edgedefault="directed">
<edge source="007" target="7"><data key="w">2.5</data></edge><edge source="007" target="7"/>
<node id="007"><data key="k">spy</data><data key="n">Bond &amp; co</data></node>
<node id="7"><data key="n">Seven</data></node>
</graph></graphml>"""
GEXF = """<gexf xmlns="http://gexf.net/1.3" xmlns:viz="http://gexf.net/1.3/viz">
<graph defaultedgetype="directed">
<attributes class="node"><attribute id="0" title="kind"><default>plain</default></attribute>
<attribute id="1" title="name"/></attributes><nodes>
<node id="007"><viz:size value="3"/><attvalues><attvalue for="0" value="spy"/>
<attvalue for="1" value="Bond &amp; co"/></attvalues></node>
<node id="7"><attvalues><attvalue for="1" value="Seven"/></attvalues></node></nodes>
<edges><edge id="0" source="007" target="7" weight="2.5"/><edge id="1" source="007" target="7"/></edges>
</graph></gexf>"""
GML = """Creator "me" # a comment ]
graph [ directed 1
node [ id "007" kind "spy" name "Bond &amp; co" graphics [ x 1 ] ] node [ id 7 kind "plain" name "Seven" ]
edge [ source "007" target 7 weight 2.5 ] edge [ source "007" target 7 ] ]"""


@pytest.mark.parametrize(
    ("extension", "text"), [("graphml", GRAPHML), ("gexf", GEXF), ("gml", GML)], ids=str.__len__
)
def test_defaults_repeats_and_declared_direction(tmp_path, extension, text):
    path = saved(tmp_path, text, extension)
    graph = Graph.from_tables(path, label="kind")
    assert (links(graph), labels(graph)) == ({("007", "7"): 3.5}, ["spy", "plain"])
    assert graph.attributes.to_dict(as_series=False) == {"name": ["Bond & co", "Seven"]}
    assert graph.outgoing.tolist() == [3.5, 0]
    assert Graph.from_tables(path, directed=False).outgoing is None
    assert links(Graph.from_tables(path, id="name")) == {("Bond & co", "Seven"): 3.5}


def test_an_undirected_edge_in_a_directed_file_runs_both_ways(tmp_path):
    text = GRAPHML.replace('target="7"/>', 'target="7" directed="false"/>')
    assert Graph.from_tables(saved(tmp_path, text, "graphml")).outgoing.tolist() == [3.5, 1]


@pytest.mark.parametrize(
    ("extension", "text", "message"),
    [
        ("graphml", GRAPHML[:-20], "cannot be read"),
        ("graphml", '<!DOCTYPE g [<!ENTITY a "aaaa">]><graphml>&a;</graphml>', "entities"),
        ("graphml", "<graphml><graph><hyperedge/></graph></graphml>", "hyperedges"),
        ("gexf", "<a>" * 200 + "</a>" * 200, "levels deep"),
        ("gexf", "<html/>", "has no nodes"),
        ("gml", "graph [ " * 200, "levels deep"),
        ("gml", GML[:-2], "ends before"),
        ("gml", "graph [\nnode [ id ] ]", "line 2"),
    ],
    ids=str.__len__,
)
def test_bad_files_get_a_message(tmp_path, extension, text, message):
    with pytest.raises(InputError, match=message):
        Graph.from_tables(saved(tmp_path, text, extension))


def test_networkx_agrees_with_its_own_adjacency():
    club = nx.karate_club_graph()
    graph = Graph.from_networkx(club, label="club")
    np.testing.assert_array_equal(graph.adjacency.toarray(), nx.to_numpy_array(club))
    assert labels(graph) == [name for _, name in club.nodes(data="club")]


def test_networkx_multigraphs_with_any_ids():
    network = nx.MultiDiGraph([((0, 0), "b"), ((0, 0), "b"), ("b", 3)])
    network.add_node("b", vector=np.array([1.0, 2.0]), id="other")
    graph = Graph.from_networkx(network)
    assert links(graph) == {("(0, 0)", "b"): 2, ("b", "3"): 1}
    assert graph.outgoing.tolist() == [2, 0, 1, 0]
    assert graph.attributes.row(1) == ([1, 2], "other")


@needs_shared
@pytest.mark.parametrize(
    ("names", "label", "nodes", "records", "classes"),
    [
        (["political-books-nodes.csv", "political-books-edges.csv"], "political_ideology", 105, 441, 3),
        (["political-books-network.graphml"], None, 105, 441, 0),
        (["polblogs.gml"], "value", 1490, 19090, 2),
        (["les-miserables.gexf"], "Modularity Class", 77, 254, 9),
        (["air-routes-small.graphml"], None, 47, 1390, 0),
        (["cora.cites"], None, 2708, 5429, 0),
    ],
)
def test_published_files(names, label, nodes, records, classes):
    graph = Graph.from_tables(*(SHARED / "formats" / name for name in names), label=label)
    assert (graph.n_nodes, graph.counts["edge_records"], graph.n_classes) == (nodes, records, classes)
