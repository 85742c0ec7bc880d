"""Dated rows, sorted by their owner and then by time, and what they add up to at given moments."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vicinal.graph.database import DAY, NEVER
from vicinal.kernels.histories import first_meetings, group_rows, window_edges, window_summaries

ALWAYS = np.iinfo(np.int64).min // 2  # the time of a row that has none
LAST_ROWS = (3, 10)
WINDOWS = (0.25, 1, 2, 4, 16)  # in units of the horizon
# A window's number, past those of `WINDOWS`.
ALL_TIME, FEW_ROWS, MORE_ROWS = range(len(WINDOWS), len(WINDOWS) + 3)


class Queries(NamedTuple):
    """Rows of one table, each at a moment. `order` sorts them by row, and then by moment."""

    owners: np.ndarray
    moments: np.ndarray
    order: np.ndarray

    @staticmethod
    def of(owners: np.ndarray, moments: np.ndarray, height: int) -> "Queries":
        return Queries(owners, moments, grouped(owners, np.argsort(moments, kind="stable"), height)[1])


@dataclass(frozen=True, eq=False)
class Stream:
    """Owner i has the `rows` of a table from starts[i] to starts[i + 1], dated `times`."""

    starts: np.ndarray
    rows: np.ndarray
    times: np.ndarray

    @staticmethod
    def of(owners: np.ndarray, times: np.ndarray, height: int, by_time: np.ndarray | None = None) -> "Stream":
        rows = np.argsort(times, kind="stable") if by_time is None else by_time
        starts, rows = grouped(owners, rows[((owners >= 0) & (times != NEVER))[rows]], height)
        return Stream(starts, rows, times[rows])

    def novelties(self, others: np.ndarray, height: int) -> np.ndarray:
        """Flag each row that is its owner's first with that one of `others`, which are in this order."""
        flags = np.empty(len(self.rows), np.float32)
        first_meetings(self.starts, others, np.full(height, -1, np.int32), flags)
        return flags

    def seen_by(self, queries: Queries, unit: int) -> "Past":
        ages = np.array([0, *window_lengths(unit)], np.int64)
        edges = np.empty((1 + MORE_ROWS + 1, len(queries.owners)), np.int32)
        window_edges(self.starts, self.times, queries.owners, queries.moments, ages, edges)
        ends, lows = edges[0], edges[1:]
        lows[ALL_TIME] = self.starts[queries.owners]
        for window, count in zip((FEW_ROWS, MORE_ROWS), LAST_ROWS, strict=True):
            lows[window] = np.maximum(ends - count, lows[ALL_TIME])
        return Past(self, queries, ends, lows)


@dataclass(frozen=True, eq=False)
class Past:
    """The one door to the past: a query sees a stream's rows before its entry of `ends`, and no others."""

    stream: Stream
    queries: Queries
    ends: np.ndarray
    lows: np.ndarray

    def count(self, window: int) -> np.ndarray:
        return (self.ends - self.lows[window]).astype(np.float32)

    def age(self, places: np.ndarray) -> np.ndarray:
        """Return the days since these places of the stream, where a query sees any row."""
        ages, seen = np.full(len(self.ends), np.nan, np.float32), self.ends > self.lows[ALL_TIME]
        ages[seen] = (self.queries.moments[seen] - self.stream.times[places[seen]]) / DAY
        return ages

    def last(self, count: int, among: np.ndarray | slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        """Return (query, place in the stream) for the last `count` rows of each of these, oldest first."""
        ends = self.ends[among]
        sizes = np.minimum(ends - self.lows[ALL_TIME, among], count)
        queries = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        return queries, (np.arange(len(queries)) + (ends - np.cumsum(sizes))[queries]).astype(np.int32)

    def summaries(self, values: np.ndarray, asked: Sequence[tuple[int, int]]) -> np.ndarray:
        """Return a row for each (statistic, window) of `values`, which are in the stream's order."""
        out, queries = np.empty((len(asked), len(self.ends)), np.float32), self.queries
        window_summaries(
            self.stream.starts,
            values,
            queries.owners,
            queries.order,
            self.ends,
            self.lows,
            np.array(asked),
            out,
        )
        return out


def window_lengths(unit: int) -> list[int]:
    """Return `WINDOWS` as times. Past two days, the shortest is whole days, as a week is of a month."""
    shortest, *others = (int(unit * window) for window in WINDOWS)
    return [shortest // DAY * DAY if shortest > 2 * DAY else shortest, *others]


def grouped(owners: np.ndarray, rows: np.ndarray, height: int) -> tuple[np.ndarray, np.ndarray]:
    """Return where each owner's part starts, and `rows` sorted by owner."""
    starts, ordered = np.zeros(height + 2, np.int32), np.empty(len(rows), np.int32)
    group_rows(owners.astype(np.int32, copy=False), rows.astype(np.int32, copy=False), starts, ordered)
    return starts[:-1], ordered
