from itertools import combinations, pairwise

import numpy as np
from graphs import graph_of
from scipy.sparse import csr_array

from vicinal.graph.groups import linked_groups, without_hubs


def groups_of(edges, size, count=None, shared=None):
    links = graph_of(edges, np.zeros(size)).adjacency
    return linked_groups(links, csr_array((size, 0) if shared is None else shared), count or size).tolist()


def test_a_chain_is_a_group_and_a_lone_node_is_in_none():
    assert groups_of([*pairwise(range(1, 5)), (5, 6)], 8) == [0, 1, 1, 1, 1, 2, 2, 0]
    assert groups_of([], 2) == [0, 0]


def test_one_link_does_not_merge_two_rings_and_two_links_do():
    rings = [*combinations(range(4), 2), *combinations(range(4, 8), 2), (7, 8)]
    assert groups_of([*rings, (0, 4)], 9) == [1] * 4 + [2] * 5
    assert groups_of([*rings, (0, 4), (1, 5)], 9) == [1] * 9


def test_nodes_are_linked_through_a_connector_or_a_shared_thing():
    assert groups_of([(0, 4), (2, 4), (3, 5)], 6, count=4) == [1, 0, 1, 0]
    assert groups_of([], 3, shared=np.array([[0.0, 1], [1, 0], [1, 0]])) == [0, 1, 1]


def test_a_thing_that_everybody_shares_links_nobody():
    shared = csr_array(np.array([[1.0, 1, 1], [1, 1, 1], [1, 0, 1]]))
    kept = without_hubs(shared, np.array([500, 2, 8]), chosen_share=0.01)
    np.testing.assert_array_equal(kept.toarray(), shared.toarray()[:, 1:])
