"""Small seeded graphs for the tests."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array

from vicinal.graph import Graph
from vicinal.graph.labels import UNKNOWN, Labels

SHARED = Path(__file__).parents[2] / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the public graphs are not beside the checkout")


def graph_of(edges, labels, attributes=None, weights=None):
    """Build a Graph from node pairs and label codes, without the readers."""
    labels = np.asarray(labels, np.int32)
    ends = np.asarray(edges, np.int32).reshape(-1, 2)
    values = np.ones(len(ends)) if weights is None else np.asarray(weights)
    distinct = ends[:, 0] != ends[:, 1]
    one_way = csr_array((values[distinct], tuple(ends[distinct].T)), shape=(len(labels),) * 2, dtype="f4")
    adjacency = one_way.maximum(one_way.T).tocsr()
    adjacency.sort_indices()
    if weights is None:
        adjacency.data[:] = 1
    return Graph(
        ids=pl.Series("id", np.arange(len(labels))),
        adjacency=adjacency,
        labelling=Labels(labels, pl.Series("label", [f"c{code}" for code in range(labels.max() + 1)])),
        attributes=pl.DataFrame(attributes),
    )


def with_classes(graph, classes):
    return graph.with_labels(Labels(graph.labels, classes))


def planted(nodes=400, classes=2, known=0.4, agreement=0.85, signal=1.0, degree=6, prior=None, seed=0):
    """Return (graph, true codes). An edge joins one class with probability `agreement`, else any two
    nodes; `signal` is how far apart the classes lie in the four numeric attributes."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(classes, nodes, p=prior)
    sources = rng.integers(nodes, size=nodes * degree // 2)
    targets = rng.integers(nodes, size=len(sources))
    agree = rng.random(len(sources)) < agreement
    for code in range(classes):
        chosen = agree & (truth[sources] == code)
        targets[chosen] = rng.choice(np.flatnonzero(truth == code), chosen.sum())
    values = rng.normal(size=(nodes, 4)) + signal * np.eye(4)[truth % 4]
    labels = np.where(rng.random(nodes) < known, truth, UNKNOWN)
    attributes = {f"x{column}": values[:, column] for column in range(4)}
    return graph_of(np.column_stack([sources, targets]), labels, attributes), truth


def hidden_accuracy(proba, graph, truth):
    hidden = graph.labels == UNKNOWN
    return np.mean(proba[hidden].argmax(axis=1) == truth[hidden])


def entered_twice(graph):
    """Repeat each labelled node after the others, with its attributes and its edges."""
    rows = np.r_[np.arange(graph.n_nodes), graph.known]
    edges = np.column_stack(graph.adjacency[rows][:, rows].nonzero())
    return graph_of(edges, graph.labels[rows], graph.attributes[rows] if graph.attributes.width else None)


def with_task(task, nodes=600, seed=0, known=0.4, **options):
    """Return (graph, true values) of a planted graph whose three classes lie behind labels of this task."""
    graph, codes = planted(nodes, classes=3, known=known, seed=seed, **options)
    rng, hidden = np.random.default_rng(seed + 1), np.flatnonzero(graph.labels == UNKNOWN)
    if task == "number":
        truth, names = 50 + 10 * codes + 3 * rng.normal(size=nodes), []
    elif task == "tags":
        flags = np.column_stack([codes == 0, codes > 0, codes == 2, codes != 1])
        truth, names = (flags ^ (rng.random(flags.shape) < 0.05)).astype(np.int8), list("abcd")
    else:
        truth, names = (codes == 2).astype(np.int32), ["yes"]
        hidden = np.union1d(hidden, np.flatnonzero(codes != 2))
    labels = Labels(truth, pl.Series("label", names, pl.String), task).hide(hidden)
    return graph.with_labels(labels), truth


def rings_and_refunds(nodes=3000, seed=0):
    """Return (node table, edge table, each node's cause): "refunds", "ring", or "" if it is no fraud.

    A ring is ten accounts that deal with one another. Every account has about six links.
    """
    rng = np.random.default_rng(seed)
    causes, order, share = np.full(nodes, "", object), rng.permutation(nodes), nodes // 300 * 10
    rings, refunders = order[:share].reshape(-1, 10), order[share : 2 * share]
    causes[rings], causes[refunders] = "ring", "refunds"
    pairs = rng.integers(nodes, size=(3 * nodes, 2))
    pairs = pairs[~np.isin(pairs, rings).any(axis=1) | (rng.random(len(pairs)) < 0.25)]
    inside = np.vstack([rings[:, pair] for pair in np.transpose(np.triu_indices(10, 1))])
    pairs = np.vstack([pairs, inside[rng.random(len(inside)) < 0.5]])
    ids = pl.Series("account", [f"a{node}" for node in range(nodes)])
    table = pl.DataFrame(
        {
            "account": ids,
            "fraud": pl.Series(causes != "").scatter(np.flatnonzero(rng.random(nodes) < 0.6), None),
            "refunds": np.round(
                rng.exponential(0.3, nodes) + (causes == "refunds") * rng.uniform(3, 10, nodes), 1
            ),
            "age": rng.integers(18, 80, nodes),
            "balance": np.round(rng.lognormal(7, 1, nodes), 2),
            "country": rng.choice(["FR", "DE", "US", "BR"], nodes),
        }
    )
    return table, pl.DataFrame({"source": ids[pairs[:, 0]], "target": ids[pairs[:, 1]]}), causes
