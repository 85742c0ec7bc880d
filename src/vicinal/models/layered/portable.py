"""The steps of `CompiledSteps` in PyTorch, for a GPU. Data is sent once, and stays on the device."""

import numpy as np
import torch
from scipy.sparse import csr_array

from vicinal.models.layered.compiled import Array, CompiledSteps
from vicinal.models.training.torch_losses import LINKS
from vicinal.scoring.losses import Loss


class PortableSteps(CompiledSteps):
    def __init__(self, device: str) -> None:
        self._device = device

    def zeros(self, *shape: int) -> Array:
        return torch.zeros(shape, device=self._device)

    def sum(self, first: Array, second: Array) -> Array:
        return first + second

    def product(self, matrix: Array, dense: Array, add_to: Array = None) -> Array:
        return matrix @ dense if add_to is None else add_to.add_(matrix @ dense)

    def transposed_product(self, matrix: Array, dense: Array, add_to: Array) -> Array:
        return self.product(matrix.t(), dense, add_to)

    def send(self, array: np.ndarray | csr_array) -> Array:
        if isinstance(array, np.ndarray):
            return torch.tensor(array, device=self._device)
        entries = array.tocoo()
        places, values = self.send(np.vstack(entries.coords)), self.send(entries.data)
        return torch.sparse_coo_tensor(places, values, array.shape, check_invariants=False).coalesce()

    def fetch(self, array: Array) -> np.ndarray:
        return array.cpu().numpy().copy()

    def thinned(self, matrix: Array, rate: float, seed: int) -> Array:
        values = matrix.values() * self._mask(matrix.values(), rate, seed)
        return torch.sparse_coo_tensor(
            matrix.indices(), values, matrix.shape, is_coalesced=True, check_invariants=False
        )

    def activate(self, values: Array, bias: Array, rate: float, seed: int) -> Array:
        values.add_(bias).relu_()
        return values.mul_(self._mask(values, rate, seed)) if rate else values

    def activate_backward(self, errors: Array, outputs: Array, rate: float, bias_gradient: Array) -> Array:
        errors = errors * (outputs > 0) / (1 - rate)
        bias_gradient += errors.sum(dim=0)
        return errors

    def normalize(self, values: Array) -> tuple[Array, Array]:
        scales = (values.square().mean(dim=1, keepdim=True) + 1e-5).rsqrt()
        return values * scales, scales

    def normalize_backward(self, errors: Array, outputs: Array, scales: Array, add_to: Array) -> Array:
        return add_to.addcmul_(errors - outputs * (errors * outputs).mean(dim=1, keepdim=True), scales)

    def loss_backward(
        self, loss: Loss, logits: Array, rows: Array, targets: Array, bias_gradient: Array
    ) -> Array:
        errors = torch.zeros_like(logits)
        errors[rows] = (LINKS[loss](logits[rows]) - targets) / len(rows)
        bias_gradient += errors.sum(dim=0)
        return errors

    def adam(self, state: Array, step: int, rate: float, decay: float, blend: float) -> None:
        weights, gradient, means, squares, average = state
        gradient.add_(weights, alpha=decay)
        means.lerp_(gradient, 0.1)
        squares.lerp_(gradient.square(), 0.001)
        weights.addcdiv_(means, (squares / (1 - 0.999**step)).sqrt() + 1e-8, value=-rate / (1 - 0.9**step))
        average.lerp_(weights, blend)
        gradient.zero_()

    def _mask(self, like: Array, rate: float, seed: int) -> Array:
        generator = torch.Generator(self._device).manual_seed(seed)
        return (torch.rand(like.shape, generator=generator, device=self._device) >= rate) / (1 - rate)
