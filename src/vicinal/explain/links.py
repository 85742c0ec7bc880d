"""What a row is linked to, as evidence. It is taken away by cutting those links."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

import numpy as np
from scipy.sparse import csr_array

from vicinal.explain.clues import Clues, Question, only, ranked, rows_of, span_of, strongest
from vicinal.explain.columns import Columns
from vicinal.explain.leanings import backers, leanings
from vicinal.explain.phrases import Names, contrast
from vicinal.explain.words import Terms
from vicinal.features.matrix import Features
from vicinal.features.operators import mean_adjacency, with_values
from vicinal.graph import Graph
from vicinal.kernels.products import Matrix, product
from vicinal.models.linear.design import Design
from vicinal.objectives.base import Objective
from vicinal.text import counted

_MOST_CITED, _LEAST_SHARE = 3, 0.7  # of the strongest link's push, for another to be cited with it
_FAR_SMOOTHING = 5


class KnownLabels:
    """The labels of a row's neighbours, and of the rows with which it shares a neighbour."""

    def __init__(self, graph: Graph, objective: Objective, peers: np.ndarray, names: Names) -> None:
        self._graph, self._names, labels = graph, names, graph.labelling
        self._links = with_values(graph.adjacency, np.ones(graph.adjacency.nnz))
        counts, self._pulls, self._support = leanings(graph, objective)
        self._usual = None if len(labels.names) else float(np.median(labels.values[labels.known]))
        self._known = (self._links @ labels.is_known).astype(np.int64)
        self._behind = product(self._links, self._pulls) / (self._links @ counts + 1)[:, None]
        self._cubes = self._behind**3
        self._means = self._summaries(peers).mean(axis=0)
        self._sharers = cache(self._find_sharers)

    def inputs(self, nodes: np.ndarray) -> list[Sequence[Matrix]]:
        return [[self._summaries(nodes)]]

    def clues(self, question: Question, weights: np.ndarray) -> Iterator[Clues]:
        summaries = np.split(self._summaries(question.nodes) - self._means, 2, axis=1)
        near, far = (
            question.picked(product(*pair)) for pair in zip(summaries, np.split(weights, 2), strict=True)
        )
        support = question.weighed(self._graph.adjacency[question.nodes], self._support)
        direct = strongest(support)
        yield _through(direct, near, partial(self._say_near, question, direct))
        behind = question.weighed(self._links[question.nodes], self._behind)
        shared = strongest(only(behind, support.data <= 0), _LEAST_SHARE, _MOST_CITED)
        yield _through(shared, far, partial(self._say_shared, question, shared))

    def _summaries(self, nodes: np.ndarray) -> np.ndarray:
        """A sum of cubes is ruled by its largest term, so one shared device shows among many merchants."""
        links, means = self._links[nodes], mean_adjacency(self._graph)[nodes]
        near = [product(means, self._pulls), np.arcsinh(product(links, self._pulls))]
        return np.hstack([*near, product(means, self._behind), np.cbrt(product(links, self._cubes))])

    def _find_sharers(self, node: int, output: int, sign: int) -> str:
        nodes = backers(self._graph, node, self._support[:, output], sign)
        return self._names.labelled(nodes, (output, sign), self._known[node])

    def _say_near(self, question: Question, ties: csr_array, row: int) -> str:
        nodes, aim = ranked(ties, row), question.aim(row)
        if self._usual is None:
            return f"linked to {self._names.labelled(nodes, aim, self._known[question.nodes[row]])}"
        mean, usual = contrast(float(self._graph.labels[nodes].mean()), self._usual)
        said = f"linked to {self._names.labelled(nodes, aim)}: {mean}"
        return f"{said}{' on average' * (len(nodes) > 1)}, where {usual} is usual"

    def _say_shared(self, question: Question, ties: csr_array, row: int) -> str:
        first, *others = ranked(ties, row).tolist()
        thing = f"{self._names.kind(first)} {self._names.id(first)}"
        return f"shares {thing} with {self._sharers(first, *question.aim(row))}{_more(others)}"


class FarLabels:
    """In a database, the labels of rows that reach the same row in two steps, as authors reach a venue."""

    def __init__(self, graph: Graph, objective: Objective, peers: np.ndarray, names: Names) -> None:
        self._graph, self._names, self._links = graph, names, graph.adjacency.sign()
        is_onward = (self._links.indices >= graph.n_rows) & (rows_of(self._links) >= graph.n_rows)
        self._onward, (counts, pulls, self._support) = (
            only(self._links, is_onward),
            leanings(graph, objective),
        )
        sums = product(self._onward, product(self._links, np.column_stack([pulls, counts])))
        self._shares = sums[:, :-1] / (sums[:, -1:] + _FAR_SMOOTHING)
        self._beyond = np.cbrt(product(self._onward, self._shares**3))
        self._means = self.inputs(peers)[0][0].mean(axis=0)
        self._others = cache(self._find_others)

    def inputs(self, nodes: np.ndarray) -> list[Sequence[Matrix]]:
        return [[product(mean_adjacency(self._graph)[nodes], self._beyond)]]

    def clues(self, question: Question, weights: np.ndarray) -> Iterator[Clues]:
        guesses = question.picked(product(self.inputs(question.nodes)[0][0] - self._means, weights))
        ties = strongest(question.weighed(self._links[question.nodes], self._beyond), _LEAST_SHARE)
        yield _through(ties, guesses, partial(self._say, question, ties))

    def _find_others(self, node: int, output: int, sign: int) -> str:
        paths = self._onward[[node]] @ self._links
        nodes = ranked(only(paths, self._support[paths.indices, output] * sign > 0), 0)
        return f", like {self._names.labelled(nodes, (output, sign))}" if len(nodes) else ""

    def _say(self, question: Question, ties: csr_array, row: int) -> str:
        (first, *others), (output, sign), name = (
            ranked(ties, row).tolist(),
            question.aim(row),
            self._names.in_full,
        )
        ends = self._onward.indices[span_of(self._onward, first)]
        end = int(ends[(self._shares[ends, output] * sign).argmax()])
        return f"reaches {name(end)} through {name(first)}{self._others(end, output, sign)}{_more(others)}"


class Degree:
    """How many links a row has. Many are taken away by cutting some at random."""

    def __init__(self, graph: Graph, peers: np.ndarray) -> None:
        self._graph, self._degrees = graph, graph.degrees
        self._usual = int(np.median(self._degrees[peers]))

    def inputs(self, nodes: np.ndarray) -> list[Sequence[Matrix]]:
        excess = np.log((self._degrees[nodes] + 1) / (self._usual + 1), dtype=np.float32)
        return [[np.column_stack([np.maximum(excess, 0), np.minimum(excess, 0)])]]

    def clues(self, question: Question, weights: np.ndarray) -> Iterator[Clues]:
        degrees, links = self._degrees[question.nodes], self._graph.adjacency[question.nodes]
        lots = 1 + np.random.default_rng(0).random(self._graph.n_nodes)
        spare = strongest(with_values(links, lots[links.indices]), most=degrees - self._usual)
        yield _through(
            spare,
            question.picked(product(self.inputs(question.nodes)[0][0], weights))
            * (degrees > 2 * self._usual),
            lambda row: f"has {counted(int(degrees[row]), 'link')}, where {self._usual:,} is usual",
        )


class NeighboursColumns:
    """The columns and words of a row's neighbours."""

    def __init__(
        self, graph: Graph, features: Features, columns: Columns | None, terms: Terms | None, names: Names
    ) -> None:
        self._graph, self._columns, self._terms, self._names = graph, columns, terms, names
        self._dense, self._sparse = features.dense if columns else features.dense[:, :0], features.sparse
        self._centre = self._dense.mean(axis=0)

    def inputs(self, nodes: np.ndarray) -> list[Sequence[Matrix]]:
        means = mean_adjacency(self._graph)[nodes]
        return [[product(means, self._dense)], [means, self._sparse]]

    def clues(self, question: Question, weights: np.ndarray) -> Iterator[Clues]:
        looks = Design([self._dense], [self._sparse]).times(weights)
        kinds = [table.nodes for table in self._graph.node_tables if len(table.nodes)]
        for kind in kinds or [np.arange(len(looks))]:
            looks[kind] -= looks[kind].mean(axis=0)
        pushes = question.weighed(mean_adjacency(self._graph)[question.nodes], looks)
        ties = strongest(pushes, _LEAST_SHARE, _MOST_CITED)
        yield _through(ties, pushes.sum(axis=1), partial(self._say, question, ties, weights))

    def _say(self, question: Question, ties: csr_array, weights: np.ndarray, row: int) -> str:
        """Give as an example the most telling feature of the most telling neighbour."""
        nodes, (output, sign), names = ranked(ties, row), question.aim(row), self._names
        width, span = len(self._centre), span_of(self._sparse, nodes[0])
        held = np.concatenate([np.arange(width), width + self._sparse.indices[span]])
        values = np.concatenate([self._dense[nodes[0]] - self._centre, self._sparse.data[span]])
        said = f"linked to {names.rows(nodes)} whose columns suggest {names.outcome(output, sign)}"
        if not len(held):
            return said
        best = held[(values * weights[held, output] * sign).argmax()]
        source, feature = (self._columns, best) if best < width else (self._terms, best - width)
        assert source is not None
        return f"{said}: in {names.id(nodes[0])}, {source.phrase(nodes[0], [feature])}"


def _more(others: list[int]) -> str:
    return f", and has {counted(len(others), 'more such link')}" if others else ""


def _through(ties: csr_array, guesses: np.ndarray, say: Callable[[int], str]) -> Clues:
    return Clues(guesses * (np.diff(ties.indptr) > 0), say, "ties", ties)
