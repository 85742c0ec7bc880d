"""Reading the labels of each part as those of the sample were read."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from vicinal.graph.labels import POSITIVE, UNKNOWN, Labels
from vicinal.graph.schema import Schema
from vicinal.io.inference.ids import plain
from vicinal.io.inference.labels import is_unlabelled
from vicinal.io.inference.tasks import read_labels
from vicinal.io.parts.storing import Parts
from vicinal.objectives.registry import objective_named
from vicinal.runtime.parted import Parted, by_rows, for_parts

_OF_EACH_CLASS = 8  # the sample has this many, if the network has


def without_empty_lists(parts: Parts) -> Parts:
    """An empty list means no label, unless some cell is blank or the user says that only those do."""
    network = parts.network
    blanks = np.array(for_parts(pl.Series.has_nulls, network.labels))
    if "" in network.schema.unlabelled or blanks[network.division.starts[:-1] < parts.listed].any():
        return parts

    def emptied(cells: pl.Series) -> pl.Series:
        if cells.dtype not in (pl.List, pl.String):
            return cells
        is_empty = cells.list.len() == 0 if cells.dtype == pl.List else cells.str.contains(r"^\s*\[\s*\]\s*$")
        return pl.select(pl.when(~is_empty).then(cells)).to_series().alias(cells.name)

    return replace(parts, network=replace(network, labels=by_rows(emptied, network.labels)))


def is_given(schema: Schema, cells: pl.Series) -> np.ndarray:
    return (
        cells.is_not_null() if cells.dtype.is_nested() else ~is_unlabelled(cells, schema.unlabelled)
    ).to_numpy()


def read_part(name: str, schema: Schema, cells: pl.Series) -> Labels:
    """The sample has raised any question. A part alone cannot tell which class is the positive one."""
    task = "class" if schema.task == "positive" else schema.task
    return read_labels(cells, (*schema.unlabelled, ""), name, task, schema.spellings)[0]


def nodes_missed(sample: Labels, labels: Parted, positions: Parted) -> np.ndarray:
    """Return a few nodes of each class or tag that the sample has too few of."""
    # With no tag at all there are no names, but still one column of flags.
    counts = dict(zip(sample.names.cast(pl.String), _flags(sample).sum(axis=0), strict=False))
    missed = pl.concat(for_parts(partial(_few_of_rare, counts), labels, positions))
    return (
        missed.sample(fraction=1, shuffle=True, seed=0)
        .group_by("name")
        .head(_OF_EACH_CLASS)["node"]
        .to_numpy()
    )


def coded_like(sample: Labels, labels: Labels) -> Labels:
    # One part's true may be another's "true".
    own, theirs = (each.names.cast(pl.String) for each in (labels, sample))
    if sample.task == "positive":
        is_positive = plain(own).str.to_lowercase().is_in(plain(theirs).str.to_lowercase().implode())
        codes = np.append(np.where(is_positive, POSITIVE, UNKNOWN), UNKNOWN).astype(np.int32)
        return replace(sample, values=codes[labels.values])
    objective = objective_named(labels.task)(labels.task, np.array(theirs.to_list()))
    return replace(objective.aligned(replace(labels, names=own)), names=sample.names)


def _flags(labels: Labels) -> np.ndarray:
    """Return (known nodes, names): which classes or tags each has."""
    values = labels.values[labels.known]
    return values > 0 if values.ndim > 1 else values[:, None] == np.arange(len(labels.names))


def _few_of_rare(counts: dict[str, int], labels: Labels, nodes: np.ndarray) -> pl.DataFrame:
    names = labels.names.cast(pl.String)
    rare = [code for code, name in enumerate(names) if counts.get(name, 0) < _OF_EACH_CLASS]
    rows, codes = np.nonzero(_flags(labels)[:, rare])
    found = pl.DataFrame(
        {"name": names.gather(np.array(rare, np.int64)[codes]), "node": nodes[labels.known[rows]]}
    )
    return found.group_by("name", maintain_order=True).head(_OF_EACH_CLASS)
