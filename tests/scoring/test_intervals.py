import numpy as np
import pytest
from probabilities import calibrated_sample, measures, metrics
from scipy.stats import binomtest

from vicinal.scoring.intervals import carried_over, difference, interval, sensitivity
from vicinal.scoring.metrics import CLASS_METRICS


def accuracy_of(right):
    return measures(np.zeros(len(right), int), np.full((len(right), 2), 0.5), 1 - np.asarray(right))[
        "accuracy"
    ]


@pytest.mark.parametrize(
    ("known", "hidden", "prior", "signal"),
    [
        (300, 2000, [0.5, 0.3, 0.2], 1.5),
        (2000, 100, [0.6, 0.4], 1.0),
        (300, 2000, [0.97, 0.03], 1.0),
        (40, 500, [0.5, 0.5], 2.5),
    ],
)
def test_intervals_hold_the_hidden_score_19_times_in_20(known, hidden, prior, signal):
    rng = np.random.default_rng(0)
    held = dict.fromkeys(CLASS_METRICS, 0)
    for _ in range(200):
        estimated = measures(*calibrated_sample(known, prior, signal, rng))
        real = metrics(*calibrated_sample(hidden, prior, signal, rng))
        for name in held:
            span = interval(estimated[name], hidden)
            held[name] += span["low"] <= real[name] <= span["high"]
    assert min(held.values()) >= 184


@pytest.mark.parametrize(("right", "total"), [(100, 100), (99, 100), (800, 1000), (50, 100)])
def test_accuracy_interval_is_close_to_wilsons(right, total):
    span = interval(accuracy_of([1] * right + [0] * (total - right)))
    wilson = binomtest(right, total).proportion_ci(method="wilson")
    assert (span["low"], span["high"]) == pytest.approx((wilson.low, wilson.high), abs=0.01)


def test_a_perfect_score_has_width_and_stays_in_range():
    labels = np.arange(50) % 2
    for name, measure in measures(labels, np.eye(2)[labels]).items():
        span = interval(measure, hidden=100)
        assert 0 <= span["low"] <= span["value"] <= span["high"] <= 1, name
        assert span["high"] - span["low"] > 0.03, name


def test_one_hidden_node_may_be_right_or_wrong():
    span = interval(accuracy_of([1] * 90 + [0] * 10), hidden=1)
    assert (span["low"], span["high"]) == (0, 1)


def test_groups_that_err_together_widen_the_interval():
    measure = accuracy_of([1] * 800 + [0] * 200)
    assert interval(measure)["low"] > 0.77
    assert interval(measure, groups=np.arange(1000) // 100)["low"] < 0.55


@pytest.mark.parametrize(
    ("change", "doubt", "leeways", "expected"),
    [
        (0, 0, [], (0.8, 0.77, 0.83)),
        (0.01, 0, [-0.02, 0.01], (0.81, 0.76, 0.85)),
        (-0.1, 0.04, [], (0.7, 0.65, 0.75)),
        (0.19, 0, [0.04], (0.99, 0.96, 1)),
    ],
)
def test_a_doubt_adds_in_squares_and_a_leeway_to_its_own_side(change, doubt, leeways, expected):
    span = carried_over({"value": 0.8, "low": 0.77, "high": 0.83}, change, doubt, leeways, (0, 1))
    assert tuple(span.values()) == pytest.approx(expected)


def test_sensitivity_is_about_the_change_from_odds_half_as_large_again():
    assert sensitivity(0.75, 0.5, 1) == pytest.approx(0.5 * (1.5 / 2.5 - 1 / 2), rel=0.02)
    assert sensitivity(0.4, 0.5, 1) == sensitivity(0, 2, 0) == 0


def test_pairing_finds_a_gain_that_separate_intervals_would_miss():
    better, worse = accuracy_of([1] * 530 + [0] * 470), accuracy_of([1] * 500 + [0] * 500)
    assert interval(better)["low"] < interval(worse)["high"]
    gain = difference(better, worse)
    assert gain["value"] == pytest.approx(0.03)
    assert gain["low"] > 0
    assert difference(better, better)["low"] < 0
