"""Drawing the sample of a network in parts that models learn from."""

from dataclasses import replace
from functools import partial
from operator import attrgetter
from pathlib import Path

import numpy as np
import polars as pl
import polars.selectors as cs
from scipy.sparse import csr_array

from vicinal.graph import Graph
from vicinal.graph.labels import UNKNOWN
from vicinal.graph.parts import Network, Window
from vicinal.graph.schema import Schema
from vicinal.io.assembly import checked
from vicinal.io.formats.cells import lossless
from vicinal.io.inference.labels import spellings_of
from vicinal.io.inference.tasks import read_labels, with_evident_task
from vicinal.io.parts.budget import Budget, chances_of_rare, sampling_stream
from vicinal.io.parts.labelling import coded_like, is_given, nodes_missed, read_part, without_empty_lists
from vicinal.io.parts.storing import Parts
from vicinal.runtime.parted import Parted, by_rows, for_parts

_POSITIVE_SHARE = 0.25  # of a sample, at most: the rest must supply the stand-ins


def sample_of(parts: Parts, budget: Budget, name: str, find_leaks: bool, folder: Path) -> Graph:
    """Return a window of labelled and unlabelled nodes, drawn at random. `name` is the labels' table's."""
    parts = without_empty_lists(parts)
    network, sizes = parts.network, (budget.labelled, budget.unlabelled)
    nodes = _drawn(network, by_rows(partial(is_given, network.schema), network.labels), *sizes)
    graph, labels = _with_labels(parts, nodes, name, network.schema)
    if len(missed := nodes_missed(graph.labelling, labels.saved(), network.positions)):
        nodes = np.union1d(nodes, missed)
        is_unsure = graph.labelling.task == "positive"  # the rest may have a second class
        graph, labels = _with_labels(parts, nodes, name, network.schema if is_unsure else graph.schema)
    (folder / "labels").mkdir(exist_ok=True)
    labels = by_rows(partial(coded_like, graph.labelling.of(nodes[:0])), labels).saved(folder / "labels")
    known = sum(for_parts(lambda own: len(own.known), labels))
    if graph.labelling.task == "positive":
        positives = min(known, int(_POSITIVE_SHARE * sum(sizes)))
        nodes = _drawn(network, by_rows(attrgetter("is_known"), labels), positives, sum(sizes) - positives)
        graph = _graph_of(parts, nodes, name, graph.schema)
        own = replace(network, labels=labels).labels_of(nodes)
        graph = graph.with_labels(
            replace(own, unsampled=network.n_nodes - known - int((~own.is_known).sum()))
        )
    graph = checked(graph, find_leaks)
    network = replace(network, labels=labels, n_known=known, schema=graph.schema)
    return replace(graph, window=Window(network, nodes, graph.labelling.is_known))


def with_richer(sample: Graph) -> Graph:
    """If the sample has left out labels of a rare class, give its window one that has more of them."""
    assert sample.window
    network, labelled = sample.window.network, sample.window.nodes[sample.known]
    if sample.labelling.task != "class" or not len(labelled):
        return sample
    codes, size = by_rows(attrgetter("values"), network.labels), sample.n_classes
    counts = np.sum(for_parts(lambda own: np.bincount(own[own != UNKNOWN], minlength=size), codes), axis=0)
    if not (chances := np.append(chances_of_rare(counts, sample.class_counts), 0)).any():
        return sample

    def added(codes: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        return nodes[sampling_stream(nodes[0], 1).random(len(nodes)) < chances[codes]]

    nodes = np.union1d(labelled, np.concatenate(for_parts(added, codes, network.positions)))
    columns = _rows_of(network.columns, nodes)
    richer = replace(
        sample,
        ids=columns["ids"].to_series(),
        adjacency=csr_array((len(nodes),) * 2, dtype=np.float32),
        labelling=network.labels_of(nodes),
        attributes=columns["attributes"].select(cs.by_name(sample.attributes.columns)),
        set_aside=columns["set_aside"],
        window=Window(network, nodes, np.ones(len(nodes), bool)),
    )
    return replace(sample, window=replace(sample.window, richer=richer))


def _drawn(network: Network, flags: Parted, flagged: int, others: int) -> np.ndarray:
    """Return about so many of the flagged nodes, and of the others."""
    count = sum(for_parts(np.count_nonzero, flags))
    rates = flagged / max(count, 1), others / max(network.n_nodes - count, 1)

    def draw(flags: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        lots = sampling_stream(nodes[0]).random(len(nodes))
        is_drawn = lots < np.where(flags, *rates)
        is_drawn[lots.argmin()] = True  # so that the sample's ids and columns have types that suit every part
        return nodes[is_drawn]

    return np.concatenate(for_parts(draw, flags, network.positions))


def _with_labels(parts: Parts, nodes: np.ndarray, name: str, schema: Schema) -> tuple[Graph, Parted]:
    """Return the graph of these nodes, and the network's labels as read for the task that it shows."""
    graph = _graph_of(parts, nodes, name, schema)
    graph = with_evident_task(graph) if graph.schema.task is None and len(graph.known) else graph
    schema = replace(graph.schema, task=graph.labelling.task)
    return graph, by_rows(partial(read_part, name, schema), parts.network.labels)


def _graph_of(parts: Parts, nodes: np.ndarray, name: str, schema: Schema) -> Graph:
    network = parts.network
    columns = _rows_of(
        by_rows(lambda own, cells: own | {"cells": cells}, network.columns, network.labels), nodes
    )
    cells = columns["cells"].to_series()
    labels, notes = read_labels(cells, schema.unlabelled, name, schema.task, schema.spellings)
    return Graph(
        ids=columns["ids"].to_series(),
        adjacency=network.among(nodes),
        labelling=replace(labels, names=lossless(labels.names)) if parts.text_only else labels,
        attributes=columns["attributes"],
        set_aside=columns["set_aside"],
        derived=parts.derived,
        notes=(*parts.notes, *notes),
        schema=replace(schema, spellings=schema.spellings | spellings_of(cells, labels)),
        counts={"added_nodes": int((nodes >= parts.listed).sum())},
    )


def _rows_of(columns: Parted, nodes: np.ndarray) -> dict[str, pl.DataFrame]:
    """Return these sorted nodes' rows of each column or table that the parts name."""
    division = columns.division

    def own_rows(part: int) -> dict[str, pl.DataFrame]:
        rows = nodes[division.parts_of(nodes) == part] - division.starts[part]
        frames = {name: pl.DataFrame(own) for name, own in columns.part(part).items()}
        return {name: frame[rows] if frame.width else frame for name, frame in frames.items()}

    pieces = division.each(own_rows)
    return {name: _stacked([piece[name] for piece in pieces]) for name in pieces[0]}


def _stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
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
