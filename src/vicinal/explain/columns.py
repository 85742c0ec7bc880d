"""A row's own columns as evidence. One is taken away by giving it the usual value."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, partial

import numpy as np
from scipy.sparse import csr_array

from vicinal.explain.clues import Clues, Question
from vicinal.explain.phrases import Names, contrast, share_in_words, value_in_words
from vicinal.features.coders.ready_made import ReadyMade
from vicinal.features.coders.scaling import Scaling
from vicinal.features.encoder import Encoder
from vicinal.graph import Graph
from vicinal.kernels.products import Matrix

_OFFERED = 4
_KNOTS = (-1, 0, 1, 2)  # where a feature's effect may bend; features are on a scale of about one
_WIDEST_BENT = 400
_OPAQUE = ("vector", "list of numbers", "text")  # kinds whose features have no value to quote


class Columns:
    """The dense features, by column. Summaries of one route and column are one piece of evidence.

    Attributes:
        titles: each feature's column.
    """

    def __init__(self, graph: Graph, encoder: Encoder, peers: np.ndarray, names: Names) -> None:
        """`peers` are the nodes that show what is usual."""
        features = encoder.transform(graph)
        self._graph, self._peers, self._names = graph, peers, names
        self._dense, self._width = features.dense, features.width
        self._kinds = {column.name: column.kind for column in encoder.columns}
        self._places: dict[str, int] = {}  # in a ready-made matrix
        self.titles: list[str] = []
        for coder in (coder for coder in encoder.coders if not coder.sparse):
            if isinstance(coder, ReadyMade) and isinstance(coder.method, Scaling):
                self._places = {f"feature {place}": place for place in range(coder.size)}
                self.titles += [f"feature {place}" for place in coder.method.origins]
            else:
                self.titles += coder.sources
        self._tally = cache(self._count_values)
        self._knots = _KNOTS if len(self.titles) <= _WIDEST_BENT else ()
        self._columns = _numbered(self.titles)
        self._pieces = _numbered([*map(self._piece, self.titles)])
        self._members = csr_array((np.ones(len(self.titles)), (np.arange(len(self.titles)), self._pieces)))
        sample = self._dense[peers]
        self._models, self._usual = self._typical(sample, np.ones(sample.shape, bool))
        # A row may stand out by having the usual value, so that is compared with the next most usual.
        differs = (sample != self._usual) @ self._members > 0
        self._unusual = self._typical(sample, differs[:, self._pieces])[1]
        self._rarities = differs.mean(axis=0)

    def inputs(self, nodes: np.ndarray) -> list[Sequence[Matrix]]:
        return [[np.hstack([*self._bases(self._dense[nodes])])]]

    def clues(self, question: Question, weights: np.ndarray) -> Iterator[Clues]:
        own = self._dense[question.nodes]
        instead, discounts = self.replacements(own)
        slopes = np.split(weights.T, 1 + len(self._knots), axis=1)
        terms = zip(self._bases(own), self._bases(instead), slopes, strict=True)
        pushes = question.signs[:, None] * sum((had - has) * by[question.outputs] for had, has, by in terms)
        guesses, rows = pushes @ self._members * discounts, np.arange(len(question))
        for pieces in np.argsort(-guesses, axis=1, kind="stable").T[:_OFFERED]:
            cited = (self._pieces == pieces[:, None]) & (own != instead)
            change = csr_array((instead - own) * cited)
            change.resize(len(question), self._width)
            say = partial(self._say, question, np.where(cited, pushes, -np.inf).argmax(axis=1))
            yield Clues(guesses[rows, pieces], say, change, discount=discounts[rows, pieces])

    def replacements(self, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return what stands in for these rows' features, and how much of each piece's effect counts."""
        is_usual = (own != self._usual) @ self._members == 0
        instead = np.where(is_usual[:, self._pieces], self._unusual, self._usual)
        return instead, np.where(is_usual, self._rarities, 1)

    def phrase(self, node: int, features: Sequence[int]) -> str:
        """Say what value a node has in the column of these features."""
        title = self.titles[features[0]]
        if self._kinds.get(title) in _OPAQUE:
            return f"{title} as a whole"
        return f"{title} is {value_in_words(self._value(title, node))}"

    def _bases(self, values: np.ndarray) -> Iterator[np.ndarray]:
        yield values
        for knot in self._knots:
            yield np.maximum(values - knot, 0) if knot >= 0 else np.minimum(values - knot, 0)

    def _typical(self, sample: np.ndarray, counted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return for each feature the peer whose value in that column is the median or the commonest, of
        those `counted`; and that peer's feature.
        """
        chosen = np.zeros(len(self.titles), np.int64)
        order = np.argsort(self._columns, kind="stable")
        for features in np.split(order, np.flatnonzero(np.diff(self._columns[order])) + 1):
            if len(rows := np.flatnonzero(counted[:, features[0]])):
                values = sample[:, features][rows]
                middle = 0.99 * np.median(values, axis=0) + 0.01 * values.mean(axis=0)
                chosen[features] = rows[np.square(values - middle).sum(axis=1).argmin()]
        return self._peers[chosen], sample[chosen, np.arange(len(chosen))]

    def _piece(self, title: str) -> object:
        derived = self._graph.derived.get(title)
        return (derived.route, derived.column) if derived else title

    def _value(self, title: str, node: int) -> object:
        if title in self._places:
            assert self._graph.matrix is not None
            return float(self._graph.matrix[node, self._places[title]])
        return self._graph.attributes.get_column(title)[int(node)]

    def _count_values(self, title: str) -> Counter[str]:
        return Counter(value_in_words(self._value(title, node)) for node in self._peers)

    def _say(self, question: Question, leads: np.ndarray, row: int) -> str:
        title, node = self.titles[leads[row]], question.nodes[row]
        said, kind = self.phrase(node, [leads[row]]), self._kinds.get(title)
        if kind in _OPAQUE:
            return f"{said} suggests {self._names.outcome(*question.aim(row))}"
        value, usual = self._value(title, node), self._value(title, self._models[leads[row]])
        if kind in ("category", "flag") or value in (usual, None):
            share = self._tally(title)[value_in_words(value)] / len(self._peers)
            return f"{said}, as in {share_in_words(share)} of rows"
        return "{} is {}, where {} is usual".format(title, *contrast(value, usual))


def _numbered(keys: Sequence[object]) -> np.ndarray:
    codes: dict[object, int] = {}
    return np.array([codes.setdefault(key, len(codes)) for key in keys], np.int64)
