"""A row's own columns as evidence. One is taken away by giving it the usual value."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

from vicinal.explain.clues import Clues, Question
from vicinal.explain.phrases import contrast, share_in_words, value_in_words
from vicinal.explain.summaries import Summaries, clarity, piece_of
from vicinal.features.coders.ready_made import ReadyMade
from vicinal.features.coders.scaling import Scaling
from vicinal.features.encoder import Encoder
from vicinal.features.rows import row_chunks
from vicinal.graph import Graph
from vicinal.kernels.products import Matrix

_OFFERED = 4
_KNOTS = (-1, 0, 1, 2)  # where a feature's effect may bend; features are on a scale of about one
_WIDEST_BENT = 400
_MOST_UNLIKE = 0.6  # of the rows; a number that more differ from is merely in the middle
_OPAQUE = ("vector", "list of numbers", "text")  # kinds whose features have no value to quote


class Columns:
    """The dense features, by column. Summaries of one route and column are one piece of evidence.

    Attributes:
        titles, pieces: each feature's column, and the number of its piece of evidence.
    """

    def __init__(
        self, graph: Graph, encoder: Encoder, peers: np.ndarray, summaries: Summaries, places: np.ndarray
    ) -> None:
        """See `Cohort` for `peers` and `places`."""
        self._graph, self._peers, self._summaries, self._wholes = graph, peers, summaries, places
        self._dense = encoder.transform(graph).dense
        self._kinds = {column.name: column.kind for column in encoder.columns}
        self._places: dict[str, int] = {}  # in a ready-made matrix
        self.titles: list[str] = []
        for coder in (coder for coder in encoder.coders if not coder.sparse):
            if isinstance(coder, ReadyMade) and isinstance(coder.method, Scaling):
                self._places = {f"feature {place}": place for place in range(coder.size)}
                self.titles += [f"feature {place}" for place in coder.method.origins]
            else:
                self.titles += coder.sources
        self._tally, self._gaps = cache(self._count_values), cache(self._find_gaps)
        self._knots = _KNOTS if len(self.titles) <= _WIDEST_BENT else ()
        self._columns = _numbered(self.titles)
        self.pieces = _numbered([piece_of(graph, title) for title in self.titles])
        self._members = csr_array((np.ones(len(self.titles)), (np.arange(len(self.titles)), self.pieces)))
        sample = self._dense[peers]
        self._typical = self._medians(sample, np.ones(sample.shape, bool))
        self._usual = self._given(self._typical)
        # A row may stand out by having the usual value, so that is compared with the next most usual.
        differs = (sample != self._usual) @ self._members > 0
        self._untypical, self._rarities = (
            self._medians(sample, differs[:, self.pieces]),
            differs.mean(axis=0),
        )
        is_category = (
            np.array([self._kinds.get(title) == "category" for title in self.titles]) @ self._members > 0
        )
        self._rarities[~is_category & (self._rarities > _MOST_UNLIKE)] = 0
        self._clarities = np.array([clarity(graph, title) for title in self.titles], np.float32)

    def inputs(self, nodes: np.ndarray) -> list[Sequence[Matrix]]:
        return [[np.hstack([*self._bases(self._dense[nodes])])]]

    def clues(self, question: Question, weights: np.ndarray) -> Iterator[Clues]:
        chunks = [
            self._offers(question.of(rows), weights) for rows in row_chunks(len(question), len(self.titles))
        ]
        for parts in zip(*chunks, strict=True):
            donors, *arrays = zip(*parts, strict=True)
            guesses, leads, discounts = map(np.concatenate, arrays)
            yield Clues(
                guesses, partial(self._say, question, leads), "donors", vstack(donors, "csr"), discounts
            )

    def donors(self, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the peers that stand in for these rows' features, and each piece's discount."""
        is_usual = (own != self._usual) @ self._members == 0
        return np.where(is_usual[:, self.pieces], self._untypical, self._typical), np.where(
            is_usual, self._rarities, 1
        )

    def _offers(self, question: Question, weights: np.ndarray) -> Iterator[tuple[Any, ...]]:
        """Yield each row's best piece, then its next: the donors, guess, lead feature and discount."""
        own = self._dense[question.nodes]
        donors, discounts = self.donors(own)
        slopes = np.split(weights.T, 1 + len(self._knots), axis=1)
        terms = zip(self._bases(own), self._bases(self._given(donors)), slopes, strict=True)
        pushes = question.signs[:, None] * sum((had - has) * by[question.outputs] for had, has, by in terms)
        guesses, rows = pushes * (self._clarities > 0) @ self._members * discounts, np.arange(len(question))
        for pieces in np.argsort(-guesses, axis=1, kind="stable").T[:_OFFERED]:
            cited = self.pieces == pieces[:, None]
            leads = np.where(cited, pushes * self._clarities, -np.inf).argmax(axis=1)
            yield csr_array((donors + 1) * cited), guesses[rows, pieces], leads, discounts[rows, pieces]

    def _given(self, donors: np.ndarray) -> np.ndarray:
        return self._dense[donors, np.arange(len(self.titles))]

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

    def _medians(self, sample: np.ndarray, counted: np.ndarray) -> np.ndarray:
        """Return for each feature the `counted` peer with its column's median or commonest value."""
        chosen = np.zeros(len(self.titles), np.int64)
        order = np.argsort(self._columns, kind="stable")
        for features in np.split(order, np.flatnonzero(np.diff(self._columns[order])) + 1):
            if len(rows := np.flatnonzero(counted[:, features[0]])):
                # A gap is encoded as the mean, which it must not pass for.
                gaps = self._gaps(self.titles[features[0]])[rows]
                rows = rows[gaps == (gaps.mean() > 0.5)]
                values = sample[:, features][rows]
                middle = 0.99 * np.median(values, axis=0) + 0.01 * values.mean(axis=0)
                chosen[features] = rows[np.square(values - middle).sum(axis=1).argmin()]
        return self._peers[chosen]

    def _find_gaps(self, title: str) -> np.ndarray:
        if title in self._places:
            return np.zeros(len(self._peers), bool)
        column = self._graph.attributes.get_column(title).gather(self._peers)
        return (column.fill_nan(None) if column.dtype.is_float() else column).is_null().to_numpy()

    def _value(self, title: str, node: int) -> object:
        if title in self._places:
            assert self._graph.matrix is not None
            return float(self._graph.matrix[node, self._places[title]])
        return self._graph.attributes.get_column(title)[int(node)]

    def _count_values(self, title: str) -> Counter[str]:
        return Counter(value_in_words(self._value(title, node)) for node in self._peers)

    def _say(self, question: Question, leads: np.ndarray, row: int) -> str:
        title, node = self.titles[leads[row]], question.nodes[row]
        if title in self._graph.derived and self._graph.attributes.schema[title].is_numeric():
            usual = self._value(title, self._typical[leads[row]])
            return self._summaries.say(title, int(self._wholes[node]), usual, question.aim(row))
        said, kind = self.phrase(node, [leads[row]]), self._kinds.get(title)
        if kind in _OPAQUE:
            return f"{said} suggests {self._summaries.names.outcome(*question.aim(row))}"
        value, usual = self._value(title, node), self._value(title, self._typical[leads[row]])
        if kind in ("category", "flag") or value == usual or value_in_words(value) == "blank":
            share = self._tally(title)[value_in_words(value)] / len(self._peers)
            return f"{said}, as in {share_in_words(share)} of rows"
        return "{} is {}, where {} is usual".format(title, *contrast(value, usual))


def _numbered(keys: Sequence[object]) -> np.ndarray:
    codes: dict[object, int] = {}
    return np.array([codes.setdefault(key, len(codes)) for key in keys], np.int64)
