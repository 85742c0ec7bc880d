"""Summaries of linked rows and of histories, in words."""

import re
from dataclasses import replace
from functools import cached_property

import numpy as np

from vicinal.explain.company import Company
from vicinal.explain.leanings import Leanings, leanings
from vicinal.explain.phrases import Names, contrast, one
from vicinal.features.relational.batches import up_name
from vicinal.graph import Graph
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


def piece_of(meaning: Derived) -> object:
    """Return what near copies have in common: the rows and the column that they summarise."""
    return meaning.route, meaning.column if _is_calendar(meaning) else meaning.source


def is_evidence(meaning: Derived) -> bool:
    """Every row that is predicted is later than those that it is compared with, so its date is no reason."""
    return not (_is_calendar(meaning) and meaning.column == "date")


def _is_calendar(meaning: Derived) -> bool:
    return meaning.route == "moment" and not meaning.source


class Summaries:
    """Words the derived attributes of the nodes `asked`, which are sorted."""

    def __init__(self, graph: Graph, objective: Objective, asked: np.ndarray) -> None:
        self._graph, self._objective, self.names = graph, objective, Names(graph)
        self._company = None if graph.moments is None else Company(graph, asked)

    def say(self, title: str, node: int, usual: object, aim: tuple[int, int]) -> str:
        """Say what value a node has, beside its own earlier one or else the `usual` one."""
        meaning, value = self._graph.derived[title], self._graph.attributes.get_column(title)[node]
        if _is_calendar(meaning):
            return f"its {meaning.column} suggests {self.names.outcome(*aim)}"
        if not meaning.source and (said := self._labelled_company(meaning, node, aim)):
            return said
        if meaning.statistic in ("count", "count before") and (said := self._change(meaning, node)):
            return said
        column, (own, other) = self._column(meaning), contrast(value, usual, meaning.statistic == "share of")
        if own == "blank":
            is_measured = column and meaning.source and meaning.statistic != "share of"
            return f"has no {column} in {_rows(meaning)}" if is_measured else f"has no {_rows(meaning, '')}"
        if meaning.route == "labels" and meaning.statistic == "latest" and len(self._graph.classes):
            return f"its latest label {'was' if value else 'was not'} {column}"
        if meaning.statistic == "count" and " > " not in meaning.route:
            said = _counted(value, meaning)
        elif (
            self._graph.cases
            and meaning.route == self._graph.cases.table
            and meaning.statistic == "days since"
        ):
            said = f"days since {column} is {own}"
        else:
            subject = _SUBJECTS.get(meaning.statistic, f"{meaning.statistic} {{column}} in {{rows}}")
            said = f"{subject.format(column=column, rows=_rows(meaning))} is {own}"
        if self._company and meaning.route.count(" > ") > 1:  # over the parents of its last few rows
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
        if meaning.statistic == "count of" and not meaning.window:
            return re.sub("^new ", "distinct ", meaning.column)
        return meaning.column.removeprefix(f"{meaning.statistic} ")  # a mean of means

    def _change(self, meaning: Derived, node: int) -> str | None:
        """Return such words as "14 payments in the last 7 days, up from 2"."""
        now, before = (replace(meaning, statistic=name) for name in ("count", "count before"))
        if not {now.name, before.name} <= self._graph.derived.keys():
            return None
        count, earlier = (self._graph.attributes.get_column(each.name)[node] for each in (now, before))
        if max(count, earlier) < 2 * min(count, earlier) or count == earlier:
            return None
        return f"{_counted(count, now)}, {'up' if count > earlier else 'down'} from {earlier:,.0f}"

    def _labelled_company(self, meaning: Derived, node: int, aim: tuple[int, int]) -> str | None:
        """Name the rows behind a summary of other rows' labels, if those speak for the prediction."""
        graph = self._graph
        if not (self._company and graph.database and graph.cases):
            return None
        tables = [
            link.parent
            for link in graph.database.links
            if f"> {meaning.route}".endswith(f"> {up_name(graph.database, link)} > labels")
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
        if shares[best] <= 0 or not len(backers[best]):
            return None
        return f"shares {one(tables[0])} {things[best].id} with {self.names.labelled(backers[best], aim)}"

    @cached_property
    def _leanings(self) -> Leanings:
        return leanings(self._graph, self._objective)


def _rows(meaning: Derived, its: str = "its ") -> str:
    """Return such words as "its devices' payments in the last 7 days"."""
    route = meaning.route if meaning.source else meaning.route.removesuffix("labels") + "earlier labels"
    *steps, last = route.replace(" by ", " as ").split(" > ")
    window = (meaning.window or "").removeprefix("1 ")
    if window.endswith(" rows"):
        last, window = f"last {window.removesuffix('rows')}{last}", ""
    if any(" as " in step for step in steps):
        rows = " > ".join([*steps, last])
    else:
        rows = "".join(f"{step}' " if step.endswith("s") else f"{step}'s " for step in steps[-1:]) + last
    when = "previous" if meaning.statistic == "count before" else "last"
    return f"{its}{rows} in the {when} {window}" if window else its + rows


def _counted(count: float, meaning: Derived) -> str:
    """Return such words as "14 payments in the last 7 days"."""
    table = meaning.route.partition(" by ")[0]
    rows = _rows(meaning, "")
    return f"{count:,.0f} {rows.replace(table, one(table), 1) if count == 1 else rows}"
