import numpy as np
import pytest
from graphs import graph_of, hidden_accuracy, planted

from vicinal.models.linear.propagation import LabelPropagation


@pytest.mark.parametrize("prior_weight", [0.0, 0.7])
def test_it_matches_the_closed_form(prior_weight):
    rng = np.random.default_rng(0)
    ring = np.column_stack([np.arange(60), (np.arange(60) + 1) % 60])
    edges = np.vstack([ring, rng.integers(60, size=(40, 2))])
    graph = graph_of(edges, [0, 0, 0, 1, 1, 2] + [-1] * 54, weights=rng.uniform(0.1, 5, 100))
    links, prior = graph.adjacency.toarray().astype("f8"), np.array([3, 2, 1]) / 6
    extra = prior_weight * links[links > 0].mean()
    system = np.diag(links.sum(axis=1) + extra) - links
    expected = np.linalg.solve(system[6:, 6:], links[6:, :6] @ np.eye(3)[graph.labels[:6]] + extra * prior)
    proba = (
        LabelPropagation(prior_weight=prior_weight, tolerance=1e-7, lift=False)
        .fit(graph)
        .predict_proba(graph)
    )
    np.testing.assert_allclose(proba[6:], expected, atol=1e-5)


def test_a_long_path_runs_evenly_from_one_label_to_the_other():
    graph = graph_of([[node, node + 1] for node in range(200)], [0] + [-1] * 199 + [1])
    proba = LabelPropagation().fit(graph).predict_proba(graph)
    np.testing.assert_allclose(proba[:, 1], np.linspace(0, 1, 201), atol=1e-3)


def test_nodes_beyond_every_label_get_the_prior():
    graph = graph_of([[0, 4], [5, 6]], [0, 0, 0, 1, -1, -1, -1, -1])
    proba = LabelPropagation().fit(graph).predict_proba(graph)
    np.testing.assert_allclose(proba[4:], [[1, 0], *[[0.75, 0.25]] * 3], atol=1e-6)


def test_a_held_out_label_casts_no_vote():
    graph = graph_of([[0, 1], [1, 2]], [0, -1, 1, 1])
    np.testing.assert_allclose(LabelPropagation().fit_without(graph, np.array([2])), [[1, 0]], atol=1e-6)


def test_a_searched_prior_weight_rules_out_no_class():
    graph, truth = planted(degree=4)
    proba = LabelPropagation(prior_weight=None).fit(graph).predict_proba(graph)
    assert proba[graph.labels < 0].min() > 0
    assert hidden_accuracy(proba, graph, truth) > 0.85


def test_the_largest_class_does_not_take_the_nodes_far_from_any_label():
    graph, truth = planted(3000, classes=3, known=0.1, agreement=0.6, degree=16, prior=[0.7, 0.2, 0.1])
    plain, lifted = (LabelPropagation(lift=lift).fit(graph).predict_proba(graph) for lift in (False, True))
    assert hidden_accuracy(plain, graph, truth) < 0.8 < 0.87 < hidden_accuracy(lifted, graph, truth)
