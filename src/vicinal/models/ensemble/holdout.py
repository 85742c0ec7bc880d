"""Held-out predictions for whole groups or the latest dates, where random folds would flatter."""

import numpy as np
from sklearn.base import clone

from vicinal import runtime
from vicinal.errors import InputError
from vicinal.graph import Graph
from vicinal.models.base import Estimator
from vicinal.models.ensemble.blend import Blend, OnAttributesAlone, attribute_models
from vicinal.objectives.registry import objective_for
from vicinal.scoring.held_out import HeldOut


def hold_out(model: Blend, graph: Graph, column: str, seed: int) -> HeldOut:
    """Predict known nodes with copies of `model` that saw no label of their group or period."""
    objective = objective_for(graph.labelling)
    splitter = objective.splitter(graph.labelling).by(graph.set_aside[column])
    folds = splitter.folds(5, np.random.default_rng(seed))
    try:
        for fold in folds:
            objective_for(graph.labelling.hide(fold))
    except InputError:
        raise InputError(
            f"Holding out by {column!r} would leave one class only to learn from. Label nodes of each "
            "class in more of its groups or dates, or leave out --holdout-by."
        ) from None
    proba = _predict_folds(
        clone(model).set_params(estimate=False), graph, folds, f"Holding out {splitter.method}"
    )
    baseline, nodes = OnAttributesAlone(estimate=False, random_state=seed), np.concatenate(folds)
    alone = (
        _predict_folds(baseline, graph, folds, "Attributes alone")
        if attribute_models(graph, objective)
        else None
    )
    return HeldOut(nodes, graph.labels[nodes], proba, np.ones(len(nodes), bool), alone, splitter)


def _predict_folds(model: Estimator, graph: Graph, folds: list[np.ndarray], description: str) -> np.ndarray:
    # One at a time: each fit fills the cores, or the cluster, by itself.
    parts = []
    with runtime.tracking(description, len(folds)) as advance:
        for fold in folds:
            rest = graph.hide(fold)
            parts.append(clone(model).fit(rest).predict_proba(rest)[fold])
            advance()
    return np.vstack(parts)
