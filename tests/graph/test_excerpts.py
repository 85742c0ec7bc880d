from dataclasses import replace

import numpy as np
from graphs import graph_of, planted
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from vicinal.graph.excerpts import subgraph, surroundings, typical_sample


def test_subgraph_keeps_each_edge_with_its_weight_direction_and_type():
    rng = np.random.default_rng(0)
    graph = graph_of(rng.integers(30, size=(120, 2)), np.arange(30) % 3, {"x": range(30)}, rng.random(120))
    weights = graph.adjacency.data
    types = csr_array(np.column_stack([weights > 0.5, weights <= 0.5]).astype(np.float32))
    graph = replace(graph, outgoing=weights / 2, edge_types=types, matrix=np.arange(30)[:, None])
    nodes = np.array([1, 2, 5, 8, 13, 14, 21, 22, 29])

    part = subgraph(graph, nodes)

    np.testing.assert_array_equal(part.adjacency.toarray(), graph.adjacency.toarray()[np.ix_(nodes, nodes)])
    np.testing.assert_array_equal(part.outgoing, part.adjacency.data / 2)
    np.testing.assert_array_equal(part.edge_types.toarray()[:, 0], part.adjacency.data > 0.5)
    assert (
        part.ids.to_list() == part.attributes["x"].to_list() == part.matrix[:, 0].tolist() == nodes.tolist()
    )
    np.testing.assert_array_equal(part.labels, nodes % 3)


def test_surroundings_take_the_nearest_nodes_first():
    path = graph_of([(node, node + 1) for node in range(19)], np.zeros(21))
    rng = np.random.default_rng(0)
    assert surroundings(path, np.array([10]), 5, rng).tolist() == [8, 9, 10, 11, 12]
    assert surroundings(path, np.array([10]), 100, rng).tolist() == list(range(20))


def test_sample_of_a_connected_graph_is_connected_and_keeps_the_mix_of_classes():
    graph, truth = planted(5000, classes=3, prior=[0.6, 0.3, 0.1])
    nodes = typical_sample(graph, truth, 300, np.random.default_rng(0))
    assert len(set(nodes)) == 300
    assert connected_components(subgraph(graph, nodes).adjacency)[0] == 1
    np.testing.assert_allclose(np.bincount(truth[nodes]) / 300, [0.6, 0.3, 0.1], atol=0.06)


def test_sample_of_a_graph_in_tiny_pieces_fills_up_with_linked_nodes():
    pairs = graph_of(np.arange(200).reshape(-1, 2), np.arange(400) % 2)
    nodes = typical_sample(pairs, pairs.labels, 50, np.random.default_rng(0))
    assert len(nodes) == 50
    assert nodes.max() < 200
