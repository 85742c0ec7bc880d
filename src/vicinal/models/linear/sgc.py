"""`sgc`: simple graph convolution (Wu et al. 2019)."""

from collections.abc import Sequence
from functools import partial
from itertools import islice

import numpy as np
from scipy.sparse import csr_array, eye_array

from vicinal.features.operators import normalized_adjacency, smoothings
from vicinal.graph import Graph
from vicinal.kernels.simd import LANES
from vicinal.models.base import Task
from vicinal.models.linear.logistic import Choice, Inputs, LinearModel
from vicinal.models.linear.regression import Design, softmax
from vicinal.models.settings import check_number, settings
from vicinal.models.training.selection import Selector

_HOPS = (1, 4, 2)  # with no validation nodes, the last is taken


@settings
class SGC(LinearModel):
    """P = softmax(S^K X W + b), where S = D^-1/2 (A + I) D^-1/2.

    With no attributes X is the identity. W then has a row for each node, so it is fitted anew to the known
    labels of whichever graph is predicted.

    Args:
        hops: K; None chooses it on validation nodes.
        C, tolerance: see `LinearModel`.
    """

    searched = ("C", "hops")

    hops: int | None = None

    def _check_settings(self) -> None:
        super()._check_settings()
        check_number(self, "hops", 0, 100, whole=True, optional=True)

    def reads_labels(self) -> bool:
        return self.linear_ is None

    def _fit(self, task: Task) -> Selector:
        depths = _HOPS if self.hops is None else (self.hops,)
        labelled = np.union1d(task.graph.known, task.validation)
        choice, selector = self._choose(task, self._variants(task.graph, depths, labelled))
        self._adopt(choice)
        return selector

    def _adopt(self, state: Choice) -> None:
        self.hops_, self.C_ = state.variant, state.C
        self.linear_ = state.linear if self.encoder_.coders else None

    def _predict_proba(self, graph: Graph) -> np.ndarray:
        linear = self.linear_
        if linear is None:
            if not len(graph.known):
                return np.tile(np.exp(self.tempering_.log_rates), (graph.n_nodes, 1))
            inputs = self._variants(graph, [self.hops_], graph.known)[self.hops_]
            linear = self._regression(graph, inputs).solve(self.C_)
        # S^K (X W) moves a column for each class, where (S^K X) W would move one for each feature.
        scores = Design(*([block] for block in self._attributes(graph))).times(linear.weights)
        return softmax(next(islice(smoothings(graph, scores), self.hops_, None)) + linear.intercepts)

    def _attributes(self, graph: Graph) -> tuple[np.ndarray, csr_array]:
        features = self._features(graph)
        if features.width:
            return features.dense, features.sparse
        return features.dense, eye_array(graph.n_nodes, dtype=np.float32, format="csr")

    def _variants(self, graph: Graph, depths: Sequence[int], labelled: np.ndarray) -> dict[int, Inputs]:
        """Return S^K X for each K, for any of the `labelled` nodes, which are in order.

        The sparse block would fill in, so it stays in factors. The dense one is smoothed now, a few columns
        at a time, and only the labelled rows are kept.
        """
        dense, sparse = self._attributes(graph)
        smoothed = dict(
            zip(depths, np.empty((len(depths), len(labelled), dense.shape[1]), np.float32), strict=True)
        )
        for start in range(0, dense.shape[1], LANES):
            columns = slice(start, start + LANES)
            for hops, values in enumerate(islice(smoothings(graph, dense[:, columns]), max(depths) + 1)):
                if hops in depths:
                    smoothed[hops][:, columns] = values[labelled]

        def inputs(hops: int, rows: np.ndarray) -> Design:
            first, *others = [normalized_adjacency(graph)] * hops + [sparse]
            factors = [first[rows], *others] if sparse.shape[1] else [sparse]
            return Design([smoothed[hops][np.searchsorted(labelled, rows)]], factors)

        return {hops: partial(inputs, hops) for hops in depths}
