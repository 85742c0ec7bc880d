import tracemalloc
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from graphs import graph_of, hidden_accuracy, planted
from sklearn.metrics import log_loss, roc_auc_score

from vicinal import MLP, Auto, Logistic, predict
from vicinal.graph.labels import UNKNOWN
from vicinal.models.ensemble import blend as crossfit
from vicinal.models.registry import MODELS, make_model


def weights(model):
    return {member.name: member.weight for member in model.members_}


@pytest.mark.parametrize("attributes", [None, {"noise": [0.3, -1.0, 0.8, 0.1, 1.2, -0.4]}])
def test_two_triangles_with_one_label_each(attributes):
    edges = [(0, 1), (1, 2), (0, 2), (3, 4), (4, 5), (3, 5)]
    graph = graph_of(edges, [0, UNKNOWN, UNKNOWN, 1, UNKNOWN, UNKNOWN], attributes)
    model = Auto().fit(graph)
    assert model.predict(graph).tolist() == ["c0"] * 3 + ["c1"] * 3
    assert model.held_out_ is None


def test_a_class_with_one_example_is_kept_and_found_nearby():
    graph, truth = planted(classes=3, prior=[0.48, 0.48, 0.04], agreement=1, signal=2)
    rare = np.flatnonzero(truth == 2)
    labels = np.where(truth == 2, UNKNOWN, graph.labels)
    labels[rare[0]] = 2
    graph = graph.with_labels(labels)
    model = Auto(effort="quick").fit(graph)
    assert rare[0] not in model.held_out_.nodes
    assert roc_auc_score(truth == 2, model.predict_proba(graph)[:, 2]) > 0.9


def test_400_to_1_is_ranked_well_and_estimated_so():
    graph, truth = planted(nodes=8000, prior=[0.9975, 0.0025], agreement=0, signal=2)
    model = Auto(effort="quick").fit(graph)
    proba, hidden = model.predict_proba(graph)[:, 1], graph.labels == UNKNOWN
    assert roc_auc_score(truth[hidden], proba[hidden]) > 0.9
    assert roc_auc_score(model.held_out_.labels, model.held_out_.proba[:, 1]) > 0.85
    assert proba.mean() == pytest.approx(truth.mean(), rel=0.2)


def test_members_that_earn_nothing_are_dropped_and_the_labels_that_chose_do_not_score():
    graph, _ = planted(nodes=2500, known=0.8, agreement=0, signal=1.5)
    model = Auto(effort="quick").fit(graph)
    assert weights(model)["sgc"] == 0
    assert len(model.bags_) < len(model.members_)
    assert np.mean(model.held_out_.scorable) == pytest.approx(0.8, abs=0.01)


def test_costly_members_stop_after_one_fold_where_cheap_ones_make_no_mistake():
    graph, _ = planted(nodes=800, known=0.8, agreement=1, degree=20, signal=4)
    shares = weights(Auto(estimate=False).fit(graph))
    assert shares["trees"] == shares["dci-wide"] == 0 < shares["cs"]
    assert "sage-deep" not in shares


def test_the_estimate_changes_no_prediction():
    graph, _ = planted(nodes=200)
    with_it, without = (Auto(effort="quick", estimate=choice).fit(graph) for choice in (True, False))
    np.testing.assert_array_equal(with_it.predict_proba(graph), without.predict_proba(graph))
    assert not without.held_out_.scorable.any()


def test_a_new_graph_with_no_labels_is_served_by_the_members_that_need_none():
    model = Auto(effort="quick").fit(planted(nodes=1000, known=0.7)[0])
    new, truth = planted(nodes=1000, seed=1)
    new = new.hide(new.known)
    proba = model.predict_proba(new)
    assert hidden_accuracy(proba, new, truth) > 0.9
    model.unlabelled_pool_ = model.pool_
    assert log_loss(truth, proba) < 0.9 * log_loss(truth, model.predict_proba(new))


def test_named_validation_nodes_blend_but_are_never_trained_on(monkeypatch):
    graph, _ = planted(nodes=200)
    validation, shown = graph.known[::2], []
    real = Logistic._on_known
    monkeypatch.setattr(
        Logistic,
        "_on_known",
        lambda self, graph, inputs: shown.append(graph.known) or real(self, graph, inputs),
    )
    model = Auto(effort="quick").fit(graph, validation=validation)
    assert shown
    assert not np.isin(np.concatenate(shown), validation).any()
    np.testing.assert_array_equal(model.held_out_.nodes, validation)


def test_a_large_graph_runs_only_the_folds_it_needs(monkeypatch):
    monkeypatch.setattr(crossfit, "_LARGE", 100)
    monkeypatch.setattr(crossfit, "_AMPLE_LABELS", 50)
    graph, _ = planted()
    few, every = (
        crossfit.calibrated(make_model("lr"), "lr", every_label=choice).fit(graph) for choice in (False, True)
    )
    assert len(few.bags_[0]) == 2
    np.testing.assert_array_equal(every.held_out_.nodes, graph.known)


@pytest.mark.parametrize(
    "name",
    [
        "dci",
        "dci-a",
        "rncc",
        "gcn",
        "appnp",
        "sage",
        "trees",
        "extra-trees",
        "wide",
        "sgc",
        "cs",
        "lp",
        "plem",
    ],
)
def test_a_hub_with_100_000_leaves_takes_memory_linear_in_its_edges(name):
    leaves = np.arange(1, 100_001)
    labels = np.r_[0, np.where(leaves <= 300, leaves % 2, UNKNOWN)]
    graph = graph_of(np.column_stack([0 * leaves, leaves]), labels)
    graph = replace(graph, attributes=pl.DataFrame({"x": np.r_[0.0, leaves % 2]}))
    model = make_model(name, max_epochs=2, max_rounds=1, rounds=1)
    small = planted(100)[0]
    model.fit(small).predict_proba(small)  # so that compiling is not counted
    tracemalloc.start()
    try:
        proba = model.fit(graph).predict_proba(graph)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert np.isfinite(proba).all()
    assert peak < 4500 * len(leaves)


def test_one_label_against_many_is_not_calibrated_away():
    graph, _ = planted(agreement=0, signal=0)
    labels = np.full(graph.n_nodes, UNKNOWN)
    labels[:41] = [1, *[0] * 40]
    graph = graph.with_labels(labels)
    assert np.median(Auto().fit(graph).predict_proba(graph)[:, 1]) == pytest.approx(1 / 41, rel=0.3)


def test_many_rare_classes_are_estimated_truly():
    """A fifth of the nodes are each in a class of their own, which no label can teach."""
    rng = np.random.default_rng(0)
    truth = np.where(rng.random(600) < 0.2, np.arange(600) + 2, rng.integers(2, size=600))
    nodes = pl.DataFrame({"x": np.minimum(truth, 1), "y": [f"c{code}" for code in truth]})
    result = predict(
        nodes.with_columns(pl.when(pl.int_range(600) < 120).then("y")), label="y", effort="quick"
    )
    stated, real = (
        result.summary["estimate"]["accuracy"],
        (result.predictions["y"] == nodes["y"])[120:].mean(),
    )
    assert stated["low"] < real < stated["high"] < 0.95


def test_each_way_to_give_a_seed_counts():
    graph, _ = planted(nodes=150)
    by_seed = predict(graph, model="mlp", seed=3).proba
    for options in (
        {"model": MLP(random_state=3)},
        {"model": MLP(), "seed": 3},
        {"model": "mlp", "settings": {"random_state": 3}},
    ):
        np.testing.assert_array_equal(predict(graph, **options).proba, by_seed)
    assert (predict(graph, model="mlp").proba != by_seed).any()


def test_a_model_of_directed_edges_serves_a_graph_with_none():
    graph, _ = planted(nodes=100)
    model = make_model("trees").fit(replace(graph, outgoing=graph.adjacency.data))
    assert np.isfinite(model.predict_proba(graph_of([], graph.labels, graph.attributes))).all()


def test_the_deep_network_is_tried_only_where_smoothing_falls_short(monkeypatch):
    monkeypatch.setitem(MODELS, "sage-deep", ("layered.sage.ResidualSAGE", {"max_epochs": 8}))
    rng = np.random.default_rng(0)
    edges, values = rng.integers(1000, size=(3000, 2)), rng.normal(size=1000)
    adjacency = graph_of(edges, [0] * 1000).adjacency
    for truth, needed in ((adjacency @ values > 2 * values, True), (abs(values) > 0.7, False)):
        graph = graph_of(edges, np.where(np.arange(1000) < 700, truth, UNKNOWN), {"x": values})
        assert ("sage-deep" in weights(Auto(estimate=False).fit(graph))) == needed
