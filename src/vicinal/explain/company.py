"""Under `--as-of`: the linked rows that a case had in common with cases whose labels were known by then."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from vicinal.explain.clues import only, span_of
from vicinal.features.ties import first_things, ties
from vicinal.graph import Graph
from vicinal.graph.database import NEVER
from vicinal.scoring.periods import cases_of, known_times

_LATEST = 1000  # of a thing's known cases


class Thing(NamedTuple):
    """A linked row, and the latest known case of each other row that has it, the latest first.

    A row of the labelled table is had by its own cases alone.
    """

    id: str
    cases: np.ndarray
    is_whole: bool  # false if it has too many cases to go through


class Company:
    """Only the cases at the sorted positions `asked` may be asked about."""

    def __init__(self, graph: Graph, asked: np.ndarray) -> None:
        assert graph.database
        self._graph, self._asked, self._tables = graph, asked, graph.database.tables
        self._cases, self._firsts = cases_of(graph), first_things(graph.database)
        times = known_times(self._cases)  # among positives alone, the negatives have one too
        known = np.flatnonzero((times < NEVER) & (self._cases.known_at is not None))
        self._known, self._known_times = known[np.argsort(times[known], kind="stable")], np.sort(times[known])

    def of(self, node: int, table: str) -> list[Thing]:
        """Return the rows of a table that a case had touched by its moment."""
        assert self._cases.moments is not None
        rows, own, first, key = self._cases.rows, self._own, self._firsts[table], self._tables[table].key
        places = own.indices[span_of(own, np.searchsorted(self._asked, node))] - first
        is_kept = (places >= 0) & (places < self._tables[table].height)
        is_kept &= (places != rows[node]) | (table != self._cases.table)
        due, things = np.searchsorted(self._known_times, self._cases.moments[node], "right"), []
        for place in places[is_kept].tolist():
            ranks = self._holders.indices[span_of(self._holders, first + place)]
            ranks = ranks[: np.searchsorted(ranks, due)]
            cases = self._known[ranks[: -_LATEST - 1 : -1]]
            cases = cases[np.sort(np.unique(rows[cases], return_index=True)[1])]
            name = "+".join(map(str, key.row(place))) if key.width else str(place + 1)
            things.append(Thing(name, cases[rows[cases] != rows[node]], len(ranks) <= _LATEST))
        return things

    @cached_property
    def _own(self) -> csr_array:
        return ties(self._graph, self._asked)

    @cached_property
    def _holders(self) -> csr_array:
        """Return (things, known cases in order)."""
        touched, first = ties(self._graph, self._known).tocsr(), self._firsts[self._cases.table]
        places = touched.indices - first
        is_other = (places < 0) | (places >= self._tables[self._cases.table].height)
        is_own = places == np.repeat(self._cases.rows[self._known], np.diff(touched.indptr))
        return only(touched, is_other | is_own).T.tocsr()
