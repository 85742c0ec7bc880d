"""Mini-batch training of the fused LSTM with RMSProp, without a return to Python between batches."""

from types import FunctionType
from typing import NamedTuple

import numpy as np
from numba import prange

from vicinal.kernels.compiling import cached_jit
from vicinal.kernels.lstm import run
from vicinal.kernels.lstm_arrays import Inputs, Layout, Lesson, Sequences, Tape
from vicinal.kernels.lstm_blocks import block_width
from vicinal.kernels.simd import flush, fma, helper, kernel, load, sqrt, store, zeros

DECAY = 0.9
EPSILON = 1e-6


class Optimizer(NamedTuple):
    squares: np.ndarray  # the running mean of each weight's squared gradient
    waits: np.ndarray  # for each row, the batches since it last had a gradient
    rate: float


@helper
def _update(
    weights: np.ndarray, layout: Layout, gradients: np.ndarray, touched: np.ndarray, optimizer: Optimizer
) -> None:
    """Take an RMSProp step, and clear the gradients. A row with none only decays, so that can wait."""
    squares, waits, rate = optimizer
    rows, block = len(weights), block_width(layout)
    stacked = gradients.reshape(-1, weights.shape[1])
    for row in range(rows):
        waits[row] += 1
        if row >= layout.sparse and not touched[row]:
            continue
        decay = np.float32(DECAY) ** waits[row]
        waits[row], touched[row] = 0, False
        for at in range(0, weights.shape[1], block):
            gradient = zeros(block)
            for shard_row in range(row, len(stacked), rows):
                gradient = gradient + load(stacked, shard_row, at, block)
                store(stacked, shard_row, at, block, zeros(block))
            gradient = flush(gradient, 1e-15)
            square = flush(
                fma(load(squares, row, at, block), decay, gradient * gradient * (1 - DECAY)), 1e-30
            )
            store(squares, row, at, block, square)
            change = gradient * rate / (sqrt(square) + EPSILON)
            store(weights, row, at, block, load(weights, row, at, block) - change)


def _train(
    weights: np.ndarray,
    layout: Layout,
    inputs: Inputs,
    sequences: Sequences,
    order: np.ndarray,
    cuts: np.ndarray,
    tape: Tape,
    lesson: Lesson,
    proba: np.ndarray,
    final: np.ndarray,
    optimizer: Optimizer,
) -> None:
    """Learn from each batch in turn: shard s of batch b is order[cuts[b, s] : cuts[b, s + 1]].

    Each shard has a gradient of its own, and these are summed in order, so threads change no result.
    """
    shards = cuts.shape[1] - 1
    for batch in range(len(cuts)):
        for shard in prange(shards):
            chosen = order[cuts[batch, shard] : cuts[batch, shard + 1]]
            run(weights, layout, inputs, sequences, chosen, tape, np.int64(shard), lesson, proba, final)
        _update(weights, layout, lesson.gradients, lesson.touched, optimizer)


train = kernel(_train)
# The threaded form is slow to compile, and fits that run side by side never need it. It is made from a
# copy, since Numba's cache tells functions apart by name alone.
_copy = FunctionType(_train.__code__, globals())
_copy.__qualname__ = "_train_threaded"
train_threaded = cached_jit(parallel=True)(_copy)
