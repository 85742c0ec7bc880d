"""How a comparison divides the labelled nodes."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from vicinal.errors import InputError
from vicinal.graph import Graph
from vicinal.graph.labels import Labels
from vicinal.scoring.periods import cases_of, known_times, periods_of
from vicinal.scoring.splitters import Splitter

_PERIODS, _FEWEST_SHOWN = 4, 10
_PARTS = {"train": ["train", "training"], "val": ["val", "valid", "validation"], "test": ["test", "testing"]}


@dataclass(frozen=True, eq=False)
class Division:
    """The nodes that a model trains on, those that it may validate on, and those that score it."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray

    def shown(self, graph: Graph) -> Graph:
        return graph.hide(np.setdiff1d(graph.known, np.union1d(self.train, self.validation)))


def random_division(splitter: Splitter, fraction: float, seed: int) -> Division:
    """Reveal this share of each class, and at least one node of it. Under one seed, the shares are nested."""
    train, test = splitter.split(1 - fraction, np.random.default_rng(seed))
    if not len(test):
        raise InputError(
            f"A fraction of {fraction:g} of {len(train):,} labels leaves none to score. "
            "Choose a smaller one, or label more nodes."
        )
    return Division(train, train[:0], test)


def per_class_division(splitter: Splitter, count: float, seed: int) -> Division:
    """Reveal this many nodes of each class, but leave one to score. Under one seed, the counts are nested."""
    test, train = splitter.take(int(count), np.random.default_rng(seed))
    lone = splitter.nodes[np.bincount(splitter.strata)[splitter.strata] == 1]
    return Division(np.union1d(train, lone), train[:0], np.setdiff1d(test, lone))


def period_divisions(graph: Graph) -> dict[float, Division]:
    """Return the latest periods, each with the labels known at its start, by their share of the labels."""
    assert graph.moments is not None
    times, divisions = known_times(cases_of(graph)), {}
    for start, test in periods_of(graph.moments, times, _PERIODS, None).items():
        train = graph.known[times[graph.known] <= start]
        if len(train) >= _FEWEST_SHOWN and len(np.unique(graph.labels[train], axis=0)) > (
            graph.labelling.task != "positive"
        ):
            divisions[len(train) / len(graph.known)] = Division(train, train[:0], test)
    if not divisions:
        raise InputError(
            "Too few labels were known before others' moments to backtest on. Add earlier labels."
        )
    return divisions


def given_division(parts: pl.Series, labels: Labels) -> Division:
    """Read a column of train, val and test. A node with an empty cell or no label takes no part."""
    column, cells = parts.name, parts.cast(pl.String).str.strip_chars().str.to_lowercase().fill_null("")
    strange = cells.filter(~cells.is_in(["", *(word for words in _PARTS.values() for word in words)]))
    if len(strange):
        raise InputError(
            f"The column {column!r} (for --split) holds {strange[0]!r}. "
            "Its cells must be train, val, test or empty."
        )
    train, validation, test = (
        np.flatnonzero(cells.is_in(words).to_numpy() & labels.is_known) for words in _PARTS.values()
    )
    for name, nodes in (("train", train), ("test", test)):
        if not len(nodes):
            raise InputError(
                f"No labelled node is marked {name!r} in the column {column!r} (for --split). "
                "A comparison needs the labels of the train and test nodes alike."
            )
    return Division(train, validation, test)
