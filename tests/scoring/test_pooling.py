import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from vicinal.kernels.losses import fit_sharpness
from vicinal.scoring.losses import LOGISTIC, SOFTMAX
from vicinal.scoring.pooling import cross_pooled, evidence, fit_pool


def sample(logits, rng):
    return (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def test_a_pool_undoes_overconfidence_and_an_even_prior():
    rng = np.random.default_rng(0)
    signal, log_prior = rng.normal(size=(20_000, 3)) * 0.7, np.log([0.7, 0.2, 0.1])
    distorted = evidence(SOFTMAX, softmax(2 * signal, axis=1))[None]
    pool = fit_pool(SOFTMAX, distorted, np.eye(3)[sample(signal + log_prior, rng)])
    assert pool.weights == pytest.approx([0.5], abs=0.02)
    np.testing.assert_allclose(
        softmax(pool.scores(distorted), axis=1), softmax(signal + log_prior, axis=1), atol=0.03
    )


def test_independent_evidence_adds_and_noise_earns_nothing():
    rng = np.random.default_rng(0)
    first, second, noise = rng.normal(size=(3, 20_000, 2))
    evidences = evidence(SOFTMAX, softmax([first, second, noise, -first], axis=2).reshape(-1, 2)).reshape(
        4, -1, 2
    )
    pool = fit_pool(SOFTMAX, evidences, np.eye(2)[sample(first + second, rng)])
    assert pool.weights == pytest.approx([1, 1, 0, 0], abs=0.06)
    assert pool.shares.sum() == pytest.approx(1)


def test_a_pool_is_calibrated_for_the_rows_that_count():
    rng = np.random.default_rng(0)
    lifts, counts = rng.normal(size=(20_000, 2)), np.repeat([1, 1e-6], 10_000)
    labels = sample(np.where(counts[:, None] == 1, 2 * lifts, 0), rng)
    pool = fit_pool(SOFTMAX, log_softmax(lifts, axis=1)[None], np.eye(2)[labels], counts)
    assert pool.weights == pytest.approx([2], abs=0.1)


def test_cross_pooling_does_not_flatter_noise():
    rng = np.random.default_rng(0)
    evidences, labels = log_softmax(rng.normal(size=(60, 100, 2)), axis=2), np.arange(100) % 2
    fitted, crossed = (
        fit_pool(SOFTMAX, evidences, np.eye(2)[labels]).scores(evidences),
        cross_pooled(SOFTMAX, evidences, np.eye(2)[labels], np.split(np.arange(100), 5), np.ones(100)),
    )
    assert np.mean(fitted.argmax(axis=1) == labels) > 0.65 > np.mean(crossed.argmax(axis=1) == labels)


@pytest.mark.parametrize("truth", [0.1, 1, 8])
def test_sharpness_matches_a_library_minimiser(truth):
    rng = np.random.default_rng(0)
    lifts, base = rng.normal(size=(500, 3)), np.log([0.6, 0.3, 0.1])
    labels = sample(base + truth * lifts, rng)
    best = minimize_scalar(
        lambda power: (
            0.01 * power**2 - log_softmax(base + np.exp(power) * lifts, axis=1)[np.arange(500), labels].mean()
        )
    )
    assert fit_sharpness(SOFTMAX.code, lifts, base, np.eye(3, dtype="f4")[labels], 0.01) == pytest.approx(
        (np.exp(best.x), best.fun), rel=0.02
    )


def test_each_tag_gets_its_own_slope_and_a_rare_one_keeps_the_shared():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(8000, 3)) + np.array([0, 0, -7.5])
    flags = rng.random(scores.shape) < LOGISTIC.link(scores * np.array([0.5, 1.5, 1]))
    pool = fit_pool(LOGISTIC, scores[None], flags.astype(np.float32))
    assert (pool.slopes * pool.weights)[:2] == pytest.approx([0.5, 1.5], abs=0.08)
    assert pool.slopes[2] == pytest.approx(1, abs=0.25)
