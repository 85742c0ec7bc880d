"""The steps of a full-batch network, on the CPU kernels. `PortableSteps` has the same ones in PyTorch."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from vicinal.features.operators import with_values
from vicinal.kernels import layers
from vicinal.kernels.buffers import Recycler
from vicinal.kernels.losses import mean_backward
from vicinal.kernels.products import product, transposed_product
from vicinal.kernels.simd import LANES
from vicinal.kernels.threads import spread
from vicinal.scoring.losses import Loss

Array = Any  # of NumPy or PyTorch, dense or sparse, as the steps in use have it


class CompiledSteps:
    def __init__(self) -> None:
        self._empty = Recycler().empty

    def zeros(self, *shape: int) -> Array:
        out = self._empty(*shape)
        out.fill(0)
        return out

    def sum(self, first: Array, second: Array) -> Array:
        return np.add(first, second, out=self._empty(*first.shape))

    def product(self, matrix: Array, dense: Array, add_to: Array = None) -> Array:
        return product(matrix, dense, add_to, self._empty)

    def transposed_product(self, matrix: Array, dense: Array, add_to: Array) -> Array:
        return transposed_product(matrix, dense, add_to)

    def send(self, array: np.ndarray | csr_array) -> Array:
        """Put an array where the steps run."""
        return array

    def fetch(self, array: Array) -> np.ndarray:
        """Return a copy as a NumPy array."""
        return array.copy()

    def thinned(self, matrix: Array, rate: float, seed: int) -> Array:
        """Apply dropout to a sparse matrix."""
        return with_values(matrix, layers.thinned(matrix.data, rate, seed))

    def activate(self, values: Array, bias: Array, rate: float, seed: int) -> Array:
        """Add the bias, then apply ReLU and dropout, in place."""
        spread(layers.activate, len(values), values.size / 4, values, bias, float(rate), seed)
        return values

    def activate_backward(self, errors: Array, outputs: Array, rate: float, bias_gradient: Array) -> Array:
        """Return the gradient before `activate`. It overwrites `outputs`."""
        layers.activate_backward(errors, outputs, float(rate), outputs, bias_gradient)
        return outputs

    def normalize(self, values: Array) -> tuple[Array, Array]:
        """Return rows with a root mean square of one, and the factors that made them so."""
        out, scales = self._empty(*values.shape), np.empty(len(values), np.float32)
        spread(layers.normalize, len(values), values.size / 4, values, out, scales)
        return out, scales

    def normalize_backward(self, errors: Array, outputs: Array, scales: Array, add_to: Array) -> Array:
        spread(layers.normalize_backward, len(errors), errors.size / 4, errors, outputs, scales, add_to)
        return add_to

    def loss_backward(
        self, loss: Loss, logits: Array, rows: Array, targets: Array, bias_gradient: Array
    ) -> Array:
        """Return the gradient of the mean loss of `rows`, and add its column sums to the bias's."""
        errors = self.zeros(*logits.shape)
        mean_backward(loss.code, logits, rows, targets, errors, bias_gradient)
        return errors

    def adam(self, state: Array, step: int, rate: float, decay: float, blend: float) -> None:
        """Update `state`: the weights, their gradient, Adam's two moments, and the weights' average."""
        rows = state.reshape(len(state), -1, LANES)
        spread(
            layers.adam, rows.shape[1], state.shape[1], *rows, step, float(rate), float(decay), float(blend)
        )
