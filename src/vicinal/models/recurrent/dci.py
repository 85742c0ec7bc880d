"""Deep Relational Inference and Deep Collective Inference (Moore and Neville 2017)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np

from vicinal import runtime
from vicinal.features.edges import edge_profile
from vicinal.graph import Graph
from vicinal.graph.parts import everywhere, whole_labels, worked_out
from vicinal.models.base import Task
from vicinal.models.recurrent.halos import halos, network_features, task_in_halo
from vicinal.models.recurrent.reader import (
    Recurrent,
    Trainer,
    even_weights,
    hardened,
    with_known_labels,
)
from vicinal.models.recurrent.weights import LstmWeights
from vicinal.models.settings import check_choice, check_counts, check_number, settings
from vicinal.models.training.selection import Selector
from vicinal.runtime.parted import by_rows
from vicinal.scoring.losses import SOFTMAX
from vicinal.scoring.splitters import Splitter

Slots = tuple[Any, ...]  # for `Reader.inputs`: nothing, or what each node shows its neighbours and itself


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

    def runs_in_parts(self) -> bool:
        """Parts keep the summaries of the edges' own columns, but not each edge's values."""
        return self.order == "random" and not (hasattr(self, "edge_profile_") and self.edge_profile_.values)

    def _fit(self, task: Task) -> None:
        """The paper's Algorithm 4."""
        self.edge_profile_ = edge_profile(task.graph)
        task = task_in_halo(task, self.max_neighbors)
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

    def _fit_passes(self, trainer: Trainer, validation: _Validation) -> tuple[list[Pass], Slots]:
        """Return the passes to replay, and what the last of them reads in its slots."""
        inputs, seed = trainer.reader.inputs(), trainer.seed
        return [
            Pass(trainer.fit(trainer.reader.draw_weights(inputs, trainer.rng), inputs, *validation), seed)
        ], ()

    def _last_slots(self, graph: Graph) -> Slots:
        return ()

    def _predict_nodes(self, graph: Graph, nodes: np.ndarray | slice) -> np.ndarray:
        if graph.window:  # the jobs on its parts will need them
            network_features(graph, self.encoder_, self.compaction_)
        rows, places = np.unique(np.arange(graph.n_nodes)[nodes], return_inverse=True)
        orders = self.final_orders if self.order == "random" else 1
        return self._read(graph, self.passes_[-1], self._last_slots(graph), rows, orders)[places]

    def _read(self, graph: Graph, turn: Pass, slots: Slots, rows: np.ndarray, orders: int = 1) -> np.ndarray:
        """Return the probabilities of these sorted rows, averaged over random orders."""

        def read(halo: Graph, own: np.ndarray) -> np.ndarray:
            reader = self._reader(halo)
            lstm, inputs = reader.lstm(turn.weights), reader.inputs(*slots)
            return np.mean(
                [reader.read(lstm, inputs, turn.seed + draw, own) for draw in range(orders)], axis=0
            )

        return np.concatenate([*starmap(read, halos(graph, rows, self.max_neighbors))])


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

    def _fit_passes(self, trainer: Trainer, validation: _Validation) -> tuple[list[Pass], Slots]:
        """The paper's Algorithm 3. The reader's graph shows no validation label, so no slot can."""
        reader, passes = trainer.reader, list[Pass]()
        if self.start == "dri":
            passes = super()._fit_passes(trainer, validation)[0]
            trainer.new_order()
            slots = self._slots_after(reader.graph, passes[0], ())
        else:
            slots = self._slots_from_prior(reader.graph, trainer.seed)
        inputs = reader.inputs(*slots)
        weights = reader.draw_weights(inputs, trainer.rng)
        stopper = Selector(validation.targets, self.patience, trainer.loss)
        keeper = Selector(
            validation.targets,
            None,
            _balanced_absolute_error if self.objective_.loss is SOFTMAX else trainer.loss,
        )

        # With nothing to stop on, further rounds could only overfit.
        rounds = self.max_rounds if len(validation.nodes) else 1
        with runtime.tracking("Collective rounds") as advance:
            for left in reversed(range(rounds)):
                seed = trainer.seed
                weights = trainer.fit(weights, inputs, *validation)
                passes = [*passes, Pass(weights, seed)]
                proba = reader.read(reader.lstm(weights), inputs, seed, validation.nodes)
                advance()
                keeper.offer(proba, lambda kept=(passes, slots): kept)  # type: ignore[misc]
                if not (stopper.offer(proba, lambda: None) and left):
                    break
                trainer.new_order()
                inputs = reader.inputs(*(slots := self._slots_after(reader.graph, passes[-1], slots)))
        return keeper.best

    def _last_slots(self, graph: Graph) -> Slots:
        """Replay the earlier passes, since each round's weights expect the predictions of the one before."""
        slots = () if self.start == "dri" else self._slots_from_prior(graph, self.passes_[0].seed)
        for earlier in self.passes_[:-1]:
            slots = self._slots_after(graph, earlier, slots)
        return slots

    def _slots_after(self, graph: Graph, turn: Pass, slots: Slots) -> Slots:
        """Read every node of the network."""

        def read(part: Graph) -> np.ndarray:
            return self._fed_back(self._read(part, turn, slots, np.arange(part.n_nodes)))

        return self._slots(graph, ("pass", turn, slots), read)

    def _slots_from_prior(self, graph: Graph, seed: int) -> Slots:
        def draw(part: Graph) -> np.ndarray:
            if self.objective_.loss is not SOFTMAX:
                return np.tile(self.prior_.astype(np.float32), (part.n_nodes, 1))
            drawn = np.random.default_rng(seed).multinomial(1, self.prior_, part.n_nodes)
            return self._fed_back(drawn.astype(np.float32))

        return self._slots(graph, ("prior", self.prior_, seed), draw)

    def _fed_back(self, proba: np.ndarray) -> np.ndarray:
        return proba if self.feedback == "probability" else hardened(self.objective_, proba)

    def _slots(self, graph: Graph, key: tuple[Any, ...], predict: Callable[[Graph], np.ndarray]) -> Slots:
        """A node's own slot holds its prediction; its neighbours see its label, if it has one."""
        key = (*key, self.feedback, self.max_neighbors)
        own = worked_out(graph, key, lambda: everywhere(graph, predict, attributes=False), reads_labels=False)
        shown = partial(by_rows, with_known_labels, self.objective_, whole_labels(graph), own)
        return worked_out(graph, ("shown", key), shown), own


def _fit_correction(
    shared: tuple[DRI, Graph], job: tuple[str, np.random.Generator, _Validation, _Validation]
) -> tuple[list[Pass], float]:
    """Fit under one correction. Return its passes, and their loss on the second validation set."""
    (model, graph), (correction, rng, first, second) = shared, job
    trainer = Trainer(model._reader(graph), correction, rng)
    passes, slots = model._fit_passes(trainer, first)
    if not len(second.nodes):
        return passes, 0.0
    reader, last = trainer.reader, passes[-1]
    proba = reader.read(reader.lstm(last.weights), reader.inputs(*slots), last.seed, second.nodes)
    return passes, trainer.loss(proba, second.targets)


def _balanced_absolute_error(proba: np.ndarray, targets: np.ndarray) -> float:
    return float(np.mean((1 - (proba * targets).sum(axis=1)) * even_weights(targets.argmax(axis=1))))
