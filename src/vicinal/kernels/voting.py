"""The vector arithmetic of label propagation's conjugate gradients, in three passes over memory."""

import numpy as np

from vicinal.kernels.simd import summing_kernel


@summing_kernel
def descend(
    totals: np.ndarray, inverses: np.ndarray, pulled: np.ndarray, direction: np.ndarray, residual: np.ndarray,
    solution: np.ndarray, size: float,
) -> tuple[float, float]:  # fmt: skip
    """Step along `direction`, whose product with the links is `pulled`, and turn it for the next step.

    All arrays are flat. `size` is the residual's last preconditioned square, or zero at the start. Return the
    new one, and the largest gap left.
    """
    curvature = np.float32(0)
    for at in range(len(totals)):
        curvature += direction[at] * (totals[at] * direction[at] - pulled[at])
    if size and curvature <= 0:
        return size, 0.0
    step, new_size = np.float32(size / curvature if size else 0), np.float32(0)
    for at in range(len(totals)):
        solution[at] += step * direction[at]
        residual[at] -= step * (totals[at] * direction[at] - pulled[at])
        new_size += residual[at] * residual[at] * inverses[at]
    turn, largest = np.float32(new_size / size if size else 0), np.float32(0)
    for at in range(len(totals)):
        gap = residual[at] * inverses[at]
        direction[at] = gap + turn * direction[at]
        largest = max(largest, abs(gap))
    return float(new_size), float(largest)
