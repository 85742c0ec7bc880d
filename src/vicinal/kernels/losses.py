"""The losses in compiled code, a row at a time. Each one's gradient is its prediction less the target."""

import numpy as np

from vicinal.kernels import LOGISTIC, SOFTMAX, SQUARED
from vicinal.kernels.simd import helper, kernel

_LOWEST = -30.0  # further down lie subnormal numbers, which are slow


@helper
def predict(loss: int, scores: np.ndarray, targets: np.ndarray) -> float:
    """Turn scores into predictions, in place. Return their loss, if there are `targets`."""
    total = 0.0
    for column, target in enumerate(targets):
        total += (scores[column] - target) ** 2 / 2 if loss == SQUARED else -target * scores[column]
    if loss == LOGISTIC:
        for column, score in enumerate(scores):
            odds = np.exp(max(-abs(score), np.float32(_LOWEST)))
            scores[column] = (odds if score < 0 else 1) / (1 + odds)
            total += max(score, 0) + np.log1p(odds) if len(targets) else 0
    elif loss == SOFTMAX:
        top, mass = scores[0], 0.0
        for score in scores:
            top = max(top, score)
        for column, score in enumerate(scores):
            scores[column] = np.exp(max(score - top, np.float32(_LOWEST)))
            mass += scores[column]
        for column in range(len(scores)):
            scores[column] /= mass
        total += top + np.log(mass) if len(targets) else 0
    return total


@kernel
def mean_backward(
    loss: int, scores: np.ndarray, rows: np.ndarray, targets: np.ndarray, out: np.ndarray, bias: np.ndarray
) -> None:
    """Write the gradient of the mean loss of `rows` into `out`, and add its column sums to `bias`."""
    for at, row in enumerate(rows):
        errors = out[row]
        for column in range(len(errors)):
            errors[column] = scores[row, column]
        predict(loss, errors, errors[:0])
        for column in range(len(errors)):
            errors[column] = (errors[column] - targets[at, column]) / len(rows)
            bias[0, column] += errors[column]


@kernel
def fit_sharpness(
    loss: int, lifts: np.ndarray, base: np.ndarray, targets: np.ndarray, penalty: float
) -> tuple[float, float]:
    """Return the s that minimises the mean loss of the scores base + s * lifts, and that minimum.

    The loss includes `penalty` * log(s)^2, which keeps s finite when every prediction is right.
    """
    best, least, step, count, proba = 0.0, np.inf, 0.0, max(len(lifts), 1), np.empty(len(base))
    for _ in range(30):
        power = best + step
        sharpness = np.exp(power)
        total = slope = curvature = 0.0
        for row in range(len(lifts)):
            for column in range(len(base)):
                proba[column] = base[column] + sharpness * lifts[row, column]
            total += predict(loss, proba, targets[row])
            mean = 0.0
            for column, share in enumerate(proba):
                shift = sharpness * lifts[row, column]
                slope += (share - targets[row, column]) * shift
                weight = share if loss == SOFTMAX else share * (1 - share) if loss == LOGISTIC else 1.0
                mean, curvature = mean + weight * shift, curvature + weight * shift * shift
            curvature -= mean * mean if loss == SOFTMAX else 0
        total = total / count + penalty * power * power
        if total < least:
            best, least = power, total
            step = -(slope / count + 2 * penalty * power) / (curvature / count + 2 * penalty + 1e-12)
            step = min(max(step, -1.0), 1.0)
        else:
            step /= 2
        if abs(step) < 0.01:
            break
    return np.exp(best), least
