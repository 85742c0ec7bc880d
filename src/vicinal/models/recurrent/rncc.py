"""Recurrent Neural Collective Classification (Monner and Reggia 2013), as the DCI paper rebuilt it."""

import numpy as np

from vicinal.features.edges import edge_profile
from vicinal.graph import Graph
from vicinal.kernels.lstm_arrays import Inputs
from vicinal.models.base import Task
from vicinal.models.recurrent.reader import Reader, Recurrent, Trainer, hardened, with_known_labels
from vicinal.models.recurrent.weights import LstmWeights
from vicinal.models.training.selection import Selector, train

_SPACING = 1.4  # the ratio between the epochs whose weights are kept


class RNCC(Recurrent):
    """An LSTM whose neighbour steps read each neighbour's label and its hidden state from the last pass.

    The target's attributes have weights of their own, every epoch is a collective pass, and nothing
    corrects for skew. The settings are those of `Recurrent`.
    """

    def _fit(self, task: Task) -> None:
        self.edge_profile_ = edge_profile(task.graph)
        reader = self._reader(task.graph)
        trainer = Trainer(reader, "none", task.rng)
        self.seed_, targets = trainer.seed, self.objective_.targets(task.validation_labels)
        first = reader.draw_weights(reader.inputs(), task.rng, separate=True)
        self.first_weights_ = trainer.fit(first, reader.inputs(), task.validation, targets)
        outputs = reader.read(reader.lstm(self.first_weights_), reader.inputs(), self.seed_, states=True)
        lstm = reader.lstm(reader.draw_weights(_collective_inputs(reader, outputs), task.rng, separate=True))

        # The states build up over the epochs, and the last weights alone may never reach them again.
        # So inference retraces the path, through the weights of ever more widely spaced epochs.
        milestones: list[tuple[int, LstmWeights]] = []
        epoch = 0

        def learn() -> None:
            nonlocal outputs, epoch
            inputs, epoch = _collective_inputs(reader, outputs), epoch + 1
            trainer.new_order()
            trainer.epoch(lstm, inputs)
            outputs = reader.read(lstm, inputs, self.seed_ + epoch, states=True)
            if not milestones or epoch >= _SPACING * milestones[-1][0]:
                milestones.append((epoch, lstm.weights()))

        self.milestones_ = train(
            learn,
            lambda: outputs[task.validation, : self.objective_.width],
            lambda: [*milestones, (epoch, lstm.weights())],
            Selector(targets, self.patience, trainer.loss),
            self.max_epochs,
        )

    def _predict_proba(self, graph: Graph) -> np.ndarray:
        reader, done = self._reader(graph), 0
        outputs = reader.read(reader.lstm(self.first_weights_), reader.inputs(), self.seed_, states=True)
        for last, weights in self.milestones_:
            lstm = reader.lstm(weights)
            for epoch in range(done + 1, last + 1):
                outputs = reader.read(
                    lstm, _collective_inputs(reader, outputs), self.seed_ + epoch, states=True
                )
            done = last
        return outputs[:, : self.objective_.width]


def _collective_inputs(reader: Reader, outputs: np.ndarray) -> Inputs:
    """Fill the label slots as DCI does, and add each neighbour's state. The target's step gets none."""
    objective = reader.model.objective_
    proba, states = np.hsplit(outputs, [objective.width])
    own = hardened(objective, proba)
    own = own if own.ndim > 1 else objective.targets(own)
    shown = with_known_labels(objective, reader.graph.labelling, own)
    return reader.inputs(np.hstack([shown, states]), np.hstack([own, 0 * states]))
