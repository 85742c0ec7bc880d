"""Each case's attributes at its moment, from the rows dated up to then."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np
import polars as pl

from vicinal.features.relational.batches import Batch, down_name, in_turn, up_name
from vicinal.features.relational.routes import WIDER_TIES, Route, Routes, Tied, Way
from vicinal.features.relational.streams import (
    ALL_TIME,
    FEW_ROWS,
    LAST_ROWS,
    MORE_ROWS,
    WINDOWS,
    Past,
    window_lengths,
)
from vicinal.features.relational.values import Value, days_before, gathered
from vicinal.graph.database import DAY, Link
from vicinal.graph.derived import Derived
from vicinal.kernels.histories import GREATEST, LATEST, LEAST, MEAN, SUM
from vicinal.text import counted

Asked = Sequence[tuple[int, int]]  # statistics, each with its window

_SHORT, _ONE, _TWO, _LONG, _LONGEST = range(len(WINDOWS))
_OF_NUMBERS = (
    *((MEAN, window) for window in (_LONG, _LONGEST, _ONE, ALL_TIME, FEW_ROWS, MORE_ROWS)),
    *((SUM, window) for window in (_ONE, _LONG)),
    *((statistic, ALL_TIME) for statistic in (LATEST, GREATEST, LEAST)),
)
_OF_FLAGS = ((MEAN, ALL_TIME), (MEAN, MORE_ROWS), (SUM, _ONE), (SUM, _LONG), (SUM, ALL_TIME))
_OF_LABELS = (*_OF_NUMBERS[:6], (SUM, ALL_TIME), (LATEST, ALL_TIME))
_OF_FAR_FLAGS = ((SUM, _ONE), (SUM, _LONG), (SUM, ALL_TIME))
_IN_BRIEF = ((MEAN, _LONG), (MEAN, MORE_ROWS), (MEAN, _ONE))
_YEAR = 365.2425
_IN_ALL = ((MEAN, ALL_TIME), (SUM, ALL_TIME))
_UNDATED = ((MEAN, ALL_TIME), (GREATEST, ALL_TIME), (LEAST, ALL_TIME), (SUM, ALL_TIME))
_NAMES = {MEAN: "mean", SUM: "total", LATEST: "latest", GREATEST: "max", LEAST: "min"}
_FLAG_NAMES = _NAMES | {MEAN: "share of", SUM: "count of"}


@dataclass(frozen=True, eq=False)
class Histories:
    routes: Routes

    def batches(self) -> Iterator[Batch]:
        return map(self.routes.by_case, self.unpooled())

    def unpooled(self) -> Iterator[Batch]:
        """Yield the case's own history first; then that of its grandchildren, and of the rows it shares."""
        routes = self.routes
        downs = routes.database.links_to(routes.cases.table)
        children = [routes.children(link) for link in downs]
        far = [route for link in downs for route in routes.grandchildren(link)]
        # Several tables may lead to one parent, and mostly to the same rows of it. The widest goes first.
        ways = [(link, through) for link, through in routes.shared() if through]
        ways.sort(key=lambda way: routes.database.tables[way[0].child].columns.width)
        widest = {link.parent: link.child for link, _ in ways}
        yield self._calendar()
        yield from self._ages(routes.cases.table, "", routes.own_rows)
        for route in (*routes.labels(), *children, *far):
            yield self._activity(route, partial(routes.past, route))
        yield from in_turn(
            [
                *(self._summaries(route, _OF_LABELS, _OF_LABELS) for route in routes.labels()),
                *(self._summaries(route, _OF_NUMBERS, _OF_FLAGS) for route in children),
                *(self._shared(link, None) for link, through in routes.shared() if through is None),
            ]
        )
        yield from in_turn(
            [
                *(self._summaries(route, _IN_BRIEF, _OF_FAR_FLAGS) for route in far),
                *(
                    chain(self._highest(*way), self._shared(*way))
                    for way in ways
                    if widest[way[0].parent] == way[0].child
                ),
                *map(self._of_parents, children),
            ]
        )
        yield from in_turn(self._shared(*way) for way in ways if widest[way[0].parent] != way[0].child)

    def _calendar(self) -> Batch:
        moments = self.routes.queries().moments
        parts = {"date": np.inf, "day of the year": _YEAR, "day of the week": 7, "time of day": 1}
        return Batch(
            [Derived("moment", "", name) for name in parts],
            lambda: np.array([np.fmod(moments / DAY + _YEAR * 400, p) for p in parts.values()], np.float32),
        )

    def _ages(self, table: str, route: str, rows: Callable[[], np.ndarray]) -> Iterator[Batch]:
        """Yield the days from each date of a case's own row, or its parent's, to its moment."""
        relation, moments = self.routes.database.tables[table], self.routes.queries().moments
        dates = [column for column in relation.columns if column.dtype in (pl.Date, pl.Datetime)]
        if relation.times is not None:
            dates.append(pl.Series(relation.time_name or "time", relation.times).cast(pl.Datetime("us")))
        for column in dates:
            meaning = Derived(route or table, "days since", column.name, source=f"{table}.{column.name}")

            def compute(column: pl.Series = column) -> np.ndarray:
                ages = days_before(moments, column.extend_constant(None, 1)[rows()])
                return np.array([ages, _YEAR - ages % _YEAR])

            yield Batch([meaning, replace(meaning, statistic="days to the anniversary of")], compute)

    def _activity(self, route: Route, past: Callable[[], Past], brief: bool = False) -> Batch:
        """Return the counts of a route's rows, and how long ago the last and the first were."""
        parts: list[tuple[str, int, Callable[[Past], np.ndarray]]] = [
            ("count", window, partial(Past.count, window=window))
            for window in ((ALL_TIME, _ONE) if brief else (ALL_TIME, _SHORT, _ONE, _LONG, _LONGEST))
        ]
        parts.append(("days since the latest", ALL_TIME, lambda past: past.age(past.ends - 1)))
        if not brief:
            parts += [
                ("count before", _ONE, lambda past: past.count(_TWO) - past.count(_ONE)),
                ("days since the first", ALL_TIME, lambda past: past.age(past.lows[ALL_TIME])),
                ("days spanned", FEW_ROWS, lambda past: past.age(past.lows[FEW_ROWS])),
            ]
        parts = parts if route.is_dated else parts[:1]
        return Batch(
            [Derived(route.name, name, None, self._words(at), source=route.source) for name, at, _ in parts],
            lambda: np.array([measure(past()) for _, _, measure in parts]),
        )

    def _summaries(
        self, route: Route, of_numbers: Asked, of_flags: Asked, past: Callable[[], Past] | None = None
    ) -> Iterator[Batch]:
        for value in route.values:
            asked = of_flags if value.is_flag else of_numbers
            asked = asked if route.is_dated else _UNDATED[: 1 if value.is_flag or past else None]
            yield self._summary(route.name, value, asked, past or partial(self.routes.past, route))

    def _summary(self, route: str, value: Value, asked: Asked, past: Callable[[], Past]) -> Batch:
        names, plain = _FLAG_NAMES if value.is_flag else _NAMES, Derived(route, "", value.name)
        plain = replace(plain, since=value.since, source=value.source)
        meanings = [replace(plain, statistic=names[kind], window=self._words(at)) for kind, at in asked]
        has_trend = asked is _OF_NUMBERS

        def compute() -> np.ndarray:
            found = past().summaries(value.read(), [*asked, *asked[:has_trend]])
            if has_trend:  # the recent mean less the longer one
                found[-1] -= found[1]
            return found

        return Batch([*meanings, *[replace(meanings[0], statistic="rise in mean")] * has_trend], compute)

    def _of_parents(self, route: Route) -> Iterator[Batch]:
        past = partial(self.routes.past, route)
        for parent, value in self.routes.with_parents(route):
            if parent:
                asked = _IN_BRIEF[1:2] if route.is_dated else _UNDATED[:1]
                yield self._summary(f"{route.name} > {parent}", value, asked, past)
            else:
                new = replace(value, name=f"new {value.name}")
                yield self._summary(route.name, new, _OF_FAR_FLAGS[0 if route.is_dated else -1 :], past)

    def _shared(self, link: Link, through: Link | None) -> Iterator[Batch]:
        """Yield the record of a case's parent, or the mean record of its last children's parents."""
        routes, database, way = self.routes, self.routes.database, Way(link, through)
        name = up_name(database, link)
        name = f"{down_name(database, through)} > {name}" if through else name

        def by_tie(batch: Batch) -> Batch:
            return Tied(batch.meanings, batch.compute, way)

        def record(route: Route) -> Iterator[Batch]:
            route = replace(route, name=f"{name} > {route.name}")
            past = partial(
                routes.store.get,
                ("record", route.name, route.source),
                lambda: route.stream().seen_by(routes.tied(way)[1], routes.unit),
            )
            of_flags = _IN_BRIEF[:1] if route.source else ((MEAN, ALL_TIME), *_IN_BRIEF)
            yield by_tie(self._activity(route, past, brief=True))
            if route.link:
                for parent, value in routes.with_parents(route):
                    if not parent:
                        new = replace(value, name=f"new {value.name}")
                        yield by_tie(self._summary(route.name, new, ((SUM, ALL_TIME),), past))
            yield from map(by_tie, self._summaries(route, _IN_BRIEF, of_flags, past))

        labels = routes.labels() if link.parent == routes.cases.table else routes.labels(link, through)
        records = in_turn(map(record, map(routes.children, database.links_to(link.parent))))
        yield from chain(*map(record, labels))
        if through is None:
            rows = partial(routes.parents, link, routes.own_rows(), routes.queries().moments)
            yield from self._ages(link.parent, name, rows)
            for value in routes.values.of(database.tables[link.parent]):
                meaning = Derived(name, "", value.name, since=value.since, source=value.source)
                yield Batch([meaning], lambda value=value: gathered(value.read(), rows())[None])  # type: ignore[misc]
        yield from records

    def _highest(self, link: Link, through: Link) -> Iterator[Batch]:
        """Yield the extremes among a case's children's parents: one bad device may hide among good ones."""
        routes, database, way = self.routes, self.routes.database, Way(link, through, WIDER_TIES)
        name = f"{down_name(database, through)} > {up_name(database, link)}"

        def highest(route: Route, value: Value, asked: Asked) -> Batch:
            def past() -> Past:
                return route.stream().seen_by(routes.tied(way)[1], routes.unit)

            batch = self._summary(f"{name} > {route.name}", value, asked, past)
            meanings = [replace(each, statistic=f"highest {each.statistic}") for each in batch.meanings]
            return Tied(meanings, batch.compute, way)

        is_own = link.parent == routes.cases.table
        for route in routes.labels() if is_own else routes.labels(link, through, wider=True):
            yield from (highest(route, value, _IN_ALL[: 1 + value.is_flag]) for value in route.values)
        for parent, value in routes.with_parents(sharers := routes.children(link)):
            if not parent and value.source == through.name:
                yield highest(sharers, replace(value, name=f"new {value.name}"), _IN_ALL[1:])

    def _words(self, window: int) -> str | None:
        if window >= ALL_TIME:
            return None if window == ALL_TIME else f"{LAST_ROWS[window == MORE_ROWS]} rows"
        length = window_lengths(self.routes.unit)[window]
        size, unit = next((pair for pair in _UNITS if length >= 2 * pair[0] or length == pair[0]), _UNITS[-1])
        return counted(max(1, round(length / size)), unit)


_UNITS = ((DAY, "day"), (DAY // 24, "hour"), (DAY // 1440, "minute"), (DAY // 86400, "second"))
