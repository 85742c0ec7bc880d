"""A graph that is kept in parts on disk, and the windows through which models see it.

A window is an ordinary `Graph` of some of its nodes: a sample to learn from, or a part to predict. What
depends on the edges is worked out for the whole network, and `view` picks the window's rows of that.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from vicinal.graph import Graph
from vicinal.graph.labels import POSITIVE, Labels, StandIns
from vicinal.graph.schema import Schema
from vicinal.graph.store import NetworkWide
from vicinal.graph.tiles import Tile, Tiled
from vicinal.runtime.parted import Division, Parted, Selection, by_rows

MOST_NEIGHBORS = 10_000  # of a hub, where a node's neighbours must be held together


class Hidden(NamedTuple):
    """How the labels that a window shows differ from the network's. `nodes` is None if all are hidden."""

    nodes: np.ndarray | None
    barred: Parted | None
    stand_ins: StandIns | None


@dataclass(frozen=True, eq=False)
class Network:
    """
    Attributes:
        columns: for each part, the `ids`, `attributes` and `set_aside` of its `Graph`.
        labels: for each part, its `Labels`.
        most_entries: how many neighbours, each with its features, a job may hold at a time.
    """

    columns: Parted
    labels: Parted
    adjacency: Tiled
    degrees: Parted
    n_edges: int
    n_known: int
    is_weighted: bool
    most_entries: int
    schema: Schema

    @property
    def division(self) -> Division:
        return self.adjacency.division

    @property
    def n_nodes(self) -> int:
        return int(self.division.starts[-1])

    @property
    def positions(self) -> Parted:
        return Parted(self.division, self.division.nodes)

    def labels_of(self, nodes: np.ndarray) -> Labels:
        return replace(self.labels.part(0), values=by_rows(attrgetter("values"), self.labels)[nodes])

    def part(self, number: int) -> Graph:
        """Return a window of one part."""
        return self.graph_of(
            self.division.nodes(number), self.labels.part(number), **self.columns.part(number)
        )

    def graph_of(self, nodes: np.ndarray, labels: Labels, **fields: Any) -> Graph:
        """Return a window of these nodes, which follows the sample's."""
        fields = {"ids": pl.Series(nodes), "schema": self.schema, **fields}
        blank = csr_array((len(nodes),) * 2, dtype=np.float32)
        return Graph(
            adjacency=blank, labelling=labels, window=Window(self, nodes, labels.is_known, False), **fields
        )

    def links(self, nodes: np.ndarray, most: int = MOST_NEIGHBORS) -> tuple[Tile, np.ndarray]:
        """Return `Tiled.rows` for these sorted nodes, with up to `most` neighbours of each, evenly spread."""
        return self.adjacency.rows(nodes, np.maximum(-(-self.degrees[nodes] // most), 1))

    def batches(self, nodes: np.ndarray, most: int = MOST_NEIGHBORS, cost: int = 1) -> Iterator[slice]:
        """Cut `nodes` into runs whose `links` a job can hold, even if each takes `cost` times the usual."""
        ends = np.cumsum(np.minimum(self.degrees[nodes], most) + 1) * cost // self.most_entries
        return (slice(*pair) for pair in pairwise([0, *np.flatnonzero(np.diff(ends)) + 1, len(nodes)]))

    def among(self, nodes: np.ndarray) -> csr_array:
        """Return the pattern of the adjacency among these sorted nodes."""
        pairs = []
        for batch in self.batches(nodes):
            links, neighbors = self.links(nodes[batch])
            places = np.searchsorted(nodes, neighbors)[links.adjacency.indices] % max(len(nodes), 1)
            is_kept = nodes[places] == neighbors[links.adjacency.indices]
            pairs.append(np.stack([batch.start + links.adjacency.tocoo().row, places])[:, is_kept])
        ends = np.hstack(pairs).astype(np.int32)
        found = csr_array((np.ones(ends.shape[1], np.float32), tuple(ends)), (len(nodes),) * 2)
        return found.maximum(found.T).tocsr()


@dataclass(frozen=True, eq=False)
class Window:
    """
    Attributes:
        nodes: the positions in the network of a graph's nodes.
        had_labels: which of them have a label there. If the graph has none, it is hidden in the network too.
        leads: whether it may set jobs going over the network. A part's window is itself in such a job, and
            finds what the sample's has left.
        barred: flags for the network's nodes whose labels are hidden too.
        richer: a window of the sample's labelled nodes, and of more from its rare classes. Models can learn
            from it, but only the sample stands for the network.
    """

    network: Network
    nodes: np.ndarray
    had_labels: np.ndarray
    leads: bool = True
    barred: Parted | None = None
    richer: Graph | None = None

    @cached_property
    def selection(self) -> Selection:
        return self.network.division.select(self.nodes)

    @cached_property
    def degrees(self) -> np.ndarray:
        return self.network.degrees[self.selection]

    def hidden(self, labels: Labels) -> Hidden:
        """If all of its `labels` are hidden, so are the whole network's."""
        had, shown = self.had_labels, labels.values == POSITIVE if labels.stand_ins else labels.is_known
        if had.any() and not shown.any():
            return Hidden(None, None, labels.stand_ins)
        is_hidden = had & ~shown
        if labels.stand_ins:
            is_hidden |= labels.stand_ins.completed(labels, self.nodes).is_known & ~labels.is_known
        return Hidden(self.nodes[is_hidden], self.barred, labels.stand_ins)

    def labels(self, own: Labels) -> Parted:
        """Return the network's labels, less those that are hidden in the window's `own`."""
        return by_rows(_shown, self.network.labels, self.network.positions, *self.hidden(own))

    def kept(self, key: Any, compute: Callable[[Path], Any]) -> Any:
        """See `Scratch.kept`. Values in parts are saved, alone or in a list."""

        def lasting(folder: Path) -> Any:
            if not self.leads:
                raise RuntimeError(f"A part needs {key[0]}, which was not worked out for the network.")
            return _saved_in(compute(folder), folder)

        return self.network.division.scratch.kept(key, lasting)


@dataclass(frozen=True, eq=False, kw_only=True)
class Halo(Window):
    """Some of a window's nodes, and then a node for each of their edges. It hides what that window hid."""

    hides: Hidden

    def hidden(self, labels: Labels) -> Hidden:
        return self.hides


@dataclass(frozen=True, eq=False)
class View:
    """A window's rows of values in parts, which are read when it is indexed."""

    values: Parted
    window: Window

    def __getitem__(self, rows: Any) -> Any:
        is_all = isinstance(rows, slice) and rows == slice(None)
        return self.values[self.window.selection if is_all else self.window.nodes[rows]]


def view(graph: Graph, values: Any) -> Any:
    """Return values for the network, to be indexed by positions in `graph`."""
    return values if graph.window is None else View(values, graph.window)


def with_neighbors(graph: Graph, rows: np.ndarray, most: int) -> Graph:
    """Return a `Halo` of a window's sorted `rows`, with up to `most` edges each."""
    assert graph.window
    window = graph.window
    own = window.nodes[rows]
    tile, neighbors = window.network.links(own, most)
    nodes, links = np.r_[own, neighbors], tile.adjacency
    places = len(own) + np.arange(len(neighbors), dtype=np.int32)
    if len(graph.known):  # in training, a node must be recognised as its neighbour's neighbour
        nearest = np.searchsorted(own, neighbors) % len(own)
        np.copyto(places, nearest, "unsafe", own[nearest] == neighbors)
    labels = graph.labelling.of(np.r_[rows, np.full(len(neighbors), -1)])
    return Graph(
        ids=pl.Series(nodes),
        adjacency=csr_array(
            (links.data, places[links.indices], np.pad(links.indptr, (0, len(neighbors)), "edge")),
            (len(nodes),) * 2,
        ),
        labelling=labels,
        outgoing=tile.outgoing,
        edge_types=tile.edge_types,
        edge_type_names=tile.edge_type_names,
        window=Halo(
            window.network, nodes, labels.is_known, window.leads, hides=window.hidden(graph.labelling)
        ),
    )


def peers_by(graph: Graph, column: str, nodes: np.ndarray) -> Parted:
    """Flag the network's nodes in these nodes' groups of a `column`, or from their first date on."""
    assert graph.window
    network, table = graph.window.network, "set_aside" if column in graph.set_aside else "attributes"
    values = getattr(graph, table)[column].gather(nodes).drop_nulls().unique().sort()

    def are_peers(columns: dict[str, pl.DataFrame]) -> np.ndarray:
        own = columns[table][column].cast(values.dtype, strict=False)
        found = own >= values[0] if values.dtype in (pl.Date, pl.Datetime) else own.is_in(values.implode())
        return found.fill_null(False).to_numpy()

    return graph.window.kept(("peers", column, values), lambda _: by_rows(are_peers, network.columns))


def first_batch(graph: Graph, nodes: np.ndarray) -> np.ndarray:
    """Return as many of these nodes, from the first, as can be held with their edges."""
    return (
        nodes
        if graph.window is None
        else nodes[next(graph.window.network.batches(graph.window.nodes[nodes]))]
    )


def links_of(graph: Graph, nodes: np.ndarray) -> tuple[csr_array, np.ndarray, np.ndarray | slice]:
    """Return a matrix with the edges of these sorted nodes, their rows in it, and its columns' nodes."""
    if graph.window is None:
        return graph.adjacency, nodes, slice(None)
    tile, neighbors = graph.window.network.links(graph.window.nodes[nodes])
    return tile.adjacency, np.arange(len(nodes)), neighbors


def whole_labels(graph: Graph) -> Any:
    """Return the `Labels` of the network, for `by_rows`."""
    return graph.labelling if graph.window is None else graph.window.labels(graph.labelling)


def whole_degrees(graph: Graph) -> Any:
    return graph.degrees if graph.window is None else graph.window.network.degrees


def whole_adjacency(graph: Graph) -> Any:
    return graph.adjacency if graph.window is None else graph.window.network.adjacency


@NetworkWide
def unweighted_adjacency(graph: Graph) -> Any:
    if graph.window is None:
        links = graph.adjacency
        return links if (links.data == 1).all() else links.sign()
    network = graph.window.network
    return (
        network.adjacency.reweighted(lambda tile: np.sign(tile.adjacency.data))
        if network.is_weighted
        else network.adjacency
    )


def everywhere(graph: Graph, function: Callable[[Graph], Any], *, attributes: bool = True) -> Any:
    """Return `function` for the network, a window at a time. In parts, these show no label."""
    if graph.window is None:
        return function(graph)
    return by_rows(
        function, Parted(graph.window.network.division, partial(_blank, graph.window.network, attributes))
    )


def worked_out(
    graph: Graph, key: tuple[Any, ...], compute: Callable[[], Any], *, reads_labels: bool = True
) -> Any:
    """Return `compute()`, which gives values for the network. In parts they are kept, for every window.

    `key` must hold all that they depend on, but for the graph and its labels.
    """
    if graph.window is None:
        return compute()
    hidden = graph.window.hidden(graph.labelling) if reads_labels else ()
    return graph.window.kept((*key, hidden), lambda _: compute())


def _blank(network: Network, attributes: bool, part: int) -> Graph:
    labels, fields = network.labels.part(part), network.columns.part(part) if attributes else {}
    return network.graph_of(network.division.nodes(part), labels.hide(labels.known), **fields)


def _shown(
    labels: Labels, nodes: np.ndarray, hidden: np.ndarray | None, barred: np.ndarray | None,
    stand_ins: StandIns | None,
) -> Labels:  # fmt: skip
    labels = labels.hide(labels.known) if hidden is None else labels
    labels = stand_ins.completed(labels, nodes) if stand_ins else labels
    if hidden is None:
        return labels
    own = hidden[(hidden >= nodes[0]) & (hidden <= nodes[-1])] - nodes[0]
    return labels.hide(own if barred is None else np.r_[own, np.flatnonzero(barred)])


def _saved_in(value: Any, folder: Path) -> Any:
    if isinstance(value, list):
        return [_saved_in(each, folder / f"item-{number}") for number, each in enumerate(value)]
    if isinstance(value, Parted) and not value.is_lasting:
        folder.mkdir(parents=True, exist_ok=True)
        return value.saved(folder)
    return value
