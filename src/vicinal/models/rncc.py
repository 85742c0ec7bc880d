"""Recurrent Neural Collective Classification (Monner and Reggia 2013), as the DCI paper rebuilt it."""

import numpy as np

from vicinal.graph import UNKNOWN, Graph
from vicinal.kernels.lstm import Inputs
from vicinal.models.base import Task
from vicinal.models.recurrent.reader import Reader, Recurrent, Trainer
from vicinal.models.selection import Selector, train

_MOST_PASSES = 10  # at inference, where the weights no longer change


class RNCC(Recurrent):
    """An LSTM whose neighbour steps read each neighbour's label and its hidden state from the last pass.

    The target's attributes have weights of their own, every epoch is a collective pass, and nothing
    corrects for skew. The settings are those of `DRI`.
    """

    def _fit(self, task: Task) -> None:
        self._measure_links(task.graph)
        reader = self._reader(task.graph)
        trainer = Trainer(reader, "none", task.rng)
        self.seed_ = trainer.seed
        self.first_weights_, outputs = trainer.fit(
            reader.draw_weights(reader.inputs(), task.rng, separate=True),
            reader.inputs(),
            task.validation,
            task.validation_labels,
            states=True,
        )
        lstm = reader.lstm(reader.draw_weights(_collective_inputs(reader, outputs), task.rng, separate=True))

        def learn() -> None:
            nonlocal outputs
            inputs = _collective_inputs(reader, outputs)
            trainer.new_order()
            trainer.epoch(lstm, inputs)
            outputs = reader.read_all(lstm, inputs, trainer.seed, states=True)

        selector = Selector(task.validation_labels, self.patience, trainer.loss)
        self.weights_, self.n_iter_ = train(
            learn,
            lambda: outputs[task.validation, : task.graph.n_classes],
            lambda: (lstm.weights(), selector.offers),
            selector,
            self.max_epochs,
        )

    def _predict_proba(self, graph: Graph) -> np.ndarray:
        reader = self._reader(graph)
        outputs = reader.read_all(reader.lstm(self.first_weights_), reader.inputs(), self.seed_, states=True)
        lstm = reader.lstm(self.weights_)
        for count in range(min(self.n_iter_, _MOST_PASSES)):
            outputs = reader.read_all(
                lstm, _collective_inputs(reader, outputs), self.seed_ + count, states=True
            )
        return outputs[:, : graph.n_classes]


def _collective_inputs(reader: Reader, outputs: np.ndarray) -> Inputs:
    """Give each neighbour's step its label, known or predicted, and its state. The target's gets neither."""
    graph = reader.graph
    proba, states = np.hsplit(outputs, [graph.n_classes])
    labels = np.where(graph.labels != UNKNOWN, graph.labels, proba.argmax(axis=1))
    shown = np.hstack([np.eye(graph.n_classes, dtype=np.float32)[labels], states])
    return reader.inputs(shown, np.zeros_like(shown))
