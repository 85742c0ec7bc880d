"""`sgc`: simple graph convolution (Wu et al. 2019)."""

from collections.abc import Iterator, Sequence
from dataclasses import field
from functools import partial
from itertools import cycle, islice
from operator import itemgetter

import numpy as np
from scipy.sparse import csr_array, eye_array

from vicinal.errors import InputError
from vicinal.features.operators import normalized_adjacency, smoothings
from vicinal.features.reduction import COMPONENTS, reduction_for
from vicinal.graph import Graph
from vicinal.graph.parts import everywhere, view, worked_out
from vicinal.kernels.simd import LANES
from vicinal.models.base import Task
from vicinal.models.linear.base import DesignOf, PenaltySearch
from vicinal.models.linear.design import Design
from vicinal.models.settings import check_choice, check_number, settings
from vicinal.models.training.relevance import attributes_tell
from vicinal.models.training.search import Candidate
from vicinal.runtime.parted import by_rows

_HOPS = (1, 4, 2)  # with no validation nodes, the last is taken
_STRIP_IN_PARTS = 128  # columns; each strip is another reading of the edges
_NARROW = 16  # and fewer features than this, if they tell little, yield to the identity


@settings
class SGC(PenaltySearch):
    """P = softmax(S^K X W + b), where S = D^-1/2 (A + I) D^-1/2.

    X may be the identity. W then has a row for each node, so it is fitted anew to the known labels of
    whichever graph is predicted.

    Args:
        hops: K; None chooses it on validation nodes.
        identity: also try the identity where the attributes tell little, not only where there are none.
        C, tolerance: see `LinearModel`.
    """

    searched = ("C", "hops")

    compacts = True

    hops: int | None = None
    identity: bool = True
    hops_: int = field(init=False)

    def _check_settings(self) -> None:
        super()._check_settings()
        check_number(self, "hops", 0, 100, whole=True, optional=True)
        check_choice(self, "identity", (False, True))

    def reads_labels(self) -> bool:
        return self.linear_ is None

    def runs_in_parts(self) -> bool:
        return getattr(self, "linear_", True) is not None

    def _start(self, graph: Graph, validation: np.ndarray | None) -> Task:
        task = super()._start(graph, validation)
        if graph.window and self._features(graph).sparse.shape[1]:  # its factors would span the network
            self.compaction_ = reduction_for(graph, self.encoder_, COMPONENTS)
        features, sources = self._features(graph), [False]  # whether X is the identity
        if graph.window and not features.width:
            raise InputError("On a graph that is kept in parts, sgc needs attributes. Use lp, dci or auto.")
        if not features.width:
            sources = [True]
        elif (
            not graph.window and self.identity and not attributes_tell(features, task.graph, self.objective_)
        ):
            sources = [False, True] if len(task.validation) else [features.width < _NARROW]
        self._choices = dict.fromkeys(sources, _HOPS if self.hops is None else (self.hops,))
        return task

    def _patience(self) -> int:
        return sum(map(len, self._choices.values()))

    def _candidates(
        self, graph: Graph, validation: np.ndarray, rng: np.random.Generator
    ) -> Iterator[Candidate]:
        labelled = np.union1d(graph.known, validation)
        # The depths take turns, so the search ends once a weaker penalty has helped none of them.
        paths = [
            (is_identity, self._path(graph, validation, design_of, hops_=hops))
            for is_identity, depths in self._choices.items()
            for hops, design_of in self._variants(graph, is_identity, depths, labelled).items()
        ]
        for is_identity, path in cycle(paths):
            if (candidate := next(path, None)) is None:
                return
            if is_identity:  # a row of weights for each node must stay out of a model file
                candidate = Candidate(candidate.proba, partial(dict, candidate.state(), linear_=None))
            yield candidate

    def _predict_proba(self, graph: Graph) -> np.ndarray:
        linear, loss = self.linear_, self.objective_.loss
        if self.reads_labels():
            if not len(graph.known):
                return loss.link(np.tile(self.tempering_.baseline, (graph.n_nodes, 1)))
            design_of = self._variants(graph, True, [self.hops_], graph.known)[self.hops_]
            linear = self._on_known(graph, design_of).solve(self.C_)
        # S^K (X W) moves a column for each class, where (S^K X) W would move one for each feature.
        scores = everywhere(graph, partial(self._scores, linear.weights))
        key = ("sgc", self.encoder_, linear, self.hops_)
        smoothed = worked_out(
            graph, key, lambda: next(islice(smoothings(graph, scores), self.hops_, None)), reads_labels=False
        )
        return loss.link(view(graph, smoothed)[:] + linear.intercepts)

    def _scores(self, weights: np.ndarray, graph: Graph) -> np.ndarray:
        return Design(*([block] for block in self._attributes(graph, self.reads_labels()))).times(weights)

    def _attributes(self, graph: Graph, is_identity: bool) -> tuple[np.ndarray, csr_array]:
        if is_identity:
            return np.empty((graph.n_nodes, 0), np.float32), eye_array(
                graph.n_nodes, dtype=np.float32, format="csr"
            )
        features = self._features(graph)
        return features.dense, features.sparse

    def _variants(
        self, graph: Graph, is_identity: bool, depths: Sequence[int], labelled: np.ndarray
    ) -> dict[int, DesignOf]:
        """Return S^K X for each K, for any of the `labelled` nodes, which are in order.

        The sparse block would fill in, so it stays in factors. The dense one is smoothed now, a few columns
        at a time, and only the labelled rows are kept.
        """
        dense, sparse = self._attributes(graph, is_identity)
        smoothed = dict(
            zip(depths, np.empty((len(depths), len(labelled), dense.shape[1]), np.float32), strict=True)
        )
        step = _STRIP_IN_PARTS if graph.window else LANES
        whole = everywhere(graph, lambda part: self._attributes(part, is_identity)[0])
        for start in range(0, dense.shape[1], step):
            columns = slice(start, start + step)
            block = by_rows(itemgetter(np.s_[:, columns]), whole)
            for hops, values in enumerate(islice(smoothings(graph, block), max(depths) + 1)):
                if hops in depths:
                    smoothed[hops][:, columns] = view(graph, values)[labelled]

        def inputs(hops: int, rows: np.ndarray) -> Design:
            first, *others = [normalized_adjacency(graph)] * hops + [sparse]
            factors = [first[rows], *others] if sparse.shape[1] else [sparse]
            return Design([smoothed[hops][np.searchsorted(labelled, rows)]], factors)

        return {hops: partial(inputs, hops) for hops in depths}
