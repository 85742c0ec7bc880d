import tracemalloc
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from graphs import SHARED, graph_of, hidden_accuracy, needs_shared, planted
from scipy.sparse import csr_array, random_array
from sklearn.linear_model import LogisticRegression

from vicinal.graph import Graph
from vicinal.models.linear.sgc import SGC


def weighted_graph(with_attributes):
    rng = np.random.default_rng(0)
    labels = np.where(np.arange(120) < 70, np.arange(120) % 3, -1)
    graph = graph_of(rng.integers(110, size=(250, 2)), labels, weights=rng.uniform(0.2, 3, 250))
    if not with_attributes:
        return graph
    words = random_array((120, 300), density=0.03, format="csr", dtype=np.float32, rng=rng)
    return replace(graph, attributes=pl.DataFrame(rng.normal(size=(120, 20))), matrix=words)


@pytest.mark.parametrize(("hops", "with_attributes"), [(0, True), (1, True), (3, True), (2, False)])
def test_it_is_a_regression_on_densely_smoothed_features(hops, with_attributes):
    graph = weighted_graph(with_attributes)
    model = SGC(hops=hops, C=2.0, tolerance=0).fit(graph)
    features = model.encoder_.transform(graph)
    assert not with_attributes or (features.dense.size and features.sparse.nnz)
    inputs = np.hstack([features.dense, features.sparse.toarray()]) if with_attributes else np.eye(120)
    looped = graph.adjacency.toarray().astype("f8") + np.eye(120)
    smoother = looped / np.sqrt(np.outer(looped.sum(axis=1), looped.sum(axis=1)))
    inputs = np.linalg.matrix_power(smoother, hops) @ inputs
    oracle = LogisticRegression(C=2.0, tol=1e-9, max_iter=1000).fit(inputs[:70], graph.labels[:70])
    np.testing.assert_allclose(model.predict_proba(graph), oracle.predict_proba(inputs), atol=1e-3)


def test_two_triangles_with_one_label_each():
    graph = graph_of([[0, 1], [1, 2], [0, 2], [3, 4], [4, 5], [3, 5]], [0, -1, -1, 1, -1, -1])
    assert SGC().fit(graph).predict(graph).tolist() == ["c0"] * 3 + ["c1"] * 3


def test_without_attributes_it_reads_the_labels_of_another_graph():
    (graph, _), (other, truth) = planted(seed=0), planted(300, seed=1)
    graph, other = (replace(each, attributes=pl.DataFrame()) for each in (graph, other))
    model = SGC().fit(graph)
    assert hidden_accuracy(model.predict_proba(other), other, truth) > 0.9
    shares = np.bincount(graph.labels[graph.known]) / len(graph.known)
    np.testing.assert_allclose(model.predict_proba(other.hide(other.known)), [shares] * 300, atol=0.005)


def test_a_hub_does_not_fill_in_a_large_vocabulary():
    nodes = np.arange(20_000)
    star = graph_of(np.column_stack([0 * nodes, nodes]), np.where(nodes % 5, -1, nodes % 2))
    graph = replace(star, matrix=csr_array((np.ones(len(nodes), "f4"), (nodes, nodes // 2))))
    SGC().fit(weighted_graph(True))  # so that compiling is not counted
    tracemalloc.start()
    SGC().fit(graph).predict_proba(graph)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 40 * 2**20  # the known rows of S S X alone would take 160 MB


@needs_shared
@pytest.mark.parametrize(("name", "published"), [("cora", 0.810), ("citeseer", 0.719), ("pubmed", 0.789)])
def test_it_reaches_the_published_accuracy(name, published):
    folder = SHARED / "data" / name
    nodes = pl.read_parquet(folder / "nodes.parquet").drop("label")
    nodes = nodes.join(pl.read_parquet(folder / "truth.parquet"), on="id")
    graph = Graph.from_tables(nodes, folder / "edges.parquet", label="label", set_aside=["split"])
    train, val, test = (
        (graph.set_aside["split"] == part).arg_true().to_numpy() for part in ("train", "val", "test")
    )
    shown = graph.hide(np.setdiff1d(graph.known, np.concatenate([train, val])))
    proba = SGC().fit(shown, validation=val).predict_proba(shown.hide(val))
    assert np.mean(proba[test].argmax(axis=1) == graph.labels[test]) > published - 0.01
