"""What the models that are built on a `Regression` share."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import ClassVar

import numpy as np

from vicinal.graph import Graph
from vicinal.models.base import Estimator
from vicinal.models.linear.design import Design
from vicinal.models.linear.regression import Linear, Regression
from vicinal.models.settings import check_number, settings
from vicinal.models.training.search import Candidate, Fitted, Search
from vicinal.scoring.losses import LOSSES

DesignOf = Callable[[np.ndarray], Design]  # of the nodes at these positions

_STRENGTHS = (1, 8, 64, 512, 4096)
_UNVALIDATED_STRENGTH = 10


@settings
class LinearModel(Estimator):
    """
    Args:
        C: the inverse strength of the L2 penalty, as in scikit-learn; None chooses it on validation nodes.
        tolerance: the solver stops at a step that gains less than this share of the loss. None is 1e-3 along
            a search for C, which makes up for a rough solution, and else 1e-6.
    """

    losses = LOSSES
    is_light = True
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

    def _regression(self, design: Design, targets: np.ndarray) -> Regression:
        tolerance = (1e-3 if self.C is None else 1e-6) if self.tolerance is None else self.tolerance
        return Regression(design, targets, self.objective_.loss, tolerance)

    def _on_known(self, graph: Graph, design_of: DesignOf) -> Regression:
        return self._regression(design_of(graph.known), self.objective_.known_targets(graph.labelling))

    def _penalties(self, validation: np.ndarray, regression: Regression) -> list[float]:
        """Return the values of C to try, from the strongest penalty on."""
        if self.C is not None:
            return [self.C]
        strengths = _STRENGTHS if len(validation) else [_UNVALIDATED_STRENGTH]
        return [strength / regression.variance for strength in strengths]


class PenaltySearch(LinearModel, Search):
    """A linear model whose candidates are its penalties."""

    C_: float
    linear_: Linear

    def _patience(self) -> int:
        return 1

    def _is_sharpened(self) -> bool:
        return self.C is None  # a strong penalty often ranks the nodes best, and leaves flat probabilities

    def _path(
        self, graph: Graph, validation: np.ndarray, design_of: DesignOf, **more: int
    ) -> Iterator[Candidate]:
        """Yield a candidate for each penalty, with `more` fitted attributes."""
        regression, design, linear = self._on_known(graph, design_of), design_of(validation), None

        def refit(C: float, start: Linear, whole: Graph) -> Fitted:
            return {"linear_": self._on_known(whole, design_of).solve(C, start)}

        for C in self._penalties(validation, regression):
            linear = regression.solve(C, linear)
            state = {"C_": C, "linear_": linear, **more}.copy
            yield Candidate(
                self.objective_.loss.link(linear.logits(design)), state, partial(refit, C, linear)
            )
