"""Both LSTM paths against torch.nn.LSTM, run one sequence at a time in double precision."""

import os
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch
from probabilities import drawn_targets
from scipy.sparse import random_array

from vicinal import runtime
from vicinal.kernels import lstm
from vicinal.kernels.lstm_arrays import Inputs, Sequences, new_tape
from vicinal.models.recurrent.fused import FusedLstm
from vicinal.models.recurrent.portable import PortableLstm
from vicinal.models.recurrent.weights import LstmWeights, random_weights
from vicinal.scoring.losses import LOGISTIC, SOFTMAX, SQUARED

PARTS = ("recurrent", "edge", "dense", "sparse", "head")
PATHS = [FusedLstm, partial(PortableLstm, device="cpu")]
if torch.cuda.is_available():
    PATHS.append(partial(PortableLstm, device="cuda"))
RAGGED = [0, 3, 0, 17, 1, 1, 5, 2, 9, 0, 30]
CASES = {
    "ragged": {"counts": RAGGED},
    "length one": {"counts": [0]},
    "hub": {"counts": [2, 3000, 0, 7]},
    "many groups": {"counts": [0] * 600 + [40] * 21},
    "wide": {"counts": RAGGED, "hidden": 37, "dense": 150},
    "odd widths": {"counts": RAGGED, "hidden": 7, "dense": 70},
    "own weights": {"counts": RAGGED, "separate": True, "hidden": 16},
    "logistic": {"counts": RAGGED, "loss": LOGISTIC},
    "squared": {"counts": RAGGED, "loss": SQUARED},
    "slots alone": {"counts": RAGGED, "dense": 0, "sparse": 0, "edge": 0, "hidden": 1},
}


class Problem:
    def __init__(self, counts, hidden=10, dense=5, sparse=40, edge=2, separate=False, loss=SOFTMAX):
        rng, nodes, entries = np.random.default_rng(0), 50, 200
        self.words = random_array((nodes, sparse), density=0.1, format="csr", dtype="f4", rng=rng)
        self.inputs = Inputs(
            *(rng.standard_normal((nodes, width), "f4") for width in (3, 3, dense)),
            *(self.words.indptr, self.words.indices, self.words.data),
            rng.integers(nodes, size=entries, dtype="i4"),
            rng.standard_normal((entries, edge), "f4"),
        )
        self.sequences = Sequences(
            rng.integers(nodes, size=len(counts)),
            np.cumsum([0, *counts]),
            rng.integers(entries, size=sum(counts), dtype="i4"),
        )
        drawn = random_weights(self.inputs, sparse, hidden, 3, rng, separate=separate)
        self.weights = LstmWeights(*(getattr(drawn, name) * 3 for name in PARTS), separate)
        self.loss, (self.labels, self.torch_loss) = loss, drawn_targets(loss, len(counts), rng)
        self.emphasis = rng.random(len(counts), "f4") + 0.5

    def steps(self, sequence):
        """Return one sequence's inputs as a dense matrix, a column for each input weight."""
        inputs, (targets, offsets, entries) = self.inputs, self.sequences
        entries, target = entries[offsets[sequence] : offsets[sequence + 1]], targets[sequence]
        nodes = [*inputs.neighbors[entries], target]
        slots = np.vstack([inputs.slots[nodes[:-1]], inputs.own_slots[[target]]])
        blocks = [np.hstack([slots, inputs.dense[nodes]]), self.words.toarray()[nodes]]
        if self.weights.separate:
            own = np.arange(len(nodes))[:, None] == len(entries)
            blocks = [np.hstack([block * ~own, block * own]) for block in blocks]
        edge = np.vstack([inputs.edge[entries], np.zeros((1, inputs.edge.shape[1]))])
        return torch.tensor(np.hstack([edge, *blocks]))


class Oracle:
    def __init__(self, problem):
        weights = problem.weights
        stacked = np.vstack([weights.edge, weights.dense, weights.sparse])
        self.problem, self.lstm = problem, torch.nn.LSTM(len(stacked), weights.hidden, bias=False).double()
        self.lstm.weight_ih_l0.data = torch.tensor(stacked.T).double()
        self.lstm.weight_hh_l0.data = torch.tensor(weights.recurrent.T).double()
        self.head = torch.tensor(weights.head).double().requires_grad_()
        self.parameters = [*self.lstm.parameters(), self.head]

    def forward(self, chosen):
        states = torch.stack([self.lstm(self.problem.steps(sequence))[0][-1] for sequence in chosen])
        return states @ self.head[:, :-1].T + self.head[:, -1], states

    def loss(self, chosen):
        labels, emphasis = (
            torch.tensor(self.problem.labels[chosen]).double(),
            torch.tensor(self.problem.emphasis[chosen]),
        )
        return (self.problem.torch_loss(self.forward(chosen)[0], labels) * emphasis).mean()


def assert_same(weights, tensors, **tolerance):
    into, recurrent, head = (tensor.detach().numpy() for tensor in tensors)
    np.testing.assert_allclose(np.vstack([weights.edge, weights.dense, weights.sparse]), into.T, **tolerance)
    np.testing.assert_allclose(weights.recurrent, recurrent.T, **tolerance)
    np.testing.assert_allclose(weights.head, head, **tolerance)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("case", CASES)
def test_outputs_match_torch(path, case):
    problem = Problem(**CASES[case])
    logits, states = Oracle(problem).forward(range(len(problem.labels)))
    proba, final = path(problem.weights, problem.loss).predict(problem.inputs, problem.sequences)
    np.testing.assert_allclose(final, states.detach(), atol=2e-5)
    np.testing.assert_allclose(proba, problem.loss.link(logits.detach().numpy()), atol=2e-5)


@pytest.mark.parametrize("case", CASES)
def test_gradients_match_torch(case):
    problem = Problem(**CASES[case])
    count, oracle, fused = len(problem.labels), Oracle(problem), FusedLstm(problem.weights, problem.loss)
    expected = torch.autograd.grad(oracle.loss(np.arange(count)), oracle.parameters)

    matrix, lengths = fused._matrix, np.diff(problem.sequences.offsets) + 1
    lesson = fused._lesson(problem.labels, problem.emphasis / count)
    lesson = lesson._replace(gradients=np.zeros((1, *matrix.shape), "f4"))
    tape = new_tape(fused._layout, matrix.shape[1], lengths.max(), 1)
    arguments = (problem.inputs, problem.sequences, np.argsort(-lengths), tape, 0, lesson)
    lstm.run(matrix, fused._layout, *arguments, *fused._outputs(count, 0))
    matrix[:] = lesson.gradients[0]
    assert_same(fused.weights(), expected, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize(("counts", "batch_size"), [(RAGGED, 4), ([300] * 7 + RAGGED, 7)])
def test_two_epochs_match_torch_rmsprop(path, counts, batch_size):
    """The last batch is short, and most words are missing from most batches."""
    problem = Problem(counts)
    oracle, model = Oracle(problem), path(problem.weights, problem.loss, 0.01)
    optimizer = torch.optim.RMSprop(oracle.parameters, 0.01, alpha=0.9, eps=1e-6)
    for epoch in range(2):
        order = np.random.default_rng(epoch).permutation(len(counts))
        model.learn(problem.inputs, problem.sequences, problem.labels, problem.emphasis, order, batch_size)
        for first in range(0, len(order), batch_size):
            optimizer.zero_grad()
            oracle.loss(order[first : first + batch_size]).backward()
            optimizer.step()
    assert_same(model.weights(), oracle.parameters, atol=1e-3)


def test_the_portable_weights_lie_in_one_block_in_the_order_of_torch():
    problem = Problem(RAGGED)
    weights = PortableLstm(problem.weights, problem.loss, device="cpu")._cell_weights()
    assert [one.shape for one in weights] == [one.shape for one in torch.nn.LSTM(40, 10).parameters()]
    starts = weights[0].data_ptr() + 4 * np.cumsum([0, *(one.numel() for one in weights[:-1])])
    assert [one.data_ptr() for one in weights] == starts.tolist()
    assert all(one.is_contiguous() for one in weights)


def test_thread_count_changes_no_bit():
    problem = Problem([60] * 250)

    def trained(jobs):
        with runtime.using(jobs=jobs):
            model = FusedLstm(problem.weights, problem.loss, 0.01)
            model.learn(
                problem.inputs, problem.sequences, problem.labels, problem.emphasis, np.arange(250), 100
            )
            return model.predict(problem.inputs, problem.sequences)[0]

    np.testing.assert_array_equal(trained(1), trained(3))


def test_right_on_a_processor_without_vector_extensions(tmp_path):
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        f"{__file__}::test_gradients_match_torch",
    ]
    done = subprocess.run(command, env=os.environ | plain, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
