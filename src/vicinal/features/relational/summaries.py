"""Summaries of the rows that are linked to a table's, up to three links away."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from vicinal.features.relational.batches import MOST_COLUMNS, Batch, down_name, in_turn, up_name
from vicinal.features.relational.streams import Stream
from vicinal.features.relational.values import Values, gathered
from vicinal.graph.database import NO_ROW, Database, Link
from vicinal.graph.derived import Derived
from vicinal.kernels.histories import whole_summaries

_STATISTICS = ("mean", "max", "min", "total", "spread of")  # as `whole_summaries` orders them


@dataclass(frozen=True)
class Summaries:
    """No label is among the tables' columns, so a summary may pass through the row that it describes."""

    database: Database
    values: Values
    _distinct: dict[tuple[str, str], np.ndarray] = field(default_factory=dict)

    def of(self, table: str, links: int) -> Iterator[Batch]:
        """Yield the nearest summaries first. Past half the budget, a column gets its mean and no more."""
        for link in self.database.links_from(table):
            meaning = Derived(up_name(self.database, link), "count", source=link.name)
            yield Batch([meaning], partial(np.array, [link.rows != NO_ROW], np.float32))
        count = 0
        for steps in range(1, links + 1):
            for batch in self._at(table, steps, None):
                yield batch if count < MOST_COLUMNS / 2 else _first_of(batch)
                count += len(batch.meanings)

    def _at(self, table: str, steps: int, came_down: Link | None) -> Iterator[Batch]:
        """Yield what lies exactly `steps` links from the table's rows."""
        if not steps:
            for value in self.values.of(self.database.tables[table]):
                meaning = Derived("", "share of" * value.is_flag, value.name, source=value.source)
                yield Batch([meaning], lambda read=value.read: read()[None])  # type: ignore[misc]
            return
        ups = [link for link in self.database.links_from(table) if link is not came_down]
        yield from in_turn(
            [
                *(self._down(link, steps) for link in self.database.links_to(table)),
                *(self._up(link, steps) for link in ups),
            ]
        )

    def _up(self, link: Link, steps: int) -> Iterator[Batch]:
        name = up_name(self.database, link)
        for batch in self._at(link.parent, steps - 1, None):
            yield Batch([_behind(name, batch.meanings[0])], partial(_of_parents, batch, link.rows))

    def _down(self, link: Link, steps: int) -> Iterator[Batch]:
        name, height = down_name(self.database, link), self.database.tables[link.parent].height
        if steps == 1:
            yield Batch([Derived(name, "count", source=link.child)], partial(_counts, link.rows, height))
            for other in self.database.links_from(link.child):
                if other is not link:
                    meaning = Derived(name, "distinct", up_name(self.database, other), source=other.name)
                    yield Batch([meaning], partial(self._distinct_counts, link, other, height))
        for batch in self._at(link.child, steps - 1, link):
            inner = batch.meanings[0]
            if inner.statistic == "share of":
                meanings = [_behind(name, inner)]
            else:
                is_size = inner.statistic in ("count", "distinct")
                statistics = _STATISTICS[: 5 if steps == 1 else 3 if is_size or not inner.statistic else 1]
                outer = replace(_behind(name, inner), column=inner.phrase)
                meanings = [replace(outer, statistic=statistic) for statistic in statistics]
            yield Batch(meanings, partial(_summarised, batch, link.rows, height, len(meanings)))

    def _distinct_counts(self, link: Link, other: Link, height: int) -> np.ndarray:
        if (key := (link.name, other.name)) not in self._distinct:
            rows = np.arange(len(link.rows), dtype=np.int32)
            stream = Stream.of(link.rows, np.zeros(len(rows), np.int8), height, rows)
            firsts = stream.novelties(other.rows[stream.rows], self.database.tables[other.parent].height)
            self._distinct[key] = _counts(link.rows[stream.rows[firsts > 0]], height)
        return self._distinct[key]


def _behind(step: str, meaning: Derived) -> Derived:
    return replace(meaning, route=f"{step} > {meaning.route}" if meaning.route else step)


def _first_of(batch: Batch) -> Batch:
    return Batch(batch.meanings[:1], lambda: batch.compute()[:1].copy())


def _of_parents(batch: Batch, rows: np.ndarray) -> np.ndarray:
    return gathered(batch.compute()[:1], rows)


def _counts(owners: np.ndarray, height: int) -> np.ndarray:
    return np.bincount(owners + 1, minlength=height + 1)[None, 1:].astype(np.float32)


def _summarised(batch: Batch, owners: np.ndarray, height: int, kept: int) -> np.ndarray:
    out = np.empty((len(_STATISTICS), height), np.float32)
    whole_summaries(owners, np.array(batch.compute()[0]), out)
    return out[:kept].copy()
