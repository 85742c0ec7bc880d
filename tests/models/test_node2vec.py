import pickle
from dataclasses import replace

import numpy as np
import pytest
from graphs import graph_of, hidden_accuracy, planted

from vicinal.errors import InputError
from vicinal.features.node2vec import random_walks
from vicinal.kernels.walks import END
from vicinal.models.linear.logistic import Logistic
from vicinal.models.linear.plem import PLEM


def all_walks(graph, p=1.0, q=1.0, walks=1, walk_length=5):
    return np.vstack(list(random_walks(graph, p, q, walks, walk_length)))


@pytest.mark.parametrize(("p", "q"), [(1, 1), (0.25, 4), (5, 0.2)])
def test_steps_follow_the_papers_probabilities(p, q):
    edges, weights = [[0, 1], [1, 2], [1, 3], [0, 2], [1, 4], [3, 4]], [1, 2, 0.5, 3, 1.5, 1]
    graph = graph_of(edges, [0, 1, -1, -1, -1], weights=weights)
    links, walks = graph.adjacency.toarray(), all_walks(graph, p, q, walks=40, walk_length=2000)
    counts = np.zeros((5, 5, 5))
    np.add.at(counts, (walks[:, :-2], walks[:, 1:-1], walks[:, 2:]), 1)
    for last, node in zip(*links.nonzero(), strict=True):
        odds = links[node] * np.where(np.arange(5) == last, 1 / p, np.where(links[last] > 0, 1, 1 / q))
        np.testing.assert_allclose(
            counts[last, node] / counts[last, node].sum(), odds / odds.sum(), atol=0.02
        )


def test_walks_follow_direction_and_stop_at_dead_ends():
    path = graph_of([[0, 1], [1, 2]], [0, 1, -1, -1])
    walks = all_walks(replace(path, outgoing=np.array([1, 0, 1, 0], "f4")), walk_length=4)
    assert sorted(walks.tolist()) == [
        [0, 1, 2, END],
        [1, 2, END, END],
        [2, END, END, END],
        [3, END, END, END],
    ]


def test_walks_cross_a_large_hub_and_turn_back_at_its_leaves():
    leaves = np.arange(1, 100_001)
    star = graph_of(np.column_stack([0 * leaves, leaves]), [0, 1] + [-1] * 99_999)
    walks = all_walks(star, p=100, q=0.01)
    from_leaves = walks[walks[:, 0] > 0]
    assert (from_leaves[:, 1::2] == 0).all()
    assert len(np.unique(from_leaves[:, 2])) == pytest.approx(100_000 * (1 - 1 / np.e), rel=0.01)


@pytest.fixture(scope="module")
def fitted():
    graph, truth = planted(300, signal=0, agreement=0.95)
    return graph, truth, Logistic(node2vec=True).fit(graph)


def test_the_embedding_finds_the_communities(fitted):
    graph, truth, model = fitted
    assert model.embedding_.vectors.shape == (300, 128)
    assert hidden_accuracy(model.predict_proba(graph), graph, truth) > 0.9


def test_trials_and_models_share_one_embedding(fitted):
    graph, _, model = fitted
    assert PLEM(node2vec=True, random_state=5).fit(graph.hide(graph.known[:9])).embedding_ is model.embedding_


def test_an_equal_graph_repeats_the_result_and_any_other_is_refused(fitted):
    graph, _, model = fitted
    copy, expected = pickle.loads(pickle.dumps(graph)), model.predict_proba(graph)
    np.testing.assert_array_equal(model.predict_proba(copy), expected)
    np.testing.assert_array_equal(Logistic(node2vec=True).fit(copy).predict_proba(copy), expected)
    with pytest.raises(InputError, match="only for the graph it was trained on"):
        model.predict_proba(planted(300, seed=1)[0])
