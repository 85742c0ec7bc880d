import numpy as np
from graphs import graph_of, planted
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import pdist

from vicinal.report.network import MOST_LINKS, layout, legible_links


def test_thinning_a_dense_graph_cuts_no_node_off():
    clique = [(a, b) for a in range(100) for b in range(a)]
    tail = [(node, node + 1) for node in range(99, 149)]
    links = legible_links(graph_of(clique + tail, np.zeros(150)).adjacency, np.random.default_rng(0))
    thinned = graph_of(links, np.zeros(150))
    assert thinned.n_edges == MOST_LINKS
    assert connected_components(thinned.adjacency)[0] == 1


def test_the_layout_keeps_neighbours_near_and_no_two_nodes_together():
    graph, _ = planted(200, classes=4, agreement=0.95, degree=4)
    rng = np.random.default_rng(0)
    links = legible_links(graph.adjacency, rng)
    places = layout(links, 200, rng)
    distances = pdist(places)
    assert np.linalg.norm(places[links[:, 0]] - places[links[:, 1]], axis=1).mean() < distances.mean() / 3
    assert distances.min() > distances.max() / 100
