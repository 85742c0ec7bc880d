"""Predictions for labelled nodes, each made as if that node had no label."""

from dataclasses import dataclass

import numpy as np

from vicinal.scoring.splitters import Splitter


@dataclass(frozen=True)
class HeldOut:
    """
    Attributes:
        nodes: their positions in the training graph.
        labels: their true values.
        proba: the whole model's calibrated predictions.
        scorable: which rows may score the model. The others helped to choose its members.
        attributes_only: like `proba`, from a model that ignores the edges, if one was fitted.
        splitter: how they were held out.
    """

    nodes: np.ndarray
    labels: np.ndarray
    proba: np.ndarray
    scorable: np.ndarray
    attributes_only: np.ndarray | None
    splitter: Splitter

    @staticmethod
    def none(labels: np.ndarray, proba: np.ndarray) -> "HeldOut":
        nodes = np.empty(0, np.int64)
        return HeldOut(nodes, labels[:0], proba[:0], nodes.astype(bool), None, Splitter(nodes, nodes))


@dataclass(frozen=True)
class Trial:
    """The scorable rows of `held_out`: their `labels`, their `proba`, and what is `predicted` from that."""

    held_out: HeldOut
    labels: np.ndarray
    proba: np.ndarray
    predicted: np.ndarray
