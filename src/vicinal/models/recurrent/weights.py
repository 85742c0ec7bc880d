"""The LSTM's weights, in a form that belongs to no device."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from vicinal.kernels.lstm_arrays import Inputs, Sequences


@dataclass(frozen=True)
class LstmWeights:
    """A row an input, and columns in PyTorch's order: the input, forget, cell and output gates.

    Attributes:
        dense: for a step's slots, the first of which is the constant 1, and then its dense features.
        head: (outputs, hidden + 1), the bias last.
        separate: the target has weights of its own, in the second halves of `dense` and `sparse`.
    """

    recurrent: np.ndarray
    edge: np.ndarray
    dense: np.ndarray
    sparse: np.ndarray
    head: np.ndarray
    separate: bool

    @property
    def hidden(self) -> int:
        return len(self.recurrent)


def random_weights(
    inputs: Inputs,
    sparse_width: int,
    hidden: int,
    outputs: int,
    rng: np.random.Generator,
    *,
    separate: bool = False,
) -> LstmWeights:
    """Draw Gaussian weights. The forget gates start mostly open, so that early neighbours count."""
    copies = 2 if separate else 1
    dense_width = inputs.slots.shape[1] + inputs.dense.shape[1]

    def draw(rows: int, columns: int, spread: float) -> np.ndarray:
        return rng.standard_normal((rows, columns), np.float32) * np.float32(spread)

    dense = draw(copies * dense_width, 4 * hidden, min(0.1, 0.5 / np.sqrt(dense_width)))
    dense[::dense_width, hidden : 2 * hidden] += 1
    return LstmWeights(
        recurrent=draw(hidden, 4 * hidden, 0.3 / np.sqrt(hidden)),
        edge=draw(inputs.edge.shape[1], 4 * hidden, 0.1),
        dense=dense,
        sparse=draw(copies * sparse_width, 4 * hidden, 0.02),
        head=draw(outputs, hidden + 1, 0.1),
        separate=separate,
    )


class Lstm(Protocol):
    """An LSTM and its optimiser, on some device. It is built from `LstmWeights`, a loss and a rate."""

    def learn(
        self,
        inputs: Inputs,
        sequences: Sequences,
        targets: np.ndarray,
        emphasis: np.ndarray,
        order: np.ndarray,
        batch_size: int,
    ) -> None:
        """Take an RMSProp step for each batch of `order`, on the mean of emphasis times loss."""

    def predict(self, inputs: Inputs, sequences: Sequences) -> tuple[np.ndarray, np.ndarray]:
        """Return each sequence's predictions and last hidden state."""

    def weights(self) -> LstmWeights:
        """Return a copy of the current weights."""
