"""The ways in which dated rows belong to a table's rows: as children, grandchildren, or past labels."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from vicinal.features.relational.batches import Batch, down_name, up_name
from vicinal.features.relational.streams import ALWAYS, Past, Queries, Stream
from vicinal.features.relational.values import LABEL, Value, Values, gathered
from vicinal.graph.database import NEVER, NO_ROW, Cases, Database, Link
from vicinal.graph.store import FeatureStore
from vicinal.kernels.histories import pool_by_case
from vicinal.scoring.periods import known_times

Kept = TypeVar("Kept")

_RECENT_TIES, WIDER_TIES = 4, 20  # children


class Way(NamedTuple):
    """How cases are tied to rows of the link's parent: the arguments of `Routes.ties`."""

    link: Link
    through: Link | None
    children: int = _RECENT_TIES

    @property
    def key(self) -> tuple[str, str | None, int]:
        return self.link.name, self.through.name if self.through else None, self.children


@dataclass(frozen=True)
class Tied(Batch):
    """`compute` gives a column for each tie of the `way`, and not yet one for each case."""

    way: Way


@dataclass(frozen=True, eq=False)
class Route:
    """
    Attributes:
        source: the table of its rows.
        values: each is read in the order of the stream.
        link: that by which they are children, if they are.
    """

    name: str
    source: str
    stream: Callable[[], Stream]
    values: list[Value]
    link: Link | None = None
    is_dated: bool = True


@dataclass(frozen=True, eq=False)
class Routes:
    """Every link is followed as it stood at the time: a row that did not yet exist is no row.

    Attributes:
        unit: the length of time that the windows are multiples of.
    """

    database: Database
    cases: Cases
    values: Values
    unit: int
    store: FeatureStore = field(default_factory=lambda: FeatureStore(2**30))
    _reads: FeatureStore = field(default_factory=lambda: FeatureStore(2**29))

    def times(self, table: str) -> np.ndarray:
        relation = self.database.tables[table]
        return np.full(relation.height, ALWAYS) if relation.times is None else relation.times

    def height(self, table: str) -> int:
        return self.database.tables[table].height

    def parents(self, link: Link, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Return the parents of these rows of the link's child, where they existed at these times."""
        parents, born = np.append(link.rows, np.int32(NO_ROW))[rows], self.database.tables[link.parent].times
        return (
            parents if born is None else np.where(np.append(born, NEVER)[parents] <= times, parents, NO_ROW)
        )

    def queries(self) -> Queries:
        cases = self.cases
        assert cases.moments is not None
        return self.store.get(
            "cases", partial(Queries.of, cases.rows, cases.moments, self.height(cases.table))
        )

    def past(self, route: Route) -> Past:
        """Return what the cases see of a route of their own table."""
        return self.store.get(
            ("past", route.name, route.source), lambda: route.stream().seen_by(self.queries(), self.unit)
        )

    def read(self, route: Route, value: Value) -> np.ndarray:
        """Return a value that will be read again."""
        return self._reads.get((route.name, route.source, value.name), value.read)

    def own_rows(self) -> np.ndarray:
        """Return each case's row, if it existed at the case's moment."""
        cases = self.cases
        return np.where(self.times(cases.table)[cases.rows] <= cases.moments, cases.rows, NO_ROW)

    def ties(
        self,
        link: Link,
        through: Link | None,
        count: int = _RECENT_TIES,
        among: np.ndarray | slice = slice(None),
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return (case, row of the link's parent): each case's own, or those of its last children."""
        moments = self.queries().moments[among]
        if through is None:
            cases, rows = np.arange(len(moments), dtype=np.int32), self.own_rows()[among]
        else:
            past = self.past(self.children(through))
            cases, places = past.last(count, among)
            rows = past.stream.rows[places]
        parents = self.parents(link, rows, moments[cases])
        return cases[parents >= 0], parents[parents >= 0]

    def pairs(self, way: Way) -> tuple[np.ndarray, np.ndarray]:
        """Return `ties`. Among the wider ones, each pair comes once."""
        cases, parents = self.ties(*way)
        if way.children != WIDER_TIES:
            return cases, parents
        starts = np.searchsorted(cases, np.arange(len(self.cases.rows) + 1)).astype(np.int32)
        is_first = Stream(starts, parents, parents).novelties(parents, self.height(way.link.parent)) > 0
        return cases[is_first], parents[is_first]

    def tied(self, way: Way) -> tuple[np.ndarray, Queries]:
        """Return each pair's case, and its row at that case's moment."""

        def make() -> tuple[np.ndarray, Queries]:
            cases, parents = self.pairs(way)
            return cases, Queries.of(parents, self.queries().moments[cases], self.height(way.link.parent))

        return self.store.get(("tied", way.key), make)

    def by_case(self, batch: Batch) -> Batch:
        """Give each case the mean over its ties, or the highest over the wider ones."""
        if not isinstance(batch, Tied):
            return batch

        def compute() -> np.ndarray:
            out = np.empty((len(batch.meanings), len(self.cases.rows)), np.float32)
            pool_by_case(*self.by_tie(batch), batch.way.children == WIDER_TIES, out)
            return out

        return Batch(batch.meanings, compute)

    def by_tie(self, batch: Tied) -> tuple[np.ndarray, np.ndarray]:
        """Return the batch's values, and the sorted cases that its columns belong to."""
        return batch.compute(), self.tied(batch.way)[0]

    def ways(self) -> Iterator[Way]:
        """Yield every way whose `pairs` a history may read."""
        for link, through in self.shared():
            yield from (
                Way(link, through, count) for count in (1, _RECENT_TIES, WIDER_TIES)[: 2 + bool(through)]
            )

    def shared(self) -> Iterator[tuple[Link, Link | None]]:
        """Yield the arguments of `ties` for each way in which cases can have a row in common."""
        table = self.cases.table
        yield from ((link, None) for link in self.database.links_from(table))
        for through in self.database.links_to(table):
            yield from (
                (link, through) for link in self.database.links_from(through.child) if link is not through
            )

    def children(self, link: Link) -> Route:
        child = self.database.tables[link.child]
        stream = self._kept(
            link,
            lambda: Stream.of(link.rows, self.times(link.child), self.height(link.parent), child.by_time),
        )
        values = _in_order(self.values.of(child), partial(_rows, stream))
        return Route(
            down_name(self.database, link), link.child, stream, values, link, child.times is not None
        )

    def with_parents(self, route: Route) -> Iterator[tuple[str, Value]]:
        """Yield, for children, whether each is the first with its other parent, and that parent's columns."""
        for link in self.database.links_from(route.source):
            if link is not route.link:
                name = up_name(self.database, link)
                rows = self._kept(("parents", route.link, link), partial(self._parents_then, link, route))
                novel = partial(_novelties, route, rows, self.height(link.parent))
                yield "", Value(name, link.name, novel, True)
                for value in _in_order(self.values.of(self.database.tables[link.parent]), rows):
                    yield name, value

    def grandchildren(self, link: Link) -> Iterator[Route]:
        for inner in self.database.links_to(link.child):
            table = self.database.tables[inner.child]
            stream = self._kept(("grandchildren", inner, link), partial(self._through, inner, link))
            values = _in_order(self.values.of(table), partial(_rows, stream))
            name = f"{down_name(self.database, link)} > {down_name(self.database, inner)}"
            is_dated = table.times is not None or self.database.tables[link.child].times is not None
            yield Route(name, inner.child, stream, values, is_dated=is_dated)

    def labels(
        self, link: Link | None = None, through: Link | None = None, wider: bool = False
    ) -> Iterator[Route]:
        """Yield the labels, dated when they became known: by their own row, or by the rows of `ties`."""
        cases, labels = self.cases, self.cases.labels
        if cases.known_at is None:
            return

        def make() -> Stream:
            known, owners = labels.known, cases.rows[labels.known]
            if link is not None:
                known, owners = self.pairs(Way(link, through, WIDER_TIES if wider and through else 1))
                known, owners = known[labels.is_known[known]], owners[labels.is_known[known]]
            table = cases.table if link is None else link.parent
            times = known_times(cases)[known]
            stream = Stream.of(owners, times, self.height(table))
            return replace(stream, rows=known[stream.rows])

        stream = self._kept(("labels", link, through, wider), make)
        yield Route("labels", "", stream, _in_order(self._outputs(), partial(_rows, stream)))

    def _parents_then(self, link: Link, route: Route) -> np.ndarray:
        return self.parents(link, route.stream().rows, route.stream().times)

    def _through(self, inner: Link, link: Link) -> Stream:
        """A grandchild counts from the time when both it and its parent exist."""
        times = np.maximum(self.times(inner.child), np.append(self.times(link.child), NEVER)[inner.rows])
        return Stream.of(np.append(link.rows, NO_ROW)[inner.rows], times, self.height(link.parent))

    def _outputs(self) -> Iterator[Value]:
        if not (names := self.values.categories.get(LABEL, [])):
            yield Value("value", "", lambda: self.cases.labels.values.astype(np.float32))
        for name in names:
            yield Value(name, "", partial(self._has_label, name), True)

    def _has_label(self, name: str) -> np.ndarray:
        labels, names = self.cases.labels, [*map(str, self.cases.labels.names)]
        if name not in names:
            return np.zeros(len(labels.values), np.float32)
        code = names.index(name)
        return (labels.values == code if labels.values.ndim == 1 else labels.values[:, code]).astype(
            np.float32
        )

    def _kept(self, key: object, make: Callable[[], Kept]) -> Callable[[], Kept]:
        return partial(self.store.get, key, make)


def _in_order(values: Iterable[Value], rows: Callable[[], np.ndarray]) -> list[Value]:
    def read(value: Value) -> np.ndarray:
        return gathered(value.read(), rows())

    return [replace(value, read=partial(read, value)) for value in values]


def _rows(stream: Callable[[], Stream]) -> np.ndarray:
    return stream().rows


def _novelties(route: Route, parents: Callable[[], np.ndarray], height: int) -> np.ndarray:
    return route.stream().novelties(parents(), height)
