import numpy as np
import pytest
from scipy.special import expit

from vicinal.scoring.top_metrics import top_scores
from vicinal.scoring.yields import TrackRecord, class_yield, number_yield


def record_of(expected, found, together=None):
    return TrackRecord.of(expected[:, None], found[:, None], np.ones(len(found)), together, 0.0)


@pytest.mark.parametrize("bias", [0.0, -1.5])
def test_the_interval_holds_even_for_a_model_that_is_too_sure(bias):
    rng, held = np.random.default_rng(0), []
    for _ in range(60):
        odds = rng.normal(-3, 2, (2, 3000))
        odds[1] = -np.sort(-odds[1])
        found = rng.random(odds.shape) < expit(odds + bias)
        stated = class_yield(record_of(expit(odds[0]), found[0]), 0, expit(odds[1]), 100)
        real = {"precision": found[1, :100].mean(), "recall": found[1, :100].sum() / found[1].sum()}
        held.append([stated[key]["low"] <= value <= stated[key]["high"] for key, value in real.items()])
        assert stated["precision"]["high"] - stated["precision"]["low"] < 0.42
    assert np.mean(held, axis=0).min() >= 0.9


def test_the_mean_of_numbers_allows_for_a_bias_at_the_top():
    rng = np.random.default_rng(0)
    guesses = -np.sort(-rng.normal(size=(2, 2000)))
    values = 0.5 * guesses + rng.normal(size=guesses.shape)
    stated = number_yield(record_of(guesses[0], values[0]), guesses[1], 200)["mean"]
    assert stated["low"] < values[1, :200].mean() < stated["high"] < guesses[1, :200].mean()


def test_periods_that_differ_add_doubt():
    rng, periods = np.random.default_rng(0), np.arange(6000) % 4
    odds = rng.normal(-1, 1, 6000)
    steady, swinging = (
        record_of(expit(odds), rng.random(6000) < expit(odds + swing * (periods - 1.5)), periods)
        for swing in (0, 0.6)
    )
    assert steady.doubt < 0.3
    assert swinging.doubt == pytest.approx(np.std(0.6 * np.arange(4), ddof=1), rel=0.3)


def test_a_record_sums_up_twenty_rows_or_more():
    assert record_of(np.linspace(0, 1, 99), np.zeros(99)).sums[0, :, 0].tolist() == [20, 20, 59]


def test_rows_that_tie_share_the_last_places():
    scores = top_scores(np.array([True, True, False, False, True]), np.array([9, 5, 5, 5, 1]), 2)
    assert scores == pytest.approx({"precision_at_top": (1 + 1 / 3) / 2, "recall_at_top": (1 + 1 / 3) / 3})
