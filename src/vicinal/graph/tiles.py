"""A square matrix over the nodes, kept on disk in tiles. Each joins one part's rows to one part's columns."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np
from scipy.sparse import csr_array, vstack

from vicinal import runtime
from vicinal.kernels.entries import add_product, blank_sums
from vicinal.runtime.parted import Division, Parted
from vicinal.runtime.scratch import get, put


@dataclass(frozen=True, eq=False)
class Tile:
    """Some entries of the adjacency and what they carry, under the names that `Graph` has for them.

    On disk it has each entry's row too, in `rows`.
    """

    adjacency: csr_array
    outgoing: np.ndarray | None = None
    edge_types: csr_array | None = None
    edge_type_names: tuple[str, ...] = ()
    rows: np.ndarray | None = None

    edge_values = None
    edge_value_names = ()

    def write(self, path: Path) -> None:
        put(self if self.rows is not None else replace(self, rows=self.adjacency.tocoo(copy=False).row), path)

    def with_entries(self, adjacency: csr_array, entries: np.ndarray | slice) -> Tile:
        outgoing, types = (
            None if each is None else each[entries] for each in (self.outgoing, self.edge_types)
        )
        return Tile(adjacency, outgoing, types, self.edge_type_names)


@dataclass(frozen=True, eq=False)
class Tiled:
    """A hub's row is spread over the tiles of its part, so no job holds it whole.

    Attributes:
        tiles: for each part, the part of each of its tiles' columns, in order, and that tile's file.
        blank: a tile with no entry, which shows what the others carry.
        diagonal: the entries that are in no tile, if any.
    """

    division: Division
    tiles: list[list[tuple[int, Path]]]
    blank: Tile
    diagonal: Parted | None = None

    def tiles_of(self, part: int) -> Iterator[tuple[int, Tile]]:
        for other, path in self.tiles[part]:
            runtime.checkpoint()
            yield other, get(path)

    def __matmul__(self, values: Parted) -> Parted:
        return Parted(self.division, partial(self._product, values.saved())).saved()

    def _product(self, values: Parted, part: int) -> np.ndarray:
        own = values.part(part)
        sums = blank_sums(len(own), width := own[0].size)
        if self.diagonal is not None:
            np.multiply(self.diagonal.part(part)[:, None], own.reshape(len(own), width), out=sums[:, :width])
        for other, tile in self.tiles_of(part) if width else ():
            add_product(
                tile.adjacency, cast(np.ndarray, tile.rows), values.part(other).reshape(-1, width), sums
            )
        return np.ascontiguousarray(sums[:, :width]).reshape(own.shape)

    def totals(self, measure: Callable[[csr_array], np.ndarray]) -> Parted:
        """Return each row's sum over its tiles of `measure`, such as their sums or their counts."""

        def total(part: int) -> np.ndarray:
            start = measure(csr_array((len(self.division.nodes(part)), 1), dtype=np.float32))
            return sum((measure(tile.adjacency) for _, tile in self.tiles_of(part)), start)

        return Parted(self.division, total)

    def reweighted(self, weights: Callable[..., np.ndarray], by_node: Parted | None = None) -> Tiled:
        """Return the matrix with `weights(tile)` as its entries, less the zeros.

        Given values `by_node`, it is `weights(tile, those of each entry's row, those of its column)`.
        """
        by_node, folder = by_node and by_node.saved(), self.division.scratch.new_folder()

        def write(part: int) -> list[tuple[int, Path]]:
            written: list[tuple[int, Path]] = []
            for other, tile in self.tiles_of(part):
                links, ends = tile.adjacency, []
                if by_node:
                    ends = [
                        by_node.part(part)[tile.rows],
                        by_node.part(other)[links.indices],
                    ]
                links = csr_array(
                    (weights(tile, *ends), links.indices, links.indptr), links.shape, np.float32
                )
                if not links.data.all():
                    links.eliminate_zeros()
                written.append((other, folder / f"{part}-{len(written)}"))
                Tile(links).write(written[-1][1])
            return written

        return replace(self, tiles=self.division.each(write), blank=Tile(self.blank.adjacency))

    def rows(self, nodes: np.ndarray, strides: np.ndarray) -> tuple[Tile, np.ndarray]:
        """Return the rows of these sorted nodes, with every so many of each one's entries.

        Each entry has a column to itself. Also return the node that each column stands for, part by part.
        """
        parts, starts = self.division.parts_of(nodes), self.division.starts
        firsts = np.searchsorted(parts, np.arange(len(starts)))
        passed, pieces = np.zeros(len(nodes), np.int64), []
        for part in np.unique(parts).tolist():
            own = slice(firsts[part], firsts[part + 1])
            local, steps = nodes[own] - starts[part], strides[own]
            for other, tile in self.tiles_of(part):
                begins, ends = tile.adjacency.indptr[local], tile.adjacency.indptr[local + 1]
                skipped = -passed[own] % steps
                passed[own] += ends - begins
                counts = np.maximum(-((begins + skipped - ends) // steps), 0)
                rows = np.repeat(np.arange(len(local), dtype=np.int32), counts)
                offsets = begins + skipped - (np.cumsum(counts) - counts) * steps
                entries = offsets[rows] + np.arange(len(rows)) * steps[rows]
                links = tile.adjacency
                columns = links.indices[entries] + np.int32(starts[other])
                pieces.append(
                    (
                        other,
                        rows + np.int32(own.start),
                        columns,
                        links.data[entries],
                        tile.with_entries(links[:0], entries),
                    )
                )
        return self._joined(sorted(pieces, key=lambda piece: piece[0]), len(nodes))

    def _joined(self, pieces: list[tuple[Any, ...]], size: int) -> tuple[Tile, np.ndarray]:
        nobody = np.empty(0, np.int32)
        _, *arrays, tiles = zip(
            (0, nobody, nobody, self.blank.adjacency.data, self.blank), *pieces, strict=True
        )
        rows, neighbors, weights = map(np.concatenate, arrays)
        links = csr_array((weights, (rows, np.arange(len(rows), dtype=np.int32))), (size, len(rows)))
        whole = replace(
            self.blank,
            outgoing=None
            if self.blank.outgoing is None
            else np.concatenate([tile.outgoing for tile in tiles]),
            edge_types=None
            if self.blank.edge_types is None
            else vstack([tile.edge_types for tile in tiles], "csr"),
        )
        return whole.with_entries(links, links.indices), neighbors

    def are_linked(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Flag the pairs of nodes that have an entry."""
        division, found = self.division, np.zeros(len(sources), bool)
        blocks = division.parts_of(sources) * len(division) + division.parts_of(targets)
        order = np.argsort(blocks)
        bounds = np.searchsorted(blocks[order], np.arange(len(division) ** 2 + 1))
        for part in range(len(division)):
            for other, tile in self.tiles_of(part):
                block = part * len(division) + other
                if len(pairs := order[bounds[block] : bounds[block + 1]]):
                    ends = sources[pairs] - division.starts[part], targets[pairs] - division.starts[other]
                    found[pairs] |= tile.adjacency[ends] > 0
        return found
