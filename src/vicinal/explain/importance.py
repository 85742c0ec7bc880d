"""How much a fitted model's probabilities depend on each column, and on the links."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.feature_selection import f_classif

from vicinal import runtime
from vicinal.explain.summaries import piece_of
from vicinal.features.encoder import Encoder
from vicinal.features.matrix import Features
from vicinal.graph import Graph
from vicinal.graph.excerpts import subgraph, surroundings
from vicinal.models.base import Estimator
from vicinal.models.timed.backtested import Backtested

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
        title: the column's name, or what the summaries have in common. None for the links, and the rest.
    """

    columns: tuple[str, ...]
    moved: float
    title: str | None = None


@dataclass(frozen=True)
class Importance:
    """The `effects`, largest first, as seen on `watched` nodes of a graph or a part of it of `nodes`."""

    effects: list[Effect]
    watched: int
    nodes: int


@dataclass(frozen=True)
class _Experiment:
    predict: Callable[[Graph], np.ndarray]
    graph: Graph
    features: dict[Encoder, Features]
    watched: np.ndarray
    order: np.ndarray  # the shuffle

    def proba(self, columns: tuple[str, ...] | None) -> np.ndarray:
        """Predict the watched nodes with these columns shuffled, or the `LINKS`, or nothing."""
        graph, watched = self.graph, self.watched
        if columns == LINKS:
            # The links stay, and each node moves to another's place with its attributes and its label.
            graph, watched = graph.with_labels(graph.labels[self.order]), np.argsort(self.order)[watched]
        graph = replace(graph)  # with nothing cached
        for encoder, features in self.features.items():
            if columns == LINKS:
                encoder.assign(graph, features.of(self.order))
            else:
                encoder.assign(graph, _shuffled(features, columns, self.order) if columns else features)
        return self.predict(graph)[watched]


def importance(
    model: Estimator, graph: Graph, predicted: np.ndarray, most_nodes: int = MOST_NODES
) -> Importance:
    """Shuffle each input among the nodes, and measure how far the model's probabilities move.

    `predicted` holds a group for each row, such as its class. It watches the predicted rows,
    or all if those are few. A graph of more than `most_nodes` gives way
    to the surroundings of a few of them, for which a model tied to its graph raises `InputError`.
    """
    rng, predict, encoders = np.random.default_rng(0), model.predict_proba, [model.encoder_]
    watched = np.flatnonzero(~graph.labelling.is_known[: graph.n_rows])
    if len(watched) < _ENOUGH_WATCHED:
        watched = np.arange(graph.n_rows)
    if isinstance(model, Backtested):  # the last fit, on rows that no edge joins
        era, nodes = model.eras_[-1], np.sort(rng.permutation(watched)[:most_nodes])
        if not era.models:
            return Importance([], 0, 0)
        graph, watched, predicted = era.view(graph, nodes), np.arange(len(nodes)), predicted[nodes]
        predict, encoders = era.predict_proba, [each.encoder_ for each in era.models]
    features = {encoder: encoder.transform(graph) for encoder in encoders if encoder}
    kinds = np.zeros(graph.n_nodes, np.int64)
    for kind, table in enumerate(graph.node_tables if graph.context else ()):
        kinds[table.nodes] = kind
    if graph.n_nodes > most_nodes:
        centres = rng.choice(watched, min(len(watched), _ENOUGH_WATCHED), replace=False)
        nodes = surroundings(graph, centres, most_nodes, rng)
        graph, watched, kinds = subgraph(graph, nodes), np.searchsorted(nodes, centres), kinds[nodes]
        predicted = predicted[nodes[: graph.n_rows]]
        features = {encoder: each.of(nodes) for encoder, each in features.items()}
    experiment = _Experiment(predict, graph, features, watched, _shuffle(kinds, watched, rng))
    groups = [(None, LINKS)] * bool(graph.n_edges) + [
        group for each in [*features.values()][:1] for group in _groups(graph, each, predicted)
    ]
    jobs = [None, *(columns for _, columns in groups)]
    before, *after = runtime.run_jobs(_Experiment.proba, experiment, jobs, "Weighing the columns")
    spread = np.abs(before - before.mean(axis=0)).sum(axis=1).mean() + 1e-12
    unit = 2 if model.objective_.cells == "name" else spread
    effects = [
        Effect(columns, float(np.abs(proba - before).sum(axis=1).mean() / unit), title)
        for (title, columns), proba in zip(groups, after, strict=True)
    ]
    return Importance(sorted(effects, key=lambda effect: -effect.moved), len(watched), graph.n_nodes)


def _shuffle(kinds: np.ndarray, watched: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a random order in which nodes trade places within their kind, and watched ones with each other.

    In a part of a graph, they alone are sure to have all their links.
    """
    order, others = np.arange(len(kinds)), np.delete(np.arange(len(kinds)), watched)
    for nodes in (watched, *(others[kinds[others] == kind] for kind in np.unique(kinds))):
        order[nodes] = rng.permutation(nodes)
    return order


def _groups(
    graph: Graph, features: Features, predicted: np.ndarray
) -> Sequence[tuple[str | None, tuple[str, ...]]]:
    """Return each column with its near copies; of too many, those that best tell the predictions apart, and
    then the rest.
    """
    sources = features.sources
    if len({piece_of(graph, name) for name in sources}) > MOST_SHUFFLES:
        with warnings.catch_warnings(action="ignore"):  # of constant features
            scores = np.nan_to_num(f_classif(features.stacked()[: graph.n_rows], predicted)[0])
        sources = tuple(sources[feature] for feature in np.argsort(-scores, kind="stable"))
    pieces: dict[str, tuple[str, ...]] = {}
    for name in dict.fromkeys(sources):
        piece = piece_of(graph, name)
        pieces[piece] = (*pieces.get(piece, ()), name)
    groups = [*pieces.items()]
    if len(groups) <= MOST_SHUFFLES:
        return groups
    rest = tuple(name for _, columns in groups[MOST_SHUFFLES - 1 :] for name in columns)
    return [*groups[: MOST_SHUFFLES - 1], (None, rest)]


def _shuffled(features: Features, columns: tuple[str, ...], order: np.ndarray) -> Features:
    in_dense, in_sparse = np.split(np.isin(features.sources, columns), [features.dense.shape[1]])
    other = features.of(order)
    sparse = features.sparse.multiply(~in_sparse) + other.sparse.multiply(in_sparse)
    return replace(features, dense=np.where(in_dense, other.dense, features.dense), sparse=sparse.tocsr())
