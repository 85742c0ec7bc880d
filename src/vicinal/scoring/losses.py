"""The losses in NumPy. Each comes with the link under which its gradient is prediction less target.

Scores, predictions and targets are all (rows, outputs). The other back ends select by `code`.
"""

import numpy as np
from scipy.special import expit, logit

from vicinal import kernels

_SMALLEST = 1e-7


class Loss:
    """Half the squared error. The other losses override what differs."""

    code = kernels.SQUARED

    def link(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def scores(self, proba: np.ndarray, floor: float = 0.0) -> np.ndarray:
        """Undo `link`, as float64, having moved about `floor` of the probability to the other outcomes."""
        return proba.astype(np.float64)

    def each(self, scores: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each cell's part of the loss, and the predictions."""
        return np.square(scores - targets) / 2, scores

    def variances(self, proba: np.ndarray) -> np.ndarray:
        """Return the diagonal of each row's Hessian."""
        return np.ones_like(proba)

    def curved(self, proba: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """Return each row's Hessian times its shift. `shifts` may stack several along a first axis."""
        return self.variances(proba) * shifts

    def curvature(self, proba: np.ndarray, shift: np.ndarray) -> float:
        """Return the second derivative of the total loss along `shift`."""
        return (self.variances(proba) * shift**2).sum()

    def hessian(self, proba: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Return the sum of the rows' Hessians, each taken `counts` times."""
        return np.diag(counts @ self.variances(proba))

    def constant(self, targets: np.ndarray, smoothing: float = 0.0) -> np.ndarray:
        """Return the best prediction without inputs, given `smoothing` more examples of each outcome."""
        return targets.mean(axis=0, dtype=np.float64)

    def clipped(self, values: np.ndarray) -> np.ndarray:
        """Return the nearest values that `link` could give, one by one."""
        return values

    def mean(self, proba: np.ndarray, targets: np.ndarray, weights: np.ndarray | float = 1.0) -> float:
        return float(np.mean(self.each(self.scores(proba), targets)[0].sum(axis=1) * weights))


class _Logistic(Loss):
    """Cross-entropy of each output on its own."""

    code = kernels.LOGISTIC

    def link(self, scores: np.ndarray) -> np.ndarray:
        return expit(scores)

    def scores(self, proba: np.ndarray, floor: float = 0.0) -> np.ndarray:
        return logit(proba.astype(np.float64).clip(_SMALLEST, 1 - _SMALLEST) * (1 - floor) + floor / 2)

    def each(self, scores: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        bounded = scores.clip(-30, 30)
        odds = np.exp(bounded)
        return np.log1p(odds) + np.maximum(scores - 30, 0) - targets * scores, odds / (1 + odds)

    def variances(self, proba: np.ndarray) -> np.ndarray:
        return proba * (1 - proba)

    def constant(self, targets: np.ndarray, smoothing: float = 0.0) -> np.ndarray:
        return (targets.sum(axis=0, dtype=np.float64) + smoothing) / (len(targets) + 2 * smoothing)

    def clipped(self, values: np.ndarray) -> np.ndarray:
        return values.clip(0, 1)


class _Softmax(_Logistic):
    """Cross-entropy of outputs that exclude one another."""

    code = kernels.SOFTMAX

    def link(self, scores: np.ndarray) -> np.ndarray:
        return np.exp(self._logs(scores))

    def scores(self, proba: np.ndarray, floor: float = 0.0) -> np.ndarray:
        return np.log(np.maximum(proba + floor / proba.shape[-1], _SMALLEST, dtype=np.float64))

    def each(self, scores: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logs = self._logs(scores)
        return -targets * logs, np.exp(logs)

    def curved(self, proba: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        return proba * (shifts - (proba * shifts).sum(axis=-1, keepdims=True))

    def curvature(self, proba: np.ndarray, shift: np.ndarray) -> float:
        return (proba * (shift - (proba * shift).sum(axis=1, keepdims=True)) ** 2).sum()

    def hessian(self, proba: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return np.diag(counts @ proba) - (proba.T * counts) @ proba

    def constant(self, targets: np.ndarray, smoothing: float = 0.0) -> np.ndarray:
        counts = targets.sum(axis=0, dtype=np.float64) + smoothing
        return counts / counts.sum()

    def _logs(self, scores: np.ndarray) -> np.ndarray:
        # NumPy reduces a few long columns many times faster than many short rows.
        shifted = np.array(scores, order="F")
        shifted -= shifted.max(axis=1, keepdims=True)
        np.maximum(shifted, -60, out=shifted)  # further down lie subnormal numbers, which are slow
        shifted -= np.log(np.exp(shifted).sum(axis=1, keepdims=True))
        return shifted


SQUARED, LOGISTIC, SOFTMAX = Loss(), _Logistic(), _Softmax()
LOSSES: tuple[Loss, ...] = (SOFTMAX, LOGISTIC, SQUARED)
