"""How much a fitted model's probabilities depend on each column, and on the links."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from sklearn.feature_selection import f_classif

from vicinal import runtime
from vicinal.features.encoder import Encoder
from vicinal.features.matrix import Features
from vicinal.graph import Graph
from vicinal.graph.excerpts import subgraph, surroundings
from vicinal.models.base import Estimator

MOST_SHUFFLES = 10  # of columns; each costs one prediction
MOST_NODES = 10_000
LINKS: tuple[str, ...] = ()  # stands where a group of columns would
_ENOUGH_WATCHED = 200


@dataclass(frozen=True)
class Effect:
    """What shuffling one input did.

    Attributes:
        columns: those shuffled together, or `LINKS`.
        moved: the mean share of a node's probability that went to other classes (total variation).
            For other tasks, the mean change in the predictions, over their mean distance from their mean.
    """

    columns: tuple[str, ...]
    moved: float


@dataclass(frozen=True)
class Importance:
    """The `effects`, largest first, as seen on `watched` nodes of a graph or a part of it of `nodes`."""

    effects: list[Effect]
    watched: int
    nodes: int


@dataclass(frozen=True)
class _Experiment:
    model: Estimator
    encoder: Encoder | None
    graph: Graph
    features: Features | None
    watched: np.ndarray
    order: np.ndarray  # the shuffle

    def proba(self, columns: tuple[str, ...] | None) -> np.ndarray:
        """Predict the watched nodes with these columns shuffled, or the `LINKS`, or nothing."""
        graph, features, watched = self.graph, self.features, self.watched
        if columns == LINKS:
            # The links stay, and each node moves to another's place with its attributes and its label.
            graph = graph.with_labels(graph.labels[self.order])
            features = features and features.of(self.order)
            watched = np.argsort(self.order)[watched]
        elif features and columns:
            features = _shuffled(features, columns, self.order)
        graph = replace(graph)  # with nothing cached
        if self.encoder and features:
            self.encoder.assign(graph, features)
        return self.model.predict_proba(graph)[watched]


def importance(
    model: Estimator, graph: Graph, predicted: np.ndarray, most_nodes: int = MOST_NODES
) -> Importance:
    """Shuffle each input among the nodes, and measure how far the model's probabilities move.

    `predicted` holds a group for each node, such as its class. It watches the predicted nodes,
    or all if those are few. A graph of more than `most_nodes` gives way
    to the surroundings of a few of them, for which a model tied to its graph raises `InputError`.
    """
    rng = np.random.default_rng(0)
    watched = np.flatnonzero(~graph.labelling.is_known[: graph.n_rows])
    if len(watched) < _ENOUGH_WATCHED:
        watched = np.arange(graph.n_rows)
    predicted = np.pad(predicted, (0, graph.n_nodes - len(predicted)), constant_values=-1)
    encoder = model.encoder_
    features = encoder.transform(graph) if encoder else None
    if graph.n_nodes > most_nodes:
        centres = rng.choice(watched, min(len(watched), _ENOUGH_WATCHED), replace=False)
        nodes = surroundings(graph, centres, most_nodes, rng)
        graph, watched, predicted = subgraph(graph, nodes), np.searchsorted(nodes, centres), predicted[nodes]
        features = features and features.of(nodes)
    experiment = _Experiment(model, encoder, graph, features, watched, _shuffle(graph, watched, rng))
    groups = ([LINKS] if graph.n_edges else []) + (_groups(features, predicted) if features else [])
    before, *after = runtime.run_jobs(_Experiment.proba, experiment, [None, *groups], "Weighing the columns")
    spread = np.abs(before - before.mean(axis=0)).sum(axis=1).mean() + 1e-12
    unit = 2 if model.objective_.cells == "name" else spread
    effects = [
        Effect(columns, float(np.abs(proba - before).sum(axis=1).mean() / unit))
        for columns, proba in zip(groups, after, strict=True)
    ]
    return Importance(sorted(effects, key=lambda effect: -effect.moved), len(watched), graph.n_nodes)


def _shuffle(graph: Graph, watched: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a random order in which watched nodes trade places only with each other.

    In a part of a graph, they alone are sure to have all their links.
    """
    order = np.arange(graph.n_nodes)
    for nodes in (watched, np.delete(order, watched)):
        order[nodes] = rng.permutation(nodes)
    return order


def _groups(features: Features, predicted: np.ndarray) -> list[tuple[str, ...]]:
    """Return each column alone; of too many, those that best tell the predictions apart, then the rest."""
    names = list(dict.fromkeys(features.sources))
    if len(names) <= MOST_SHUFFLES:
        return [(name,) for name in names]
    with warnings.catch_warnings(action="ignore"):  # of constant features
        scores = np.nan_to_num(f_classif(features.stacked(), predicted)[0])
    names = list(dict.fromkeys(features.sources[feature] for feature in np.argsort(-scores, kind="stable")))
    return [*((name,) for name in names[: MOST_SHUFFLES - 1]), tuple(names[MOST_SHUFFLES - 1 :])]


def _shuffled(features: Features, columns: tuple[str, ...], order: np.ndarray) -> Features:
    in_dense, in_sparse = np.split(np.isin(features.sources, columns), [features.dense.shape[1]])
    other = features.of(order)
    sparse = features.sparse.multiply(~in_sparse) + other.sparse.multiply(in_sparse)
    return replace(features, dense=np.where(in_dense, other.dense, features.dense), sparse=sparse.tocsr())
