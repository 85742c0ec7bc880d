"""A graph's attributes to features, in a way that can be repeated on another graph."""

import hashlib
import pickle
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import csr_array, hstack, vstack

from vicinal.errors import InputError, suggest
from vicinal.features.coder import EMPTY, Coder, Column
from vicinal.features.matrix import Features
from vicinal.features.numbers import Dates, Vectors, fit_numbers, is_number
from vicinal.features.ready_made import ReadyMade
from vicinal.features.rows import row_chunks
from vicinal.features.words import Categories, Words, fit_strings
from vicinal.graph import Graph
from vicinal.runtime import require_memory


@dataclass(frozen=True, eq=False, repr=False)
class Encoder:
    """What was learnt about a graph's attributes. It is plain data, and knows nothing of the labels.

    Attributes:
        columns: how each attribute column was read, in the table's order.
        coders: those that give features.
        needs: the columns that they read.
        fingerprint: a digest of the coders, under which a graph caches its features.
    """

    columns: tuple[Column, ...]
    coders: tuple[Coder, ...]
    needs: tuple[str, ...]
    fingerprint: str

    def transform(self, graph: Graph) -> Features:
        """Return the features of any graph that has the columns in `needs`."""
        return graph.cached(("features", self.fingerprint), lambda: self._encode(graph))

    def _encode(self, graph: Graph) -> Features:
        self._check_columns(graph)
        dense = [coder for coder in self.coders if not coder.sparse]
        sparse = [coder for coder in self.coders if coder.sparse]
        sources = tuple(source for coder in dense + sparse for source in coder.sources)
        return Features(_dense_block(dense, graph), _sparse_block(sparse, graph), sources)

    def _check_columns(self, graph: Graph) -> None:
        present = set(graph.attributes.columns)
        if missing := [name for name in self.needs if name not in present]:
            others = (
                f" (and {len(missing) - 1} more: {', '.join(map(repr, missing[1:6]))})" if missing[1:] else ""
            )
            spare = sorted(present - {column.name for column in self.columns})
            raise InputError(
                f"The model needs the column {missing[0]!r}{others}, which the node table lacks. "
                f"Add it, even if empty, or rename the one that holds it. {suggest(missing[0], spare) if spare else ''}".strip()
            )


def encoder_for(graph: Graph) -> Encoder:
    """Return the encoder of this graph's attributes, which is fitted once."""
    return graph.cached("encoder", lambda: _fit(graph))


def _fit(graph: Graph) -> Encoder:
    table = graph.attributes
    coders = list(_fit_coders(table))
    read = {column.name: column for coder in coders for column in coder.columns}
    columns = [read.get(name) or _unread(table[name]) for name in table.columns]
    needs = tuple(column.name for column in columns if column.width)
    if graph.matrix is not None and graph.matrix.shape[1]:
        coders.append(ReadyMade.fit(graph.matrix))
        columns += coders[-1].columns
    used = tuple(coder for coder in coders if coder.sources)
    return Encoder(tuple(columns), used, needs, hashlib.sha256(pickle.dumps(used)).hexdigest())


def _fit_coders(table: pl.DataFrame) -> Iterator[Coder]:
    filled = [column for column in table if column.count()]
    if numbers := [column for column in filled if is_number(column.dtype)]:
        yield from fit_numbers(pl.DataFrame(numbers))
    for column in filled:
        dtype = column.dtype
        if dtype in (pl.Date, pl.Datetime):
            yield Dates.fit(column)
        elif dtype in (pl.Categorical, pl.Enum):
            yield Categories.fit(column)
        elif dtype == pl.String:
            yield fit_strings(column)
        elif isinstance(dtype, pl.List | pl.Array) and not dtype.inner.is_nested():
            size = _vector_size(column)
            yield Vectors.fit(column, size) if size else Words.fit(column)


def _vector_size(column: pl.Series) -> int | None:
    """Return the length of a column's lists if they are numbers, and all have one."""
    assert isinstance(column.dtype, pl.List | pl.Array)
    if not (column.dtype.inner.is_numeric() or column.dtype.inner == pl.Boolean):
        return None
    if isinstance(column.dtype, pl.Array):
        return column.dtype.size
    lengths = set(column.list.len().unique()) - {None, 0}
    return lengths.pop() if len(lengths) == 1 else None


def _unread(column: pl.Series) -> Column:
    if not column.count():
        return Column(column.name, "empty", 0, EMPTY)
    return Column(column.name, "other", 0, "it holds nested or binary data")


def _dense_block(coders: list[Coder], graph: Graph) -> np.ndarray:
    if (
        len(coders) == 1
        and isinstance(coders[0], ReadyMade)
        and (own := coders[0].uncopied(graph)) is not None
    ):
        return own
    edges = np.cumsum([0, *(len(coder.sources) for coder in coders)])
    require_memory(
        4 * graph.n_nodes * int(edges[-1]), "The feature matrix", "Leave some columns out with --ignore."
    )
    block = np.empty((graph.n_nodes, edges[-1]), np.float32)
    for coder, start, stop in zip(coders, edges, edges[1:], strict=False):
        for rows in row_chunks(graph.n_nodes, coder.cells):
            block[rows, start:stop] = coder.encode(graph, rows)
    return block


def _sparse_block(coders: list[Coder], graph: Graph) -> csr_array:
    blocks = [
        vstack([coder.encode(graph, rows) for rows in row_chunks(graph.n_nodes, coder.cells)], format="csr")
        for coder in coders
    ]
    block = hstack(blocks, format="csr") if blocks else csr_array((graph.n_nodes, 0), dtype=np.float32)
    block.indices, block.indptr = (
        part.astype(np.int32, copy=False) for part in (block.indices, block.indptr)
    )
    return block
