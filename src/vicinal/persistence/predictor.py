"""What a model file holds."""

from dataclasses import dataclass

from vicinal.features.drift.profile import Profile
from vicinal.graph.schema import Schema
from vicinal.models.base import Estimator
from vicinal.objectives.base import Objective
from vicinal.scoring.yields import TrackRecord


@dataclass(frozen=True, eq=False, kw_only=True)
class Predictor:
    """All that `apply` needs to label a graph with no training.

    Attributes:
        model: fitted and calibrated.
        name: the model's name, as in `--model`.
        label_name: the user's name for the label column.
        schema: how the training graph was read.
        objective: the model's, once it has learnt how to answer.
        earlier: under `--as-of`, those that answer for earlier moments, each with the time at which it ends.
        record: how its held-out predictions were borne out, if it has an estimate.
        profile: its inputs and scores in training. A file of format 1 has none.
    """

    model: Estimator
    name: str
    label_name: str
    schema: Schema
    objective: Objective
    earlier: tuple[tuple[int, Objective], ...] = ()
    record: TrackRecord | None = None
    profile: Profile | None = None
