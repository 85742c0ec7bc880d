"""The arrays that the fused LSTM works on.

All weights are rows of one matrix. Its columns come in blocks of 64: the input, forget, cell and output
gates of 16 units. Units past the hidden size have zero weights, and so keep zero states and gradients.
"""

from typing import NamedTuple

import numpy as np

from vicinal.kernels.buffers import aligned_empty
from vicinal.kernels.simd import LANES

BLOCK = 4 * LANES
GROUP_STEPS = 512  # sequences are interleaved until their tape would outgrow the cache
RECENT = 2048  # slots in the table that finds a node which the group has already projected


class Layout(NamedTuple):
    """The first row of each part of the weight matrix. The recurrent weights start at row zero."""

    hidden: int
    edge: int
    dense: int  # a step's `slots`, then its dense features
    head: int  # a row an output: the units' weights, then the bias
    sparse: int
    own_dense: int  # how much further down the target's own weights are; zero if they are shared
    own_sparse: int


class Inputs(NamedTuple):
    """What the steps read. All but the last two have a row a node."""

    slots: np.ndarray  # read at a neighbour's step
    own_slots: np.ndarray  # read at the target's step
    dense: np.ndarray
    indptr: np.ndarray  # the sparse features, as CSR
    indices: np.ndarray
    data: np.ndarray
    neighbors: np.ndarray  # the node at each entry of the adjacency
    edge: np.ndarray  # the further inputs of each entry


class Sequences(NamedTuple):
    """Sequence s reads the adjacency's entries[offsets[s] : offsets[s + 1]], and then targets[s]."""

    targets: np.ndarray
    offsets: np.ndarray
    entries: np.ndarray


class Tape(NamedTuple):
    """Scratch space for a group of sequences. Row zero of the states is the zero start."""

    links: np.ndarray  # for each step: the step before it, its row of `projected`, its adjacency entry
    sources: np.ndarray  # the node behind each row of `projected`; inverted for a target
    recent: np.ndarray
    gathered: np.ndarray
    projected: np.ndarray
    gates: np.ndarray
    states: np.ndarray  # c, tanh(c), h before the step, h after it
    errors: np.ndarray  # the gradients of c and h


class Lesson(NamedTuple):
    """What `run` needs in order to learn. With no targets it only predicts."""

    loss: int
    targets: np.ndarray  # a row for each sequence
    emphasis: np.ndarray  # each sequence's weight in the loss
    transposed: np.ndarray  # the recurrent weights, transposed
    gradients: np.ndarray  # one matrix for each tape; `run` adds to it
    touched: np.ndarray  # marks the sparse rows that have a gradient


def new_tape(layout: Layout, columns: int, longest: int, copies: int) -> Tape:
    """Return `copies` tapes, stacked on the first axis, for sequences of up to `longest` steps."""
    steps = max(longest, GROUP_STEPS) + 1
    return Tape(
        np.empty((copies, steps, 3), np.int64),
        np.empty((copies, steps), np.int64),
        np.zeros((copies, RECENT), np.int32),
        aligned_empty(copies, steps, layout.head - layout.dense),
        aligned_empty(copies, steps, columns),
        aligned_empty(copies, steps, columns),
        aligned_empty(copies, 4, steps, columns // 4),
        aligned_empty(copies, 2, steps, columns // 4),
    )
