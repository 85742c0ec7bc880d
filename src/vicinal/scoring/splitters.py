"""Which labels are held out. Every random division of nodes is drawn here."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from vicinal.errors import InputError

_GROUP_FOLDS = 4
_LATEST_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class Splitter:
    """Divides `nodes` at random, evenly over their `strata`, such as classes.

    Attributes:
        column: the name of the column that a subclass divides by.
        groups: a code for each node, if those of one group may err together.
    """

    nodes: np.ndarray
    strata: np.ndarray
    column: str | None = None
    groups: np.ndarray | None = None

    method = "random folds"

    @staticmethod
    def of_rows(strata: np.ndarray) -> "Splitter":
        return Splitter(np.arange(len(strata)), strata)

    def by(self, cells: pl.Series) -> "Splitter":
        """Return a splitter on a node column: on its latest dates, or else on its whole groups."""
        cells = cells.gather(self.nodes)
        if cells.dtype.is_nested() or cells.drop_nulls().n_unique() < 2:
            raise InputError(
                f"The column {cells.name!r} cannot divide the labelled nodes. --holdout-by needs one with "
                "two or more groups or dates among them."
            )
        ranks = cells.rank("dense").fill_null(0).to_numpy().astype(np.int64)
        if cells.dtype in (pl.Date, pl.Datetime):
            return ByTime(self.nodes, ranks, cells.name)
        ranks[ranks == 0] = -np.arange(cells.null_count())  # a node with no group is a group of its own
        return ByGroup(self.nodes, self.strata, cells.name, np.unique(ranks, return_inverse=True)[1])

    def split(self, share: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return (kept, taken). About `share` of each stratum is taken, but never its last node."""
        order = self._shuffled(rng)
        _, starts, sizes = np.unique(self.strata[order], return_index=True, return_counts=True)
        quotas = np.minimum(np.floor(sizes * share + 0.5), sizes - 1)
        taken = np.arange(len(order)) - np.repeat(starts, sizes) < np.repeat(quotas, sizes)
        return np.sort(self.nodes[order[~taken]]), np.sort(self.nodes[order[taken]])

    def parts(self, count: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Deal all the nodes into up to `count` parts."""
        order = self._shuffled(rng)
        return [self.nodes[np.sort(order[part::count])] for part in range(min(count, len(order)))]

    def folds(self, count: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Return up to `count` sets of nodes to hold out. A stratum's only node is in none of them."""
        spare = np.bincount(self.strata)[self.strata] > 1
        return Splitter(self.nodes[spare], self.strata[spare]).parts(count, rng)

    def _shuffled(self, rng: np.random.Generator) -> np.ndarray:
        return np.lexsort((rng.random(len(self.strata)), self.strata))


class ByGroup(Splitter):
    method = "whole groups"

    def folds(self, count: int, rng: np.random.Generator) -> list[np.ndarray]:
        from sklearn.model_selection import GroupKFold

        dealer = GroupKFold(min(count, _GROUP_FOLDS, len(np.unique(self.groups))))  # type: ignore[arg-type]
        return [self.nodes[part] for _, part in dealer.split(self.nodes, groups=self.groups)]


class ByTime(Splitter):
    """The strata are the dates' ranks from 1. A node with no date has 0, and is never held out."""

    method = "latest dates"

    def folds(self, count: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Take about the last quarter, without dividing a date."""
        from_latest = np.cumsum(np.bincount(self.strata)[:0:-1])
        dates = 1 + np.abs(from_latest[:-1] / from_latest[-1] - _LATEST_SHARE).argmin()
        return [self.nodes[self.strata > len(from_latest) - dates]]
