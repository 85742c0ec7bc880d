"""Temperature scaling."""

import numpy as np

from vicinal.kernels.simd import kernel


@kernel
def fit_sharpness(
    lifts: np.ndarray, base: np.ndarray, labels: np.ndarray, penalty: float
) -> tuple[float, float]:
    """Return the s that minimises the mean log loss of softmax(base + s * lifts), and that minimum.

    The loss includes `penalty` * log(s)^2, which keeps s finite when every prediction is right.
    """
    best, least, step = 0.0, np.inf, 0.0
    for _ in range(30):
        power = best + step
        sharpness = np.exp(power)
        loss = slope = curvature = 0.0
        for row, label in enumerate(labels):
            top = lifts[row, 0]
            for lift in lifts[row]:
                top = max(top, lift)
            mass = first = second = 0.0
            for code, lift in enumerate(lifts[row]):
                logit = sharpness * (lift - top)
                weight = np.exp(base[code] + logit)
                mass, first, second = mass + weight, first + weight * logit, second + weight * logit * logit
            true = sharpness * (lifts[row, label] - top)
            loss += np.log(mass) - base[label] - true
            slope += first / mass - true
            curvature += second / mass - (first / mass) ** 2
        count = max(len(labels), 1)
        loss = loss / count + penalty * power * power
        if loss < least:
            best, least = power, loss
            step = -(slope / count + 2 * penalty * power) / (curvature / count + 2 * penalty + 1e-12)
            step = min(max(step, -1.0), 1.0)
        else:
            step /= 2
        if abs(step) < 0.01:
            break
    return np.exp(best), least
