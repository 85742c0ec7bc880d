"""The values to predict, and the nodes for which they are known."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

UNKNOWN = -1  # a class that the user spells "-1" has a code like any other
POSITIVE = 1  # among positives alone, the value 0 marks an unlabelled node that stands in for a negative
_GOLDEN = (5**0.5 - 1) / 2


class StandIns(NamedTuple):
    """Steps of the golden ratio spread the nodes evenly round a circle. These are the nodes of one arc."""

    start: float
    share: float

    def completed(self, labels: "Labels", positions: np.ndarray) -> "Labels":
        """Return the positives, and the stand-ins among the others. `positions` are in the network."""
        others = np.where((positions * _GOLDEN - self.start) % 1 < self.share, 0, UNKNOWN)
        values = np.where(labels.values == POSITIVE, POSITIVE, others).astype(labels.values.dtype)
        return replace(labels, values=values, stand_ins=self)


@dataclass(frozen=True, eq=False)
class Labels:
    """
    Attributes:
        values: a row a node. Where there is no label, integers hold `UNKNOWN` and floats NaN.
        names: what integer values stand for, such as the classes. It is named after the user's column.
        task: the name of the objective that gives the values their meaning.
        stand_ins: those that were drawn beside known positives, if any.
        unsampled: where these positives are a sample's, how many more nodes are to be ranked.
    """

    values: np.ndarray
    names: pl.Series
    task: str = "class"
    stand_ins: StandIns | None = None
    unsampled: int = 0

    @cached_property
    def is_known(self) -> np.ndarray:
        first = self.values if self.values.ndim == 1 else self.values[:, 0]
        return ~np.isnan(first) if first.dtype.kind == "f" else first != UNKNOWN

    @cached_property
    def known(self) -> np.ndarray:
        """The positions of the labelled nodes."""
        return np.flatnonzero(self.is_known)

    def hide(self, nodes: np.ndarray) -> "Labels":
        values = self.values.copy()
        values[nodes] = np.nan if values.dtype.kind == "f" else UNKNOWN
        return replace(self, values=values)

    def of(self, nodes: np.ndarray) -> "Labels":
        """Return the labels at these positions. The position -1 gives no label."""
        padded = np.concatenate([self.values, np.zeros((1, *self.values.shape[1:]), self.values.dtype)])
        return replace(self, values=padded[nodes]).hide(nodes < 0)
