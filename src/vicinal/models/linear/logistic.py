"""`lr`: logistic regression on a node's own attributes."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle
from typing import ClassVar

import numpy as np

from vicinal.features.node2vec import Embedding, embed, import_gensim
from vicinal.graph import Graph
from vicinal.kernels.products import Matrix
from vicinal.models.base import Estimator, Task
from vicinal.models.linear.regression import Design, Linear, Regression
from vicinal.models.settings import check_choice, check_number, settings
from vicinal.models.training.selection import Selector

Inputs = Callable[[np.ndarray], Design]  # of the nodes at these positions

_STRENGTHS = (1, 8, 64, 512, 4096)
_UNVALIDATED_STRENGTH = 10


@dataclass(frozen=True)
class Choice:
    """A regression, and the inputs and the C that it won with."""

    variant: int
    C: float
    linear: Linear


@settings
class LinearModel(Estimator):
    """The settings of every model that is built on a `Regression`, and the search for its penalty.

    Args:
        C: the inverse strength of the L2 penalty, as in scikit-learn; None chooses it on validation nodes.
        tolerance: the solver stops at a step that gains less than this share of the loss. None is 1e-3 along
            a search for C, which makes up for a rough solution, and else 1e-6.
    """

    selects_once = True
    searched: ClassVar[tuple[str, ...]] = ("C",)  # the settings that validation nodes choose, if None

    C: float | None = None
    tolerance: float | None = None
    random_state: int | None = 0

    def _check_settings(self) -> None:
        check_number(self, "C", 1e-12, 1e12, optional=True)
        check_number(self, "tolerance", 0, 1, optional=True)

    def _validation_share(self, graph: Graph) -> float:
        is_open = any(getattr(self, name) is None for name in self.searched)
        return super()._validation_share(graph) if is_open else 0.0

    @property
    def _tolerance(self) -> float:
        default = 1e-3 if self.C is None else 1e-6
        return default if self.tolerance is None else self.tolerance

    def _regression(self, graph: Graph, inputs: Inputs) -> Regression:
        known = graph.known
        return Regression(
            inputs(known), graph.labels[known, None] == np.arange(graph.n_classes), self._tolerance
        )

    def _penalties(self, task: Task, regression: Regression) -> list[float]:
        """Return the values of C to try, from the strongest penalty on."""
        if self.C is not None:
            return [self.C]
        strengths = _STRENGTHS if len(task.validation) else [_UNVALIDATED_STRENGTH]
        return [strength / regression.variance for strength in strengths]

    def _choose(self, task: Task, variants: Mapping[int, Inputs]) -> tuple[Choice, Selector]:
        """Choose a variant of the inputs (without validation nodes, the last) and a penalty; then refit."""

        def candidates(variant: int) -> Iterator[tuple[np.ndarray, Choice]]:
            regression, linear = self._regression(task.graph, variants[variant]), None
            validation = variants[variant](task.validation)
            for C in self._penalties(task, regression):
                linear = regression.solve(C, linear)
                yield linear.proba(validation), Choice(variant, C, linear)

        # A strong penalty often ranks the nodes best, and leaves flat probabilities that need sharpening.
        selector = task.selector(patience=len(variants), sharpen=self.C is None)
        # The variants take turns, so the search ends once a weaker penalty has helped none of them.
        for proba, choice in _in_turn([candidates(variant) for variant in variants]):
            if not selector.offer(proba, partial(replace, choice)):
                break

        best: Choice = selector.best
        linear = best.linear
        if len(task.whole.known) > len(task.graph.known):
            linear = self._regression(task.whole, variants[best.variant]).solve(best.C, linear)
        return replace(best, linear=linear), selector


def _in_turn(streams: list[Iterator[tuple[np.ndarray, Choice]]]) -> Iterator[tuple[np.ndarray, Choice]]:
    for stream in cycle(streams):
        if (item := next(stream, None)) is None:
            return
        yield item


@settings
class Logistic(LinearModel):
    """Logistic regression with an L2 penalty: P = softmax(X W + b). It reads no edges unless `node2vec`.

    Args:
        node2vec: add each node's 128-dimensional embedding. The model then serves this graph alone.
        p, q: node2vec's return and in-out parameters.
        walks, walk_length: the walks that start from each node, and the nodes in each.
        C, tolerance: see `LinearModel`.
    """

    node2vec: bool = False
    p: float = 1.0
    q: float = 1.0
    walks: int = 10
    walk_length: int = 20

    def _check_settings(self) -> None:
        super()._check_settings()
        check_choice(self, "node2vec", (True, False))
        check_number(self, "p", 0.01, 100)
        check_number(self, "q", 0.01, 100)
        check_number(self, "walks", 1, whole=True)
        check_number(self, "walk_length", 2, 10_000, whole=True)  # gensim cuts a longer sentence
        if self.node2vec:
            import_gensim()

    def reads_labels(self) -> bool:
        return False

    def _fit(self, task: Task) -> Selector | None:
        self.embedding_ = self._embed(task.graph)
        choice, selector = self._choose(task, {0: lambda rows: Design(*self._blocks(task.graph, rows))})
        self._adopt(choice)
        return selector

    def _adopt(self, state: Choice) -> None:
        self.C_, self.linear_ = state.C, state.linear

    def _predict_proba(self, graph: Graph) -> np.ndarray:
        return self.linear_.proba(Design(*self._blocks(graph)))

    def _embed(self, graph: Graph) -> Embedding | None:
        if not self.node2vec:
            return None
        return embed(graph, self.p, self.q, self.walks, self.walk_length)

    def _blocks(self, graph: Graph, rows: np.ndarray | None = None) -> list[list[Matrix]]:
        """Return the blocks of a `Design` for these nodes, or for all."""
        vectors = [self.embedding_.vectors_for(graph)] if self.embedding_ else []
        features = self._features(graph)
        return [
            [block if rows is None else block[rows]] for block in (features.dense, features.sparse, *vectors)
        ]
