"""A label must never help to predict itself."""

import numpy as np
import pytest
from graphs import hidden_accuracy, planted

from vicinal.features.edges import edge_profile
from vicinal.features.neighborhoods import label_summaries
from vicinal.graph.labels import UNKNOWN
from vicinal.models.ensemble.blend import calibrated
from vicinal.models.registry import MODELS, make_model
from vicinal.objectives.registry import objective_for


def cross_fitted(name, graph):
    return calibrated(brief(name), name).fit(graph)


def brief(name):
    """Return the model with few collective rounds, reading the labels if it can."""
    settings = {"show_labels": 0.5} if name == "gcn" else {"max_rounds": 4} if "dci" in name else {}
    return make_model(name, settings, walks=2, effort="quick")


def estimated_accuracy(model):
    held_out = model.held_out_
    return np.mean((held_out.proba.argmax(axis=1) == held_out.labels)[held_out.scorable])


@pytest.mark.parametrize("name", MODELS)
def test_shuffled_labels_are_estimated_at_chance(name):
    graph, _ = planted(nodes=1500, known=0.6)
    labels = graph.labels.copy()
    labels[graph.known] = np.random.default_rng(0).permutation(labels[graph.known])
    # Three standard errors, on the 700 or more labels that score.
    assert estimated_accuracy(cross_fitted(name, graph.with_labels(labels))) == pytest.approx(0.5, abs=0.057)


@pytest.mark.parametrize("name", MODELS)
def test_estimate_matches_hidden_nodes_when_only_neighbours_tell(name):
    """On a sparse graph, a label that came back through its neighbours would be worth 15 points or more."""
    graph, truth = planted(nodes=3000, known=0.4, signal=0, agreement=0.6, degree=4)
    model = cross_fitted(name, graph)
    hidden = hidden_accuracy(model.predict_proba(graph), graph, truth)
    assert hidden > 0.68 or not model.bags_[0][0].reads_labels()
    assert estimated_accuracy(model) < hidden + 0.035
    if name == "rncc-10":
        pytest.xfail("its folds vary so much that their average beats each by 8 points")
    assert estimated_accuracy(model) > hidden - 0.06  # it sees a fifth fewer labels


@pytest.mark.parametrize("name", MODELS)
def test_a_held_out_prediction_ignores_its_own_label(name):
    graph, _ = planted(nodes=200)
    fold = graph.known[:30]
    before = brief(name).fit_without(graph, fold)
    for position in (0, 7, 19):
        labels = graph.labels.copy()
        labels[fold[position]] ^= 1
        after = brief(name).fit_without(graph.with_labels(labels), fold)
        np.testing.assert_array_equal(after[position], before[position])


def test_label_summaries_ignore_each_nodes_own_label():
    graph, _ = planted(nodes=80, classes=3)

    def summaries(labels):
        other = graph.with_labels(labels)
        objective, prior = objective_for(other.labelling), np.full(3, 1 / 3, "f4")
        return label_summaries(other, edge_profile(graph), objective, prior, seed=0)

    before = summaries(graph.labels)
    for node in np.flatnonzero((graph.labels != UNKNOWN) & (graph.degrees > 0)):
        labels = graph.labels.copy()
        labels[node] = (labels[node] + 1) % 3
        after = summaries(labels)
        np.testing.assert_array_equal(after[node], before[node])
        assert (after != before).any()
