"""Rows that are explained together: by one fit, and against the same idea of what is usual."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vicinal.explain.occlusion import Panel
from vicinal.graph import Graph
from vicinal.models.base import Estimator
from vicinal.models.ensemble.blend import Blend
from vicinal.models.timed.backtested import Backtested
from vicinal.scoring.pooling import even_pool

_PEERS, _PAST_PEERS = 2000, 4096
_FEWEST_EXAMPLES, _FEWEST_PEERS = 1000, 16


@dataclass(frozen=True)
class Cohort:
    """
    Attributes:
        rows: which of the nodes asked about it holds.
        graph: what the panel reads: the whole, or under `--as-of` a part of it.
        places: the position in the whole of each node of `graph`.
        peers: the nodes that show what is usual.
        examples: the nodes from whose `scores` the model is imitated.
        shown: `graph`, without the labels of the examples.
    """

    rows: np.ndarray
    panel: Panel
    graph: Graph
    places: np.ndarray
    peers: np.ndarray
    examples: np.ndarray
    scores: np.ndarray
    shown: Graph


def cohorts(model: Estimator, graph: Graph, proba: np.ndarray, nodes: np.ndarray) -> Iterator[Cohort]:
    """Divide the nodes asked about. Those that no fit predicts are left out."""
    if isinstance(model, Backtested):
        yield from _of_the_past(model, graph, nodes)
    elif len(nodes):
        yield _of_the_whole(model, graph, proba, nodes)


def _of_the_whole(model: Estimator, graph: Graph, proba: np.ndarray, nodes: np.ndarray) -> Cohort:
    bags, pool = [[model]], even_pool(1, model.objective_.width)
    if isinstance(model, Blend):
        bags, pool = model.bags_, model.pool_for(graph)
    panel, rng = Panel.of(model.objective_, [model.encoder_], bags, pool), np.random.default_rng(0)
    peers = np.sort(rng.permutation(graph.n_rows)[:_PEERS])
    # A labelled row's score is no example, as it may echo the label.
    shown, examples = graph, np.flatnonzero(~graph.labelling.is_known[: graph.n_rows])
    scores, wanted = panel.scores_of(proba[examples]), min(_FEWEST_EXAMPLES, len(graph.known) // 4)
    if len(examples) < wanted:
        hidden = rng.permutation(graph.known)[:wanted]
        shown, examples = graph.hide(hidden), np.union1d(examples, hidden)
        scores = panel.scores(shown, examples)
    return Cohort(
        np.arange(len(nodes)), panel, graph, np.arange(graph.n_nodes), peers, examples, scores, shown
    )


def _of_the_past(model: Backtested, graph: Graph, nodes: np.ndarray) -> Iterator[Cohort]:
    """A row's peers are the latest rows up to the first that its era predicts, so no later row has a say.

    Where those are few, they are the earliest rows, in a number that doubles as time passes.
    """
    assert graph.moments is not None
    moments = graph.moments[: graph.n_rows]
    by_time, wanted = np.argsort(moments, kind="stable"), moments[~graph.labelling.is_known[: graph.n_rows]]
    ordered, eras = moments[by_time], model.era_numbers(moments[nodes])
    doubled = np.minimum(
        2 ** np.log2(np.searchsorted(ordered, moments[nodes], "right")).astype(int), _PAST_PEERS
    )
    for number in np.unique(eras):
        era = model.eras_[number]
        earliest = np.searchsorted(ordered, wanted[wanted >= era.start].min(), "right")
        ends = np.where(eras == number, np.maximum(doubled, earliest), 0)
        for end in np.unique(ends[ends >= _FEWEST_PEERS]) if era.models else ():
            # Rows of the same moment are drawn at random, as a table may be in any order.
            past = np.random.default_rng(0).permutation(by_time[:end])
            past = past[np.argsort(moments[past], kind="stable")][-_PAST_PEERS:]
            rows = np.flatnonzero(ends == end)
            places = np.union1d(past, nodes[rows])
            part, peers = era.view(graph, places), np.searchsorted(places, np.sort(past))
            encoders = [each.encoder_ for each in era.models]
            panel = Panel.of(era.objective, encoders, [[each] for each in era.models], era.pool)
            yield Cohort(rows, panel, part, places, peers, peers, panel.scores(part, peers), part)
