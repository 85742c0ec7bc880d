from dataclasses import replace

import lightgbm
import networkx as nx
import numpy as np
import pytest
from graphs import graph_of, hidden_accuracy, planted
from sklearn.tree import ExtraTreeClassifier

from vicinal import InputError
from vicinal.features.edges import edge_profile
from vicinal.features.encoder import encoder_for
from vicinal.features.neighborhoods import attribute_summaries, structure
from vicinal.features.reduction import reduction_for
from vicinal.graph.labels import UNKNOWN
from vicinal.models.registry import make_model
from vicinal.models.trees.forest import Forest


def table(classes):
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(333, 5)).astype("f4").round(1)
    return inputs, (inputs[:, :classes] + rng.normal(size=(333, classes))).argmax(axis=1)


@pytest.mark.parametrize("classes", [2, 4])
def test_forest_scores_as_lightgbm_does(classes):
    inputs, labels = table(classes)
    booster = (
        lightgbm.LGBMClassifier(n_estimators=12, use_missing=False, verbose=-1).fit(inputs, labels).booster_
    )
    sums = Forest.of_booster(booster, classes, 3).sums(inputs, classes)
    expected = booster.predict(inputs, start_iteration=3, raw_score=True)
    np.testing.assert_allclose(sums[:, 1] if classes == 2 else sums, expected, atol=1e-5)


def test_forest_scores_as_scikit_learn_does_and_refuses_too_few_columns():
    inputs, labels = table(3)
    trees = [
        ExtraTreeClassifier(min_samples_leaf=4, random_state=seed).fit(inputs, labels + 1)
        for seed in range(3)
    ]
    forest = Forest.joined([Forest.of_tree(tree, 4) for tree in trees])
    np.testing.assert_allclose(
        forest.sums(inputs, 4)[:, 1:], sum(tree.predict_proba(inputs) for tree in trees), atol=1e-6
    )
    with pytest.raises(InputError, match="do not fit"):
        forest.sums(inputs[:, :2].copy(), 4)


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
