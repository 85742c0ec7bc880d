"""Summaries of linked rows and of histories, in words."""

import re
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from vicinal.explain.company import Company
from vicinal.explain.leanings import LEAST_MERIT, Leanings, leanings
from vicinal.explain.phrases import Names, contrast, one
from vicinal.features.relational.batches import down_name, up_name
from vicinal.graph import Graph
from vicinal.graph.database import Database
from vicinal.graph.derived import Derived
from vicinal.objectives.base import Objective

_SUBJECTS = {
    "": "{column} of {rows}",
    "count": "count of {rows}",
    "count before": "count of {rows}",
    "count of": "count of {column} in {rows}",
    "share of": "share of {column} in {rows}",
    "distinct": "count of distinct {column} in {rows}",
    "days since the latest": "days since the latest of {rows}",
    "days since the first": "days since the first of {rows}",
    "days spanned": "days spanned by {rows}",
}


def piece_of(graph: Graph, title: str) -> str:
    """Return what a column's near copies have in common: the rows and the column that they summarise."""
    if (meaning := graph.derived.get(title)) is None:
        return title
    if not meaning.source:
        return f"{meaning.route}: {meaning.column}" if _is_calendar(meaning) else meaning.route
    is_count = not meaning.column or meaning.route.split(" > ")[-1].partition(" by ")[0] == meaning.source
    return meaning.route if is_count else f"{meaning.route}: {meaning.source.split('.', 1)[-1]}"


def clarity(graph: Graph, title: str) -> float:
    """Return how well a column speaks for its near copies, or zero if it is no evidence at all.

    Every row that is predicted is later than those that it is compared with, so its date is no reason.
    """
    if (meaning := graph.derived.get(title)) is None:
        return 1
    if _is_calendar(meaning):
        return meaning.column != "date"
    if meaning.statistic == "count":
        return 4 if replace(meaning, statistic="count before").name in graph.derived else 1
    return 0.5 if meaning.statistic in ("days spanned", "days since the first", "count before") else 1


def _is_calendar(meaning: Derived) -> bool:
    return meaning.route == "moment" and not meaning.source


class Summaries:
    """Words the derived attributes of the nodes `asked`, which are sorted."""

    def __init__(self, graph: Graph, objective: Objective, asked: np.ndarray) -> None:
        self._graph, self._objective, self.names = graph, objective, Names(graph)
        database = graph.database or Database({}, ())
        self._parents = {up_name(database, link): link.parent for link in database.links}
        self._to_parents = {
            (down_name(database, link), up_name(database, other))
            for link in database.links
            for other in database.links_from(link.child)
        }
        self._company = None if graph.moments is None else Company(graph, asked)

    def say(self, title: str, node: int, usual: object, aim: tuple[int, int]) -> str:
        """Say what value a node has, beside its own earlier one or else the `usual` one."""
        meaning, value = self._graph.derived[title], self._graph.attributes.get_column(title)[node]
        if _is_calendar(meaning):
            return f"its {meaning.column} suggests {self.names.outcome(*aim)}"
        if not meaning.source and (said := self._labelled_company(meaning, node, aim)):
            return said
        if meaning.statistic in ("count", "count before") and (said := self._change(meaning, node, usual)):
            return said
        column, (own, other) = self._column(meaning), contrast(value, usual, meaning.statistic == "share of")
        if own == "blank":
            is_measured = column and meaning.source and meaning.statistic != "share of"
            return (
                f"has no {column} in {self._rows(meaning)}"
                if is_measured
                else f"has no {self._rows(meaning, '')}"
            )
        if meaning.route == "labels" and meaning.statistic == "latest" and len(self._graph.classes):
            return f"its latest label {'was' if value else 'was not'} {column}"
        if meaning.statistic == "count" and " > " not in meaning.route:
            said = self._counted(value, meaning)
        elif (
            self._graph.cases
            and meaning.route == self._graph.cases.table
            and meaning.statistic == "days since"
        ):
            said = f"days since {column} is {own}"
        else:
            usual_form = f"{meaning.statistic} {{column}} {'of' if column == 'count' else 'in'} {{rows}}"
            subject = _SUBJECTS.get(meaning.statistic, usual_form)
            said = f"{subject.format(column=column, rows=self._rows(meaning))} is {own}"
        if (
            self._company and meaning.route.count(" > ") > 1 and not meaning.statistic.startswith("highest")
        ):  # over the parents of its last few rows
            said += " on average"
        if own == other:
            return said
        return f"{said}, where most rows have none" if other == "blank" else f"{said}, where {other} is usual"

    def _column(self, meaning: Derived) -> str | None:
        if meaning.column is None:
            return None
        if not meaning.source:  # past labels
            names = [*map(str, self._graph.classes)]
            outcome = self.names.outcome(names.index(meaning.column), 1) if meaning.column in names else None
            return outcome.removeprefix("label ") if outcome else self.names.label
        if meaning.statistic.endswith("count of") and not meaning.window:
            return re.sub("^new ", "distinct ", meaning.column)
        return meaning.column.removeprefix(f"{meaning.statistic} ")  # a mean of means

    def _change(self, meaning: Derived, node: int, usual: Any) -> str | None:
        """Return such words as "14 payments in the last 7 days, up from 2", if that is what is unusual."""
        now, before = (replace(meaning, statistic=name) for name in ("count", "count before"))
        if not {now.name, before.name} <= self._graph.derived.keys():
            return None
        count, earlier = (self._graph.attributes.get_column(each.name)[node] for each in (now, before))
        value, other = (count, earlier) if meaning == now else (earlier, count)
        if max(count, earlier) < 2 * min(count, earlier) or (value - other) * (value - usual) <= 0:
            return None
        return f"{self._counted(count, now)}, {'up' if count > earlier else 'down'} from {earlier:,.0f}"

    def _labelled_company(self, meaning: Derived, node: int, aim: tuple[int, int]) -> str | None:
        """Name the rows behind a summary of other rows' labels, if those speak for the prediction."""
        graph = self._graph
        if not (self._company and graph.cases):
            return None
        tables = [
            table
            for name, table in self._parents.items()
            if f"> {meaning.route}".endswith(f"> {name} > labels")
        ]
        things = [thing for table in tables[:1] for thing in self._company.of(node, table) if thing.is_whole]
        (output, sign), (_, pulls, support) = aim, self._leanings
        backers = [thing.cases[support[thing.cases, output] * sign > 0] for thing in things]
        if not any(map(len, backers)):
            return None
        if tables[0] == graph.cases.table:
            return f"linked to {self.names.labelled(np.concatenate(backers), aim)}"
        shares = [pulls[thing.cases, output].sum() * sign / (len(thing.cases) + 1) for thing in things]
        best = int(np.argmax(shares))
        if shares[best] < LEAST_MERIT or not len(backers[best]):
            return None
        others = self.names.labelled(
            backers[best], aim, self._graph.labelling.is_known[things[best].cases].sum()
        )
        return f"shares {one(tables[0])} {things[best].id} with {others}"

    @cached_property
    def _leanings(self) -> Leanings:
        return leanings(self._graph, self._objective)

    def _rows(self, meaning: Derived, its: str = "its ") -> str:
        """Return such words as "its devices' payments in the last 7 days"."""
        route = meaning.route if meaning.source else meaning.route.removesuffix("labels") + "earlier labels"
        *steps, last = route.replace(" by ", " as ").split(" > ")
        window = (meaning.window or "").removeprefix("1 ")
        if window.endswith(" rows"):
            count, window = f"last {window.removesuffix('rows')}", ""
            if tuple(meaning.route.split(" > ")) in self._to_parents:
                steps[0] = count + steps[0]
            else:
                last = count + last
        if any(" as " in step for step in steps):
            rows = " > ".join([*steps, last])
        else:
            rows = "".join(f"{step}' " if step.endswith("s") else f"{step}'s " for step in steps[-1:]) + last
        when = "previous" if meaning.statistic == "count before" else "last"
        return f"{its}{rows} in the {when} {window}" if window else its + rows

    def _counted(self, count: float, meaning: Derived) -> str:
        """Return such words as "14 payments in the last 7 days"."""
        table = meaning.route.partition(" by ")[0]
        rows = self._rows(meaning, "")
        return f"{count:,.0f} {rows.replace(table, one(table), 1) if count == 1 else rows}"
