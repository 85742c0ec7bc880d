import numpy as np
import pytest
from graphs import graph_of, planted
from sklearn.linear_model import LogisticRegression

from vicinal.errors import InputError
from vicinal.models.linear.logistic import Logistic


@pytest.mark.parametrize("classes", [2, 3])
def test_a_given_c_is_scikit_learns_model_on_every_known_label(classes):
    graph, _ = planted(classes=classes)
    model = Logistic(C=0.3).fit(graph)
    inputs = model.encoder_.transform(graph).dense.astype("f8")
    oracle = LogisticRegression(C=0.3, tol=1e-9).fit(inputs[graph.known], graph.labels[graph.known])
    np.testing.assert_allclose(model.predict_proba(graph), oracle.predict_proba(inputs), atol=1e-3)


def test_validation_labels_are_not_trained_on():
    graph, _ = planted()
    validation = graph.known[::3]
    flipped = graph.labels.copy()
    flipped[validation] = 1 - flipped[validation]
    fits = [Logistic(C=1).fit(g, validation=validation) for g in (graph, graph.with_labels(flipped))]
    np.testing.assert_array_equal(*(fit.predict_proba(graph) for fit in fits))


def test_a_searched_penalty_leaves_probabilities_as_sharp_as_the_evidence():
    graph, truth = planted(3000, signal=1.5)
    proba = Logistic().fit(graph).predict_proba(graph)
    assert proba.max(axis=1).mean() == pytest.approx(np.mean(proba.argmax(axis=1) == truth), abs=0.02)


def test_without_attributes_it_gives_the_prior():
    graph = graph_of([[0, 1]], [0] * 60 + [1] * 20 + [-1])
    np.testing.assert_allclose(Logistic().fit(graph).predict_proba(graph)[-1], [0.75, 0.25], atol=0.01)


@pytest.mark.parametrize("setting", [{"C": 0}, {"C": "big"}, {"q": -1}, {"walks": 1.5}, {"node2vec": "yes"}])
def test_bad_settings_are_named(setting):
    with pytest.raises(InputError, match=f"^{next(iter(setting))} "):
        Logistic(**setting).fit(planted()[0])
