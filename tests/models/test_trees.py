from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from graphs import graph_of, hidden_accuracy, planted
from hypothesis import given
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

from vicinal import InputError
from vicinal.features.edges import edge_profile
from vicinal.features.encoder import encoder_for
from vicinal.features.neighborhoods import attribute_summaries
from vicinal.features.reduction import reduction_for
from vicinal.features.structure import structure
from vicinal.graph.labels import UNKNOWN
from vicinal.kernels import SOFTMAX, SQUARED
from vicinal.kernels.growing import BINS, Growth, boost, grow_at_random
from vicinal.models.registry import make_model
from vicinal.models.trees.boosting import _binned
from vicinal.models.trees.forest import Forest


def table(outputs):
    rng = np.random.default_rng(0)
    inputs = rng.integers(-9, 9, size=(333, 5)).astype("f4")
    return inputs, (inputs[:, :outputs] * inputs[:, 3:4] + 20 * rng.normal(size=(333, outputs))).astype("f4")


def boosted(inputs, targets, scores, loss, growth):
    directions = np.eye(2, targets.shape[1], dtype="f4")
    arguments = _binned(inputs), np.arange(5, dtype="u4"), directions, 0, growth, loss, targets, scores
    return Forest.grown(boost, growth.leaves, targets.shape[1], *arguments, np.zeros(5))


@pytest.mark.parametrize(("outputs", "leaves"), [(1, 2), (1, 9), (2, 6)])
def test_a_boosted_tree_is_the_best_first_regression_tree(outputs, leaves):
    inputs, targets = table(outputs)
    scores = np.zeros_like(targets)
    tree = boosted(inputs, targets, scores, SQUARED, Growth(leaves, 7, 1.0, 1e-6, 1.0))
    oracle = DecisionTreeRegressor(max_leaf_nodes=leaves, min_samples_leaf=7).fit(inputs, targets)
    np.testing.assert_allclose(scores, oracle.predict(inputs).reshape(scores.shape), atol=1e-3)
    np.testing.assert_allclose(tree.sums(inputs, outputs), scores, atol=1e-5)
    with pytest.raises(InputError, match="do not fit"):
        tree.sums(inputs[:, :0].copy(), outputs)


def test_a_leaf_takes_a_newton_step_in_every_class():
    inputs, values = table(3)
    targets, scores = np.eye(3, dtype="f4")[values.argmax(axis=1)], np.zeros_like(values)
    boosted(inputs, targets, scores, SOFTMAX, Growth(4, 5, 1.0, 2.0, 0.1))
    steps, leaves = np.unique(scores, axis=0, return_inverse=True)
    assert len(steps) == 4
    for leaf, step in enumerate(steps):
        own = targets[leaves == leaf]
        np.testing.assert_allclose(step, 0.1 * (own - 1 / 3).sum(axis=0) / (len(own) * 2 / 9 + 2), atol=1e-5)


@given(st.lists(st.one_of(st.integers(-3, 3), st.floats(-1e30, 1e30)), min_size=1, max_size=400))
def test_bins_keep_the_order_and_part_a_few_values(values):
    column = np.array(values, "f4")
    binned = _binned(column[:, None])
    edges = binned.edges[: binned.starts[1]]
    np.testing.assert_array_equal(binned.cells[:, 0], np.searchsorted(edges, column))
    assert len(edges) <= 2 * BINS + 2
    assert len(column) > BINS or len(edges) == len(np.unique(column))


def test_random_trees_give_their_leaves_means_and_fit_as_closely_as_scikit_learns():
    inputs, targets = table(2)
    sketches, errors = np.column_stack([np.ones((333, 2), "f4"), targets]), []
    for seed in range(40):
        tree = Forest.grown(grow_at_random, 333 // 4, 2, inputs.T.copy(), 3, 4, seed, sketches, targets)
        means, leaves = np.unique(tree.sums(inputs, 2), axis=0, return_inverse=True)
        assert np.bincount(leaves).min() >= 4
        np.testing.assert_allclose(means[0], targets[leaves == 0].mean(axis=0), atol=1e-3)
        peer = ExtraTreeRegressor(min_samples_leaf=4, max_features=3, random_state=seed).fit(inputs, targets)
        errors.append([np.square(each - targets).mean() for each in (means[leaves], peer.predict(inputs))])
    own, peers = np.mean(errors, axis=0)
    assert own == pytest.approx(peers, rel=0.07)


@pytest.mark.parametrize("seed", range(5))
def test_structure_matches_networkx(seed):
    graph, _ = planted(nodes=150, degree=2 + 2 * seed, seed=seed)
    peer, columns = nx.from_scipy_sparse_array(graph.adjacency), structure(graph, edge_profile(graph))
    cores, clustering = (
        np.array([values[node] for node in peer]) for values in (nx.core_number(peer), nx.clustering(peer))
    )
    np.testing.assert_allclose(np.expm1(columns[:, 1]), cores, atol=1e-4)
    exact = graph.degrees <= 8  # beyond that, pairs are sampled
    np.testing.assert_allclose(columns[exact, 3], clustering[exact], atol=1e-6)
    np.testing.assert_allclose(columns[:, 3], clustering, atol=0.15)


def test_summaries_on_a_path():
    graph = replace(graph_of([(0, 1), (1, 2)], [0, 1, 0, 1]), matrix=np.array([[1], [2], [5], [7]], "f4"))
    encoder = encoder_for(graph)
    reduction = reduction_for(graph, encoder, 4)
    extremes, near, far, *_ = attribute_summaries(graph, encoder, reduction, edge_profile(graph), 2)
    assert extremes.tolist() == [[2, 2], [1, 5], [2, 2], [7, 7]]
    assert near.ravel().tolist() == [2, 3, 2, 0]
    assert far.ravel().tolist() == [3, 2, 3, 0]


@pytest.mark.parametrize("name", ["trees", "extra-trees", "wide", "sage"])
def test_neighbours_that_disagree_are_evidence_too(name):
    rng = np.random.default_rng(0)
    truth = np.arange(1000) % 2
    edges = np.column_stack([2 * rng.integers(500, size=4000), 2 * rng.integers(500, size=4000) + 1])
    graph = graph_of(edges, np.where(rng.random(1000) < 0.5, truth, UNKNOWN))
    assert hidden_accuracy(make_model(name).fit(graph).predict_proba(graph), graph, truth) > 0.95
