"""What a model file holds."""

from dataclasses import dataclass

from vicinal.graph.schema import Schema
from vicinal.models.base import Estimator
from vicinal.scoring.conformal import ConformalSets
from vicinal.scoring.decision import Rule


@dataclass(frozen=True, eq=False, kw_only=True)
class Predictor:
    """All that `apply` needs to label a graph with no training.

    Attributes:
        model: fitted and calibrated.
        name: the model's name, as in `--model`.
        label_name: the user's name for the label column.
        schema: how the training graph was read.
        rule: how probabilities become one class.
        sets: how they become a set of candidates, if that was asked for.
    """

    model: Estimator
    name: str
    label_name: str
    schema: Schema
    rule: Rule
    sets: ConformalSets | None = None
