import numpy as np
import pytest
from graphs import graph_of, hidden_accuracy, planted
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from vicinal.models.linear.plem import PLEM, matching_offsets


def dense_binary_plem(graph, attributes, rounds, passes):
    """PLEM at C = 3 with one logit a node, a dense adjacency and scikit-learn's regression."""
    links, labels, known = graph.adjacency.toarray().astype("f8"), graph.labels, graph.labels >= 0
    mean = links / np.maximum(links.sum(axis=1, keepdims=True), 1e-9)
    prior = labels[known].mean()
    start = np.where(known, labels, prior)

    def inputs(share):
        return np.column_stack([attributes, np.log1p((links > 0).sum(axis=1)), -share, share])

    def fit(rows, targets):
        regression = LogisticRegression(C=3, solver="newton-cholesky", tol=1e-10)
        return regression.fit(
            np.vstack([rows, rows]), np.repeat([0, 1], len(rows)), np.r_[1 - targets, targets]
        )

    def infer(model):
        beliefs = start
        for _ in range(passes):
            logits = model.decision_function(inputs(mean @ (beliefs - prior)))
            logits -= np.quantile(logits[~known], 1 - prior)
            beliefs = np.where(known, labels, expit(logits))
        return beliefs, logits

    model = fit(inputs(mean @ (start - prior))[known], labels[known])
    for _ in range(rounds):
        beliefs, logits = infer(model)
        share, pull = mean @ (beliefs - prior), model.coef_[0, -1] - model.coef_[0, -2]
        for node in np.flatnonzero(known):
            unaware = expit(logits - pull * mean[:, node] * (labels[node] - prior))
            share[node] = mean[node] @ (np.where(known, labels, unaware) - prior)
        model = fit(inputs(share), beliefs)
    return infer(model)[0]


@pytest.mark.parametrize("rounds", [0, 3])
def test_it_matches_a_dense_calculation(rounds):
    rng = np.random.default_rng(0)
    unweighted, truth = planted(141, degree=4, prior=[0.7, 0.3])
    # A quarter of 40 labels are positive, so the quantile of the other 101 nodes falls on one of them.
    known = np.r_[np.flatnonzero(truth == 0)[:30], np.flatnonzero(truth == 1)[:10]]
    edges = np.column_stack(unweighted.adjacency.nonzero())
    labels = np.where(np.isin(np.arange(141), known), truth, -1)
    graph = graph_of(edges, labels, unweighted.attributes, rng.uniform(0.5, 2, len(edges)))
    model = PLEM(C=3, rounds=rounds, passes=4, tolerance=0).fit(graph)
    expected = dense_binary_plem(graph, model.encoder_.transform(graph).dense, rounds, passes=4)
    np.testing.assert_allclose(model.predict_proba(graph)[:, 1], expected, atol=2e-3)


def test_offsets_reach_the_shares_and_leave_an_absent_class_alone():
    logits = (np.random.default_rng(0).normal(size=(2000, 4)) + np.array([2, 0, -20, -1])).astype("f4")
    shares, offsets = np.array([0.1, 0.3, 0, 0.6], "f4"), np.zeros(4, "f4")
    for _ in range(5):
        offsets = matching_offsets(logits, shares, offsets)
    np.testing.assert_allclose(np.bincount((logits + offsets).argmax(axis=1)) / 2000, shares, atol=0.003)
    assert offsets[2] == 0


@pytest.mark.parametrize("prior", [[0.92, 0.08], [0.7, 0.2, 0.1]])
def test_predicted_and_known_shares_agree(prior):
    graph, _ = planted(1500, len(prior), prior=prior, signal=0.3, agreement=0.3)
    predicted = PLEM().fit(graph).predict_proba(graph)[graph.labels < 0].argmax(axis=1)
    known = graph.labels[graph.known]
    np.testing.assert_allclose(
        np.bincount(predicted) / len(predicted), np.bincount(known) / len(known), atol=0.01
    )


def test_on_pairs_of_nodes_no_label_returns_to_inflate_the_links():
    # A known node's only neighbour is mostly unlabelled, and so mostly a mirror of it.
    rng = np.random.default_rng(0)
    first = rng.integers(2, size=4000)
    truth = np.column_stack([first, first ^ (rng.random(4000) > 0.7)]).ravel()
    graph = graph_of(np.arange(8000).reshape(-1, 2), np.where(rng.random(8000) < 0.3, truth, -1))
    proba = PLEM().fit(graph).predict_proba(graph)
    partners = graph.labels[np.arange(8000) ^ 1]
    told = np.flatnonzero((graph.labels < 0) & (partners >= 0))
    assert proba[told, partners[told]].mean() == pytest.approx(0.7, abs=0.05)


def test_it_labels_another_graph_from_that_graphs_labels():
    other, truth = planted(300, signal=0, seed=1)
    proba = PLEM().fit(planted(signal=0)[0]).predict_proba(other)
    assert hidden_accuracy(proba, other, truth) > 0.85


def test_two_triangles_with_one_label_each():
    graph = graph_of([[0, 1], [1, 2], [0, 2], [3, 4], [4, 5], [3, 5]], [0, -1, -1, 1, -1, -1])
    assert (PLEM().fit(graph).predict_proba(graph)[range(6), [0, 0, 0, 1, 1, 1]] > 0.55).all()
