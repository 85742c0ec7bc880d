"""A blend's members on one graph. Each is a bag of models, one from each fold."""

from dataclasses import dataclass, field

import numpy as np

from vicinal import runtime
from vicinal.graph import Graph
from vicinal.models.base import Estimator
from vicinal.objectives.base import Objective
from vicinal.scoring.pooling import Pool, evidence


@dataclass(frozen=True)
class Bags:
    """A bag predicts once, when a pool first gives it weight. On a `sample`, the folds are kept apart."""

    graph: Graph
    objective: Objective
    models: list[list[Estimator]]
    sample: np.ndarray
    _evidences: dict[int, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)

    def scores(self, pool: Pool) -> np.ndarray:
        """Return (nodes, outputs): the pool of each bag's mean evidence."""
        return self._pooled(pool, 0, (self.graph.n_nodes, self.objective.width))

    def by_fold(self, pool: Pool) -> np.ndarray:
        """Return (folds, sample, outputs): the pool of each fold's models."""
        return self._pooled(pool, 1, (len(self.models[0]), len(self.sample), self.objective.width))

    def _pooled(self, pool: Pool, part: int, shape: tuple[int, ...]) -> np.ndarray:
        used = np.flatnonzero(pool.weights).tolist()
        if missing := [member for member in used if member not in self._evidences]:
            jobs = [(self.objective, self.models[member], self.sample) for member in missing]
            self._evidences.update(
                zip(missing, runtime.run_jobs(_predict, self.graph, jobs, "Predicting"), strict=True)
            )
        terms = (pool.weights[member] * self._evidences[member][part].astype(np.float64) for member in used)
        return pool.slopes * sum(terms, np.zeros(shape)) + pool.offsets


def _predict(
    graph: Graph, job: tuple[Objective, list[Estimator], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    objective, bag, sample = job
    total, apart = np.zeros((graph.n_nodes, objective.width), np.float32), []
    counts = np.zeros((graph.n_nodes, 1), np.float32)
    for model in bag:
        own = evidence(objective.loss, objective.encoded(model.predict_proba(graph)))
        counted = model.is_blind_to(graph)[:, None]
        total += counted * own
        counts += counted
        apart.append(own[sample])
    return total / np.maximum(counts, 1), np.array(apart)
