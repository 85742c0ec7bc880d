from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from graphs import hidden_accuracy, planted
from scipy.sparse import csr_array
from scipy.special import softmax
from sklearn.naive_bayes import MultinomialNB

from vicinal import Auto, NaiveBayes
from vicinal.features.encoder import encoder_for
from vicinal.models.registry import make_model


def with_titles(nodes, known, **options):
    """Return a graph with six words a node, most of them from its class's third of the vocabulary."""
    graph, truth = planted(nodes, classes=3, known=known, **options)
    rng = np.random.default_rng(0)
    topics = np.where(rng.random((nodes, 6)) < 0.7, truth[:, None], rng.integers(3, size=(nodes, 6)))
    words = 200 * topics + rng.integers(200, size=topics.shape)
    titles = [[f"w{word}" for word in row] for row in words]
    return replace(graph, attributes=pl.DataFrame({"title": titles})), truth


def test_without_em_it_has_the_likelihoods_of_scikit_learn():
    graph, _ = with_titles(300, known=0.5)
    words = encoder_for(graph).transform(graph).sparse
    model = NaiveBayes(rounds=0, smoothing=0, pseudocount=0.5).fit(graph)
    own = [csr_array(words[graph.labels == code]) for code in range(3)]
    sizes = np.array([rows.sum() for rows in own])
    logs = [
        MultinomialNB(alpha=0.5 * size / sizes.mean()).fit(rows, np.zeros(rows.shape[0])).feature_log_prob_[0]
        for rows, size in zip(own, sizes, strict=True)
    ]
    scores = words @ np.transpose(logs)
    expected = softmax(model.tempering_.baseline + (scores - scores.mean(axis=0)) / 2, axis=1)
    np.testing.assert_allclose(model.predict_proba(graph), expected, atol=1e-4)


def test_unlabelled_nodes_teach_the_words_that_no_labelled_node_holds():
    graph, truth = with_titles(2000, known=0.03, agreement=0)
    plain, taught = (
        hidden_accuracy(NaiveBayes(rounds=rounds, smoothing=0).fit(graph).predict_proba(graph), graph, truth)
        for rounds in (0, 4)
    )
    assert taught > plain + 0.15


def test_on_links_it_learns_classes_that_avoid_their_own_and_keeps_nothing_of_the_graph():
    def opposed(seed):
        graph, truth = planted(600, known=0.2, agreement=0, degree=16, seed=seed)
        links = csr_array(graph.adjacency.toarray() * (truth[:, None] != truth))
        return replace(graph, adjacency=links), truth

    model, (new, truth) = make_model("bayes-links").fit(opposed(0)[0]), opposed(1)
    assert model.linear_ is None
    assert hidden_accuracy(model.predict_proba(new), new, truth) > 0.95
    assert np.ptp(model.predict_proba(new.hide(new.known)), axis=0).max() < 1e-12


def test_the_unit_of_the_edges_weights_changes_nothing():
    graph, _ = planted(200)
    plain, scaled = (
        make_model("bayes-links").fit(each).predict_proba(each)
        for each in (graph, replace(graph, adjacency=graph.adjacency * np.float32(1000)))
    )
    np.testing.assert_allclose(scaled, plain, atol=1e-5)


@pytest.mark.parametrize("has_words", [False, True])
def test_auto_tries_it_on_words_alone(has_words):
    graph = with_titles(150, known=0.5)[0] if has_words else planted(150)[0]
    names = [member.name for member in Auto(effort="quick", estimate=False).fit(graph).members_]
    assert ("bayes" in names) == has_words
