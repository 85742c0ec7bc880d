"""One training epoch of the LSTM, beside torch.nn.LSTM: hidden 10, batches of 100, power-law degrees."""

import numpy as np
import torch
from torch.nn.utils.rnn import pack_padded_sequence

from benchmarks.common import fastest, show
from vicinal import runtime
from vicinal.kernels.buffers import aligned_zeros
from vicinal.kernels.lstm_arrays import Inputs, Sequences
from vicinal.kernels.products import product
from vicinal.models.recurrent.fused import FusedLstm
from vicinal.models.recurrent.weights import random_weights
from vicinal.scoring.losses import SOFTMAX

HIDDEN, BATCH, STEPS = 10, 100, 200_000
# name: (nodes, mean degree, attributes), after the DCI paper's graphs
SHAPES = {"IMDB size": (7_934, 30.8, 38), "Music size": (56_891, 9.6, 22)}


def problem(nodes, degree, width, rng):
    pull = np.minimum(rng.pareto(1.7, nodes) + 1, 100)
    counts = rng.poisson(pull * degree / pull.mean())
    counts = counts[: np.searchsorted(np.cumsum(counts + 1), STEPS)]
    neighbors = rng.choice(nodes, counts.sum(), p=pull / pull.sum()).astype("i4")
    slots, dense = np.ones((nodes, 4), "f4"), rng.standard_normal((nodes, width), "f4")
    no_words = (np.zeros(nodes + 1, "i4"), np.zeros(0, "i4"), np.zeros(0, "f4"))
    inputs = Inputs(slots, slots, dense, *no_words, neighbors, np.zeros((len(neighbors), 0), "f4"))
    sequences = Sequences(
        np.arange(len(counts)), np.cumsum([0, *counts]), np.arange(len(neighbors), dtype="i4")
    )
    return inputs, sequences, rng.integers(2, size=len(counts))


def torch_epoch(inputs, sequences, labels, order, *, packed):
    """The batches are built beforehand, outside the timing."""
    rows = torch.tensor(np.hstack([inputs.slots, inputs.dense]))
    lstm, head = torch.nn.LSTM(rows.shape[1], HIDDEN), torch.nn.Linear(HIDDEN, 2)
    optimizer = torch.optim.RMSprop([*lstm.parameters(), *head.parameters()], 0.01)
    around = np.split(inputs.neighbors, sequences.offsets[1:-1])
    batches = []
    for chosen in np.split(order, range(BATCH, len(order), BATCH)):
        steps = [rows[np.append(around[node], node)] for node in chosen]
        lengths, padded = torch.tensor([*map(len, steps)]), torch.nn.utils.rnn.pad_sequence(steps)
        steps = pack_padded_sequence(padded, lengths, enforce_sorted=False) if packed else padded
        batches.append((steps, lengths - 1, torch.tensor(labels[chosen])))

    def epoch():
        for steps, last, truth in batches:
            optimizer.zero_grad()
            outputs, (final, _) = lstm(steps)
            states = final[0] if packed else outputs[last, torch.arange(len(last))]
            torch.nn.functional.cross_entropy(head(states), truth).backward()
            optimizer.step()

    return epoch


def multiply_adds_a_second():
    """What this machine reaches on a product that stays in the cache."""
    left, right, out = aligned_zeros(4096, 128), aligned_zeros(128, 64), aligned_zeros(4096, 64)
    with runtime.using(jobs=1):
        rate = left.size * 64 / fastest(lambda: product(left, right, out), repeats=50)[0]
    return rate * runtime.threads()


def row(name):
    rng = np.random.default_rng(0)
    inputs, sequences, labels = problem(*SHAPES[name], rng)
    lengths, order = np.diff(sequences.offsets) + 1, rng.permutation(len(labels))
    targets = np.eye(2, dtype="f4")[labels]
    lstm = FusedLstm(random_weights(inputs, 0, HIDDEN, 2, rng), SOFTMAX, 0.01)

    def fused(jobs=None):
        with runtime.using(jobs=jobs):
            lstm.learn(inputs, sequences, targets, np.ones(len(labels), "f4"), order, BATCH)

    buckets = torch_epoch(inputs, sequences, labels, np.argsort(lengths), packed=False)
    ours, alone, bucketed = fastest(fused, lambda: fused(1), buckets) / lengths.sum()
    [packed] = fastest(torch_epoch(inputs, sequences, labels, order, packed=True), repeats=1) / lengths.sum()
    # A step multiplies its inputs twice (forward, weights' gradient) and its state three times.
    floor = 4 * HIDDEN * (2 * (4 + inputs.dense.shape[1]) + 3 * HIDDEN) / multiply_adds_a_second()
    return {
        "graph": name,
        "steps": int(lengths.sum()),
        "fused, ns a step": ours * 1e9,
        "on one core": alone * 1e9,
        "buckets": bucketed * 1e9,
        "packed": packed * 1e9,
        "times buckets": bucketed / ours,
        "times packed": packed / ours,
        "share of floor": floor / ours,
    }


def main(graphs=()):
    show(map(row, graphs or SHAPES))
