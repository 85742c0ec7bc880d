"""The cases in parts, each with the attributes that it would have in memory.

A part reads its own rows' children. A shared row, such as a merchant, would bring in nearly every other row.
So the parts first write down their ties to such rows; each of those rows' records is then read once, for all
the ties to it; and a part collects the answers.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from vicinal import runtime
from vicinal.features.encoder import Encoder
from vicinal.features.relational.batches import chosen_of
from vicinal.features.relational.histories import Histories
from vicinal.features.relational.routes import Route, Routes, Tied, Way
from vicinal.features.relational.values import Values
from vicinal.graph import Graph
from vicinal.graph.database import DAY, Cases, Database, Link
from vicinal.graph.schema import Schema
from vicinal.graph.store import FeatureStore
from vicinal.io.databases.cases import some_of
from vicinal.io.databases.viewing import timed_graph
from vicinal.io.parts.timed.events import Events
from vicinal.io.parts.timed.sampling import Weigh
from vicinal.runtime.digests import digest
from vicinal.runtime.parted import Division
from vicinal.runtime.scratch import Scratch, get, put

_A_CASE, _AN_ATTRIBUTE, _A_TIE = 2000, 7, 100  # bytes


@dataclass(frozen=True, eq=False)
class CaseParts:
    """It holds only paths and choices, since every job is sent it.

    Attributes:
        division: the cases to predict, in their order.
        folder: has the database less its large tables, all the cases, and the ties of `count` parts, of
            which the last may be history.
        size: the bytes that a job may take.
        records: by table, the folders that answer the ties to its rows.
        n_known, n_labels: how many of those cases have a label; and how many do, with the history.
        heights: those of the large tables.
        spell: puts a part in a saved model's terms.
    """

    division: Division
    folder: Path
    count: int
    size: float
    schema: Schema
    values: Values
    wanted: Collection[str] | None
    n_known: int
    n_labels: int
    heights: dict[str, int]
    records: dict[str, list[Path]] = field(default_factory=dict)
    spell: Callable[[Graph], Graph] | None = None

    @property
    def n_nodes(self) -> int:
        return int(self.division.starts[-1])

    def with_only(self, encoder: Encoder | None) -> "CaseParts":
        """Spare the parts the attributes that a new model does not read."""
        if self.wanted is not None or encoder is None:
            return self
        return replace(self, wanted={*encoder.needs, *(column.name for column in encoder.columns)})

    def part(self, number: int) -> Graph:
        graph = self.graph(self.division.nodes(number))
        return self.spell(graph) if self.spell else graph

    def graph(self, places: np.ndarray) -> Graph:
        """Return the graph of the cases at these sorted places."""
        database, cases, everyone = self._history(places)
        routes = _Collected(
            *self._routing(database, cases),
            everyone=Routes(*self._routing(database, everyone)),
            places=places,
            records=self.records,
        )
        return timed_graph(routes, self.schema, self.wanted)

    def around(self, places: np.ndarray) -> tuple[np.ndarray, Graph]:
        """Return these places and the sample's, and a graph that shows only what their cases have touched."""
        places = np.union1d(places, self.sampled()[0])
        database, cases, _ = self._history(places)
        edges = csr_array((len(places),) * 2, dtype=np.float32)
        return places, Graph(
            ids=pl.Series(places), adjacency=edges, labelling=cases.labels, database=database, cases=cases
        )

    def sampled(self) -> tuple[np.ndarray, np.ndarray]:
        """Return what `drawn_cases` gave."""
        return get(self.folder / "sampled")

    def _history(self, places: np.ndarray) -> tuple[Database, Cases, Cases]:
        database, everyone, events = get(self.folder / "tables")
        cases = replace(some_of(everyone, places), history=int((places >= self.n_nodes).sum()))
        return events.history_of(database, cases.table, cases.rows), cases, everyone

    def _routing(
        self, database: Database, cases: Cases
    ) -> tuple[Database, Cases, Values, int, FeatureStore, FeatureStore]:
        stores = FeatureStore(self.size / 2), FeatureStore(self.size / 4)
        return database, cases, self.values, self.schema.window or DAY, *stores


@dataclass(frozen=True, eq=False, kw_only=True)
class _Shared(Routes):
    """The routes of all the cases to the rows of one table from `first` up to `last`."""

    files: list[Path]
    first: int
    last: int

    def pairs(self, way: Way) -> tuple[np.ndarray, np.ndarray]:
        found = (get(path)[way.key] for path in self.files)
        own = [pairs[:, (self.first <= pairs[1]) & (pairs[1] < self.last)] for pairs in found]
        cases, parents = np.ascontiguousarray(np.concatenate(own, axis=1))
        return cases, parents


@dataclass(frozen=True, eq=False, kw_only=True)
class _Collected(Routes):
    """The routes of the cases at these `places` among `everyone`'s."""

    everyone: Routes
    places: np.ndarray
    records: dict[str, list[Path]]

    def labels(
        self, link: Link | None = None, through: Link | None = None, wider: bool = False
    ) -> Iterator[Route]:
        return self.everyone.labels(link, through, wider)

    def by_tie(self, batch: Tied) -> tuple[np.ndarray, np.ndarray]:
        folders, name = self.records[batch.way.link.parent], digest(batch.meanings[0].name)
        cases, order, *columns = self.store.get(("answered", batch.way.key), partial(self._ties, batch.way))
        values = [get(folder / name)[:, own] for folder, own in zip(folders, columns, strict=True)]
        return np.concatenate(values, axis=1).take(order, axis=1), cases

    def _ties(self, way: Way) -> list[np.ndarray]:
        """Return our ties' cases, the order that sorts them so, and the ties' columns in each record."""
        columns, cases = [], []
        for folder in self.records[way.link.parent]:
            theirs = get(folder / digest(way.key))
            first, last = np.searchsorted(theirs, np.array([self.places[0], self.places[-1] + 1], np.int32))
            columns.append(own := first + np.flatnonzero(np.isin(theirs[first:last], self.places)))
            cases.append(np.searchsorted(self.places, theirs[own]).astype(np.int32))
        order = np.argsort(joined := np.concatenate(cases), kind="stable")
        return [joined[order], order, *columns]


def divide_cases(
    scratch: Scratch, database: Database, cases: Cases, events: Events,
    choices: tuple[Values, Schema, set[str] | None], size: float,
    draw: Callable[[Cases, Weigh], tuple[np.ndarray, np.ndarray]], folder: Path,
) -> CaseParts:  # fmt: skip
    """Work out all that the parts share. `choices` are those of `timed_values`."""
    (values, schema, wanted), count = choices, len(cases.rows) - cases.history
    loads = events.history_loads(database, cases.table)
    routes = Routes(database, cases, values, schema.window or DAY)
    width = sum(len(batch.meanings) for batch in chosen_of(Histories(routes).unpooled(), 1, wanted))
    weigh = partial(_weights, _A_CASE + _AN_ATTRIBUTE * width, loads)
    weights, is_known = weigh(cases.rows), cases.labels.is_known
    starts = _starts(weights[:count], size)
    spans = [*pairwise(starts), *(pairwise(count + _starts(weights[count:], size)) if cases.history else ())]
    heights = {
        name: sum(len(next(iter(get(path)[1].values()))) for path in own)
        for name, own in events.slices.items()
    }
    put((events.cut(database, {}), cases, events), folder / "tables")
    put(draw(cases, weigh), folder / "sampled")
    known = int(is_known[:count].sum()), int(is_known.sum())
    parts = CaseParts(
        Division(scratch, starts), folder, len(spans), size, schema, values, wanted, *known, heights
    )
    with runtime.tracking("Finding the rows that cases share"):
        runtime.run_on_parts(partial(_write_ties, parts, spans), len(spans))
    shares = list(_shares(parts, routes, events))
    with runtime.tracking("Summarising the shared rows"):
        folders = runtime.run_on_parts(partial(_write_records, parts, shares), len(shares))
    records: dict[str, list[Path]] = {}
    for (table, _, _), own in zip(shares, folders, strict=True):
        records.setdefault(table, []).append(own)
    return replace(parts, records=records)


def _weights(least: int, loads: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the bytes that each case adds to those before it."""
    return least + loads[rows] * (np.diff(rows, prepend=-1) != 0)


def _starts(weights: np.ndarray, size: float) -> np.ndarray:
    ends = np.searchsorted(np.cumsum(weights), np.arange(size, weights.sum(), size), "right")
    return np.r_[np.unique(np.r_[0, ends]), len(weights)]


def _tie_files(parts: CaseParts) -> list[Path]:
    return [parts.folder / f"ties-{part}" for part in range(parts.count)]


def _write_ties(parts: CaseParts, spans: list[tuple[int, int]], part: int) -> None:
    if not (path := _tie_files(parts)[part]).exists():
        routes = Routes(*parts._routing(*parts._history(np.arange(*spans[part]))[:2]))
        first = np.array([[spans[part][0]], [0]], np.int32)
        put({way.key: np.array(routes.pairs(way), np.int32) + first for way in routes.ways()}, path)


def _shares(parts: CaseParts, routes: Routes, events: Events) -> Iterator[tuple[str, int, int]]:
    """Yield tables that cases are tied to, each with a range of its rows that one job can summarise."""
    loads: dict[str, np.ndarray] = {}
    for way in routes.ways():
        own = loads.setdefault(way.link.parent, events.loads[way.link.parent].copy())
        for path in _tie_files(parts):
            own += _A_TIE * np.bincount(get(path)[way.key][1], minlength=len(own))
    for table, own in loads.items():
        yield from ((table, int(first), int(last)) for first, last in pairwise(_starts(own, parts.size)))


def _write_records(parts: CaseParts, shares: list[tuple[str, int, int]], number: int) -> Path:
    (table, first, last), folder = shares[number], parts.folder / f"records-{number}"
    if (folder / "done").exists():
        return folder
    folder.mkdir(exist_ok=True)
    database, cases, events = get(parts.folder / "tables")
    is_own = np.zeros(database.tables[table].height, bool)
    is_own[first:last] = True
    routing = parts._routing(events.cut(database, {table: is_own}), cases)
    routes = _Shared(*routing, files=_tie_files(parts), first=first, last=last)
    chosen = chosen_of(Histories(routes).unpooled(), 1, parts.wanted)
    tied = [batch for batch in chosen if isinstance(batch, Tied) and batch.way.link.parent == table]
    for batch in sorted(tied, key=lambda batch: batch.meanings[0].route):
        runtime.checkpoint()
        values, owners = routes.by_tie(batch)
        put(values, folder / digest(batch.meanings[0].name))
        if not (path := folder / digest(batch.way.key)).exists():
            put(owners, path)
    put(None, folder / "done")
    return folder
