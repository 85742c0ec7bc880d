import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from vicinal.scoring.diagnostics import accuracy_kept, class_scores, confusion, reliability


def test_confusion_and_class_scores_match_scikit_learn():
    rng = np.random.default_rng(0)
    labels, predicted = rng.integers(4, size=300), rng.integers(1, 5, size=300)
    counts = confusion(labels, predicted, 6)
    np.testing.assert_array_equal(counts.toarray(), confusion_matrix(labels, predicted, labels=range(6)))
    scores = class_scores(counts)
    expected = precision_recall_fscore_support(labels, predicted, labels=range(6), zero_division=np.nan)
    np.testing.assert_allclose(scores.select("precision", "recall", "f1", "tested").to_numpy().T, expected)
    assert scores["precision"].is_null().to_list() == [True, False, False, False, False, True]


def test_reliability_keeps_equal_confidences_together():
    confidence = np.repeat([0.9, 0.6], [300, 100])
    right = np.concatenate([np.arange(300) < 240, np.arange(100) < 70])
    np.testing.assert_allclose(reliability(confidence, right).rows(), [(100, 0.6, 0.7), (300, 0.9, 0.8)])


def test_reliability_makes_few_groups_of_few_nodes():
    groups = reliability(np.linspace(0.5, 1, 60), np.ones(60, bool))
    assert groups["nodes"].to_list() == [30, 30]


def test_reliability_merges_groups_that_crowd_together():
    confidence = np.concatenate([np.linspace(0.5, 0.9, 100), np.linspace(0.99, 0.999, 900)])
    assert reliability(confidence, np.ones(1000, bool))["nodes"].to_list() == [100, 900]


def test_accuracy_kept_counts_a_confidence_at_the_threshold():
    confidence, right = np.array([0.9, 0.5, 0.7, 0.7]), np.array([True, False, True, False])
    curve = accuracy_kept(confidence, right, np.array([0, 0.7, 0.8, 0.95]))
    assert curve.rows() == [(0, 1, 0.5), (0.7, 0.75, pytest.approx(2 / 3)), (0.8, 0.25, 1)]
