"""The base class of every model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from vicinal import runtime
from vicinal.errors import InputError
from vicinal.features.encoder import Encoder, encoder_for
from vicinal.features.matrix import Features
from vicinal.features.reduction import Reduction, compaction_for, features_of
from vicinal.graph import Graph
from vicinal.models.registry import models_for
from vicinal.models.settings import Configurable, check_number, clone
from vicinal.models.training.relevance import is_noise
from vicinal.models.training.selection import Selector, Tempering
from vicinal.objectives.base import Objective
from vicinal.objectives.registry import objective_for
from vicinal.runtime.process import check_fork
from vicinal.scoring.held_out import HeldOut
from vicinal.scoring.losses import SOFTMAX, Loss
from vicinal.scoring.splitters import hidden_in_turn


@dataclass(frozen=True)
class Task:
    """What one fit may see. Labels that will score it are not here.

    Attributes:
        graph: the network, showing the training labels alone.
        validation: the positions of the nodes that stop and select. There may be none.
        validation_labels: their values. They are never inputs.
        objective: fitted to the training labels.
    """

    graph: Graph
    validation: np.ndarray
    validation_labels: np.ndarray
    objective: Objective
    rng: np.random.Generator

    @staticmethod
    def of(graph: Graph, validation: np.ndarray | float, rng: np.random.Generator) -> "Task":
        """Set aside the labels at these positions, under this mask, or in a random share of this size."""
        objective = objective_for(graph.labelling)
        if isinstance(validation, float):
            validation = objective.splitter(graph.labelling).split(validation, rng)[1]
        validation = np.flatnonzero(validation) if validation.dtype == bool else validation.astype(np.int64)
        if len(validation) and not np.isin(validation, graph.known).all():
            raise InputError("validation must hold the positions of labelled nodes, or a mask of them.")
        shown = graph.hide(validation)
        try:
            return Task(shown, validation, graph.labels[validation], objective_for(shown.labelling), rng)
        except InputError:
            raise InputError(
                "validation leaves fewer than two classes or values to train on. Name fewer nodes in it."
            ) from None

    @property
    def neutral(self) -> Tempering:
        loss, targets = self.objective.loss, self.objective.known_targets(self.graph.labelling)
        return Tempering(loss.scores(loss.constant(targets, smoothing=0.5)))

    def selector(self, patience: int | None = None, rows: np.ndarray | slice = slice(None)) -> Selector:
        """Return a selector that judges by the validation nodes, or by these rows of them."""
        targets = self.objective.targets(self.validation_labels[rows])
        return Selector(targets, patience, partial(self.neutral.least_loss, self.objective.loss))


class Estimator(Configurable):
    """A model that learns from a partly labelled graph, and predicts for any graph.

    A subclass stores its keyword-only settings, and writes `_fit` and `_predict_proba`. What it learns
    goes into attributes that end in an underscore: plain values, arrays, lists, dicts, dataclasses and
    other estimators, which is what a model file can hold.

    Attributes:
        losses: it serves the objectives that have one of these.
        encoder_: None unless it `reads_attributes`.
        compaction_: stands in for sparse features that are crowded, in a model that `compacts` them.
        held_out_, members_: what a blend learns about its own quality.
    """

    losses: ClassVar[tuple[Loss, ...]] = (SOFTMAX,)
    reads_attributes: ClassVar[bool] = True
    is_light: ClassVar[bool] = False  # a fit costs about as much as a regression
    compacts: ClassVar[bool] = False
    draws_stand_ins: ClassVar[bool] = False
    keeps_to_the_past: ClassVar[bool] = False

    random_state: int | None
    objective_: Objective
    tempering_: Tempering
    encoder_: Encoder | None = None
    compaction_: Reduction | None = None
    held_out_: HeldOut | None = None
    members_: Sequence[Any] = ()

    @property
    def classes_(self) -> np.ndarray:
        return self.objective_.names

    def fit(self, graph: Graph, *, validation: np.ndarray | None = None) -> Self:
        """Learn from the known labels of `graph`.

        `validation` holds the positions, or a mask, of labelled nodes that only stop, select and blend:
        they are never trained on or shown as inputs. Without it, the model draws its own.
        """
        task = self._start(graph, validation)
        with runtime.one_blas_thread():
            self._fit(task)
        return self

    def fit_without(
        self, graph: Graph, held_out: np.ndarray, groups: np.ndarray | None = None, scene: Graph | None = None
    ) -> np.ndarray:
        """Fit without these labelled nodes; return predictions for them, each blind to its own label.

        Nodes with the same code in `groups` are blind to one another's labels too. They are predicted in
        `scene`, if that is to have fewer labels or edges than `graph`.
        """
        return self.fit(graph.hide(held_out))._predict_hidden(scene or graph, held_out, groups)

    def predict_proba(self, graph: Graph) -> np.ndarray:
        """Return (nodes, classes) probabilities, in the order of `classes_`.

        The graph's known labels are inputs to the models that read labels, so the rows of labelled
        nodes are no fair test.
        """
        return self.predict_nodes(graph, slice(None))

    def predict_nodes(self, graph: Graph, nodes: np.ndarray | slice) -> np.ndarray:
        """Return these rows of `predict_proba`. Rows of other tables get the base rates."""
        if not hasattr(self, "objective_"):
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        with runtime.one_blas_thread():
            graph = graph.with_labels(self.objective_.aligned(graph.labelling))
            if not graph.context:
                return self._finished(self._predict_nodes(graph, nodes))
            nodes = np.arange(graph.n_nodes)[nodes]
            outputs = np.tile(
                self._finished(self.objective_.loss.link(self.tempering_.baseline[None])), (len(nodes), 1)
            )
            if (is_row := nodes < graph.n_rows).any():
                outputs[is_row] = self._finished(self._predict_nodes(graph, nodes[is_row]))
            return outputs

    def predict(self, graph: Graph) -> np.ndarray:
        """Return each node's most probable class."""
        proba = self.predict_proba(graph)
        values = self.objective_.decide(proba)
        column = self.objective_.label_column(self.objective_.aligned(graph.labelling), values)
        return column.to_numpy() if column.dtype.is_nested() else np.array(column.to_list())

    def reads_labels(self) -> bool:
        """Return whether a graph's labels may change this fitted model's predictions."""
        return True

    def needs_its_graph(self) -> bool:
        """Return whether it can predict only for the nodes and edges that it was fitted on."""
        return False

    def runs_in_parts(self) -> bool:
        """Return whether it can learn from a window of a network in parts, and predict through one."""
        return False

    def suited_to(self, graph: Graph) -> Self:
        """Return this fitted model, or a copy that does without what the graph lacks."""
        return self

    def among_stand_ins(self) -> "Estimator":
        """Return an unfitted copy, set to learn positives against unlabelled nodes."""
        return clone(self)

    def is_blind_to(self, graph: Graph) -> np.ndarray:
        """Flag the nodes that this fitted model did not take for negatives, and so may score."""
        return np.ones(graph.n_nodes, bool)

    def check(self, objective: Objective | None = None) -> None:
        """Raise `InputError` for a setting that is out of range, or an objective that is not served."""
        self._check_settings()
        check_number(self, "random_state", 0, whole=True, optional=True)
        if objective and objective.loss not in self.losses:
            raise InputError(
                f"{type(self).__name__} cannot serve the task {objective.task!r}. "
                f"These models can: {', '.join(models_for(objective.loss))}."
            )

    def _fit(self, task: Task) -> None:
        raise NotImplementedError

    def _predict_proba(self, graph: Graph) -> np.ndarray:
        raise NotImplementedError

    def _predict_nodes(self, graph: Graph, nodes: np.ndarray | slice) -> np.ndarray:
        """A model writes this instead of `_predict_proba`, if a few nodes cost it less than all."""
        return self._predict_proba(graph)[nodes]

    def _finished(self, outputs: np.ndarray) -> np.ndarray:
        return self.objective_.decoded(np.asarray(self.tempering_(self.objective_.loss, outputs), np.float64))

    def _predict_hidden(
        self, graph: Graph, nodes: np.ndarray, groups: np.ndarray | None = None
    ) -> np.ndarray:
        proba = np.empty((len(nodes), self.objective_.width))
        for rows in hidden_in_turn(graph, nodes, groups) if self.reads_labels() else [np.arange(len(nodes))]:
            if len(rows):
                proba[rows] = self.predict_nodes(graph.hide(nodes[rows]), nodes[rows])
        return proba

    def _check_settings(self) -> None:
        """Raise `InputError` for a setting that is out of range."""

    def _validation_share(self, graph: Graph) -> float:
        """Return the share of the known labels that validate, when the caller names none."""
        return 0.25

    def _drops_noise(self) -> bool:
        """Return whether it ignores attributes that are all noise."""
        return True

    def _features(self, graph: Graph) -> Features:
        assert self.encoder_ is not None
        return features_of(graph, self.encoder_, self.compaction_)

    def _start(self, graph: Graph, validation: np.ndarray | None) -> Task:
        check_fork()
        self.check(objective := objective_for(graph.labelling))
        if graph.moments is not None and not self.keeps_to_the_past:
            raise InputError(
                "This graph was read with as_of, and an estimator's own fit would read later rows too. "
                "Pass the estimator to vicinal.predict as the model."
            )
        if objective.lacks_negatives and not self.draws_stand_ins and not (graph.labels == 0).any():
            raise InputError(
                "The known labels are of one class only, and this estimator needs negatives too. To learn "
                "from positives alone, pass it to vicinal.predict as the model."
            )
        chosen = float(self._validation_share(graph)) if validation is None else np.asarray(validation)
        task = Task.of(graph, chosen, np.random.default_rng(self.random_state))
        self.objective_, self.tempering_ = task.objective, task.neutral
        self.encoder_ = encoder_for(graph) if self.reads_attributes else None
        if (
            self.encoder_
            and self._drops_noise()
            and is_noise(self.encoder_.transform(graph), task.graph, task.objective)
        ):
            self.encoder_ = replace(encoder_for(graph), coders=(), needs=())
        if self.encoder_ and self.compacts:
            self.compaction_ = compaction_for(graph, self.encoder_)
        return task


def require_fit(shapes_agree: bool) -> None:
    """Keep the weights of an altered model file from the kernels, which check no bounds."""
    if not shapes_agree:
        raise InputError("The model's weights do not fit its own inputs. Train and save it again.")
