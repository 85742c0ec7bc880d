"""What cross-fitting learns about a model's quality."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class HeldOut:
    """Calibrated predictions for known nodes, each made as if that node had no label.

    Attributes:
        nodes: the nodes' positions in the training graph.
        labels: their true classes, as codes.
        proba: (len(nodes), classes) from the whole model.
        scorable: which rows may score it. The others helped to choose its members.
        attributes_only: like `proba`, from a model that ignores the edges; None if none was fitted.
    """

    nodes: np.ndarray
    labels: np.ndarray
    proba: np.ndarray
    scorable: np.ndarray
    attributes_only: np.ndarray | None


@dataclass(frozen=True)
class Member:
    """One model that was tried for a blend. A dropped one has weight zero."""

    name: str
    weight: float  # its share of the blend
    log_loss: float | None  # held out and calibrated; None with too few labels
    accuracy: float | None
