"""Leaning on what needs no labels: `kernel`, `prototypes`, and the rules for poor or crowded attributes."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from graphs import graph_of, hidden_accuracy, planted
from scipy.sparse import csr_array
from sklearn.kernel_ridge import KernelRidge as Oracle
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import KernelCenterer

from vicinal import Auto, KernelRidge, Prototypes
from vicinal.features.encoder import encoder_for
from vicinal.features.positions import coarse_positions
from vicinal.features.reduction import leading_axes
from vicinal.graph.labels import UNKNOWN
from vicinal.models.linear import kernel
from vicinal.models.registry import make_model
from vicinal.models.training.relevance import is_noise
from vicinal.objectives.registry import objective_for


def with_few(graph, truth, count):
    labels = np.full(len(truth), UNKNOWN)
    for code in np.unique(truth):
        labels[np.flatnonzero(truth == code)[:count]] = code
    return graph.with_labels(labels)


def bare(graph):
    return replace(graph, attributes=pl.DataFrame())


@pytest.mark.parametrize("known", [0.3, 1.0])
def test_with_every_node_a_landmark_kernel_is_exact(known, monkeypatch):
    monkeypatch.setattr(kernel, "_JITTER", 1e-4)
    graph, _ = planted(120, classes=3, known=known)
    model = KernelRidge(role=0, penalty=2.0).fit(graph)
    gram = KernelCenterer().fit_transform(rbf_kernel(coarse_positions(graph).astype("f8"), gamma=0.5))
    prior, rows = np.exp(model.tempering_.baseline), graph.known
    oracle = Oracle(alpha=2, kernel="precomputed").fit(
        gram[rows][:, rows], graph.one_hot_labels()[rows] - prior
    )
    expected = prior * np.exp(5 * model.tempering_.sharpness * oracle.predict(gram[:, rows]))
    np.testing.assert_allclose(
        model.predict_proba(graph), expected / expected.sum(axis=1)[:, None], atol=5e-3
    )


def test_leading_axes_span_those_of_the_full_decomposition():
    rng = np.random.default_rng(0)
    matrix = (rng.normal(size=(200, 5)) * [9, 7, 5, 3, 2] @ rng.normal(size=(5, 60))).astype("f4")
    for given in (matrix, csr_array(matrix)):
        overlaps = np.linalg.svd(matrix)[2][:4] @ leading_axes(given, 4)
        np.testing.assert_allclose(np.abs(overlaps), np.eye(4), atol=1e-3)


@pytest.mark.parametrize("count", [1, 3])
def test_a_label_or_three_a_class_find_the_communities(count):
    graph, truth = planted(900, classes=6, degree=12, agreement=0.8)
    graph = with_few(bare(graph), truth, count)
    assert hidden_accuracy(Auto().fit(graph).predict_proba(graph), graph, truth) > 0.9


def test_three_labels_a_class_show_that_degree_is_what_matters():
    rng = np.random.default_rng(0)
    truth = np.arange(900) % 3
    ends = rng.choice(900, (9000, 2), p=4.0**truth / (4.0**truth).sum())
    graph = with_few(graph_of(ends, truth), truth, 3)
    assert hidden_accuracy(Prototypes().fit(graph).predict_proba(graph), graph, truth) > 0.85


def test_three_labels_a_class_show_that_the_attributes_alone_matter():
    graph, truth = planted(900, classes=4, agreement=0, signal=4)
    graph = with_few(graph, truth, 3)
    assert hidden_accuracy(Prototypes().fit(graph).predict_proba(graph), graph, truth) > 0.9


def test_a_model_of_few_labels_serves_a_new_graph_with_or_without_labels():
    graph, truth = planted(600, classes=3, signal=2)
    model = Auto().fit(with_few(graph, truth, 2))
    new, truth = planted(500, classes=3, signal=2, seed=1)
    for shown in (with_few(new, truth, 2), new.hide(new.known)):
        assert hidden_accuracy(model.predict_proba(shown), shown, truth) > 0.85


@pytest.mark.parametrize("name", ["sgc", "gcn", "prototypes", "kernel-all"])
def test_a_column_of_noise_does_not_hide_where_a_node_lies(name):
    graph, truth = planted(1500, classes=4, known=0.15, signal=0, agreement=0.8, degree=8)
    without, beside = (
        hidden_accuracy(make_model(name).fit(each).predict_proba(each), each, truth)
        for each in (bare(graph), replace(graph, attributes=graph.attributes.select("x0")))
    )
    assert beside > without - 0.01 > 0.8


NOISES = {
    "normal": lambda rng, rows: rng.normal(size=rows),
    "skewed": lambda rng, rows: rng.lognormal(0, 2, rows),
    "flag": lambda rng, rows: rng.random(rows) < 0.1,
    "few values": lambda rng, rows: rng.integers(5, size=rows).astype(str),
    "many values": lambda rng, rows: rng.integers(60, size=rows).astype(str),
}


def with_column(graph, values):
    return replace(graph, attributes=pl.DataFrame({"column": values}))


def holds_noise(graph):
    return is_noise(encoder_for(graph).transform(graph), graph, objective_for(graph.labelling))


@pytest.mark.parametrize("kind", ["normal", "many values"])
@pytest.mark.parametrize("name", ["sage", "appnp", "wide", "trees", "dci-wide", "plem", "cs", "lr+n2v"])
def test_a_lone_column_of_noise_changes_nothing(name, kind):
    graph, _ = planted(500, signal=0)
    graph = with_column(graph, NOISES[kind](np.random.default_rng(1), 500))
    without, beside = (
        make_model(name, max_epochs=8).fit(each).predict_proba(each) for each in (bare(graph), graph)
    )
    np.testing.assert_array_equal(beside, without)


def test_a_column_of_noise_changes_none_of_autos_members():
    graph, _ = planted(400, signal=0)
    graph = with_column(graph, NOISES["normal"](np.random.default_rng(1), 400))
    without, beside = (Auto(effort="quick", estimate=False).fit(each) for each in (bare(graph), graph))
    assert beside.members_ == without.members_


@pytest.mark.parametrize("classes", [2, 20])
def test_noise_of_any_kind_is_seldom_taken_for_a_tie(classes):
    graph, _ = planted(500, classes=classes)
    rng = np.random.default_rng(1)
    found = [holds_noise(with_column(graph, draw(rng, 500))) for draw in [*NOISES.values()] * 40]
    assert np.mean(found) >= 0.97


@pytest.mark.parametrize("values", [50, 200])
def test_a_category_of_many_values_that_tells_is_no_noise(values):
    graph, truth = planted(500, agreement=0)
    codes = 2 * np.random.default_rng(1).integers(values // 2, size=500) + truth
    assert not holds_noise(with_column(graph, codes.astype(str)))


@pytest.mark.parametrize("rule", ["linear", "curved", "joint", "neighbours"])
def test_columns_that_tell_in_any_way_are_no_noise(rule):
    graph, _ = planted(500, signal=0, agreement=0)
    graph = replace(graph, attributes=graph.attributes.select("x0", "x1"))
    x, y = graph.attributes.to_numpy().T
    truth = {
        "linear": x + 2 * np.roll(x, 1),
        "curved": abs(x) - 0.7,
        "joint": x * y,
        "neighbours": graph.adjacency @ y,
    }
    graph = graph.with_labels(np.where(graph.labels < 0, UNKNOWN, truth[rule] > 0))
    assert not holds_noise(graph)


def test_crowded_words_are_read_through_their_singular_vectors():
    graph, truth = planted(300, classes=3, signal=0, agreement=0.5)
    rng = np.random.default_rng(0)
    words = rng.random((300, 600)) < rng.uniform(0.1, 0.3, (3, 600))[truth]
    graph = replace(bare(graph), matrix=csr_array(words.astype("f4")))
    for name in ("gcn", "wide", "sgc", "dci-wide"):
        model = make_model(name).fit(graph)
        assert model.compaction_.components.shape == (600, 128)
        assert hidden_accuracy(model.predict_proba(graph), graph, truth) > 0.8
