"""How a comparison divides the labelled nodes."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from vicinal.errors import InputError
from vicinal.graph import Graph
from vicinal.graph.labels import UNKNOWN
from vicinal.scoring.splits import split_off

_PARTS = {"train": ["train", "training"], "val": ["val", "valid", "validation"], "test": ["test", "testing"]}


@dataclass(frozen=True)
class Division:
    """The nodes that a model trains on, those that it may validate on, and those that score it."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def random_division(graph: Graph, fraction: float, seed: int) -> Division:
    """Reveal this share of each class, and at least one node of it. Under one seed, the shares are nested."""
    known = graph.known
    train, test = split_off(known, graph.labels[known], 1 - fraction, np.random.default_rng(seed))
    if not len(test):
        raise InputError(
            f"A fraction of {fraction:g} of {len(known):,} labels leaves none to score. "
            "Choose a smaller one, or label more nodes."
        )
    return Division(train, known[:0], test)


def given_division(graph: Graph, column: str) -> Division:
    """Read a column of train, val and test. A node with an empty cell or no label takes no part."""
    cells = graph.set_aside[column].cast(pl.String).str.strip_chars().str.to_lowercase().fill_null("")
    strange = cells.filter(~cells.is_in(["", *(word for words in _PARTS.values() for word in words)]))
    if len(strange):
        raise InputError(
            f"The column {column!r} (for --split) holds {strange[0]!r}. "
            "Its cells must be train, val, test or empty."
        )
    train, validation, test = (
        np.flatnonzero(cells.is_in(words).to_numpy() & (graph.labels != UNKNOWN)) for words in _PARTS.values()
    )
    for name, nodes in (("train", train), ("test", test)):
        if not len(nodes):
            raise InputError(
                f"No labelled node is marked {name!r} in the column {column!r} (for --split). "
                "A comparison needs the labels of the train and test nodes alike."
            )
    return Division(train, validation, test)
