"""The arrays that the fused LSTM works on.

All weights are rows of one matrix. Its columns come in blocks: the input, forget, cell and output
gates of 16 units, or of 10 if there are no more. Units past the hidden size have zero weights, and so
keep zero states and gradients.
"""

from typing import Any, NamedTuple

import numpy as np

from vicinal.kernels.buffers import aligned_empty
from vicinal.kernels.simd import LANES, REGISTER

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

    @classmethod
    def units(cls) -> int:
        """Return the units of a block."""
        return LANES

    @classmethod
    def block(cls) -> int:
        """Return the columns of a block, which fill whole registers."""
        return -(-4 * cls.units() // REGISTER) * REGISTER

    @classmethod
    def column(cls, gate: Any, unit: Any) -> Any:
        """Return the column of a unit's gate. Units past a power of two have all their gates at the end."""
        block, unit = np.divmod(unit, cls.units())
        even = 2 ** (cls.units().bit_length() - 1)
        odd = 4 * even + gate * (cls.units() - even) + unit - even
        return block * cls.block() + np.where(unit < even, gate * even + unit, odd)


class NarrowLayout(Layout):
    """One block that the default hidden size fills. Kernels are compiled for each class of layout."""

    __slots__ = ()

    @classmethod
    def units(cls) -> int:
        return 10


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
    ends: np.ndarray  # the last step of each sequence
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
    gradients: np.ndarray  # one matrix for each tape; `run` adds to it
    touched: np.ndarray  # marks the sparse rows that have a gradient


def new_tape(layout: Layout, columns: int, longest: int, copies: int) -> Tape:
    """Return `copies` tapes, stacked on the first axis, for sequences of up to `longest` steps."""
    steps = max(longest, GROUP_STEPS) + 1
    lanes = columns // layout.block() * LANES
    return Tape(
        np.empty((copies, steps, 3), np.int64),
        np.empty((copies, steps), np.int64),
        np.zeros((copies, RECENT), np.int32),
        np.empty((copies, steps), np.int64),
        aligned_empty(copies, steps, layout.head - layout.dense),
        aligned_empty(copies, steps, columns),
        aligned_empty(copies, steps, columns),
        aligned_empty(copies, 4, steps, lanes),
        aligned_empty(copies, 2, steps, lanes),
    )
