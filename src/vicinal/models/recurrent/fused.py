"""The CPU path: the LSTM on the fused kernel."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numba
import numpy as np

from vicinal import runtime
from vicinal.kernels import lstm, lstm_epoch
from vicinal.kernels.buffers import aligned_zeros
from vicinal.kernels.lstm_arrays import Inputs, Layout, Lesson, NarrowLayout, Sequences, new_tape
from vicinal.kernels.sequences import shard_batches
from vicinal.kernels.simd import LANES
from vicinal.kernels.threads import spread
from vicinal.models.base import require_fit
from vicinal.models.recurrent.weights import LstmWeights
from vicinal.runtime.process import is_forked
from vicinal.scoring.losses import Loss

_STEPS_PER_SHARD = 400
_MOST_SHARDS = 8
_MOST_TAPE = 1 << 18  # steps; every shard's tape must hold the longest sequence
_BATCHES_PER_CALL = 256  # Ctrl-C is heard only between calls
_workqueue_lock = threading.Lock()


class FusedLstm:
    """See `Lstm`."""

    def __init__(self, weights: LstmWeights, loss: Loss, rate: float = 0.0) -> None:
        hidden, self._separate, self._loss = weights.hidden, weights.separate, loss
        parts = (weights.recurrent, weights.edge, weights.dense, weights.head, weights.sparse)
        kind = NarrowLayout if hidden <= NarrowLayout.units() else Layout
        blocks = -(-hidden // kind.units())
        *starts, rows = np.cumsum([blocks * kind.units(), *map(len, parts[1:])]).tolist()
        own = [len(part) // 2 * weights.separate for part in (weights.dense, weights.sparse)]
        self._layout = kind(hidden, *starts, *own)
        gate_columns = kind.column(*np.divmod(np.arange(4 * hidden), hidden))
        head_columns = np.append(np.arange(hidden), blocks * LANES)
        self._places = [
            (slice(start, start + len(part)), head_columns if part is weights.head else gate_columns)
            for start, part in zip([0, *starts], parts, strict=True)
        ]
        self._matrix = aligned_zeros(rows, blocks * kind.block())
        for place, part in zip(self._places, parts, strict=True):
            self._matrix[place] = part
        self._optimizer = lstm_epoch.Optimizer(
            aligned_zeros(*self._matrix.shape), np.zeros(rows, np.int64), rate
        )
        self._gradients, self._longest = aligned_zeros(0, *self._matrix.shape), 0

    def weights(self) -> LstmWeights:
        recurrent, edge, dense, head, sparse = (
            self._matrix[rows].take(at, axis=1) for rows, at in self._places
        )
        return LstmWeights(recurrent, edge, dense, sparse, head, self._separate)

    def learn(
        self,
        inputs: Inputs,
        sequences: Sequences,
        targets: np.ndarray,
        emphasis: np.ndarray,
        order: np.ndarray,
        batch_size: int,
    ) -> None:
        lengths = np.diff(sequences.offsets) + 1
        longest = int(lengths.max())
        batches = np.arange(len(order)) // batch_size
        ranked = order[_longest_first(lengths[order], batches, batch_size)]
        # The shards follow from the data alone, since they fix the order in which gradients are summed.
        steps_per_batch = lengths.sum() / (batches[-1] + 1)
        shards = int(min(2 ** np.floor(np.log2(max(steps_per_batch / _STEPS_PER_SHARD, 1))), _MOST_SHARDS))
        shards = min(shards, max(1, _MOST_TAPE // longest))
        sharded, cuts = np.empty_like(ranked), np.empty((batches[-1] + 1, shards + 1), np.int64)
        shard_batches(ranked, lengths, batch_size, sharded, cuts)
        scaled = np.empty(len(order), np.float32)
        scaled[order] = emphasis[order] / np.bincount(batches)[batches]
        if len(self._gradients) != shards or self._longest != longest:
            self._gradients, self._longest = aligned_zeros(shards, *self._matrix.shape), longest
            self._tape = new_tape(self._layout, self._matrix.shape[1], longest, shards)
        lesson = self._lesson(targets, scaled)
        outputs = self._outputs(len(order), 0)
        with _numba_threads(min(runtime.threads(), shards)) as threaded:
            train = lstm_epoch.train_threaded if threaded else lstm_epoch.train
            for first in range(0, len(cuts), _BATCHES_PER_CALL):
                runtime.checkpoint()
                batch_cuts = cuts[first : first + _BATCHES_PER_CALL]
                train(
                    self._matrix, self._layout, inputs, sequences, sharded, batch_cuts,
                    self._tape, lesson, *outputs, self._optimizer,
                )  # fmt: skip

    def predict(self, inputs: Inputs, sequences: Sequences) -> tuple[np.ndarray, np.ndarray]:
        layout, width = self._layout, inputs.slots.shape[1] + inputs.dense.shape[1]
        require_fit(layout.head - layout.dense == width * (2 if self._separate else 1))
        require_fit(layout.dense - layout.edge == inputs.edge.shape[1])
        lengths = np.diff(sequences.offsets) + 1
        proba, final = self._outputs(len(lengths), len(lengths))
        lesson = self._lesson(np.empty((0, 0)), np.empty(0))

        def run_range(start: int, stop: int) -> None:
            chosen = start + np.argsort(-lengths[start:stop], kind="stable")
            longest = lengths[start:stop].max(initial=0)
            tape = new_tape(self._layout, self._matrix.shape[1], longest, 1)
            lstm.run(self._matrix, self._layout, inputs, sequences, chosen, tape, 0, lesson, proba, final)

        spread(run_range, len(lengths), 60 * lengths.sum(), offsets=sequences.offsets)
        return proba, final

    def _outputs(self, count: int, states: int) -> tuple[np.ndarray, np.ndarray]:
        outputs = self._layout.sparse - self._layout.head
        return np.empty((count, outputs), np.float32), np.empty((states, self._layout.hidden), np.float32)

    def _lesson(self, targets: np.ndarray, emphasis: np.ndarray) -> Lesson:
        touched = np.zeros(len(self._matrix), bool)
        targets, emphasis = (np.ascontiguousarray(array, np.float32) for array in (targets, emphasis))
        return Lesson(self._loss.code, targets, emphasis, self._gradients, touched)


def _longest_first(lengths: np.ndarray, batches: np.ndarray, batch_size: int) -> np.ndarray:
    """Return a stable order within each batch. Keys that end in their own place allow a far faster sort."""
    bits, starts = int(batch_size).bit_length(), batches * batch_size
    keys = ((batches * lengths.max() - lengths) << bits) + np.arange(len(lengths)) - starts
    return starts + (np.sort(keys) & ((1 << bits) - 1))


@contextmanager
def _numba_threads(count: int) -> Iterator[bool]:
    """Give Numba's parallel loops `count` threads, and yield whether to use them."""
    count = min(count, numba.config.NUMBA_NUM_THREADS)
    if count < 2 or is_forked():  # OpenMP aborts or hangs in a fork of a process that has used it
        yield False
        return
    previous = numba.get_num_threads()
    # Numba's fallback thread pool aborts the process if two threads use it at once.
    exclusive = numba.threading_layer() == "workqueue"
    if exclusive and not _workqueue_lock.acquire(blocking=False):
        yield False
        return
    numba.set_num_threads(count)
    try:
        yield True
    finally:
        numba.set_num_threads(previous)
        if exclusive:
            _workqueue_lock.release()
