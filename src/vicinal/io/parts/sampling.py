"""Reading the labels of a network in parts, and drawing the sample that models learn from."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from vicinal.graph import Graph
from vicinal.graph.labels import Labels
from vicinal.graph.parts import Network, Window
from vicinal.graph.schema import Schema
from vicinal.io.assembly import checked
from vicinal.io.formats.cells import lossless
from vicinal.io.inference.labels import is_unlabelled, spellings_of
from vicinal.io.inference.tasks import read_labels, with_evident_task
from vicinal.io.parts.budget import Budget
from vicinal.io.parts.reading import Parts
from vicinal.objectives.registry import objective_named
from vicinal.runtime.parted import Parted, by_rows, for_parts

_OF_EACH_CLASS = 8  # the sample has this many, if the network has


def sample_of(parts: Parts, budget: Budget, name: str, find_leaks: bool, folder: Path) -> Graph:
    """Return a window of labelled and unlabelled nodes, drawn at random. `name` is the labels' table's."""
    parts = _without_empty_lists(parts)
    network, rng = parts.network, np.random.default_rng(0)
    positions = Parted(network.division, network.division.nodes)
    is_given = by_rows(partial(_is_given, network.schema), network.labels)
    given = sum(for_parts(np.count_nonzero, is_given))
    rates = budget.labelled / max(given, 1), budget.unlabelled / max(network.n_nodes - given, 1)
    nodes = np.concatenate(for_parts(partial(_drawn, rates), is_given, positions))
    graph = _graph_of(parts, nodes, name, network.schema)
    graph = with_evident_task(graph) if graph.schema.task is None and len(graph.known) else graph
    schema = replace(graph.schema, task=graph.labelling.task)
    labels = by_rows(partial(_read, name, schema), network.labels).saved()
    # With no tag at all there are no names, but still one column of flags.
    counts = dict(zip(graph.classes.cast(pl.String), _flags(graph.labelling).sum(axis=0), strict=False))
    if len(missed := pl.concat(for_parts(partial(_rare, counts), labels, positions))):
        more = (
            missed.sample(fraction=1, shuffle=True, seed=int(rng.integers(2**31)))
            .group_by("name")
            .head(_OF_EACH_CLASS)
        )
        nodes = np.union1d(nodes, more["node"].to_numpy())
        graph = _graph_of(
            parts, nodes, name, network.schema if graph.labelling.task == "positive" else schema
        )
        graph = with_evident_task(graph) if graph.schema.task is None else graph
        schema = replace(graph.schema, task=graph.labelling.task)
        labels = by_rows(partial(_read, name, schema), network.labels)
    (folder / "labels").mkdir(exist_ok=True)
    labels = by_rows(partial(_coded_like, graph.labelling.of(nodes[:0])), labels).saved(folder / "labels")
    known = sum(for_parts(lambda own: len(own.known), labels))
    graph = checked(graph, find_leaks)
    network = replace(network, labels=labels, n_known=known, schema=graph.schema)
    return replace(graph, window=Window(network, nodes, graph.labelling.is_known))


def _without_empty_lists(parts: Parts) -> Parts:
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


def _is_given(schema: Schema, cells: pl.Series) -> np.ndarray:
    return (
        cells.is_not_null() if cells.dtype.is_nested() else ~is_unlabelled(cells, schema.unlabelled)
    ).to_numpy()


def _drawn(rates: tuple[float, float], is_given: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    lots = np.random.default_rng(nodes[0]).random(len(nodes))
    is_drawn = lots < np.where(is_given, *rates)
    is_drawn[lots.argmin()] = True  # so that the sample's ids and columns have types that suit every part
    return nodes[is_drawn]


def _graph_of(parts: Parts, nodes: np.ndarray, name: str, schema: Schema) -> Graph:
    network = parts.network
    pieces = network.division.each(partial(_rows_of, network, nodes))
    ids, cells, attributes, set_aside = map(_stacked, zip(*pieces, strict=True))
    labels, notes = read_labels(cells.to_series(), schema.unlabelled, name, schema.task, schema.spellings)
    return Graph(
        ids=ids.to_series(),
        adjacency=network.among(nodes),
        labelling=replace(labels, names=lossless(labels.names)) if parts.text_only else labels,
        attributes=attributes,
        set_aside=set_aside,
        notes=(*parts.notes, *notes),
        schema=replace(schema, spellings=schema.spellings | spellings_of(cells.to_series(), labels)),
        counts={"added_nodes": int((nodes >= parts.listed).sum())},
    )


def _rows_of(network: Network, nodes: np.ndarray, part: int) -> list[pl.DataFrame]:
    rows = nodes[network.division.parts_of(nodes) == part] - network.division.starts[part]
    columns = network.columns.part(part)
    frames = (
        columns["ids"].to_frame(),
        network.labels.part(part).to_frame(),
        columns["attributes"],
        columns["set_aside"],
    )
    return [frame[rows] if frame.width else frame for frame in frames]


def _stacked(frames: tuple[pl.DataFrame, ...]) -> pl.DataFrame:
    """A column that is empty in one part has no say in its type."""
    columns = []
    for pieces in zip(*frames, strict=True):
        filled = [piece for piece in pieces if piece.count()] or pieces[:1]
        dtype = pl.concat([piece.clear().to_frame() for piece in filled], how="vertical_relaxed").dtypes[0]
        typed = (
            piece.cast(dtype) if piece.count() else pl.Series(piece.name, [], dtype).clear(len(piece))
            for piece in pieces
        )
        columns.append(pl.concat(typed, rechunk=True))
    return pl.DataFrame(columns)


def _read(name: str, schema: Schema, cells: pl.Series) -> Labels:
    """The sample has raised any question."""
    task = "class" if schema.task == "positive" else schema.task
    return read_labels(cells, (*schema.unlabelled, ""), name, task, schema.spellings)[0]


def _flags(labels: Labels) -> np.ndarray:
    """Return (known nodes, names): which classes or tags each has."""
    values = labels.values[labels.known]
    return values > 0 if values.ndim > 1 else values[:, None] == np.arange(len(labels.names))


def _rare(counts: dict[str, int], labels: Labels, nodes: np.ndarray) -> pl.DataFrame:
    """Return a few nodes of each class or tag that the sample has too few of."""
    names = labels.names.cast(pl.String)
    rare = [code for code, name in enumerate(names) if counts.get(name, 0) < _OF_EACH_CLASS]
    rows, codes = np.nonzero(_flags(labels)[:, rare])
    found = pl.DataFrame(
        {"name": names.gather(np.array(rare, np.int64)[codes]), "node": nodes[labels.known[rows]]}
    )
    return found.group_by("name", maintain_order=True).head(_OF_EACH_CLASS)


def _coded_like(sample: Labels, labels: Labels) -> Labels:
    own, theirs = (
        each.names.cast(pl.String) for each in (labels, sample)
    )  # one part's true may be another's "true"
    objective = objective_named(labels.task)(labels.task, np.array(theirs.to_list()))
    return replace(objective.aligned(replace(labels, names=own)), names=sample.names)
