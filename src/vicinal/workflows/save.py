"""Save a fitted model."""

from typing import Any

from vicinal.errors import InputError
from vicinal.io.formats.files import PathLike
from vicinal.models.base import Estimator
from vicinal.persistence.predictor import Predictor
from vicinal.persistence.saving import store
from vicinal.workflows.results.result import Result


def save(model: Result | Predictor | Estimator, path: PathLike) -> None:
    """Write a fitted model to `path`. Of a result, its predictor is saved, and not its graph."""
    store(fitted(model), path)


def fitted(model: Any) -> Predictor | Estimator:
    """Return a result's predictor, or `model` itself, having checked that it can label a graph."""
    model, kind = model.predictor if isinstance(model, Result) else model, type(model).__name__
    if not isinstance(model, Predictor | Estimator):
        raise InputError(f"A {kind} is not a model. Pass the result of predict, or a fitted estimator.")
    if isinstance(model, Estimator) and "objective_" not in vars(model):
        raise InputError(f"This {kind} is not fitted. Call its fit method first.")
    return model
