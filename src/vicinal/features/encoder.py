"""A graph's attributes to features, in a way that can be repeated on another graph."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

import numpy as np
import polars as pl
from scipy.sparse import csr_array, hstack, vstack

from vicinal.errors import InputError, suggest
from vicinal.features.coders.base import Coder, Column
from vicinal.features.coders.categories import Categories
from vicinal.features.coders.numbers import Dates, fit_numbers, is_number
from vicinal.features.coders.ready_made import ReadyMade
from vicinal.features.coders.sentences import Sentences
from vicinal.features.coders.vectors import Vectors, holds_vectors
from vicinal.features.coders.words import Words, is_text
from vicinal.features.matrix import Features
from vicinal.features.rows import row_chunks
from vicinal.graph import Graph
from vicinal.graph.store import Stored
from vicinal.kernels.threads import spread
from vicinal.runtime.memory import require_memory


@dataclass(frozen=True, eq=False, repr=False)
class Encoder:
    """What was learnt about a graph's attributes. It is plain data, and knows nothing of the labels.

    Attributes:
        columns: how each attribute column was read, in the table's order.
        coders: those that give features.
        needs: the columns that they read.
    """

    columns: tuple[Column, ...]
    coders: tuple[Coder, ...]
    needs: tuple[str, ...]

    def transform(self, graph: Graph) -> Features:
        """Return the features of any graph that has the columns in `needs`."""
        return _encoded(graph, self)

    def assign(self, graph: Graph, features: Features) -> None:
        """Make these the features of a graph that has not been encoded yet."""
        graph.store.given[_encoded.key(self)] = features

    def _check_columns(self, graph: Graph) -> None:
        present = set(graph.attributes.columns)
        missing = [name for name in self.needs if name not in present]
        if not missing:
            return
        if reason := graph.left_out.get(missing[0]):
            raise InputError(
                f"The model learnt from the column {missing[0]!r}, which was left out of this graph "
                f"({reason}). Give it that column, or train a new model without it."
            )
        named = ", ".join(map(repr, missing[:5])) + (f" and {len(missing) - 5} more" if missing[5:] else "")
        spare = sorted(present - {column.name for column in self.columns})
        hint = f" {suggest(missing[0], spare)}" if spare else ""
        raise InputError(
            f"The node table lacks a column that the model learnt from: {named}. Add it, even if "
            f"empty, or give that name to the column that holds it.{hint}"
        )


@Stored
def _encoded(graph: Graph, encoder: Encoder) -> Features:
    encoder._check_columns(graph)
    dense = [coder for coder in encoder.coders if not coder.sparse]
    sparse = [coder for coder in encoder.coders if coder.sparse]
    sources = tuple(source for coder in dense + sparse for source in coder.sources)
    return Features(_dense_block(dense, graph), _sparse_block(sparse, graph), sources)


@Stored
def encoder_for(graph: Graph) -> Encoder:
    """Return the encoder of this graph's attributes."""
    table = graph.attributes
    coders = list(_fit_coders(graph))
    read = {column.name: column for coder in coders for column in coder.columns}
    if graph.schema.text_model is not None:
        for coder in _sentence_coders(coders, graph.schema.text_model):
            coders.append(coder)
            width = read[coder.name].width + len(coder.sources)
            read[coder.name] = replace(read[coder.name], width=width, left_out=None)
    columns = [read.get(name) or _unread(table[name]) for name in table.columns]
    needs = tuple(column.name for column in columns if column.width)
    if graph.matrix is not None and graph.matrix.shape[1]:
        coders.append(ReadyMade.fit(graph.matrix))
        columns += coders[-1].columns
    used = tuple(coder for coder in coders if coder.sources)
    return Encoder(tuple(columns), used, needs)


def _fit_coders(graph: Graph) -> Iterator[Coder]:
    filled = [column for column in graph.attributes if column.count()]
    if numbers := [column for column in filled if is_number(column.dtype)]:
        yield from fit_numbers(pl.DataFrame(numbers), graph.derived)
    for column in filled:
        dtype = column.dtype
        if dtype in (pl.Date, pl.Datetime):
            yield Dates.fit(column)
        elif dtype == pl.String and is_text(column):
            yield Words.fit(graph, column.name)
        elif dtype in (pl.String, pl.Categorical, pl.Enum):
            yield Categories.fit(column)
        elif isinstance(dtype, pl.List | pl.Array) and not dtype.inner.is_nested():
            yield Vectors.fit(column) if holds_vectors(column, dtype.inner) else Words.fit(graph, column.name)


def _sentence_coders(coders: list[Coder], text_model: str) -> list[Sentences]:
    texts = [coder.name for coder in coders if isinstance(coder, Words) and not coder.tags]
    if not texts:
        raise InputError(
            "--text-model was given, but no column holds free text. Leave it out; `vicinal inspect` "
            "shows how each column was read."
        )
    return [Sentences.fit(name, text_model) for name in texts]


def _unread(column: pl.Series) -> Column:
    if not column.count():
        return Column(column.name, "empty", 0, "it is empty")
    return Column(column.name, "other", 0, "it holds nested or binary data")


def _dense_block(coders: list[Coder], graph: Graph) -> np.ndarray:
    match coders:
        case [ReadyMade() as only] if (own := only.uncopied(graph)) is not None:
            return own
    bounds = [0, *accumulate(len(coder.sources) for coder in coders)]
    require_memory(4 * graph.n_nodes * bounds[-1], "The feature matrix", "Leave columns out with --ignore.")
    block = np.empty((graph.n_nodes, bounds[-1]), np.float32)
    for coder, (left, right) in zip(coders, pairwise(bounds), strict=True):
        # A text model has threads of its own, and its last digits depend on how texts are batched.
        work = 0 if isinstance(coder, Sentences) else graph.n_nodes * (right - left)
        spread(_fill, graph.n_nodes, work, coder, graph, block[:, left:right])
    return block


def _fill(start: int, stop: int, coder: Coder, graph: Graph, block: np.ndarray) -> None:
    for rows in row_chunks(stop, coder.cells, start):
        block[rows] = coder.encode(graph, rows)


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
