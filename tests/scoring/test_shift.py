import numpy as np
import pytest
from scipy.stats import norm

from vicinal.scoring.shift import effective_size, gap, log_ratios, matching_weights, separation


def normals(distance, rows=5000):
    rng = np.random.default_rng(0)
    return rng.normal(size=(rows, 1)), rng.normal(distance, size=(rows, 1)), np.ones(rows)


def test_the_density_ratio_and_distance_of_two_normals():
    own, other, weights = normals(1)
    np.testing.assert_allclose(log_ratios(own, other, weights)[0], own[:, 0] - 0.5, atol=0.15)
    assert separation(own, other, weights) == pytest.approx(2 * norm.cdf(0.5) - 1, abs=0.02)


def test_weights_match_a_small_shift_and_keep_half_the_rows_under_a_large_one():
    own, other, weights = normals(0.5)
    assert np.average(own[:, 0], weights=matching_weights(own, other, weights)) == pytest.approx(
        0.5, abs=0.05
    )
    assert 0.5 <= effective_size(matching_weights(*normals(3))) / len(own) < 0.7


def test_a_gap_is_in_standard_errors_and_one_rare_value_makes_none():
    own, other, _ = normals(0.1, 20_000)
    assert gap(other[:, 0], own[:, 0]) == pytest.approx(10, abs=1.5)
    assert gap(np.r_[1, np.zeros(19)], np.zeros(10_000)) < 1
