"""Whether a graph fits in memory; and if not, how large its parts and its sample may be."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from vicinal.errors import InputError
from vicinal.io.formats.base import Table
from vicinal.io.parts.streams import Stream
from vicinal.runtime import PARTS_AT_ONCE
from vicinal.runtime.memory import total_memory

# In bytes, as measured on `vicinal example`. A number is one feature of one node.
_LIBRARIES = 400 * 2**20
_LEAST_SPARE = 128 * 2**20
_A_NODE, _A_NUMBER, _AN_EDGE = 500, 20, 100  # at `auto`'s peak, in memory
_WORDS, _SUMMARIES = 32, 10  # numbers, for a column of text, and for one of the edges'
_AN_EDGE_CELL, _USUAL_DEGREE = 20, 10
_MOST_LABELLED, _MOST_UNLABELLED = 200_000, 30_000
_RARE, _MOST_ADDED = 0.1, 0.2  # shares of the sample's largest class, and of the sample


def spare_memory() -> int:
    return max(total_memory() - _LIBRARIES, _LEAST_SPARE)


def bytes_in_memory(nodes: Stream | None, edges: Stream | None) -> float:
    """Return about what `auto` would take beyond the libraries."""
    records = edges.rows if edges else 0
    count = nodes.rows if nodes else records / _USUAL_DEGREE
    own = max(len(edges.head.columns) - 2, 0) if edges else 0
    numbers = (_numbers_in(nodes.head) if nodes else 0) + _SUMMARIES * own
    return count * (_A_NODE + _A_NUMBER * numbers) + records * (_AN_EDGE + _AN_EDGE_CELL * own)


def degree_of(nodes: Stream | None, edges: Stream | None) -> float:
    """Return about how many edge records there are to a node, and at least one."""
    return max(edges.rows / max(nodes.rows, 1), 1) if nodes and edges else _USUAL_DEGREE


def _numbers_in(table: Table) -> float:
    try:
        frame = table.head(1000).read(lenient=True)
    except InputError:  # reading it in earnest will ask
        return len(table.columns)
    texts = [column for column in frame if column.dtype == pl.String and column.str.contains(r"\w \w").any()]
    return max(frame.width, frame.estimated_size() / 8 / max(frame.height, 1)) + _WORDS * bool(texts)


@dataclass(frozen=True)
class Budget:
    """It follows from the memory and the data alone, so that neither cores nor a cluster change a result.

    Attributes:
        rows: the nodes in a part.
        records: the edge records that a job may sort.
        entries: the neighbours, each with its features, that a job may hold.
        labelled, unlabelled: the nodes in the sample that models learn from.
    """

    rows: int
    records: int
    entries: int
    labelled: int
    unlabelled: int

    @staticmethod
    def of(row_bytes: float, features: int, outputs: int) -> "Budget":
        """Half of the memory is for the fits on the sample, and half for the jobs on parts."""
        job = spare_memory() / 2 / PARTS_AT_ONCE
        labelled = int(min(_MOST_LABELLED, job / (800 + row_bytes + 40 * features + 100 * outputs)))
        return Budget(
            rows=int(job / (400 + 3 * row_bytes + 12 * features + 80 * outputs)),
            records=int(job / 100),
            entries=int(job / 2 / (120 + 4 * features + 16 * outputs)),
            labelled=labelled,
            unlabelled=min(_MOST_UNLABELLED, labelled // 2),
        )


def sampling_stream(*key: int) -> np.random.Generator:
    """Return draws that no plain seed gives: the user's data may have come from one, row for row."""
    return np.random.default_rng(np.random.SeedSequence(0, spawn_key=(2**31, *key)))


def chances_of_rare(counts: np.ndarray, sampled: np.ndarray) -> np.ndarray:
    """Return, by class, the chance that training also takes a label which the random sample lacks."""
    added = np.maximum(np.minimum(counts, int(_RARE * sampled.max())) - sampled, 0)
    return added * min(1, _MOST_ADDED * sampled.sum() / max(added.sum(), 1)) / np.maximum(counts - sampled, 1)
