import numpy as np
from graphs import hidden_accuracy, planted
from sklearn.linear_model import LogisticRegression

from vicinal.models.linear.correct_smooth import CorrectAndSmooth
from vicinal.models.linear.logistic import Logistic


def test_it_matches_the_dense_iteration():
    graph, _ = planted(150, classes=3, degree=3)
    model = CorrectAndSmooth(correction=0.6, smoothing=0.7, scale=1.5, passes=7, C=0.5, tolerance=0).fit(
        graph
    )
    looped = graph.adjacency.toarray().astype("f8") + np.eye(150)
    smoother = looped / np.sqrt(np.outer(looped.sum(axis=1), looped.sum(axis=1)))

    def diffuse(start, alpha):
        values = start
        for _ in range(7):
            values = alpha * smoother @ values + (1 - alpha) * start
        return values

    inputs, is_known = model.encoder_.transform(graph).dense.astype("f8"), graph.labels[:, None] >= 0
    regression = LogisticRegression(C=0.5, tol=1e-9).fit(inputs[graph.known], graph.labels[graph.known])
    base, labels = regression.predict_proba(inputs), np.eye(3)[graph.labels]
    corrected = np.clip(base + 1.5 * diffuse(is_known * (labels - base), 0.6), 0, 1)
    scores = diffuse(np.where(is_known, labels, corrected), 0.7)
    np.testing.assert_allclose(model.predict_proba(graph), scores / scores.sum(axis=1)[:, None], atol=1e-3)


def test_it_smooths_where_neighbours_agree_and_not_where_they_do_not():
    for agreement, least_gain in ((0.9, 0.1), (0.0, -0.01)):
        graph, truth = planted(2000, agreement=agreement)
        with_links, without = (
            model.fit(graph).predict_proba(graph) for model in (CorrectAndSmooth(), Logistic())
        )
        assert hidden_accuracy(with_links, graph, truth) > hidden_accuracy(without, graph, truth) + least_gain


def test_held_out_labels_do_not_come_back_through_the_links():
    graph, _ = planted(3000, agreement=0, signal=0, degree=2, known=0.6)
    held_out = graph.known[::2]
    proba = CorrectAndSmooth().fit_without(graph, held_out)
    assert abs(np.mean(proba.argmax(axis=1) == graph.labels[held_out]) - 0.5) < 0.05
