"""`walk`, `connectivity` and `gp` against closed forms."""

from math import comb

import numpy as np
import pytest
from graphs import planted, with_task
from scipy.stats import spearmanr

from vicinal import Connectivity, GaussianProcess, RestartWalk
from vicinal.features.positions import positions
from vicinal.models.linear.gaussian_process import _weigh


def log_odds(model, graph):
    proba = model.fit(graph, validation=graph.known[:0]).predict_proba(graph)
    return np.log(proba[:, 1] / proba[:, 0])


def test_the_walk_matches_a_matrix_inverse():
    graph, _ = planted(nodes=80, degree=8)
    links, members = graph.adjacency.toarray(), graph.one_hot_labels()
    steps, starts = links / np.maximum(links.sum(axis=0), 1), members / members.sum(axis=0)
    visits = 0.5 * np.linalg.solve(np.eye(80) - 0.5 * steps, 0.5 * steps @ starts)
    expected = np.diff(np.log(80 * visits + 0.05) - np.log(0.5 + 0 * visits))[:, 0]
    assert np.corrcoef(log_odds(RestartWalk(restart=0.5), graph), expected)[0, 1] > 0.999


def test_connectivity_follows_the_hypergeometric_tail():
    graph, _ = planted(nodes=60)
    counts, sizes = (graph.adjacency @ graph.one_hot_labels()).astype(int), graph.class_counts.tolist()

    def tail(size, degree, linked):
        return sum(comb(size, k) * comb(60 - size, degree - k) for k in range(linked, degree + 1)) / comb(
            60, degree
        )

    tails = [
        [tail(size, degree, linked) for size, linked in zip(sizes, row, strict=True)]
        for degree, row in zip(graph.degrees.tolist(), counts.tolist(), strict=True)
    ]
    expected = np.diff(np.log1p(-np.log(tails)))[:, 0]
    assert np.corrcoef(log_odds(Connectivity(), graph), expected)[0, 1] > 0.9999


def test_positions_match_an_exact_decomposition():
    graph, _ = planted(nodes=300, classes=3, degree=10)
    links = graph.adjacency.toarray().astype(float)
    scale = (links.sum(axis=0) + 0.3 * links.sum(axis=0).mean()) ** -0.5
    values, vectors = np.linalg.eigh(links * np.outer(scale, scale))
    exact = vectors[:, -76:] * values[-76:] ** 1.5
    exact /= np.linalg.norm(exact, axis=1, keepdims=True)
    np.testing.assert_allclose(positions(graph) @ positions(graph).T, exact @ exact.T, atol=0.05)


def test_the_kernels_weights_are_recovered():
    rng = np.random.default_rng(0)
    kernels = np.array([np.exp(-(np.subtract.outer(x, x) ** 2)) for x in 5 * rng.normal(size=(2, 300))], "f4")
    targets = np.linalg.cholesky(0.8 * kernels[0] + 0.3 * np.eye(300)) @ rng.normal(size=(300, 30))
    assert _weigh(kernels, targets.astype("f4"))[0] == pytest.approx([0.8, 0, 0.3], abs=0.08)


def test_a_gaussian_process_keeps_no_label_and_learns_those_of_the_graph_it_meets():
    model = GaussianProcess().fit(with_task("number")[0])
    graph, truth = with_task("number", nodes=500, seed=1)
    hidden = ~graph.labelling.is_known
    assert spearmanr(model.predict(graph.with_labels(120 - graph.labels))[hidden], truth[hidden])[0] < -0.8
    assert np.ptp(model.predict(graph.hide(graph.known))) == 0
