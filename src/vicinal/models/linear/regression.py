"""Regression with an L2 penalty: the solver under every `LinearModel`."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from vicinal import runtime
from vicinal.kernels.simd import LANES
from vicinal.models.linear.design import Design
from vicinal.scoring.losses import SOFTMAX, Loss

_MEMORY = 8  # the steps that L-BFGS remembers
_MAX_STEPS = 300
_WIDEST_ROTATED = 256
_MOST_SAMPLED = 10_000

Preconditioner = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Linear:
    """A fitted regression: (features, outputs) weights, and an intercept for each output."""

    weights: np.ndarray
    intercepts: np.ndarray

    def logits(self, design: Design) -> np.ndarray:
        return design.times(self.weights) + self.intercepts


class Regression:
    """Minimises the loss plus |weights|² / 2C, with C as in scikit-learn's LogisticRegression.

    The solver is L-BFGS on centred columns, scaled by their curvature. The model is linear, so its line
    search moves the logits alone, and a step costs one product each way. A step that gains less than
    `tolerance` of the loss is the last.
    """

    def __init__(self, design: Design, targets: np.ndarray, loss: Loss, tolerance: float) -> None:
        self.design, self._loss, self._tolerance = design, loss, tolerance
        self._targets = np.asfortranarray(targets, np.float32)
        self._means, self._squares = _column_moments(design)
        self._axes, squares = _principal_axes(design)
        self._squares[: len(squares)] = squares
        self._prior = loss.constant(self._targets, smoothing=0.01).astype(np.float32)  # so none is zero

    @property
    def variance(self) -> float:
        """The sum of the columns' variances, which sets the scale of a sensible C."""
        return max(float(self._squares.sum()) / self.design.rows, 1e-6)

    def solve(self, C: float | Sequence[float], start: Linear | None = None) -> Linear:
        """Return the minimum. `C` is one number, or one for each block of the design."""
        outputs, widths = len(self._prior), self.design.widths
        # The last row of a point holds the intercepts, which are free. Two classes share one
        # weight vector in scikit-learn, and here take half of it each.
        penalty = np.zeros((self.design.width + 1, 1), np.float32)
        penalty[:-1, 0] = (1 + (self._loss is SOFTMAX and outputs == 2)) / np.repeat(
            np.broadcast_to(C, len(widths)), widths
        )
        spread = np.maximum(self._loss.variances(self._prior), 0.01, dtype=np.float32) / 2
        scale = 1 / (np.append(self._squares, np.float32(self.design.rows))[:, None] * spread + penalty)
        penalty = np.repeat(penalty, outputs, axis=1)

        point = np.zeros_like(penalty)
        point[-1] = self._loss.scores(self._prior)
        if start is not None:
            point[:-1], point[-1] = start.weights, start.intercepts + self._means @ start.weights
        point = self._descend(point, penalty, partial(self._precondition, scale))
        return Linear(point[:-1], point[-1] - self._means @ point[:-1])

    def _precondition(self, scale: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """Divide by the curvature: the first columns' along their principal axes, the others' one by one."""
        step, rotated = scale * gradient, slice(len(self._axes))
        step[rotated] = self._axes @ (scale[rotated] * (self._axes.T @ gradient[rotated]))
        return step

    def _descend(self, point: np.ndarray, penalty: np.ndarray, precondition: Preconditioner) -> np.ndarray:
        logits = self._logits(point)
        loss, proba = self._penalised(logits, point, penalty)
        gradient = self._gradient(proba) + penalty * point
        history: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=_MEMORY)
        for _ in range(_MAX_STEPS):
            runtime.checkpoint()
            direction = _quasi_newton_direction(gradient, history, precondition)
            shift = self._logits(direction)
            slope = float(np.vdot(gradient, direction))
            curvature = float(self._loss.curvature(proba, shift) + np.vdot(direction, penalty * direction))
            if slope >= 0 or curvature <= 0:
                break
            # Newton's step along the line nearly always gains. If no part of it does, rounding hides it.
            for size in (-slope / curvature / 4**cuts for cuts in range(8)):
                moved, moved_logits = point + size * direction, logits + size * shift
                moved_loss, proba = self._penalised(moved_logits, moved, penalty)
                if moved_loss <= loss + 0.01 * size * slope:
                    break
            else:
                break
            gain, loss, point, logits = loss - moved_loss, moved_loss, moved, moved_logits
            if gain < self._tolerance * loss:
                break
            previous, gradient = gradient, self._gradient(proba) + penalty * point
            step, change = size * direction, gradient - previous
            if (agreement := float(np.vdot(step, change))) > 0:
                history.append((step, change, agreement))
        return point

    def _logits(self, point: np.ndarray) -> np.ndarray:
        logits = np.asfortranarray(self.design.times(point[:-1]))
        logits += point[-1] - self._means @ point[:-1]
        return logits

    def _penalised(
        self, logits: np.ndarray, point: np.ndarray, penalty: np.ndarray
    ) -> tuple[float, np.ndarray]:
        cells, proba = self._loss.each(logits, self._targets)
        return float(cells.sum(dtype=np.float64)) + float(np.vdot(point, penalty * point)) / 2, proba

    def _gradient(self, proba: np.ndarray) -> np.ndarray:
        residuals = proba - self._targets
        sums = residuals.sum(axis=0)
        residuals -= sums / len(residuals)  # the same as centring the columns
        return np.vstack([self.design.transposed_times(residuals), sums])


def _column_moments(design: Design) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's mean, and an estimate from random signs of its sum of squares about that."""
    signs = np.random.default_rng(0).integers(2, size=(design.rows, LANES), dtype=np.bool_)
    probes = signs * np.float32(2) - 1
    probes[:, 0] = 1
    sums = design.transposed_times(probes)
    means = sums[:, 0] / design.rows
    return means, np.square(sums[:, 1:] - np.outer(means, probes.sum(axis=0)[1:])).mean(axis=1)


def _principal_axes(design: Design) -> tuple[np.ndarray, np.ndarray]:
    """Return the axes of a narrow, dense first block, whose columns are often correlated, and the sum of
    squares along each.
    """
    block, *others = design.first
    if others or not isinstance(block, np.ndarray) or not 0 < block.shape[1] <= _WIDEST_ROTATED:
        return np.empty((0, 0), np.float32), np.empty(0)
    sample = block[:: -(-len(block) // _MOST_SAMPLED)]
    sample = sample - sample.mean(axis=0)
    squares, axes = np.linalg.eigh(sample.T @ sample)
    return axes, np.maximum(squares, 1e-6 * squares[-1]) * len(block) / len(sample)


def _quasi_newton_direction(
    gradient: np.ndarray,
    history: Sequence[tuple[np.ndarray, np.ndarray, float]],
    precondition: Preconditioner,
) -> np.ndarray:
    """Run the two loops of L-BFGS, with `precondition` as the first guess of the inverse Hessian."""
    direction, shares = -gradient, []
    for step, change, agreement in reversed(history):
        shares.append(np.vdot(step, direction) / agreement)
        direction -= shares[-1] * change
    direction = precondition(direction)
    if history:
        _, change, agreement = history[-1]
        direction *= agreement / np.vdot(change, precondition(change))
    for (step, change, agreement), share in zip(history, reversed(shares), strict=True):
        direction += (share - np.vdot(change, direction) / agreement) * step
    return direction
