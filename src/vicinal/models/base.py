"""The base class of every model."""

from copy import copy
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from vicinal import runtime
from vicinal.errors import InputError
from vicinal.features.encoder import Encoder, encoder_for
from vicinal.features.matrix import Features
from vicinal.graph import Graph
from vicinal.graph.labels import Labels
from vicinal.models.settings import check_number
from vicinal.models.training.selection import Selector, Tempering
from vicinal.scoring.splits import split_off

_MOST_HIDDEN = 0.06  # the share of the known labels that is hidden at once, to score them


@dataclass(frozen=True)
class Task:
    """What one fit may see.

    Attributes:
        graph: the network, showing the training labels alone.
        validation: the positions of the nodes that stop and select. There may be none.
        validation_labels: their classes. They are never inputs.
        whole: the network with the validation labels too, if the model may train on those once its
            settings are chosen; else the same as `graph`.
        scored: the validation nodes will score the model too.
    """

    graph: Graph
    validation: np.ndarray
    validation_labels: np.ndarray
    whole: Graph
    rng: np.random.Generator
    scored: bool = False

    def selector(self, patience: int | None = None, *, sharpen: bool = False) -> Selector:
        """With `sharpen`, the validation nodes also set how confident the chosen model is."""
        return Selector(
            self.validation_labels,
            patience,
            _neutral_tempering(self.graph).least_loss,
            halves=self.scored,
            sharpen=sharpen,
        )


class Estimator(BaseEstimator):
    """A model that learns from a partly labelled graph, and gives class probabilities for any graph.

    A subclass stores its keyword-only settings, and writes `_fit` and `_predict_proba`. What it learns
    goes into attributes that end in an underscore: plain values, arrays, lists, dicts, dataclasses and
    other estimators, which is what a model file can hold.
    """

    reads_attributes: ClassVar[bool] = True
    # True if `_fit` uses the validation labels through one Selector alone, and returns that Selector.
    # The model then writes `_adopt` too.
    selects_once: ClassVar[bool] = False

    random_state: int | None
    classes_: np.ndarray
    encoder_: Encoder
    tempering_: Tempering

    def fit(self, graph: Graph, *, validation: np.ndarray | None = None) -> Self:
        """Learn from the known labels of `graph`.

        `validation` holds the positions, or a mask, of labelled nodes that only stop, select and blend:
        they are never trained on or shown as inputs. Without it, the model draws its own.
        """
        self._start(graph, validation)
        return self

    def fit_without(self, graph: Graph, held_out: np.ndarray) -> np.ndarray:
        """Fit without these labelled nodes; return probabilities for them, each blind to its own label."""
        if not self.selects_once:
            return self.fit(graph.hide(held_out))._predict_hidden(graph, held_out)
        selector = self._start(graph, held_out, scored=True)
        assert selector is not None
        proba = np.empty((len(held_out), graph.n_classes))
        _, *halves = selector.choices(_neutral_tempering(graph.hide(held_out)))
        for rows, state, tempering in halves:
            twin = copy(self)
            twin._adopt(state)
            twin.tempering_ = tempering
            proba[rows] = twin._predict_hidden(graph, held_out[rows])
        return proba

    def predict_proba(self, graph: Graph) -> np.ndarray:
        """Return (nodes, classes) probabilities, in the order of `classes_`.

        The graph's known labels are inputs to the models that read labels, so the rows of labelled
        nodes are no fair test.
        """
        return self.predict_nodes(graph, slice(None))

    def predict_nodes(self, graph: Graph, nodes: np.ndarray | slice) -> np.ndarray:
        """Return these rows of `predict_proba`."""
        check_is_fitted(self)
        with runtime.one_blas_thread():
            proba = self._predict_nodes(self.in_own_classes(graph), nodes)
        proba = np.asarray(self.tempering_(proba), np.float64)
        return proba / proba.sum(axis=1, keepdims=True)

    def predict(self, graph: Graph) -> np.ndarray:
        """Return each node's most probable class."""
        return self.classes_[self.predict_proba(graph).argmax(axis=1)]

    def reads_labels(self) -> bool:
        """Return whether a graph's labels may change this fitted model's predictions."""
        return True

    def _fit(self, task: Task) -> Selector | None:
        raise NotImplementedError

    def _predict_proba(self, graph: Graph) -> np.ndarray:
        raise NotImplementedError

    def _predict_nodes(self, graph: Graph, nodes: np.ndarray | slice) -> np.ndarray:
        """A model writes this instead of `_predict_proba`, if a few nodes cost it less than all."""
        return self._predict_proba(graph)[nodes]

    def _adopt(self, state: Any) -> None:
        """Set the fitted attributes that follow from a Selector's choice."""
        raise NotImplementedError

    def _predict_hidden(self, graph: Graph, nodes: np.ndarray) -> np.ndarray:
        """Predict labelled nodes, hiding few at a time, so that they see about what unlabelled nodes do."""
        parts = int(np.ceil(len(nodes) / len(graph.known) / _MOST_HIDDEN)) if self.reads_labels() else 1
        proba = np.empty((len(nodes), graph.n_classes))
        for part in range(min(parts, len(nodes))):
            proba[part::parts] = self.predict_nodes(graph.hide(nodes[part::parts]), nodes[part::parts])
        return proba

    def _check_settings(self) -> None:
        """Raise `InputError` for a setting that is out of range."""

    def _validation_share(self, graph: Graph) -> float:
        """Return the share of the known labels that validate, when the caller names none."""
        return 0.25

    def _features(self, graph: Graph) -> Features:
        return self.encoder_.transform(graph)

    def _start(self, graph: Graph, validation: np.ndarray | None, *, scored: bool = False) -> Selector | None:
        self._check_settings()
        check_number(self, "random_state", 0, whole=True, optional=True)
        check_learnable(graph)
        rng = np.random.default_rng(self.random_state)
        drawn = validation is None
        if validation is None:
            _, validation = split_off(
                graph.known, graph.labels[graph.known], self._validation_share(graph), rng
            )
        validation = np.asarray(validation)
        validation = np.flatnonzero(validation) if validation.dtype == bool else validation.astype(np.int64)
        if not np.isin(validation, graph.known).all():
            raise InputError("validation must hold the positions of labelled nodes, or a mask of them.")
        shown = graph.hide(validation)
        if len(np.unique(shown.labels[shown.known])) < 2:
            raise InputError("validation leaves fewer than two classes to train on. Name fewer nodes in it.")
        self.classes_ = np.array(graph.classes.to_list())
        if self.reads_attributes:
            self.encoder_ = encoder_for(graph)
        task = Task(shown, validation, graph.labels[validation], graph if drawn else shown, rng, scored)
        with runtime.one_blas_thread():
            selector = self._fit(task)
        self.tempering_ = _neutral_tempering(shown)
        if selector is not None:
            self.tempering_ = next(selector.choices(self.tempering_))[2]
        return selector

    def in_own_classes(self, graph: Graph) -> Graph:
        """Return `graph` with its label codes in the order of `classes_`."""
        own, given = self.classes_.tolist(), graph.classes.to_list()
        if own == given:
            return graph
        codes = {str(name): code for code, name in enumerate(own)}
        if foreign := [str(name) for name in given if str(name) not in codes]:
            raise InputError(
                f"The graph has the label {foreign[0]!r}, and the model knows only "
                f"{', '.join(map(repr, codes))}. Empty those labels, or train a new model."
            )
        recode = np.array([*(codes[str(name)] for name in given), -1])
        return graph.with_labels(
            Labels(recode[graph.labels].astype(np.int32), pl.Series(graph.classes.name, own))
        )


def _neutral_tempering(graph: Graph) -> Tempering:
    counts = graph.class_counts + 0.5
    return Tempering(np.log(counts / counts.sum()))


def require_fit(shapes_agree: bool) -> None:
    """Keep the weights of an altered model file from the kernels, which check no bounds."""
    if not shapes_agree:
        raise InputError("The model's weights do not fit its own inputs. Train and save it again.")


def check_learnable(graph: Graph) -> None:
    """Refuse a graph whose known labels cannot teach a classifier."""
    present = np.unique(graph.labels[graph.known])
    if not len(present):
        raise InputError("No node has a label. Label a few nodes of each class, and leave the rest empty.")
    if len(present) == 1:
        raise InputError(
            f"Every known label is {graph.classes[int(present[0])]!r}: one class only. If these are the "
            "positive cases, also label some nodes that are known to be negative."
        )
