"""The portable path: the same LSTM in PyTorch, on buckets of sequences of like length."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from vicinal import runtime
from vicinal.kernels.lstm_arrays import Inputs, Sequences
from vicinal.kernels.lstm_epoch import DECAY, EPSILON
from vicinal.models.recurrent.weights import LstmWeights
from vicinal.models.training.torch_losses import LINKS
from vicinal.scoring.losses import Loss

_PARTS = ("recurrent", "edge", "dense", "sparse", "head")
_STEPS_PER_BUCKET = 1 << 18
_STEPS_PER_CALL = 1 << 15  # cuDNN takes sequences of under 65,536 steps


class PortableLstm:
    """See `Lstm`."""

    def __init__(self, weights: LstmWeights, loss: Loss, rate: float = 0.0, *, device: str) -> None:
        self._device, self._separate, self._link = device, weights.separate, LINKS[loss]
        self._parts = {
            name: torch.tensor(getattr(weights, name), device=device, requires_grad=True) for name in _PARTS
        }
        self._optimizer = torch.optim.RMSprop(self._parts.values(), rate, alpha=DECAY, eps=EPSILON)
        # The gates' input term is computed beforehand, so the library's own projection is the identity.
        self._identity = torch.eye(4 * weights.hidden, device=device)
        self._resident: dict[str, tuple[np.ndarray, torch.Tensor]] = {}

    def weights(self) -> LstmWeights:
        parts = {name: part.detach().cpu().numpy().copy() for name, part in self._parts.items()}
        return LstmWeights(**parts, separate=self._separate)

    def learn(
        self,
        inputs: Inputs,
        sequences: Sequences,
        targets: np.ndarray,
        emphasis: np.ndarray,
        order: np.ndarray,
        batch_size: int,
    ) -> None:
        for first in range(0, len(order), batch_size):
            runtime.checkpoint()
            batch = order[first : first + batch_size]
            self._optimizer.zero_grad(set_to_none=False)
            for bucket, logits, _ in self._run(inputs, sequences, batch):
                errors = self._link(logits.detach()) - self._send(targets[bucket])
                logits.backward(errors * self._send(emphasis[bucket, None]) / len(batch))
            self._optimizer.step()

    @torch.no_grad()
    def predict(self, inputs: Inputs, sequences: Sequences) -> tuple[np.ndarray, np.ndarray]:
        count, (outputs, width) = len(sequences.targets), self._parts["head"].shape
        proba, final = np.empty((count, outputs), np.float32), np.empty((count, width - 1), np.float32)
        for bucket, logits, states in self._run(inputs, sequences, np.arange(count)):
            proba[bucket], final[bucket] = self._link(logits).cpu().numpy(), states.cpu().numpy()
        return proba, final

    def _send(self, array: np.ndarray) -> torch.Tensor:
        return torch.tensor(array, device=self._device)

    def _on_device(self, inputs: Inputs) -> Any:
        """Return `inputs` as tensors, sending only the arrays that changed."""
        for name, array in inputs._asdict().items():
            if name not in self._resident or self._resident[name][0] is not array:
                self._resident[name] = (array, self._send(array))
        return Inputs._make(self._resident[name][1] for name in Inputs._fields)

    def _run(
        self, inputs: Inputs, sequences: Sequences, chosen: np.ndarray
    ) -> Iterator[tuple[np.ndarray, torch.Tensor, torch.Tensor]]:
        """Yield each bucket of `chosen` with its logits and last states. No bucket is half padding."""
        tensors, head = self._on_device(inputs), self._parts["head"]
        sizes = np.ceil(np.log2(sequences.offsets[chosen + 1] - sequences.offsets[chosen] + 1)).astype(int)
        for size in np.unique(sizes):
            alike, room = chosen[sizes == size], max(1, _STEPS_PER_BUCKET >> size)
            for first in range(0, len(alike), room):
                bucket = alike[first : first + room]
                states = self._last_states(tensors, sequences, bucket)
                yield bucket, states @ head[:, :-1].T + head[:, -1], states

    def _last_states(self, tensors: Any, sequences: Sequences, bucket: np.ndarray) -> torch.Tensor:
        starts = sequences.offsets[bucket]
        counts = sequences.offsets[bucket + 1] - starts
        member, time = np.nonzero(np.arange(counts.max()) < counts[:, None])
        entries = self._send(sequences.entries[starts[member] + time]).long()
        nodes, repeats = tensors.neighbors[entries].long().unique(return_inverse=True)
        terms = (
            self._project(tensors, nodes, own=False)[repeats] + tensors.edge[entries] @ self._parts["edge"]
        )
        ends = (self._send(counts), torch.arange(len(bucket), device=self._device))
        steps = terms.new_zeros(int(counts.max()) + 1, len(bucket), terms.shape[1])
        steps[self._send(time), self._send(member)] = terms
        steps[ends] = self._project(tensors, self._send(sequences.targets[bucket]).long(), own=True)
        weights = self._cell_weights()
        state = [steps.new_zeros(1, len(bucket), terms.shape[1] // 4)] * 2
        outputs = []
        for stretch in steps.split(_STEPS_PER_CALL):
            output, *state = torch.lstm(
                stretch, state, weights, True, 1, 0.0, torch.is_grad_enabled(), False, False
            )
            outputs.append(output)
        return torch.cat(outputs)[ends]

    def _cell_weights(self) -> list[torch.Tensor]:
        """Return the input and recurrent weights, and zero biases, in one block as cuDNN keeps them."""
        bias = self._identity.new_zeros(len(self._identity))
        parts = [self._identity, self._parts["recurrent"].T, bias, bias]
        block = torch.cat([part.flatten() for part in parts]).split([part.numel() for part in parts])
        return [view.view(part.shape) for view, part in zip(block, parts, strict=True)]

    def _project(self, tensors: Any, nodes: torch.Tensor, *, own: bool) -> torch.Tensor:
        dense, sparse = self._parts["dense"], self._parts["sparse"]
        if self._separate:
            dense, sparse = dense.tensor_split(2)[own], sparse.tensor_split(2)[own]
        slots = tensors.own_slots if own else tensors.slots
        terms = torch.cat([slots[nodes], tensors.dense[nodes]], dim=1) @ dense
        if not len(sparse) or not len(nodes):
            return terms
        starts = tensors.indptr[nodes].long()
        counts = tensors.indptr[nodes + 1] - starts
        offsets = counts.cumsum(0) - counts
        places = (starts - offsets).repeat_interleave(counts)
        places += torch.arange(len(places), device=self._device)
        return terms + functional.embedding_bag(
            tensors.indices[places].long(),
            sparse,
            offsets,
            mode="sum",
            per_sample_weights=tensors.data[places],
        )
