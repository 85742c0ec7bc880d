"""Teaching the objective how to answer: its cut-off, its sets or its intervals."""

from collections.abc import Callable
from dataclasses import replace
from typing import cast

import numpy as np
import polars as pl

from vicinal.graph import Graph
from vicinal.graph.excerpts import own_rows, subgraph
from vicinal.models.base import Estimator
from vicinal.models.timed.backtested import Backtested
from vicinal.models.timed.eras import known_by, taught_labels
from vicinal.objectives.base import Objective
from vicinal.objectives.numbers import Quantities
from vicinal.objectives.positives import Positives
from vicinal.scoring.held_out import HeldOut

Teach = Callable[[Objective, Graph, np.ndarray, HeldOut], Objective]


def taught(
    teach: Teach, objective: Objective, model: Estimator, graph: Graph, proba: np.ndarray, held_out: HeldOut
) -> tuple[Objective, tuple[tuple[int, Objective], ...]]:
    """Return the objective that answers; and under `--as-of`, those for earlier rows, each with its end.

    There, each learns from the labels known at its start, among which the backtested ones stand for the rows
    to be predicted. So no answer depends on a later row.
    """
    if not isinstance(model, Backtested):
        return teach(objective, own_rows(graph), proba[: graph.n_rows], held_out), ()

    def at(start: int, own: Objective) -> Objective:
        labels = taught_labels(shown := known_by(graph, start))
        past = subgraph(replace(shown, attributes=pl.DataFrame()), labels.known)
        tested = held_out.among(labels.is_known[held_out.nodes])
        tested = replace(tested, nodes=np.searchsorted(labels.known, tested.nodes))
        found = teach(
            own, past if own.lacks_negatives else past.hide(tested.nodes), proba[labels.known], tested
        )
        if isinstance(found, Quantities) and found.band is None:  # no backtest yet: as wide as the labels
            mean, ones = np.full((past.n_nodes, 1), past.labels.mean()), np.ones(past.n_nodes)
            guessed = HeldOut(past.known, past.labels, mean, ones, ones > 0, None, tested.splitter)
            return replace(found, band=cast(Quantities, teach(own, past, mean, guessed)).band)
        if isinstance(found, Positives) and found.prevalence is None:  # one scale, that reads no later row
            return replace(found, factor=1.0)
        return found

    *eras, last = model.eras_
    ends = [era.start for era in model.eras_[1:]]
    earlier = [
        (end, at(era.start, era.objective) if era.models else era.objective)
        for end, era in zip(ends, eras, strict=True)
        if not objective.lacks_negatives  # whose scores only rank
    ]
    return at(last.start, objective), tuple(earlier)
