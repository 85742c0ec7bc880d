"""Reading a graph's neighbourhoods with an LSTM: the steps that DRI, DCI and RNCC have in common."""

from dataclasses import dataclass, field

import numpy as np

from vicinal import runtime
from vicinal.features.edges import EdgeProfile, edge_inputs
from vicinal.features.matrix import Features
from vicinal.graph import Graph
from vicinal.graph.labels import Labels
from vicinal.graph.parts import view
from vicinal.graph.store import Stored
from vicinal.kernels.layers import thinned
from vicinal.kernels.lstm_arrays import Inputs, Sequences
from vicinal.models.base import Estimator, require_fit
from vicinal.models.recurrent.fused import FusedLstm
from vicinal.models.recurrent.halos import features_in_halo
from vicinal.models.recurrent.sequences import ORDERS, neighbor_sequences, swap_augment
from vicinal.models.recurrent.weights import Lstm, LstmWeights, random_weights
from vicinal.models.settings import check_choice, check_counts, check_number, settings
from vicinal.models.training.devices import check_device, torch_device
from vicinal.models.training.selection import Selector, train
from vicinal.objectives.base import Objective
from vicinal.scoring.losses import LOSSES, SOFTMAX

_NODES_PER_CHUNK = 100_000


@settings
class Recurrent(Estimator):
    """The settings that a `Reader` follows. The defaults are the DCI paper's."""

    hidden: int = 10
    max_neighbors: int | None = None
    batch_size: int = 100
    learning_rate: float = 0.01
    max_epochs: int = 200
    patience: int = 10
    validation_share: float = 0.25
    device: str = "auto"
    random_state: int | None = 0
    edge_profile_: EdgeProfile = field(init=False)
    losses = LOSSES
    compacts = True
    # Fixed here; DRI makes settings of them.
    order = "random"
    fresh_orders = False
    dropout = 0.0

    def _check_settings(self) -> None:
        check_counts(self, "hidden", "batch_size", "max_epochs", "patience")
        check_number(self, "max_neighbors", 1, 2**31 - 1, whole=True, optional=True)
        check_number(self, "learning_rate", 1e-8, 10)
        check_number(self, "validation_share", 0, 0.99)
        check_number(self, "dropout", 0, 0.99)
        check_choice(self, "order", ORDERS)
        check_choice(self, "fresh_orders", (False, True))
        check_device(self.device)

    def _validation_share(self, graph: Graph) -> float:
        return self.validation_share

    def _reader(self, graph: Graph) -> "Reader":
        if graph.window is None:
            return Reader(self, graph, self._features(graph))
        return Reader(self, graph, features_in_halo(graph, self.encoder_, self.compaction_))


@dataclass(frozen=True)
class Reader:
    """One model's view of one graph."""

    model: Recurrent
    graph: Graph
    features: Features

    def inputs(self, shown: np.ndarray | None = None, own: np.ndarray | None = None) -> Inputs:
        """Return the steps' inputs, with `shown` in a neighbour's slot and `own` in the target's.

        Each has a row for every node of the network, or else the code of its class.
        """
        graph, links, sparse = self.graph, self.model.edge_profile_, self.features.sparse
        fixed = _constant_and_degree(graph, links)
        given = (fixed[:, :0] if slot is None else view(graph, slot)[:] for slot in (shown, own))
        expanded = (slot if slot.ndim > 1 else self.model.objective_.targets(slot) for slot in given)
        slots = [np.hstack([fixed, slot], dtype=np.float32) for slot in expanded]
        return Inputs(
            slots[0], slots[1], self.features.dense, sparse.indptr, sparse.indices, sparse.data,
            graph.adjacency.indices, edge_inputs(graph, links),
        )  # fmt: skip

    def sequences(self, nodes: np.ndarray, seed: int) -> Sequences:
        return neighbor_sequences(self.graph, nodes, self.model.order, self.model.max_neighbors, seed)

    def draw_weights(
        self, inputs: Inputs, rng: np.random.Generator, *, separate: bool = False
    ) -> LstmWeights:
        shape = (self.features.sparse.shape[1], self.model.hidden, self.model.objective_.width)
        return random_weights(inputs, *shape, rng, separate=separate)

    def lstm(self, weights: LstmWeights) -> Lstm:
        sparse_rows = self.features.sparse.shape[1] * (2 if weights.separate else 1)
        require_fit((len(weights.sparse), len(weights.head)) == (sparse_rows, self.model.objective_.width))
        # Batches of a hundred short sequences are too small to fill a GPU, so "auto" stays on the CPU.
        if (device := torch_device(self.model.device)) is None:
            return FusedLstm(weights, self.model.objective_.loss, self.model.learning_rate)
        from vicinal.models.recurrent.portable import PortableLstm

        return PortableLstm(weights, self.model.objective_.loss, self.model.learning_rate, device=device)

    def read(
        self,
        lstm: Lstm,
        inputs: Inputs,
        seed: int,
        nodes: np.ndarray | slice = slice(None),
        *,
        states: bool = False,
    ) -> np.ndarray:
        """Return the nodes' probabilities, followed with `states` by their last hidden states."""
        nodes, chunks = np.arange(self.graph.n_nodes)[nodes], []
        for chunk in np.split(nodes, range(_NODES_PER_CHUNK, len(nodes), _NODES_PER_CHUNK)):
            runtime.checkpoint()
            proba, final = lstm.predict(inputs, self.sequences(chunk, seed))
            chunks.append(np.hstack([proba, final]) if states else proba)
        return np.concatenate(chunks)


@Stored
def _constant_and_degree(graph: Graph, profile: EdgeProfile) -> np.ndarray:
    return np.hstack([np.ones((graph.n_nodes, 1), np.float32), profile.degrees(graph)])


class Trainer:
    """Runs epochs over a reader's labelled nodes, under one correction for skew: swap, loss or none."""

    def __init__(self, reader: Reader, correction: str, rng: np.random.Generator) -> None:
        self.reader, self.correction, self.rng = reader, correction, rng
        self.new_order()

    def new_order(self) -> None:
        graph = self.reader.graph
        self.seed = int(self.rng.integers(2**31))
        self.sequences, self.labels = self.reader.sequences(graph.known, self.seed), graph.labels[graph.known]
        if self.correction == "swap":
            self.sequences, self.labels = swap_augment(graph, self.sequences, self.labels, self.rng)
        self.targets, balanced = self.reader.model.objective_.targets(self.labels), self.correction == "loss"
        self.emphasis = even_weights(self.labels) if balanced else np.ones(len(self.labels), np.float32)

    def epoch(self, lstm: Lstm, inputs: Inputs) -> None:
        model = self.reader.model
        if model.fresh_orders:
            self.new_order()
        if model.dropout:
            inputs = inputs._replace(data=thinned(inputs.data, model.dropout, int(self.rng.integers(2**31))))
        order = self.rng.permutation(len(self.labels))
        lstm.learn(
            inputs, self.sequences, self.targets, self.emphasis, order, min(model.batch_size, len(order))
        )

    def fit(
        self, weights: LstmWeights, inputs: Inputs, nodes: np.ndarray, targets: np.ndarray
    ) -> LstmWeights:
        """Train from `weights` until these validation nodes stop improving (the paper's Algorithm 1)."""
        reader = self.reader
        lstm, sequences = reader.lstm(weights), reader.sequences(nodes, self.seed)
        return train(
            lambda: self.epoch(lstm, inputs),
            lambda: lstm.predict(inputs, sequences)[0],
            lstm.weights,
            Selector(targets, reader.model.patience, self.loss),
            reader.model.max_epochs,
        )

    def loss(self, proba: np.ndarray, targets: np.ndarray) -> float:
        """Return the validation loss, in which the classes count alike under either correction."""
        weights = 1.0 if self.correction == "none" else even_weights(targets.argmax(axis=1))
        return self.reader.model.objective_.loss.mean(proba, targets, weights)


def hardened(objective: Objective, proba: np.ndarray) -> np.ndarray:
    """Return the code of each row's most probable class. Other predictions stay as they are."""
    return proba.argmax(axis=1).astype(np.int16) if objective.loss is SOFTMAX else proba


def with_known_labels(objective: Objective, labels: Labels, predictions: np.ndarray) -> np.ndarray:
    """Return what each node shows its neighbours: its label if it has one, else its prediction."""
    shown = predictions.copy()
    shown[labels.known] = objective.known_targets(labels) if shown.ndim > 1 else labels.values[labels.known]
    return shown


def even_weights(labels: np.ndarray) -> np.ndarray:
    """Return weights of mean one that give each class the same total."""
    counts = np.bincount(labels)
    return (len(labels) / np.count_nonzero(counts) / counts[labels]).astype(np.float32)
