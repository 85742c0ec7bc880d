"""Held-out predictions for whole groups or the latest dates, where random folds would flatter."""

import numpy as np
import polars as pl
from sklearn.base import clone
from sklearn.model_selection import GroupKFold

from vicinal import runtime
from vicinal.errors import InputError
from vicinal.graph import Graph
from vicinal.models.base import Estimator
from vicinal.models.ensemble.blend import Blend, attributes_only
from vicinal.models.ensemble.held_out import HeldOut
from vicinal.workflows.results.estimate import Design

_GROUP_FOLDS = 4
_LATEST_SHARE = 0.25


def hold_out(model: Blend, graph: Graph, column: str, seed: int) -> tuple[HeldOut, Design]:
    """Predict known nodes with copies of `model` that saw no label of their group or period."""
    folds, design = plan_folds(graph, column)
    nodes = np.concatenate(folds)
    model, baseline = clone(model).set_params(estimate=False), attributes_only(graph, seed)
    held_out = HeldOut(
        nodes=nodes,
        labels=graph.labels[nodes],
        proba=_predict_folds(model, graph, folds, f"Holding out {design.method}"),
        scorable=np.ones(len(nodes), bool),
        attributes_only=None
        if baseline is None
        else _predict_folds(baseline, graph, folds, "Attributes alone"),
    )
    return held_out, design


def plan_folds(graph: Graph, name: str) -> tuple[list[np.ndarray], Design]:
    """Divide the labelled nodes by a set-aside column. The design's groups are in the folds' order."""
    values = graph.set_aside[name].gather(graph.known)
    if values.dtype.is_nested() or values.drop_nulls().n_unique() < 2:
        raise InputError(
            f"The column {name!r} cannot divide the labelled nodes. --holdout-by needs one with two or more "
            "groups or dates among them."
        )
    folds, design = (_latest if values.dtype in (pl.Date, pl.Datetime) else _groups)(graph.known, values)
    for fold in folds:
        if len(np.unique(graph.labels[np.setdiff1d(graph.known, fold)])) < 2:
            raise InputError(
                f"Holding out by {name!r} would leave one class only to learn from. Label nodes of each "
                "class in more of its groups or dates, or leave out --holdout-by."
            )
    return folds, design


def _latest(known: np.ndarray, dates: pl.Series) -> tuple[list[np.ndarray], Design]:
    """Take about the last quarter, without dividing a date. A node with no date is never held out."""
    tally = dates.drop_nulls().rename("date").value_counts().sort("date", descending=True)
    shares = tally["count"].cum_sum() / tally["count"].sum()
    first = tally["date"].gather([np.abs(shares.to_numpy()[:-1] - _LATEST_SHARE).argmin()])
    return [known[(dates >= first).fill_null(False).to_numpy()]], Design("latest dates", dates.name)


def _groups(known: np.ndarray, names: pl.Series) -> tuple[list[np.ndarray], Design]:
    """Deal whole groups into folds of like size. A node with no group is a group of its own."""
    codes = names.rank("dense").fill_null(0).to_numpy().astype(np.int64)
    alone = codes == 0
    codes[alone] = -np.arange(alone.sum())
    distinct, groups = np.unique(codes, return_inverse=True)
    parts = [part for _, part in GroupKFold(min(_GROUP_FOLDS, len(distinct))).split(known, groups=groups)]
    design = Design("whole groups", names.name, groups[np.concatenate(parts)])
    return [known[part] for part in parts], design


def _predict_folds(model: Estimator, graph: Graph, folds: list[np.ndarray], description: str) -> np.ndarray:
    # One at a time: each fit fills the cores, or the cluster, by itself.
    parts = []
    with runtime.tracking(description, len(folds)) as advance:
        for fold in folds:
            rest = graph.hide(fold)
            parts.append(clone(model).fit(rest).predict_proba(rest)[fold])
            advance()
    return np.vstack(parts)
