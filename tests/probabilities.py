"""Labels with exactly calibrated probabilities, for the tests of scoring."""

import numpy as np
from scipy.special import softmax


def calibrated_sample(rows, prior, signal, rng):
    """Return (labels, proba): the true posterior of Gaussian classes that lie `signal` apart."""
    labels = rng.choice(len(prior), rows, p=prior)
    values = rng.normal(size=(rows, len(prior))) + signal * np.eye(len(prior))[labels]
    return labels, softmax(signal * values + np.log(prior), axis=1)
