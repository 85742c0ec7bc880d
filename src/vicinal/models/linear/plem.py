"""`plem`: pseudolikelihood EM with a maximum-entropy correction (Pfeiffer, Neville and Bennett 2015)."""

from functools import partial

import numpy as np

from vicinal import runtime
from vicinal.features.operators import mean_adjacency
from vicinal.graph import Graph
from vicinal.graph.labels import UNKNOWN
from vicinal.kernels.cavity import cavity_shares
from vicinal.kernels.products import product
from vicinal.models.base import Task
from vicinal.models.linear.design import Design
from vicinal.models.linear.logistic import OnAttributes
from vicinal.models.linear.regression import Linear, Regression
from vicinal.models.settings import check_counts, check_number, settings
from vicinal.scoring.losses import SOFTMAX

_RELATIONAL_C = 3.0  # apart from the attributes' C, or useless attributes would silence the links
_SUPPOSED_PULL = 3.0
_FEWEST_UNLABELLED = 30  # fewer need not keep the known class shares: they get no correction, and no EM
_MOST_RANKED = 4096  # the unlabelled nodes, evenly spaced, on which the correction is measured
_SWEEPS = 3  # for three classes or more; each pass goes on from the last one's offsets


@settings
class PLEM(OnAttributes):
    """Logistic regression on a node's attributes, its degree and its neighbours' share in each class.

    Args:
        rounds: of EM. With 0, the model learns from the known labels alone.
        passes: of mean-field inference in an E-step.
        The others are those of `OnAttributes`. `C` holds for the attributes' weights.
    """

    losses = (SOFTMAX,)

    rounds: int = 10
    passes: int = 10

    def _check_settings(self) -> None:
        super()._check_settings()
        check_number(self, "rounds", 0, whole=True)
        check_counts(self, "passes")

    def _validation_share(self, graph: Graph) -> float:
        return 0.0  # it draws its own to choose C, and runs EM on all the labels

    def _fit(self, task: Task) -> None:
        graph = task.graph
        self._embed(graph)
        self.prior_ = self.objective_.prior(graph.labelling)
        is_open = self.C is None and not len(task.validation)
        self.C_, linear = self._choose_penalty(Task.of(graph, 0.25, task.rng) if is_open else task)
        linear = self._solve(self._first_regression(graph), self.C_, linear)
        if not product(graph.adjacency, graph.labels != UNKNOWN)[graph.known].any():
            # No two known nodes are neighbours, so nothing has taught these weights. Suppose agreement.
            linear.weights[-graph.n_classes :] = _SUPPOSED_PULL * np.eye(graph.n_classes)
        for _ in range(self.rounds if graph.n_nodes - len(graph.known) >= _FEWEST_UNLABELLED else 0):
            beliefs, logits = self._infer(graph, linear)
            shares = self._neighbor_shares(graph, beliefs)
            shares[graph.known] = self._shares_without_echo(graph, linear, logits)
            linear = self._solve(self._regression(self._design(graph, shares), beliefs), self.C_, linear)
        self.linear_ = linear

    def _predict_proba(self, graph: Graph) -> np.ndarray:
        return self._infer(graph, self.linear_)[0]

    def _choose_penalty(self, task: Task) -> tuple[float, Linear]:
        """Return the best C before any EM, and its model."""
        selector, regression, linear = task.selector(patience=1), self._first_regression(task.graph), None
        for C in self._penalties(task.validation, regression):
            linear = self._solve(regression, C, linear)
            beliefs, _ = self._infer(task.graph, linear)
            if not selector.offer(beliefs[task.validation], partial(tuple, (C, linear))):
                break
        return selector.best

    def _first_regression(self, graph: Graph) -> Regression:
        shares = self._neighbor_shares(graph, self._first_beliefs(graph))
        return self._on_known(graph, partial(self._design, graph, shares))

    def _solve(self, regression: Regression, C: float, start: Linear | None) -> Linear:
        return regression.solve([C] * (len(regression.design.widths) - 1) + [_RELATIONAL_C], start)

    def _design(self, graph: Graph, shares: np.ndarray, rows: np.ndarray | None = None) -> Design:
        relational = np.column_stack([np.log1p(graph.degrees, dtype=np.float32), shares])
        return Design(*self._blocks(graph, rows), [relational if rows is None else relational[rows]])

    def _infer(self, graph: Graph, linear: Linear) -> tuple[np.ndarray, np.ndarray]:
        """Run an E-step. Return every node's probabilities, and the logits behind the unlabelled ones'."""
        free = np.flatnonzero(graph.labels == UNKNOWN)
        ranked = free[:: len(free) // _MOST_RANKED + 1]
        beliefs, offsets = self._first_beliefs(graph), np.zeros_like(self.prior_)
        known, labels = graph.known, beliefs[graph.known]
        own = linear.logits(self._design(graph, np.zeros_like(beliefs)))
        for _ in range(self.passes):
            runtime.checkpoint()
            logits = own + self._neighbor_shares(graph, beliefs) @ linear.weights[-graph.n_classes :]
            if len(free) >= _FEWEST_UNLABELLED:
                offsets = matching_offsets(logits[ranked], self.prior_, offsets)
            logits = np.add(logits, offsets, order="F")
            beliefs = SOFTMAX.link(logits)
            beliefs[known] = labels
        return beliefs, logits

    def _first_beliefs(self, graph: Graph) -> np.ndarray:
        return np.where(graph.labels[:, None] == UNKNOWN, self.prior_, graph.one_hot_labels())

    def _neighbor_shares(self, graph: Graph, beliefs: np.ndarray) -> np.ndarray:
        """Return each class's share among a node's neighbours, less its prior: zero for an isolated node."""
        return product(mean_adjacency(graph), beliefs - self.prior_)

    def _shares_without_echo(self, graph: Graph, linear: Linear, logits: np.ndarray) -> np.ndarray:
        """Return `_neighbor_shares` for each known node, as if its neighbours had not seen its label.

        Else the label would come back in its own features, and EM would trust the links more each round.
        """
        links, known = graph.adjacency, graph.known
        pushes = (np.eye(graph.n_classes, dtype=np.float32) - self.prior_) @ linear.weights[
            -graph.n_classes :
        ]
        shares = np.where(graph.degrees[known, None] > 0, -self.prior_, np.float32(0))
        totals = links.sum(axis=1)
        cavity_shares(
            links.indptr, links.indices, links.data, totals, graph.labels, logits, pushes, known, shares
        )
        return shares


def matching_offsets(logits: np.ndarray, shares: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Return an offset for each class, with which that class is the likeliest in its share of the rows.

    A sweep takes from each class half the quantile of its lead over its best rival. For two classes, whose
    leads mirror each other, one sweep is exact.
    """
    offsets, present = start.copy(), np.flatnonzero(shares)
    columns = np.ascontiguousarray(logits.T[present])
    ranks = np.round((1 - shares[present]) * (len(logits) - 1)).astype(int)
    for _ in range(_SWEEPS if len(present) > 2 else 1):
        shifted = columns + offsets[present, None]
        top, runner_up = shifted[0], np.full(len(logits), -np.inf, np.float32)
        for column in shifted[1:]:
            top, runner_up = np.maximum(top, column), np.maximum(runner_up, np.minimum(top, column))
        leads = np.sort(shifted - np.where(shifted == top, runner_up, top))
        offsets[present] -= leads[np.arange(len(present)), ranks] / 2
    return offsets
