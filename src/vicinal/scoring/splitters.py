"""Which labels are held out. Every random division of nodes is drawn here."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from vicinal.errors import InputError
from vicinal.graph import Graph
from vicinal.graph.parts import peers_by
from vicinal.runtime.parted import Parted
from vicinal.scoring.thinning import Cut, thinned

_GROUP_FOLDS = 4
_LATEST_SHARE, _PERIODS = 0.25, 5
_MOST_HIDDEN = 0.06  # the share of the known labels that is hidden at once, to score them


@dataclass(frozen=True, eq=False)
class Splitter:
    """Divides `nodes` at random, evenly over their `strata`, such as classes.

    Attributes:
        column: the name of the column that a subclass divides by. Each of its folds is hidden whole.
        groups: a code for each node, if those of one group are held out together.
    """

    nodes: np.ndarray
    strata: np.ndarray
    column: str | None = None
    groups: np.ndarray | None = None
    method: str = "random folds"

    @staticmethod
    def of_rows(strata: np.ndarray) -> "Splitter":
        return Splitter(np.arange(len(strata)), strata)

    def together(self, groups: np.ndarray, method: str) -> "Splitter":
        return replace(self, groups=groups, method=method)

    def groups_of(self, nodes: np.ndarray) -> np.ndarray | None:
        """Return codes from 0 for the groups of some of the nodes."""
        if self.groups is None:
            return None
        return np.unique(self.groups[np.searchsorted(self.nodes, nodes)], return_inverse=True)[1]

    def erring_together(self, nodes: np.ndarray) -> np.ndarray | None:
        """Return codes from 0 for those of some held-out nodes whose errors are not independent."""
        return self.groups_of(nodes)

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
            return ByTime(self.nodes, self.strata, cells.name, self.groups, "latest dates", ranks=ranks)
        ranks[ranks == 0] = -np.arange(cells.null_count())  # a node with no group is a group of its own
        return ByGroup(
            self.nodes, self.strata, cells.name, np.unique(ranks, return_inverse=True)[1], "whole groups"
        )

    def split(self, share: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return (kept, taken). About `share` of each stratum is taken, but never its last node."""
        return self.take(np.floor(np.unique(self.strata, return_counts=True)[1] * share + 0.5), rng)

    def take(self, counts: np.ndarray | int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The same, given how many to take of each stratum."""
        if not np.any(counts):
            rng.random(len(self.strata))  # later draws must not depend on the counts
            return np.sort(self.nodes), self.nodes[:0]
        order = self._shuffled(rng)
        _, starts, sizes = np.unique(self.strata[order], return_index=True, return_counts=True)
        quotas = np.minimum(counts, sizes - 1)
        taken = np.arange(len(order)) - np.repeat(starts, sizes) < np.repeat(quotas, sizes)
        return np.sort(self.nodes[order[~taken]]), np.sort(self.nodes[order[taken]])

    def parts(self, count: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Deal all the nodes into up to `count` parts, with each group whole."""
        if self.groups is None:
            order = self._shuffled(rng)
            return [self.nodes[np.sort(order[part::count])] for part in range(min(count, len(order)))]
        _, firsts, groups, sizes = np.unique(
            self.groups, return_index=True, return_inverse=True, return_counts=True
        )
        dealt = np.argsort(np.lexsort((rng.random(len(sizes)), self.strata[firsts], -sizes)))[groups] % count
        return [self.nodes[dealt == part] for part in range(min(count, len(sizes)))]

    def folds(self, count: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Return up to `count` sets of nodes to hold out. A stratum's only node, or group, is in none."""
        groups = np.arange(len(self.nodes)) if self.groups is None else self.groups
        occurrences = np.unique(groups * (self.strata.max() + 1) + self.strata, return_index=True)[1]
        spare = np.bincount(self.strata[occurrences])[self.strata] > 1
        kept = None if self.groups is None else groups[spare]
        return Splitter(self.nodes[spare], self.strata[spare], groups=kept).parts(count, rng)

    def further_folds(self, count: int, taken: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Return random folds to make `taken` folds by a column up to `count`. They test nothing.

        Models fitted without these still learn from every group and date.
        """
        if self.column is None:
            return []
        twins = None if isinstance(self, ByGroup) else self.groups
        return Splitter(self.nodes, self.strata, groups=twins).folds(max(count, 5), rng)[
            : max(count - taken, taken == 1)
        ]

    def _shuffled(self, rng: np.random.Generator) -> np.ndarray:
        return np.lexsort((rng.random(len(self.strata)), self.strata))


class ByGroup(Splitter):
    def folds(self, count: int, rng: np.random.Generator) -> list[np.ndarray]:
        from sklearn.model_selection import GroupKFold

        dealer = GroupKFold(min(count, _GROUP_FOLDS, len(np.unique(self.groups))))  # type: ignore[arg-type]
        return [self.nodes[part] for _, part in dealer.split(self.nodes, groups=self.groups)]


@dataclass(frozen=True, eq=False, kw_only=True)
class ByTime(Splitter):
    """`ranks` are those of the dates, from 1. A node with no date has 0, and is never tested."""

    ranks: np.ndarray

    def erring_together(self, nodes: np.ndarray) -> np.ndarray | None:
        """A score drifts with time, so those of one period do."""
        ranks = self.ranks[np.searchsorted(self.nodes, nodes)]
        periods = np.searchsorted(np.sort(ranks), ranks) * _PERIODS // len(ranks)
        return np.unique(periods, return_inverse=True)[1] if periods.any() else self.groups_of(nodes)

    def folds(self, count: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Take about the last quarter, without dividing a date."""
        from_latest = np.cumsum(np.bincount(self.ranks)[:0:-1])
        dates = 1 + np.abs(from_latest[:-1] / from_latest[-1] - _LATEST_SHARE).argmin()
        return [self.nodes[self.ranks > len(from_latest) - dates]]


@dataclass(frozen=True, eq=False)
class Fold:
    """Labelled nodes that one fit holds out.

    Attributes:
        groups: codes from 0, for those of them that are hidden together.
        column: if all of them are, as its whole groups or its latest dates.
        peers: or else, in parts, as whole blocks: flags for all the network's nodes in those.
        cut: the edges that they lose while they are predicted.
        tests: whether they calibrate and score the model. If not, they only stop it.
    """

    nodes: np.ndarray
    groups: np.ndarray | None = None
    column: str | None = None
    cut: Cut | None = None
    tests: bool = True
    peers: Parted | None = None

    @property
    def is_hidden_whole(self) -> bool:
        return self.column is not None or self.peers is not None

    def scene(self, graph: Graph) -> Graph:
        """Return the graph in which they are predicted."""
        shown = graph.hide(self.nodes) if self.is_hidden_whole else graph
        return shown if self.cut is None else thinned(graph, self.cut).with_labels(shown.labelling)

    def without_peers(self, graph: Graph) -> Graph:
        """In parts, hide the other labels of their groups, dates or blocks: a sample has only some."""
        if graph.window is None or not self.is_hidden_whole:
            return graph
        peers = self.peers or peers_by(graph, str(self.column), self.nodes)
        others = np.setdiff1d(np.flatnonzero(peers[graph.window.selection]), self.nodes)
        return replace(graph, window=replace(graph.window, barred=peers)).hide(others)


def hidden_in_turn(graph: Graph, nodes: np.ndarray, groups: np.ndarray | None) -> list[np.ndarray]:
    """Return sets of rows of `nodes` to hide at a time: few, so that they see what unlabelled nodes do."""
    known = graph.window.network.n_known if graph.window else len(graph.known)
    count = max(1, int(np.ceil(graph.labelling.is_known[nodes].sum() / known / _MOST_HIDDEN)))
    turns = np.arange(len(nodes)) if groups is None else np.unique(groups, return_inverse=True)[1]
    return [np.flatnonzero(turns % count == turn) for turn in range(min(count, turns.max(initial=-1) + 1))]


def halves(rows: int, groups: np.ndarray | None) -> list[np.ndarray]:
    """Divide the rows in two at random: by whole groups, if there are several."""
    codes = groups if groups is not None and groups.any() else np.arange(rows)
    parts = Splitter.of_rows(np.zeros(codes.max(initial=-1) + 1)).parts(2, np.random.default_rng(0))
    first = np.isin(codes, parts[:1])
    return [np.flatnonzero(first), np.flatnonzero(~first)]
