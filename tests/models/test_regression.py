import numpy as np
import pytest
from scipy.sparse import random_array
from sklearn.linear_model import LogisticRegression, Ridge

from vicinal.models.linear.design import Design
from vicinal.models.linear.regression import Regression
from vicinal.scoring.losses import LOGISTIC, SOFTMAX, SQUARED


def sparse(*shape, seed=0):
    return random_array(shape, density=0.2, format="csr", dtype=np.float32, rng=seed)


def test_a_design_acts_as_the_matrix_that_it_stands_for():
    rng = np.random.default_rng(0)
    dense, left, right = rng.normal(size=(9, 3)).astype("f4"), sparse(9, 12), sparse(12, 5, seed=1)
    design = Design([dense], [dense[:, :0]], [left, right])
    matrix = np.hstack([dense, (left @ right).toarray()])
    weights, values = rng.normal(size=(8, 4)), rng.normal(size=(9, 4))
    np.testing.assert_allclose(design.times(weights), matrix @ weights, atol=1e-5)
    np.testing.assert_allclose(design.transposed_times(values), matrix.T @ values, atol=1e-5)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("C", [0.05, 20.0])
def test_soft_targets_match_scikit_learn(classes, C):
    rng = np.random.default_rng(classes)
    dense = (rng.normal(size=(150, 4)) @ rng.normal(size=(4, 4)) + 5).astype("f4")
    words = sparse(150, 30)
    targets = rng.dirichlet(np.full(classes, 0.3), 150)
    matrix = np.hstack([dense, words.toarray()]).astype("f8")
    oracle = LogisticRegression(C=C, solver="newton-cholesky", tol=1e-10).fit(
        np.repeat(matrix, classes, axis=0), np.tile(np.arange(classes), 150), targets.ravel()
    )
    design = Design([dense], [words])
    proba = SOFTMAX.link(Regression(design, targets, SOFTMAX, tolerance=0).solve(C).logits(design))
    np.testing.assert_allclose(proba, oracle.predict_proba(matrix), atol=1e-3)


def test_a_block_with_a_tiny_c_of_its_own_gets_no_weight():
    labels = np.arange(40) % 2
    design = Design(*[[labels[:, None].astype("f4")]] * 2)
    linear = Regression(design, np.eye(2)[labels], SOFTMAX, tolerance=1e-8).solve([1e-9, 1.0])
    assert np.abs(linear.weights[0]).max() < 1e-6
    assert linear.weights[1, 1] > 1


def test_without_columns_it_gives_the_prior_and_an_absent_class_next_to_nothing():
    design = Design([np.empty((8, 0), "f4")])
    linear = Regression(design, np.eye(3)[[0] * 6 + [2] * 2], SOFTMAX, tolerance=1e-6).solve(1.0)
    np.testing.assert_allclose(SOFTMAX.link(linear.logits(design))[0], [0.75, 0, 0.25], atol=2e-3)
    assert np.isfinite(linear.intercepts).all()


def test_the_other_losses_match_ridge_and_a_regression_for_each_output():
    rng = np.random.default_rng(0)
    dense = rng.normal(size=(150, 4)).astype("f4")
    design, values = Design([dense]), dense @ rng.normal(size=(4, 2)) + rng.normal(size=(150, 2)) + 1
    means = Regression(design, values, SQUARED, tolerance=0).solve(0.1).logits(design)
    np.testing.assert_allclose(means, Ridge(alpha=10).fit(dense, values).predict(dense), atol=1e-3)
    proba = LOGISTIC.link(Regression(design, values > 0, LOGISTIC, tolerance=0).solve(0.1).logits(design))
    for own, flags in zip(proba.T, values.T > 0, strict=True):
        oracle = LogisticRegression(C=0.1, tol=1e-8).fit(dense, flags)
        np.testing.assert_allclose(own, oracle.predict_proba(dense)[:, 1], atol=1e-3)
