"""What the full-batch networks share: inputs, weights, masked labels, training and inference.

Their gradients are written by hand over `CompiledSteps`. On small graphs that is several times quicker
than autograd, and the CPU path needs no PyTorch.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import csr_array

from vicinal.features.edges import edge_profile
from vicinal.graph import Graph
from vicinal.kernels.simd import LANES
from vicinal.models.base import require_fit
from vicinal.models.layered.compiled import Array, CompiledSteps
from vicinal.models.settings import check_counts, check_number, settings
from vicinal.models.training.devices import check_device, torch_device
from vicinal.models.training.relevance import attributes_tell
from vicinal.models.training.search import Candidate, Search
from vicinal.models.training.selection import checkpoints
from vicinal.runtime.memory import require_memory
from vicinal.scoring.losses import LOSSES, SOFTMAX

Shapes = dict[str, tuple[int, int]]
Weights = dict[str, Array]
Backward = Callable[[Array, Weights], None]  # adds to the gradients, given that of the logits

_EPOCHS_WITHOUT_VALIDATION = 100


@dataclass(frozen=True)
class Flow:
    """One pass through a network.

    Attributes:
        blocks: the inputs, by the name of the weights that read them.
        operators: the graph's matrices, as the model's `_operators` lists them.
        dropout: the rate in the hidden layers, which is zero at inference.
    """

    steps: CompiledSteps
    blocks: dict[str, Array]
    operators: Sequence[Array]
    dropout: float = 0.0
    seed: int = 0

    def read(self, weights: Weights) -> Array:
        out = None
        for name, block in self.blocks.items():
            out = self.steps.product(block, weights[name], out)
        return out

    def read_backward(self, errors: Array, gradients: Weights) -> None:
        for name, block in self.blocks.items():
            self.steps.transposed_product(block, errors, gradients[name])

    def activate(self, values: Array, bias: Array, layer: int) -> Array:
        return self.steps.activate(values, bias, self.dropout, self.seed + 1 + layer)

    def linear_backward(self, errors: Array, inputs: Array, weight: Array, gradient: Array) -> Array:
        """Add to the gradient of `weight` in inputs @ weight, and return that of the inputs."""
        self.steps.transposed_product(inputs, errors, gradient)
        return self.steps.product(errors, weight.T)


@settings
class Network(Search):
    """A network trained by Adam on the whole graph at once.

    Args:
        dropout: the rate in the hidden layers.
        input_dropout: the rate on sparse features.
        show_labels: the share of the training labels that each epoch shows as inputs, to predict the
            others. None means half if the attributes tell little, and else none.
        weight_decay: None means a fixed prior on the weights, whose pull fades as the labels grow.
        averaging: the weights that are kept average about this many of the latest epochs.
        patience: stop after this many epochs without a better validation loss.
    """

    hidden: int = 64
    layers: int = 2
    dropout: float = 0.5
    input_dropout: float = 0.5
    show_labels: float | None = None
    learning_rate: float = 0.02
    weight_decay: float | None = None
    averaging: int = 10
    max_epochs: int = 150
    patience: int = 24
    device: str = "auto"
    random_state: int | None = 0
    weights_: Weights = field(init=False)

    losses = LOSSES
    compacts = True
    reads_links = True
    reads_degree = False  # even beside attributes
    adds_degree_ = False
    epochs_ = 0  # of training, behind its weights
    _validate_every = 4

    def reads_labels(self) -> bool:
        return self.show_labels_ > 0

    def _shapes(self, graph: Graph) -> tuple[int, Shapes]:
        """Return the width that the inputs are read into, and the other weights, "bias out" among them."""
        raise NotImplementedError

    def _operators(self, graph: Graph) -> list[csr_array]:
        raise NotImplementedError

    def _forward(self, flow: Flow, weights: Weights) -> tuple[Array, Backward]:
        """Return the logits, less the last bias, and the function that takes their gradient back."""
        raise NotImplementedError

    def _check_settings(self) -> None:
        check_counts(self, "hidden", "layers", "averaging", "max_epochs", "patience")
        check_number(self, "dropout", 0, 0.99)
        check_number(self, "input_dropout", 0, 0.99)
        check_number(self, "show_labels", 0, 0.99, optional=True)
        check_number(self, "learning_rate", 1e-8, 10)
        check_number(self, "weight_decay", 0, optional=True)
        check_device(self.device)

    def _drops_noise(self) -> bool:
        return self.reads_links

    def _patience(self) -> int:
        return -(-self.patience // self._validate_every)

    def _candidates(
        self, graph: Graph, validation: np.ndarray, rng: np.random.Generator
    ) -> Iterator[Candidate]:
        self.edge_profile_ = edge_profile(graph)
        may_show = self.reads_links and self.show_labels != 0
        self.adds_degree_ = may_show and not attributes_tell(self._features(graph), graph, self.objective_)
        self.show_labels_ = 0.5 * self.adds_degree_ if self.show_labels is None else self.show_labels
        require_memory(
            4 * graph.n_nodes * self.hidden * (3 * self.layers + 2),
            f"Training {type(self).__name__} on the whole graph",
            "Use fewer layers or hidden units, or the model 'dci' or 'sgc'.",
        )
        session = Session(self, graph, rng)
        flow, rows = (session.flow, validation) if self.reads_links else self._flow(graph, validation)
        epochs = self.max_epochs if len(validation) else min(self.max_epochs, _EPOCHS_WITHOUT_VALIDATION)
        for _ in checkpoints(session.learn, epochs, self._validate_every):
            yield Candidate(
                session.predict(flow, rows), lambda: {"weights_": session.snapshot(), "epochs_": self.epochs_}
            )

    def _predict_nodes(self, graph: Graph, nodes: np.ndarray | slice) -> np.ndarray:
        flow, rows = self._flow(graph, nodes)
        require_fit(
            {name: weight.shape for name, weight in self.weights_.items()} == self._all_shapes(graph, flow)
        )
        weights = {name: flow.steps.send(weight) for name, weight in self.weights_.items()}
        return self.objective_.loss.link(flow.steps.fetch(self._logits(flow, weights)[0])[rows])

    def _all_shapes(self, graph: Graph, flow: Flow) -> Shapes:
        width, shapes = self._shapes(graph)
        return {name: (block.shape[1], width) for name, block in flow.blocks.items()} | shapes

    def _logits(self, flow: Flow, weights: Weights) -> tuple[Array, Backward]:
        logits, backward = self._forward(flow, weights)
        logits += weights["bias out"]
        return logits, backward

    def _flow(self, graph: Graph, nodes: np.ndarray | slice) -> tuple[Flow, np.ndarray]:
        """Return the pass that predicts these nodes, with every label shown, and their rows in it."""
        features = self._features(graph)
        blocks = {"dense": features.dense, "sparse": features.sparse}
        if self.reads_degree or self.adds_degree_ or (self.reads_links and not features.width):
            blocks["degree"] = self.edge_profile_.degrees(graph)
        if self.show_labels_:
            # Among classes, a row of zeros can only mean that there is no label.
            show = self.objective_.departures if self.objective_.loss is SOFTMAX else self.objective_.signal
            blocks["labels"] = show(graph.labelling)
        blocks = {name: block for name, block in blocks.items() if block.shape[1]}
        blocks = blocks or {"dense": np.zeros((graph.n_nodes, 1), np.float32)}
        steps, rows = CompiledSteps(), np.arange(graph.n_nodes)[nodes]
        if not self.reads_links and len(rows) < graph.n_nodes:  # no other node matters
            blocks, rows = {name: block[rows] for name, block in blocks.items()}, np.arange(len(rows))
        if device := torch_device(self.device):
            from vicinal.models.layered.portable import PortableSteps

            steps = PortableSteps(device)
        sent = {name: steps.send(block) for name, block in blocks.items()}
        return Flow(steps, sent, [steps.send(matrix) for matrix in self._operators(graph)]), rows


class Session:
    """A network in training. Its weights are views of one array, so that one step updates them all."""

    def __init__(self, model: Network, graph: Graph, rng: np.random.Generator) -> None:
        self.model, self.rng, model.epochs_ = model, rng, 0
        flow, known = model._flow(graph, graph.known)
        self.flow, self.known = flow, flow.steps.send(known)
        self.targets = flow.steps.send(model.objective_.known_targets(graph.labelling))
        fading = float(np.clip(0.3 / len(graph.known), 2e-4, 3e-3))
        self.decay = fading if model.weight_decay is None else model.weight_decay
        shapes = model._all_shapes(graph, flow)
        starts = np.cumsum([0, *(-(-rows * columns // LANES) * LANES for rows, columns in shapes.values())])
        self.state = flow.steps.zeros(5, int(starts[-1]))
        self.weights, self.gradients, self.average = (
            {
                name: self.state[part, start : start + rows * columns].reshape(rows, columns)
                for start, (name, (rows, columns)) in zip(starts, shapes.items(), strict=False)
            }
            for part in (0, 1, 4)
        )
        for name, (rows, columns) in shapes.items():
            if not name.startswith("bias"):
                bound = np.sqrt(6 / (rows + columns))  # Glorot's
                drawn = rng.uniform(-bound, bound, (rows, columns)).astype(np.float32)
                self.weights[name][:] = flow.steps.send(drawn)

    def learn(self) -> None:
        """Run one epoch."""
        self.compute_gradients()
        model = self.model
        model.epochs_ += 1
        blend = 1 / min(model.averaging, 1 + (model.epochs_ - 1) / 4)  # early weights are soon forgotten
        self.flow.steps.adam(self.state, model.epochs_, model.learning_rate, self.decay, blend)

    def compute_gradients(self) -> None:
        model, steps, blocks = self.model, self.flow.steps, dict(self.flow.blocks)
        seed, rows, targets = int(self.rng.integers(2**31)), self.known, self.targets
        if "sparse" in blocks and model.input_dropout:
            blocks["sparse"] = steps.thinned(blocks["sparse"], model.input_dropout, seed)
        if "labels" in blocks:
            # The nodes that are scored show no label, so none can come back through a neighbour.
            order = steps.send(self.rng.permutation(len(rows)))
            scored = order[int(model.show_labels_ * len(rows)) :]
            rows, targets = rows[scored], targets[scored]
            blocks["labels"] = blocks["labels"] / model.show_labels_
            blocks["labels"][rows] = 0
        logits, backward = model._logits(
            Flow(steps, blocks, self.flow.operators, model.dropout, seed), self.weights
        )
        errors = steps.loss_backward(model.objective_.loss, logits, rows, targets, self.gradients["bias out"])
        backward(errors, self.gradients)

    def predict(self, flow: Flow, rows: np.ndarray) -> np.ndarray:
        steps = flow.steps
        logits = self.model._logits(flow, self.average)[0][steps.send(rows)]
        return self.model.objective_.loss.link(steps.fetch(logits))

    def snapshot(self) -> dict[str, np.ndarray]:
        return {name: self.flow.steps.fetch(weight) for name, weight in self.average.items()}
