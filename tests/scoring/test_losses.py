"""Every back end's losses against autograd."""

import numpy as np
import pytest
import torch
from probabilities import drawn_targets
from scipy.optimize import minimize_scalar

from vicinal.kernels.losses import fit_sharpness
from vicinal.models.layered.compiled import CompiledSteps
from vicinal.models.layered.portable import PortableSteps
from vicinal.scoring.losses import LOSSES

pytestmark = pytest.mark.parametrize("loss", LOSSES, ids=["softmax", "logistic", "squared"])


def problem(loss, rows=40):
    rng = np.random.default_rng(0)
    targets, each = drawn_targets(loss, rows, rng)
    return (
        rng.normal(size=(rows, 3)) + targets,
        targets,
        lambda scores: each(scores, torch.tensor(targets).double()),
    )


def test_values_gradients_and_hessians(loss):
    scores, targets, oracle = problem(loss, rows=5)
    point, shifts = torch.tensor(scores), np.random.default_rng(1).normal(size=scores.shape)
    cells, proba = loss.each(scores, targets)
    counts = 1.0 + np.arange(len(point))
    hessians = torch.autograd.functional.hessian(lambda at: oracle(at).sum(), point).numpy()
    np.testing.assert_allclose(cells.sum(axis=1), oracle(point))
    np.testing.assert_allclose(proba - targets, torch.func.grad(lambda at: oracle(at).sum())(point))
    np.testing.assert_allclose(loss.curved(proba, shifts), np.tensordot(hessians, shifts))
    assert loss.curvature(proba, shifts) == pytest.approx(np.vdot(shifts, np.tensordot(hessians, shifts)))
    np.testing.assert_allclose(
        loss.hessian(proba, counts), np.einsum("i,iajb->ab", counts, hessians), atol=1e-12
    )
    np.testing.assert_allclose(loss.link(loss.scores(proba)), proba)


@pytest.mark.parametrize("steps", [CompiledSteps(), PortableSteps("cpu")], ids=["compiled", "portable"])
def test_the_networks_gradient(loss, steps):
    scores, targets, oracle = problem(loss)
    expected, bias = torch.func.grad(lambda at: oracle(at).mean())(torch.tensor(scores)), steps.zeros(1, 3)
    sent = map(steps.send, (scores.astype("f4"), np.arange(40), targets))
    np.testing.assert_allclose(steps.fetch(steps.loss_backward(loss, *sent, bias)), expected, atol=1e-7)
    np.testing.assert_allclose(steps.fetch(bias)[0], expected.sum(0), atol=1e-6)


def test_the_best_sharpness(loss):
    lifts, targets, oracle = problem(loss)
    base = np.array([0.2, -0.1, 0.0])
    best = minimize_scalar(
        lambda power: 0.01 * power**2 + oracle(torch.tensor(base + np.exp(power) * lifts)).mean().item()
    )
    assert fit_sharpness(loss.code, lifts, base, targets, 0.01) == pytest.approx(
        (np.exp(best.x), best.fun), rel=0.02
    )
