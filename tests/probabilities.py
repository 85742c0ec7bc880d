"""Labels with exactly calibrated probabilities, for the tests of scoring."""

from functools import partial

import numpy as np
from scipy.special import softmax

from vicinal.objectives.classes import Classes
from vicinal.scoring.losses import LOGISTIC, SOFTMAX


def calibrated_sample(rows, prior, signal, rng):
    """Return (labels, proba): the true posterior of Gaussian classes that lie `signal` apart."""
    labels = rng.choice(len(prior), rows, p=prior)
    values = rng.normal(size=(rows, len(prior))) + signal * np.eye(len(prior))[labels]
    return labels, softmax(signal * values + np.log(prior), axis=1)


def measures(labels, proba, predicted=None):
    objective = Classes("class", np.arange(proba.shape[1]))
    return objective.measures(labels, proba, objective.decide(proba) if predicted is None else predicted)


def metrics(labels, proba, predicted=None):
    return Classes("class", np.arange(proba.shape[1])).scores(labels, proba, predicted)


def drawn_targets(loss, rows, rng):
    """Return three outputs' targets, and PyTorch's loss of each row."""
    from torch.nn import functional

    if loss is SOFTMAX:
        return np.eye(3, dtype="f4")[rng.integers(3, size=rows)], partial(
            functional.cross_entropy, reduction="none"
        )
    if loss is LOGISTIC:
        each = partial(functional.binary_cross_entropy_with_logits, reduction="none")
        return rng.integers(2, size=(rows, 3)).astype("f4"), lambda scores, targets: each(
            scores, targets
        ).sum(1)
    return rng.standard_normal(
        (rows, 3), "f4"
    ), lambda scores, targets: (scores - targets).square().sum(1) / 2
