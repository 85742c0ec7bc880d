"""`residuals`: a regression, plus its known residuals spread over the graph (Jia and Benson 2020)."""

from collections.abc import Iterator
from dataclasses import field

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from vicinal.features.operators import normalized_adjacency
from vicinal.graph import Graph
from vicinal.kernels.products import product
from vicinal.models.linear.base import LinearModel
from vicinal.models.linear.wide import WideLinear
from vicinal.models.settings import check_number, settings
from vicinal.models.training.search import Candidate, Search

_STRENGTHS = (-0.99, -0.8, 0.0, 0.5, 0.9, 0.97, 0.995, 0.8)  # with no validation nodes, the last is taken


@settings
class ResidualPropagation(LinearModel, Search):
    """The residuals are taken to be Gaussian with precision I - strength * S, given the known ones.

    Args:
        strength: from -1 to 1; below 0, neighbours err in opposite directions. None chooses it on
            validation nodes.
        C, tolerance: those of the `WideLinear` underneath, which reads no labels here.
    """

    searched = ("strength",)

    strength: float | None = None
    strength_: float = field(init=False)

    def _check_settings(self) -> None:
        super()._check_settings()
        check_number(self, "strength", -0.999, 0.999, optional=True)

    def _candidates(
        self, graph: Graph, validation: np.ndarray, rng: np.random.Generator
    ) -> Iterator[Candidate]:
        self.base_ = WideLinear(
            labels=False, C=self.C, tolerance=self.tolerance, random_state=self.random_state
        )
        base = self.base_.fit(graph).predict_proba(graph)
        for strength in _STRENGTHS if self.strength is None else (self.strength,):
            proba = self._corrected(graph, base, strength)[validation]
            yield Candidate(
                proba, {"strength_": strength}.copy, lambda whole: {"base_": self.base_.fit(whole)}
            )

    def _predict_proba(self, graph: Graph) -> np.ndarray:
        return self._corrected(graph, self.base_.predict_proba(graph), self.strength_)

    def _corrected(self, graph: Graph, base: np.ndarray, strength: float) -> np.ndarray:
        objective, smoothing = self.objective_, normalized_adjacency(graph)
        base, free = objective.encoded(base), ~graph.labelling.is_known[:, None] * np.float32(strength)
        residuals = objective.departures(graph.labelling, base[graph.known])

        def precision(flat: np.ndarray) -> np.ndarray:
            return flat - (free * product(smoothing, flat.reshape(base.shape))).ravel()

        system = LinearOperator((base.size, base.size), precision, dtype=np.float32)
        spread = cg(system, (free * product(smoothing, residuals)).ravel(), rtol=1e-3, maxiter=200)[0]
        return objective.loss.clipped(base + residuals + spread.reshape(base.shape)) + 1e-7
