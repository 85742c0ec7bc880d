import numpy as np
import pytest
from graphs import graph_of, hidden_accuracy, planted

from vicinal.kernels.voting import heard
from vicinal.models.linear.propagation import LabelPropagation


@pytest.mark.parametrize(("prior_weight", "classes"), [(0.0, 3), (0.7, 3), (0.0, 7), (0.0, 20), (0.0, 37)])
def test_it_matches_the_closed_form(prior_weight, classes):
    rng = np.random.default_rng(0)
    ring = np.column_stack([np.arange(60), (np.arange(60) + 1) % 60])
    edges = np.vstack([ring, rng.integers(60, size=(40, 2)), [[59, node] for node in range(40)]])
    known = len(labels := [0, 0, 1, *range(classes)])
    graph = graph_of(edges, labels + [-1] * (60 - known), weights=rng.uniform(0.1, 5, len(edges)))
    links, targets = graph.adjacency.toarray().astype("f8"), np.eye(classes)[graph.labels[:known]]
    extra = prior_weight * links[links > 0].mean()
    system = np.diag(links.sum(axis=1) + extra) - links
    votes = links[known:, :known] @ targets + extra * targets.mean(axis=0)
    expected = np.linalg.solve(system[known:, known:], votes)
    proba = (
        LabelPropagation(prior_weight=prior_weight, tolerance=1e-7, lift=False)
        .fit(graph)
        .predict_proba(graph)
    )
    np.testing.assert_allclose(proba[known:], expected, atol=1e-5)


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


def test_what_a_row_hears_matches_dense_products():
    rng, rows = np.random.default_rng(0), np.array([7, 0, 31])
    links = graph_of(
        rng.integers(40, size=(90, 2)), [0, 1] + [-1] * 38, weights=rng.uniform(0.1, 5, 90)
    ).adjacency
    values, inverses = rng.random((40, 5), "f4"), rng.random(40, "f4")
    sums, echoes = heard(links, rows, values, inverses)
    np.testing.assert_allclose(sums, links.toarray()[rows] @ values, rtol=1e-5)
    np.testing.assert_allclose(echoes[:, 0], links.toarray()[rows] ** 2 @ inverses, rtol=1e-5)
