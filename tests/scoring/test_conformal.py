import numpy as np
import pytest
from probabilities import calibrated_sample

from vicinal.scoring.conformal import conformal_sets, labels_needed


def test_each_class_is_covered_at_the_rate_and_no_more():
    rng, prior = np.random.default_rng(0), [0.8, 0.15, 0.05]
    labels, proba = calibrated_sample(5000, prior, 0.7, rng)
    covered = []
    for _ in range(100):
        sets = conformal_sets(*calibrated_sample(1000, prior, 0.7, rng), coverage=0.9)
        hit = sets.members(proba, proba.argmax(axis=1))[np.arange(len(labels)), labels]
        covered.append(np.bincount(labels, hit) / np.bincount(labels))
    np.testing.assert_allclose(np.mean(covered, axis=0), 0.905, atol=0.025)


@pytest.mark.parametrize(("examples", "threshold"), [(8, 0), (9, 0.01), (18, 0.01), (19, 0.02), (29, 0.03)])
def test_the_threshold_has_the_finite_sample_rank(examples, threshold):
    own = np.arange(1, examples + 1) / 100
    sets = conformal_sets(np.ones(examples, int), np.column_stack([1 - own, own]), 0.9)
    assert sets.thresholds.tolist() == [0, threshold]


def test_labels_needed_is_the_least_that_gives_a_threshold():
    assert [labels_needed(rate) for rate in (0.5, 0.8, 0.9, 0.95, 0.99)] == [1, 4, 9, 19, 99]


def test_a_node_below_every_threshold_keeps_its_predicted_class():
    labels = np.arange(40) % 2
    sets = conformal_sets(labels, np.where(np.eye(2)[labels], 0.99, 0.01), 0.9)
    assert sets.members(np.array([[0.4, 0.6]]), np.array([1])).tolist() == [[False, True]]
