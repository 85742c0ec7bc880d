"""Choosing, among hundreds of derived attributes, the few that are worth a model's time."""

import numpy as np

from vicinal import runtime
from vicinal.models.trees.boosting import Booster, Shape
from vicinal.objectives.base import Objective

_ROUNDS = 80
_SHAPE = Shape(
    leaves=8, learning_rate=0.12, column_share=0.12
)  # so that near copies of a good column gain too
_GAP = np.float32(-1e35)  # below every value


def most_telling(
    objective: Objective, table: np.ndarray, values: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return the sorted positions of up to `count` columns, by their gain in a quick boosted model."""
    targets, loss = objective.targets(values), objective.loss
    start, table = loss.scores(loss.constant(targets, 0.5)), np.where(np.isnan(table), _GAP, table)
    booster = Booster(objective, np.ascontiguousarray(table), targets, start, _SHAPE, rng)
    for _ in range(_ROUNDS):
        runtime.checkpoint()
        booster.grow()
    best = np.argsort(-booster.credits, kind="stable")[:count]
    return np.sort(best[booster.credits[best] > 0])
