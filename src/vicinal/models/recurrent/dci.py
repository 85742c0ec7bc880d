"""Deep Relational Inference and Deep Collective Inference (Moore and Neville 2017)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vicinal import runtime
from vicinal.features.edges import edge_profile
from vicinal.graph import Graph
from vicinal.kernels.lstm_arrays import Inputs
from vicinal.models.base import Task
from vicinal.models.recurrent.reader import Reader, Recurrent, Trainer, even_weights
from vicinal.models.recurrent.weights import LstmWeights
from vicinal.models.settings import check_choice, check_counts, check_number, settings
from vicinal.models.training.selection import Selector
from vicinal.scoring.losses import SOFTMAX
from vicinal.scoring.splitters import Splitter


@dataclass(frozen=True)
class Pass:
    """One reading of every node: DRI's, or a collective round's. `seed` fixes its random orders."""

    weights: LstmWeights
    seed: int


class _Validation(NamedTuple):
    nodes: np.ndarray
    targets: np.ndarray


@settings
class DRI(Recurrent):
    """An LSTM reads a node's neighbours in random order, then the node, and predicts its class.

    Args:
        hidden: the size of the LSTM's state.
        balance: the correction for skewed classes. "swap" is SwapAug, "loss" is balanced cross-entropy,
            "best" fits both and keeps the better on the second validation set, and "none" is neither.
        order: "random", or "ppr-ascending" or "ppr-descending" by personalised PageRank.
        max_neighbors: read at most this many: a random sample, or the top-ranked.
        fresh_orders: draw new orders for every epoch, not just every round.
        dropout: the share of sparse features that each epoch leaves out.
        final_orders: how many random orders the final probabilities average.
        validation_share: the share of the known labels that validates.
        second_share: the share of those that chooses between the corrections.
    """

    balance: str = "best"
    order: str = "random"
    fresh_orders: bool = False
    dropout: float = 0.0
    final_orders: int = 4
    second_share: float = 0.2

    def _check_settings(self) -> None:
        super()._check_settings()
        check_choice(self, "balance", ("best", "swap", "loss", "none"))
        check_counts(self, "final_orders")
        check_number(self, "second_share", 0, 0.99)

    def reads_labels(self) -> bool:
        return False

    def _fit(self, task: Task) -> None:
        """The paper's Algorithm 4."""
        self.edge_profile_ = edge_profile(task.graph)
        objective, labels = self.objective_, task.validation_labels
        self.prior_ = objective.loss.constant(objective.known_targets(task.graph.labelling))
        balance = self.balance if objective.loss is SOFTMAX else "none"  # only classes can be balanced
        share = 0.0 if balance == "none" else self.second_share
        parts = Splitter.of_rows(objective.strata(labels)).split(share, task.rng)
        first, second = (
            _Validation(task.validation[rows], objective.targets(labels[rows])) for rows in parts
        )
        second = second if len(second.nodes) else first
        corrections = ["loss", "swap"] if balance == "best" else [balance]
        # Each correction has a stream of its own, so "best" is exactly the better of "swap" and "loss".
        streams = dict(zip(("loss", "swap", "none"), task.rng.spawn(3), strict=True))
        jobs = [(correction, streams[correction], first, second) for correction in corrections]
        fits = runtime.run_jobs(_fit_correction, (self, task.graph), jobs, "Skew corrections")
        kept = int(np.argmin([loss for _, loss in fits]))
        self.balance_, self.passes_ = corrections[kept], fits[kept][0]

    def _fit_passes(self, trainer: Trainer, validation: _Validation) -> tuple[list[Pass], np.ndarray]:
        """Return the passes to replay, and the probabilities that the last of them gives."""
        inputs = trainer.reader.inputs()
        seed = trainer.seed
        weights, proba = trainer.fit(trainer.reader.draw_weights(inputs, trainer.rng), inputs, *validation)
        return [Pass(weights, seed)], proba

    def _last_inputs(self, reader: Reader) -> Inputs:
        return reader.inputs()

    def _predict_nodes(self, graph: Graph, nodes: np.ndarray | slice) -> np.ndarray:
        reader, last = self._reader(graph), self.passes_[-1]
        lstm, inputs = reader.lstm(last.weights), self._last_inputs(reader)
        orders = self.final_orders if self.order == "random" else 1
        return np.mean([reader.read(lstm, inputs, last.seed + draw, nodes) for draw in range(orders)], axis=0)


@settings
class DCI(DRI):
    """DRI whose steps also read labels: known ones, and its own predictions, refined round by round.

    Args:
        feedback: what a prediction puts in a slot: its "label", or its "probability".
        start: the first predictions come from "dri", or are drawn from the "prior".
        max_rounds: the most collective rounds. `patience` stops both epochs and rounds.

    The other settings are those of `DRI`.
    """

    feedback: str = "label"
    start: str = "dri"
    max_rounds: int = 100

    def _check_settings(self) -> None:
        super()._check_settings()
        check_choice(self, "feedback", ("label", "probability"))
        check_choice(self, "start", ("dri", "prior"))
        check_counts(self, "max_rounds")

    def reads_labels(self) -> bool:
        return True

    def _fit_passes(self, trainer: Trainer, validation: _Validation) -> tuple[list[Pass], np.ndarray]:
        """The paper's Algorithm 3. The reader's graph shows no validation label, so no slot can."""
        reader = trainer.reader
        if self.start == "dri":
            passes, proba = super()._fit_passes(trainer, validation)
            trainer.new_order()
        else:
            passes, proba = [], self._drawn_from_prior(reader.graph, trainer.seed)
        weights = reader.draw_weights(self._collective_inputs(reader, proba), trainer.rng)
        stopper = Selector(validation.targets, self.patience, trainer.loss)
        keeper = Selector(
            validation.targets,
            None,
            _balanced_absolute_error if self.objective_.loss is SOFTMAX else trainer.loss,
        )

        # With nothing to stop on, further rounds could only overfit.
        rounds = self.max_rounds if len(validation.nodes) else 1
        with runtime.tracking("Collective rounds") as advance:
            for _ in range(rounds):
                seed = trainer.seed
                weights, proba = trainer.fit(weights, self._collective_inputs(reader, proba), *validation)
                passes = [*passes, Pass(weights, seed)]
                advance()
                keeper.offer(proba[validation.nodes], lambda kept=(passes, proba): kept)  # type: ignore[misc]
                if not stopper.offer(proba[validation.nodes], lambda: None):
                    break
                trainer.new_order()
        return keeper.best

    def _collective_inputs(self, reader: Reader, proba: np.ndarray) -> Inputs:
        """A node's own slot holds its prediction; its neighbours see its label, if it has one."""
        own = proba if self.feedback == "probability" else reader.hardened(proba)
        return reader.inputs(reader.with_known_labels(own), own)

    def _drawn_from_prior(self, graph: Graph, seed: int) -> np.ndarray:
        if self.objective_.loss is not SOFTMAX:
            return np.tile(self.prior_.astype(np.float32), (graph.n_nodes, 1))
        return np.random.default_rng(seed).multinomial(1, self.prior_, graph.n_nodes).astype(np.float32)

    def _last_inputs(self, reader: Reader) -> Inputs:
        """Replay the earlier passes, since each round's weights expect the predictions of the one before."""
        first = self.passes_[0]
        if self.start == "dri":
            proba, rounds = (
                reader.read(reader.lstm(first.weights), reader.inputs(), first.seed),
                self.passes_[1:],
            )
        else:
            proba, rounds = self._drawn_from_prior(reader.graph, first.seed), self.passes_
        for earlier in rounds[:-1]:
            proba = reader.read(
                reader.lstm(earlier.weights), self._collective_inputs(reader, proba), earlier.seed
            )
        return self._collective_inputs(reader, proba)


def _fit_correction(
    shared: tuple[DRI, Graph], job: tuple[str, np.random.Generator, _Validation, _Validation]
) -> tuple[list[Pass], float]:
    """Fit under one correction. Return its passes, and their loss on the second validation set."""
    (model, graph), (correction, rng, first, second) = shared, job
    trainer = Trainer(model._reader(graph), correction, rng)
    passes, proba = model._fit_passes(trainer, first)
    return passes, trainer.loss(proba[second.nodes], second.targets) if len(second.nodes) else 0.0


def _balanced_absolute_error(proba: np.ndarray, targets: np.ndarray) -> float:
    return float(np.mean((1 - (proba * targets).sum(axis=1)) * even_weights(targets.argmax(axis=1))))
