"""What every model promises."""

import pickle

import numpy as np
import pytest
from graphs import graph_of, hidden_accuracy, planted
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from vicinal import InputError, runtime
from vicinal.graph.labels import UNKNOWN
from vicinal.models.registry import MODELS, make_model

pytestmark = pytest.mark.parametrize("name", MODELS)


def brief(name, seed=0):
    return make_model(name, random_state=seed, effort="quick", max_rounds=3 if "dci" in name else 60, walks=2)


def assert_probabilities(proba, graph):
    assert proba.shape == (graph.n_nodes, graph.n_classes)
    assert (proba >= 0).all()
    np.testing.assert_allclose(proba.sum(axis=1), 1)


def test_learns_three_classes_and_repeats_itself(name):
    graph, truth = planted(classes=3, signal=2.5)
    model = brief(name)
    settings = model.get_params()
    with pytest.raises(NotFittedError):
        model.predict_proba(graph)
    with runtime.using(jobs=1):
        proba = model.fit(graph).predict_proba(graph)
    assert_probabilities(proba, graph)
    assert hidden_accuracy(proba, graph, truth) > 0.75
    assert model.get_params() == settings
    assert model.classes_.tolist() == ["c0", "c1", "c2"]
    np.testing.assert_array_equal(model.predict(graph), model.classes_[proba.argmax(axis=1)])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(graph), proba)

    refitted = clone(model).fit(planted(nodes=60, seed=1)[0])
    with runtime.using(jobs=3):
        again = planted(classes=3, signal=2.5)[0]
        np.testing.assert_array_equal(refitted.fit(again).predict_proba(again), proba)


@pytest.mark.parametrize("attributes", [None, {"zero": [0.0] * 12}, {"gaps": [None, 1.0, 2.0] * 4}])
@pytest.mark.parametrize("edges", [[], [(0, 1), (1, 2), (3, 4), (4, 5), (2, 3), (6, 7), (7, 8)]])
def test_survives_isolated_nodes_and_components_without_labels(name, edges, attributes):
    graph = graph_of(edges, [0, 0, UNKNOWN, UNKNOWN, 1, 1, *[UNKNOWN] * 4, 0, 2], attributes)
    assert_probabilities(brief(name).fit(graph).predict_proba(graph), graph)


def test_refuses_labels_that_teach_nothing(name):
    graph = graph_of([(0, 1), (1, 2)], [0, 0, UNKNOWN])
    with pytest.raises(InputError, match="one class only"):
        brief(name).fit(graph)
    with pytest.raises(InputError, match="No node has a label"):
        brief(name).fit(graph.hide(graph.known))


def test_every_setting_is_checked(name):
    graph = planted(nodes=40)[0]
    for key in brief(name).get_params():
        with pytest.raises(InputError, match=key):
            brief(name).set_params(**{key: "nonsense"}).fit(graph)


def test_validation_may_be_a_mask_but_not_every_label(name):
    graph = planted(nodes=60, known=0.8)[0]
    mask = (graph.labels != UNKNOWN) & (np.arange(60) % 3 == 0)
    by_mask, by_position = (
        brief(name).fit(graph, validation=chosen) for chosen in (mask, np.flatnonzero(mask))
    )
    np.testing.assert_array_equal(by_mask.predict_proba(graph), by_position.predict_proba(graph))
    with pytest.raises(InputError, match="fewer than two classes"):
        brief(name).fit(graph, validation=graph.known)
