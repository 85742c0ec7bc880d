"""The links of a queued row that are most worth showing: those that lead to what is sought."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vicinal.explain.clues import span_of
from vicinal.explain.company import Company
from vicinal.explain.leanings import LEAST_MERIT, backers, leanings
from vicinal.explain.phrases import Names, one
from vicinal.graph import Graph
from vicinal.objectives.base import Objective
from vicinal.scoring.periods import cases_of


class Branch(NamedTuple):
    """A row that is linked to the queued one.

    Attributes:
        state: "found" if it is known to be what is sought, "known" if it has another label, "queued",
            "unknown", or "thing" for a row of another table.
        finds: the ids of the first known finds among the other rows that it is linked to, of `total`.
    """

    name: str
    state: str
    finds: list[str]
    total: int


class Surroundings(NamedTuple):
    branches: list[Branch]
    links: int


def surroundings_of(
    graph: Graph, objective: Objective, queue: np.ndarray, shown: int, most: int
) -> Iterator[Surroundings]:
    """Yield the `most` telling links of each of the first `shown` nodes. None is from after its moment."""
    output, names = objective.sought or 0, Names(graph)
    counts, pulls, support = leanings(graph, objective)
    states = np.where(support[:, output] > 0, "found", np.where(graph.labelling.is_known, "known", "unknown"))
    if graph.moments is not None:
        return _in_time(graph, names, queue[:shown], pulls[:, output], states, most)
    states[queue], states[graph.n_rows :], pattern = "queued", "thing", graph.adjacency.sign()
    merits = np.where(states == "found", np.inf, pattern @ pulls[:, output] / (pattern @ counts + 1))

    def around(node: int) -> Surroundings:
        span = span_of(graph.adjacency, node)
        near, branches = graph.adjacency.indices[span], []
        for other in near[np.lexsort((-graph.adjacency.data[span], -merits[near]))[:most]].tolist():
            is_telling = LEAST_MERIT <= merits[other] < np.inf
            finds = backers(graph, other, support[:, output])[: None if is_telling else 0]
            branches.append(
                Branch(names.in_full(other), states[other], [*map(names.id, finds[:most])], len(finds))
            )
        return Surroundings(branches, len(near))

    return map(around, queue[:shown])


def _in_time(
    graph: Graph, names: Names, nodes: np.ndarray, pulls: np.ndarray, states: np.ndarray, most: int
) -> Iterator[Surroundings]:
    assert graph.database
    company = Company(graph, np.sort(nodes))
    for node in nodes.tolist():
        branches = []
        for table in graph.database.tables:
            for name, cases, is_whole in company.of(node, table):
                merit = pulls[cases].sum() / (len(cases) + 1) * is_whole
                if table == cases_of(graph).table:
                    branch = Branch(name, states[cases[0]] if len(cases) else "unknown", [], 0)
                else:
                    finds = cases[(states[cases] == "found") & (merit >= LEAST_MERIT)]
                    branch = Branch(
                        f"{one(table)} {name}", "thing", [*map(names.id, finds[:most])], len(finds)
                    )
                branches.append((merit, branch))
        yield Surroundings(
            [each for _, each in sorted(branches, key=lambda pair: -pair[0])[:most]], len(branches)
        )
