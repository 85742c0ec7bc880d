"""Choosing how to hold labels out, so that they resemble the nodes that are to be predicted."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from vicinal.graph import Graph
from vicinal.graph.parts import view
from vicinal.runtime.parted import Parted, by_rows
from vicinal.scoring.exposure import blocks, labels_met, owners_of, walks_from
from vicinal.scoring.population import to_predict
from vicinal.scoring.regions import REGIONS, regions
from vicinal.scoring.shift import FEWEST_COMPARED, SURE, SURE_OF_PAIRS, gap
from vicinal.scoring.splitters import Fold, Splitter
from vicinal.scoring.thinning import Cut, lacking_degrees
from vicinal.scoring.twins import twin_groups

TWINS = "twins together"
_MOST_COMPARED = 10_000
_REGIONS_A_FOLD = 4  # at least
_LATER = 0.75  # this share of the unlabelled nodes must be later than this share of the labelled


@dataclass(frozen=True, eq=False)
class Footing:
    """
    Attributes:
        splitter: divides the labelled nodes.
        population: the unlabelled nodes that the estimate is for.
        sample: enough of them to stand for all.
        compares: whether to allow for the ways in which they differ from the labelled nodes.
        ways: those found so far, as in `Shift`.
        twins: a code for each labelled node, which its twins share.
        lacking: the degrees in `sample` that held-out nodes can have only by losing edges.
        regions: in parts, each of the network's nodes' block, if the splitter's groups are those.
    """

    splitter: Splitter
    population: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    sample: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    compares: bool = False
    ways: tuple[str, ...] = ()
    twins: np.ndarray | None = None
    lacking: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    regions: Parted | None = None

    def counts_of(self, nodes: np.ndarray) -> np.ndarray:
        """Return a weight for each of these labelled nodes, so that twins count as one."""
        codes = self.twins_of(nodes)
        return 1 / np.bincount(codes)[codes]

    def firsts_of(self, nodes: np.ndarray) -> np.ndarray:
        """Return the rows of `nodes` that are no twin of an earlier one."""
        return np.sort(np.unique(self.twins_of(nodes), return_index=True)[1])

    def folds(self, graph: Graph, count: int, runs: int, rng: np.random.Generator) -> list[Fold]:
        """Return `runs` of `count` folds. By a column, every fold that it gives is run."""
        splitter, by_column = self.splitter, self.splitter.column is not None
        count = min(count, REGIONS // _REGIONS_A_FOLD) if self.regions else count
        parts = splitter.folds(count, rng)[: None if by_column else runs]
        further = splitter.further_folds(runs, len(parts), rng)
        return [
            *(
                Fold(
                    part,
                    splitter.groups_of(part),
                    splitter.column,
                    self._cut(graph, part, rng),
                    peers=self._peers(part),
                )
                for part in parts
            ),
            *(Fold(part, splitter.groups_of(part), tests=False) for part in further),
        ]

    def twins_of(self, nodes: np.ndarray) -> np.ndarray:
        rows = np.searchsorted(self.splitter.nodes, nodes)
        return rows if self.twins is None else self.twins[rows]

    def _peers(self, nodes: np.ndarray) -> Parted | None:
        if self.regions is None or self.splitter.groups is None:
            return None
        return by_rows(
            np.isin, self.regions, np.unique(self.splitter.groups[np.isin(self.splitter.nodes, nodes)])
        )

    def _cut(self, graph: Graph, nodes: np.ndarray, rng: np.random.Generator) -> Cut | None:
        share = len(self.lacking) / max(len(self.sample), 1)
        return Cut.of(graph, nodes, self.lacking, share, rng) if share else None


def footing_for(graph: Graph, splitter: Splitter, *, compares: bool = True) -> Footing:
    """Test for twins, later dates, labels that cluster and degrees that lack labels, and allow for each."""
    rng, population, known = np.random.default_rng(0), to_predict(graph), graph.known
    sample = np.sort(rng.permutation(population)[:_MOST_COMPARED])
    if not compares or min(len(population), len(known)) < FEWEST_COMPARED:
        return Footing(splitter, population, sample)
    # A window shows only the edges among its nodes, and none can be cut from the network.
    twins, ways = _twins(replace(graph, window=None) if graph.window else graph, sample), []
    _, places = np.unique(twins, return_index=True)
    if len(firsts := known[places]) < len(known):
        splitter = splitter.together(twins, TWINS)
    (nearer_by, exposure, walks), found = _exposures(graph, twins, firsts, sample, rng), None
    if (dates := _later_dates(graph, firsts, sample)) is not None:
        splitter, ways = splitter.by(dates), ["date"]
    elif nearer_by > SURE_OF_PAIRS:
        found = regions(graph, walks, exposure) if graph.window else None
        groups = view(graph, found)[firsts][twins] if found else blocks(graph, twins, exposure, rng)
        splitter = splitter.together(groups.astype(np.int64), "network blocks")
    if abs(nearer_by) > SURE_OF_PAIRS:
        ways.append("distance")
    own, other = (np.frexp(graph.degrees[side])[1] for side in (firsts, sample))
    lacking = sample[:0]
    if graph.window is None and any(gap(other <= low, own <= low) > SURE for low in range(own.max())):
        lacking = lacking_degrees(graph.degrees[known], graph.degrees[sample])
    ways += ["degree"] * bool(len(lacking))
    return Footing(splitter, population, sample, True, tuple(ways), twins, lacking, found)


def _twins(graph: Graph, sample: np.ndarray) -> np.ndarray:
    """Group the labelled twins, unless the unlabelled nodes have a labelled twin as often."""
    count = len(graph.known)
    groups = twin_groups(graph, np.r_[graph.known, sample])
    labelled = np.bincount(groups[:count], minlength=groups.max() + 1)
    # A pair is one event, though it counts for both of its nodes.
    if gap(labelled[groups[:count]] > 1, labelled[groups[count:]] > 0) < SURE_OF_PAIRS:
        return np.arange(count)
    return np.unique(groups[:count], return_inverse=True)[1]


def _later_dates(graph: Graph, known: np.ndarray, sample: np.ndarray) -> pl.Series | None:
    """Return the date column by which the unlabelled nodes are most plainly the later, if there is one."""
    plainest, largest = None, SURE
    for column in (each for each in graph.attributes if each.dtype in (pl.Date, pl.Datetime)):
        own, other = (column.gather(side).drop_nulls().to_physical().to_numpy() for side in (known, sample))
        if 2 * len(own) > len(known) and 2 * len(other) > len(sample) and np.ptp(own):
            is_later = [side > np.quantile(own, _LATER) for side in (other, own)]
            if is_later[0].mean() >= _LATER and (found := gap(*is_later)) > largest:
                plainest, largest = column, found
    return plainest


def _exposures(
    graph: Graph, groups: np.ndarray, known: np.ndarray, sample: np.ndarray, rng: np.random.Generator
) -> tuple[float, float, np.ndarray]:
    """Return the `gap` by which walks from `known` meet more labels than those from `sample`.

    Also return the share of the latter that meet one, and the former themselves.
    """
    sides = [side[graph.degrees[side] > 0] for side in (rng.permutation(known)[:_MOST_COMPARED], sample)]
    if min(map(len, sides)) < FEWEST_COMPARED:
        return 0.0, 0.0, known[:0]
    owners = owners_of(graph, graph.window.network.positions if graph.window else groups)
    walks = [walks_from(graph, side, rng) for side in sides]
    own, other = ((labels_met(each, owners) >= 0).mean(axis=1) for each in walks)
    return gap(own, other), float(other.mean()), walks[0]
