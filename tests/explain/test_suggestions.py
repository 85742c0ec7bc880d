import numpy as np
from graphs import graph_of

from vicinal.explain.suggestions import worth_labelling as by_doubt
from vicinal.objectives.classes import Classes


def worth_labelling(graph, proba, count):
    return by_doubt(graph, proba, Classes("class", np.arange(2)).doubt(graph, proba), count)


def two_classes(first):
    return np.column_stack([first, 1 - np.array(first)])


def test_without_edges_the_most_doubtful_unlabelled_node_comes_first():
    graph = graph_of([], [0, 1, -1, -1, -1])
    batch = worth_labelling(graph, two_classes([0.5, 0.5, 0.99, 0.55, 0.2]), 10)
    assert batch[0] == 3
    assert sorted(batch) == [2, 3, 4]


def test_of_equally_doubtful_nodes_the_hub_comes_first():
    star = graph_of([(6, leaf) for leaf in range(3, 6)], [0, 1, -1, -1, -1, -1, -1])
    assert worth_labelling(star, two_classes([0.5] * 7), 1).tolist() == [6]


def test_a_batch_takes_one_node_from_each_clique():
    cliques = [(start + a, start + b) for start in (0, 5, 10) for a in range(5) for b in range(a)]
    graph = graph_of(cliques, [-1] * 15 + [0, 1])
    batch = worth_labelling(graph, two_classes([0.5] * 5 + [0.6] * 5 + [0.7] * 5 + [1, 0]), 3)
    assert (batch // 5).tolist() == [0, 1, 2]


def test_a_batch_passes_over_copies_of_a_chosen_node():
    graph = graph_of([], [-1] * 6 + [0, 1], {"kind": list("aaaaabab")})
    assert worth_labelling(graph, two_classes([0.5] * 5 + [0.7, 1, 0]), 2).tolist() == [0, 5]


def test_nothing_is_suggested_when_all_is_labelled_or_nothing_is_asked():
    proba = two_classes([0.5, 0.5, 0.5])
    assert not len(worth_labelling(graph_of([], [0, 1, 1]), proba, 5))
    assert not len(worth_labelling(graph_of([], [0, 1, -1]), proba, 0))
