"""DCI over time: the sequence is a row's own events, and not its neighbours."""

from collections.abc import Iterator
from dataclasses import field

import numpy as np

from vicinal.errors import InputError
from vicinal.features.coders.scaling import LIMIT
from vicinal.graph import Graph
from vicinal.graph.database import NEVER, Events
from vicinal.kernels.lstm_arrays import Inputs, Sequences
from vicinal.models.base import require_fit
from vicinal.models.recurrent.reader import Recurrent
from vicinal.models.recurrent.weights import LstmWeights
from vicinal.models.settings import settings
from vicinal.models.training.search import Candidate, Search
from vicinal.models.training.selection import checkpoints

_EPOCHS_WITHOUT_VALIDATION = 5
_LEAST_STEPS = 30  # of the optimiser, between validations


@settings
class HistoryDCI(Recurrent, Search):
    """An LSTM reads a row's last events in order, with their ages, columns and past labels, and then the row.

    Args:
        until: the time of the fit. It reads no category that became common later.
        past_labels: whether those are among the events.
    """

    hidden: int = 16
    batch_size: int = 200
    learning_rate: float = 0.001
    max_epochs: int = 40
    patience: int = 3
    until: int = int(NEVER)
    past_labels: bool = True
    weights_: LstmWeights = field(init=False)

    def reads_labels(self) -> bool:
        return False

    def _patience(self) -> int:
        return self.patience

    def _candidates(
        self, graph: Graph, validation: np.ndarray, rng: np.random.Generator
    ) -> Iterator[Candidate]:
        known = graph.known
        events = self._events(graph, known)
        filled = np.maximum((~np.isnan(events.steps)).sum(axis=0), 1)
        self.centres_ = (np.nansum(events.steps, axis=0, dtype=np.float64) / filled).astype(np.float32)
        spreads = np.sqrt(
            np.nansum(np.square(events.steps - self.centres_), axis=0, dtype=np.float64) / filled
        )
        self.scales_ = ((spreads > 1e-6) / np.maximum(spreads, 0.3)).astype(np.float32)

        taught, asked = self._steps(graph, known, events), self._steps(graph, validation)
        reader, targets = self._reader(graph), self.objective_.known_targets(graph.labelling)
        weights = reader.draw_weights(taught[0], rng)
        weights.head[:, -1] = self.tempering_.baseline
        lstm, emphasis = reader.lstm(weights), np.ones(len(known), np.float32)
        size = max(1, min(self.batch_size, len(known) // _LEAST_STEPS))
        epochs = self.max_epochs if len(validation) else min(self.max_epochs, _EPOCHS_WITHOUT_VALIDATION)
        for _ in checkpoints(
            lambda: lstm.learn(*taught, targets, emphasis, rng.permutation(len(known)), size), epochs
        ):
            yield Candidate(lstm.predict(*asked)[0], lambda: {"weights_": lstm.weights()})

    def _predict_nodes(self, graph: Graph, nodes: np.ndarray | slice) -> np.ndarray:
        steps = self._steps(graph, np.arange(graph.n_nodes)[nodes])
        return self._reader(graph).lstm(self.weights_).predict(*steps)[0]

    def _events(self, graph: Graph, nodes: np.ndarray) -> Events:
        if graph.events is None:
            raise InputError("HistoryDCI reads each row's past, so it needs --as-of.")
        return graph.events(nodes, self.until, self.past_labels)

    def _steps(
        self, graph: Graph, nodes: np.ndarray, events: Events | None = None
    ) -> tuple[Inputs, Sequences]:
        """Every event is a step to one blank node, the last, along an edge that carries its columns."""
        offsets, steps = events or self._events(graph, nodes)
        require_fit(steps.shape[1] == len(self.centres_) == len(self.scales_))
        live = self.scales_ > 0  # the others, such as later categories, must not even take up weights
        edge = (steps.T[live].T - self.centres_[live]) * self.scales_[live]
        edge = np.nan_to_num(edge.clip(-LIMIT, LIMIT), copy=False)
        own, count = self._features(graph).of(nodes), len(nodes)
        slots = np.ones((count + 1, 2), np.float32)
        slots[-1, 1] = 0
        inputs = Inputs(
            slots, slots, np.pad(own.dense, [(0, 1), (0, 0)]), np.pad(own.sparse.indptr, (0, 1), "edge"),
            own.sparse.indices, own.sparse.data, np.full(len(edge), count, np.int32),
            np.ascontiguousarray(edge),
        )  # fmt: skip
        return inputs, Sequences(np.arange(count), offsets, np.arange(len(edge), dtype=np.int32))
