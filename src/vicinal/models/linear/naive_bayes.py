"""`bayes`: multinomial naive Bayes that learns from unlabelled nodes too, by EM (Nigam et al. 2000)."""

import numpy as np
from scipy.sparse import csr_array

from vicinal import runtime
from vicinal.features import views
from vicinal.features.operators import with_values
from vicinal.graph import Graph
from vicinal.graph.store import Stored
from vicinal.kernels.products import product, transposed_product
from vicinal.models.base import Estimator, Task, require_fit
from vicinal.models.linear.regression import Linear
from vicinal.models.settings import check_choice, check_number, settings
from vicinal.scoring.losses import SOFTMAX

# Factors on the log-likelihoods: bold guesses teach more, and words are not as independent as supposed.
_GUESSING, _ANSWERING = 2.0, 0.5


@settings
class NaiveBayes(Estimator):
    """Counts each word by class, then again with the unlabelled nodes' guessed classes.

    So it learns the words that few labelled nodes hold. It reads the sparse features alone.

    Args:
        links: a node's words are its neighbours instead, as they are where it has none. Their weights are
            then found anew, on the labels of whichever graph is predicted.
        rounds: of EM. With 0, it learns from the known labels alone.
        smoothing: the chance that a score goes on along an edge, in personalised PageRank.
        pseudocount: added to each word's count in a class of average size.
    """

    links: bool = False
    rounds: int = 4
    smoothing: float = 0.75
    pseudocount: float = 0.15
    random_state: int | None = 0

    is_light = True

    def reads_labels(self) -> bool:
        return self.linear_ is None

    def _check_settings(self) -> None:
        check_choice(self, "links", (False, True))
        check_number(self, "rounds", 0, whole=True)
        check_number(self, "smoothing", 0, 1)
        check_number(self, "pseudocount", 1e-6, 1e6)

    def _validation_share(self, graph: Graph) -> float:
        return 0.0

    def _fit(self, task: Task) -> None:
        # A row of weights for each node must stay out of a model file.
        self.linear_ = None if self._reads_links(task.graph) else self._learn(task.graph)

    def _predict_nodes(self, graph: Graph, nodes: np.ndarray | slice) -> np.ndarray:
        scores = self._scores(graph, self._words(graph), self.linear_ or self._learn(graph))
        return SOFTMAX.link(self.tempering_.baseline + _ANSWERING * scores[nodes])

    def _learn(self, graph: Graph) -> Linear:
        words, labels = self._words(graph), self.objective_.known_targets(graph.labelling)
        totals = words.sum(axis=0)
        beliefs = np.zeros((graph.n_nodes, self.objective_.width), np.float32)
        for left in range(self.rounds if len(labels) else 0, -1, -1):
            runtime.checkpoint()
            beliefs[graph.known] = labels
            counts = transposed_product(words, beliefs)
            sizes = counts.sum(axis=0, dtype=float) + 1e-6
            counts += self.pseudocount * sizes / sizes.mean()
            weights = np.log(counts / counts.sum(axis=0, dtype=float).astype(np.float32))
            # Scores are centred, or the class with the most words would take every guess.
            linear = Linear(weights, -totals @ weights / graph.n_nodes)
            if left:
                beliefs = np.ascontiguousarray(SOFTMAX.link(_GUESSING * self._scores(graph, words, linear)))
        return linear

    def _scores(self, graph: Graph, words: csr_array, linear: Linear) -> np.ndarray:
        require_fit(linear.weights.shape == (words.shape[1], self.objective_.width))
        scores = product(words, linear.weights) + linear.intercepts
        return views.smoothed(graph, scores, self.smoothing) if self.smoothing else scores

    def _reads_links(self, graph: Graph) -> bool:
        return self.links or not self._features(graph).sparse.shape[1]

    def _words(self, graph: Graph) -> csr_array:
        if self._reads_links(graph):
            return _neighbors_as_words(graph)
        sparse = self._features(graph).sparse
        return sparse if sparse.data.min(initial=0) >= 0 else abs(sparse)


@Stored
def _neighbors_as_words(graph: Graph) -> csr_array:
    """Return rows of unit length, as a text's are, whatever the unit of the edges' weights."""
    links = graph.adjacency
    lengths = np.repeat(links.sum(axis=1), graph.degrees)
    return with_values(links, np.sqrt(links.data / np.maximum(lengths, 1e-30)))
