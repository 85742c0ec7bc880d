"""Several tables, with their keys, links and times, and the rows that are to be labelled."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from vicinal.graph.labels import Labels

# Times are int64 microseconds since 1970, in UTC. A date with no time of day is that day's last microsecond.
DAY = 86_400_000_000
NEVER = np.iinfo(np.int64).max
NO_ROW = -1


@dataclass(frozen=True, eq=False)
class Relation:
    """One table of a database. The distinct values of a column given to `--link` make one too.

    Attributes:
        key: the columns that identify a row, in the user's types and spelling. There may be none.
        columns: those to learn from, typed as a node table's are: no key, link or label, and under
            `--as-of` no time.
        times: when each row came to exist, or `NEVER` where that is blank. None if it has no time.
        time_name: the column that they are from, such as "date", or "orders.date" for a parent's.
    """

    name: str
    height: int
    key: pl.DataFrame = field(default_factory=pl.DataFrame)
    columns: pl.DataFrame = field(default_factory=pl.DataFrame)
    times: np.ndarray | None = None
    time_name: str | None = None

    @cached_property
    def by_time(self) -> np.ndarray:
        """Its rows from the earliest. Those of one time keep their order."""
        if self.times is None or (self.times[1:] >= self.times[:-1]).all():
            return np.arange(self.height, dtype=np.int32)
        return np.argsort(self.times, kind="stable").astype(np.int32)


@dataclass(frozen=True, eq=False)
class Link:
    """A foreign key: for each row of `child`, its int32 row in `parent`, or `NO_ROW` if empty or dangling."""

    child: str
    columns: tuple[str, ...]
    parent: str
    rows: np.ndarray

    @property
    def name(self) -> str:
        return f"{self.child}.{'+'.join(self.columns)}"


@dataclass(frozen=True, eq=False)
class Database:
    """Tables by name, and links, both sorted by name so that no result depends on the source's order.

    Attributes:
        notes: what the user should know about how it was read.
        left_out: by "table.column" or "table", why the reader dropped it.
    """

    tables: dict[str, Relation]
    links: tuple[Link, ...]
    notes: tuple[str, ...] = ()
    left_out: dict[str, str] = field(default_factory=dict)

    def without(self, names: Collection[str], labelled: str) -> "Database":
        """Drop these tables, links and "table.column"s, and the tables that they alone joined to one."""
        links = [
            link for link in self.links if not {link.name, link.child, link.parent} & {*names} - {labelled}
        ]
        reached = connected(labelled, [{link.child, link.parent} for link in links])
        tables = {
            name: replace(
                table, columns=pl.DataFrame([c for c in table.columns if f"{name}.{c.name}" not in names])
            )
            for name, table in self.tables.items()
            if name in reached
        }
        return replace(self, tables=tables, links=tuple(link for link in links if link.child in reached))

    def links_from(self, child: str) -> list[Link]:
        return [link for link in self.links if link.child == child]

    def links_to(self, parent: str) -> list[Link]:
        return [link for link in self.links if link.parent == parent]


def connected(start: str, pairs: list[set[str]]) -> set[str]:
    """Return the tables that links lead to from `start`, in either direction."""
    reached = {start}
    while more := {name for pair in pairs if pair & reached for name in pair} - reached:
        reached |= more
    return reached


@dataclass(frozen=True, eq=False)
class Cases:
    """What is to be labelled: each row of one table, in its order; or, under `--as-of`, rows at moments.

    Attributes:
        rows: each case's row in `table`.
        keys: the first columns of the predictions: the id, then any moment, in the user's names and types.
        labels: a row a case.
        columns: attributes that belong to the case and not to its row, as when an id comes at many moments.
        set_aside: columns that are kept but never learnt from, a row a case.
        moments: under `--as-of`, the time of each case.
        known_at: when each label became known, by `--known-at` or `--horizon`: after its moment, or `NEVER`
            for a case with no label. None if the user did not say.
        asked: flags the cases that a file of labels lists, if it lists many with no label.
        horizon: that of `--horizon`, in microseconds.
        history: how many cases, the last, only bring their labels, and are not to be predicted: the earlier
            ones under `--at`, or those of a rare class that are added to a sample.
        whole: if these are a sample of cases that do not fit in memory, the `CaseParts` of them all.
    """

    table: str
    rows: np.ndarray
    keys: pl.DataFrame
    labels: Labels
    columns: pl.DataFrame = field(default_factory=pl.DataFrame)
    set_aside: pl.DataFrame = field(default_factory=pl.DataFrame)
    moments: np.ndarray | None = None
    known_at: np.ndarray | None = None
    horizon: int | None = None
    history: int = 0
    asked: np.ndarray | None = None
    whole: Any = None


class Events(NamedTuple):
    """Case c has the rows steps[offsets[c] : offsets[c + 1]], oldest first. NaN is a gap."""

    offsets: np.ndarray
    steps: np.ndarray
