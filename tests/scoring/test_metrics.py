import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from probabilities import measures, metrics
from sklearn import metrics as oracle

from vicinal.scoring.metrics import CLASS_METRICS, calibration_error


def sample(seed, classes, rows=60):
    """Coarse probabilities, so that there are ties."""
    rng = np.random.default_rng(seed)
    labels = np.r_[np.arange(classes), rng.integers(classes, size=rows)]
    counts = rng.integers(1, 5, (len(labels), classes)) + np.eye(classes)[labels]
    return labels, counts / counts.sum(axis=1, keepdims=True)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(0, 10**6), st.integers(2, 5))
def test_metrics_agree_with_scikit_learn(seed, classes):
    labels, proba = sample(seed, classes)
    predicted = proba.argmax(axis=1)
    assert metrics(labels, proba) == pytest.approx(
        {
            "accuracy": oracle.accuracy_score(labels, predicted),
            "balanced_accuracy": oracle.balanced_accuracy_score(labels, predicted),
            "bae": np.mean([1 - proba[labels == code, code].mean() for code in range(classes)]),
            "log_loss": oracle.log_loss(labels, proba),
            "roc_auc": oracle.roc_auc_score(labels, proba if classes > 2 else proba[:, 1], multi_class="ovr"),
            "average_precision": oracle.average_precision_score(np.eye(classes)[labels], proba),
        }
    )


@pytest.mark.parametrize("name", CLASS_METRICS)
def test_a_weight_counts_as_that_many_rows(name):
    labels, proba = sample(0, 3)
    rows, counts = (labels, proba, proba.argmax(axis=1)), 1 + np.arange(len(labels)) % 4
    repeated = CLASS_METRICS[name].measure(
        *(np.repeat(part, counts, axis=0) for part in rows), np.ones(counts.sum())
    )
    weighted = CLASS_METRICS[name].measure(*rows, counts / 7)
    assert weighted.value == pytest.approx(repeated.value)
    np.testing.assert_allclose(
        weighted.influence,
        np.bincount(np.repeat(np.arange(len(labels)), counts), repeated.influence),
        atol=1e-12,
    )


def test_accuracy_follows_the_given_decisions():
    scores = metrics(np.array([0, 0, 0, 1]), np.tile([0.7, 0.3], (4, 1)), predicted=np.array([0, 1, 1, 1]))
    assert (scores["accuracy"], scores["balanced_accuracy"]) == pytest.approx((1 / 2, 2 / 3))


def test_absent_classes_are_left_out_and_undefined_metrics_are_none():
    proba = np.array([[0.6, 0.1, 0.3], [0.2, 0.1, 0.7]])
    assert metrics(np.array([0, 2]), proba)["bae"] == pytest.approx(0.35)
    assert metrics(np.array([0, 0]), proba)["roc_auc"] is None
    assert set(metrics(np.array([], int), proba[:0]).values()) == {None}


@pytest.mark.parametrize("name", ["accuracy", "balanced_accuracy", "bae", "log_loss", "roc_auc"])
def test_influence_is_what_leaving_a_node_out_changes(name):
    labels, proba = sample(0, 3, rows=300)
    measure = measures(labels, proba)[name]
    without = [metrics(np.delete(labels, i), np.delete(proba, i, axis=0))[name] for i in range(20)]
    np.testing.assert_allclose(
        measure.influence[:20], measure.value - np.array(without), rtol=0.03, atol=1e-5
    )


def test_calibration_error_weighs_each_bin_by_its_nodes():
    proba = np.array([[0.95, 0.05]] * 2 + [[0.25, 0.75]] * 4)
    assert calibration_error(np.array([0, 1, 1, 1, 1, 0]), proba) == pytest.approx(0.45 * 2 / 6)
