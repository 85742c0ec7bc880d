"""A row's words, tags and rarer categories as evidence. They are taken away by deleting them."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from vicinal.explain.clues import Clues, Question, only, ranked, strongest
from vicinal.explain.phrases import value_in_words
from vicinal.features.coders.base import Coder
from vicinal.features.coders.categories import Categories
from vicinal.features.coders.numbers import WordCounts
from vicinal.features.coders.words import STEM_LETTERS, Words
from vicinal.features.encoder import Encoder
from vicinal.graph import Graph
from vicinal.kernels.products import Matrix
from vicinal.text import listed

_MOST_CITED, _LEAST_SHARE = 3, 0.3  # of the strongest word's push


class Terms:
    """The sparse features, a column at a time. A word and its stem are one term."""

    def __init__(self, graph: Graph, encoder: Encoder) -> None:
        self._graph, self._sparse = graph, encoder.transform(graph).sparse
        self._coders = [coder for coder in encoder.coders if coder.sparse]
        sizes = [len(coder.sources) for coder in self._coders]
        self._starts, self._owners = np.cumsum([0, *sizes]), np.repeat(np.arange(len(sizes)), sizes)
        stems = np.concatenate([*map(_stems, self._coders)]) + self._starts[self._owners]
        self._to_stems = csr_array((np.ones(len(stems)), (np.arange(len(stems)), stems)), (len(stems),) * 2)

    def inputs(self, nodes: np.ndarray) -> list[Sequence[Matrix]]:
        return [[self._sparse[nodes]]]

    def clues(self, question: Question, weights: np.ndarray) -> Iterator[Clues]:
        own = self._sparse[question.nodes]
        pushes = question.weighed(own, weights) @ self._to_stems
        for owner in range(len(self._coders)):
            cited = strongest(only(pushes, self._owners[pushes.indices] == owner), _LEAST_SHARE, _MOST_CITED)
            words = csr_array(own.multiply(cited @ self._to_stems.T))
            yield Clues(cited.sum(axis=1), partial(self._say, question, cited), "words", words)

    def phrase(self, node: int, features: Sequence[int] | np.ndarray) -> str:
        """Say that a node has these features, which are of one column."""
        owner, node = self._owners[features[0]], int(node)
        coder, places = self._coders[owner], [feature - self._starts[owner] for feature in features]
        if isinstance(coder, Categories):
            return f"{coder.name} is {value_in_words(self._graph.attributes[coder.name][node])}"
        if isinstance(coder, Words):
            terms = [coder.vocabulary[place] for place in places]
            if not coder.tags:
                terms = [_as_written(term, str(self._graph.attributes[coder.name][node])) for term in terms]
            return f"{coder.name} has {listed([*map(value_in_words, terms)])}"
        names = [coder.names[at] if isinstance(coder, WordCounts) else f"feature {at}" for at in places]
        return f"{listed(names)} {'are' if names[1:] else 'is'} not zero"

    def _say(self, question: Question, cited: csr_array, row: int) -> str:
        return self.phrase(question.nodes[row], ranked(cited, row))


def _stems(coder: Coder) -> np.ndarray:
    """Return the place of each term's stem, or its own."""
    if not isinstance(coder, Words) or coder.tags:
        return np.arange(len(coder.sources))
    places = {term: place for place, term in enumerate(coder.vocabulary)}
    return np.array(
        [places.get(term[:STEM_LETTERS], at) if term.isalpha() else at for term, at in places.items()]
    )


def _as_written(term: str, text: str) -> str:
    """Return the word of `text` that a stem stands for."""
    found = len(term) == STEM_LETTERS and re.search(rf"\b{re.escape(term)}[^\W\d_]*\b", text, re.IGNORECASE)
    return found[0].lower() if found else term
