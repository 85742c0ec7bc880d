"""Predictions for labelled nodes, each made as if that node had no label."""

from dataclasses import dataclass, field

import numpy as np

from vicinal.scoring.splitters import Splitter


@dataclass(frozen=True)
class Shift:
    """How the labelled nodes differ from those to be predicted. By default, in no way.

    Attributes:
        ways: some of "date", "distance", "degree" and "attributes".
        columns: the attribute columns whose means plainly differ.
        separation: from 0, where the two are alike, to 1, where they do not overlap.
        shares: the classes' shares of the nodes to be predicted, if those of the labels do not hold.
        other_weights: those of the held-out rows under other plausible shares.
    """

    ways: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    separation: float = 0.0
    shares: np.ndarray | None = None
    are_stated: bool = False
    other_weights: list[np.ndarray] = field(default_factory=list)


@dataclass(frozen=True)
class Outlook:
    """A sample of the nodes to be predicted, in the units of the targets.

    Attributes:
        population: how many there are.
        by_fold: (folds, nodes, outputs): the calibrated scores of each fold's models.
        tested: how many of those, the first, made the held-out predictions.
        outputs: the final predictions.
        unlike: how far each is from having a like among the labelled, from 0 to 1.
        prior: what is predicted where nothing is known.
        refitted: the outputs for the held-out nodes under the final pool, which was fitted to them.
    """

    population: int
    by_fold: np.ndarray
    tested: int
    outputs: np.ndarray
    unlike: np.ndarray
    prior: np.ndarray
    refitted: np.ndarray


@dataclass(frozen=True)
class HeldOut:
    """
    Attributes:
        nodes: their positions in the training graph.
        labels: their true values.
        proba: the whole model's calibrated predictions.
        weights: under which they stand for the nodes to be predicted.
        scorable: which rows may score the model. The others helped to choose its members.
        attributes_only: like `proba`, from a model that ignores the edges, if one was fitted.
        splitter: how they were held out.
    """

    nodes: np.ndarray
    labels: np.ndarray
    proba: np.ndarray
    weights: np.ndarray
    scorable: np.ndarray
    attributes_only: np.ndarray | None
    splitter: Splitter
    shift: Shift = field(default_factory=Shift)
    outlook: Outlook | None = None

    @staticmethod
    def none(labels: np.ndarray, proba: np.ndarray) -> "HeldOut":
        nodes = np.empty(0, np.int64)
        return HeldOut(
            nodes, labels[:0], proba[:0], np.ones(0), nodes.astype(bool), None, Splitter(nodes, nodes)
        )

    def among(self, rows: np.ndarray) -> "HeldOut":
        """Return some of the rows, with no record of how they were held out."""
        parts = (self.nodes, self.labels, self.proba, self.weights, self.scorable)
        nodes, labels, proba, weights, scorable = (part[rows] for part in parts)
        return HeldOut(nodes, labels, proba, weights, scorable, None, Splitter(nodes, nodes))

    @property
    def is_weighted(self) -> bool:
        return bool((self.weights != self.weights[:1]).any())


@dataclass(frozen=True)
class Trial:
    """The scorable rows of `held_out`: their `labels`, their `proba`, and what is `predicted` from that."""

    held_out: HeldOut
    labels: np.ndarray
    proba: np.ndarray
    predicted: np.ndarray

    @property
    def weights(self) -> np.ndarray:
        return self.held_out.weights[self.held_out.scorable]

    def resampled(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return as many rows of (labels, proba, predicted), each repeated in proportion to its weight."""
        ends = np.cumsum(self.weights) * len(self.labels) / self.weights.sum()
        rows = np.searchsorted(ends, np.arange(len(ends)) + 0.5)
        return self.labels[rows], self.proba[rows], self.predicted[rows]
