"""The estimate and the probabilities, where the labels are not a random sample."""

from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from graphs import entered_twice, graph_of, planted
from probabilities import metrics
from scipy.special import expit, logit

import vicinal
from vicinal.errors import InputError
from vicinal.graph.labels import UNKNOWN


def said(result, words):
    return any(words in sentence for sentence in result.summary["warnings"] + result.summary["findings"])


def stated_and_real(result, truth, metric="accuracy"):
    hidden = np.flatnonzero(result.graph.labels == UNKNOWN)
    real = metrics(truth[hidden], result.proba[hidden], result.predicted[hidden])
    return result.summary["estimate"][metric], real[metric]


def assert_holds(result, truth, within):
    stated, real = stated_and_real(result, truth)
    assert stated["low"] <= real <= stated["high"]
    assert stated["value"] == pytest.approx(real, abs=within)


def assert_repeats(result, folder):
    vicinal.save(result, folder / "model")
    assert vicinal.apply(folder / "model", result.graph).predictions.equals(result.predictions)


def equal_by_class(count=150):
    graph, truth = planted(5000, prior=[0.9, 0.1], agreement=0, signal=1.2)
    chosen = np.concatenate([np.flatnonzero(truth == code)[:count] for code in (0, 1)])
    return graph.with_labels(np.where(np.isin(np.arange(5000), chosen), truth, UNKNOWN)), truth


@pytest.mark.parametrize("seed", range(3))
def test_random_labels_need_no_correction(seed):
    summary = vicinal.predict(planted(800, classes=3, seed=seed)[0], model="sgc").summary
    assert (summary["shift"], summary["estimated_from"]["method"]) == (None, "random folds")


def test_labels_on_the_busiest_nodes(tmp_path):
    graph, truth = planted(4000, classes=3, agreement=0.7, signal=0, degree=4)
    result = vicinal.predict(graph.with_labels(np.where(graph.degrees > 5, truth, UNKNOWN)), model="lp")
    assert_holds(result, truth, 0.04)
    assert said(result, "label nodes with few and with many neighbours")
    assert_repeats(result, tmp_path)


@pytest.mark.parametrize(("task", "metric"), [("number", "r2"), ("tags", "roc_auc")])
def test_other_tasks_allow_for_labels_on_the_busiest_nodes_too(task, metric):
    graph, classes = planted(4000, classes=3, agreement=0.7, degree=4)
    noisy = classes + np.random.default_rng(1).normal(scale=0.3, size=4000)
    values = noisy if task == "number" else [[f"t{code}", f"t{(code + 1) % 3}"] for code in classes]
    truth = pl.DataFrame({"id": np.arange(4000), "y": values})
    nodes = truth.with_columns(pl.when(pl.Series(graph.degrees > 5)).then("y"))
    edges = pl.DataFrame(np.column_stack(graph.adjacency.nonzero()), ["source", "target"])
    result = vicinal.predict(nodes, edges, label="y", task=task, model="lp")
    stated, real = (
        result.summary["estimate"][metric],
        vicinal.score(result, truth, label="y", task=task)[metric],
    )
    assert "degree" in result.summary["shift"]["ways"]
    assert stated["low"] <= real <= stated["high"]
    assert stated["value"] == pytest.approx(real, abs=0.07)


def test_labels_in_one_part_of_the_network():
    """Each village is a ring of one class, and its labels tell nothing about the others."""
    nodes = np.arange(3000)
    truth = nodes // 10 % 2
    graph = graph_of(
        np.c_[nodes, nodes // 10 * 10 + (nodes + 1) % 10], np.where(nodes < 1000, truth, UNKNOWN)
    )
    result = vicinal.predict(graph, model="lp")
    assert_holds(result, truth, 0.06)
    assert result.summary["estimated_from"]["method"] == "network blocks"


def test_records_entered_twice():
    graph, truth = planted(1500, agreement=0, signal=0.5)
    result = vicinal.predict(entered_twice(graph), model="extra-trees")
    assert_holds(result, truth, 0.05)
    assert said(result, "repeats together")


@pytest.mark.parametrize("start", [date(2020, 1, 1), datetime(2020, 1, 1, tzinfo=UTC)])
def test_later_rows_are_estimated_on_the_latest_labels_which_the_model_still_learns(start):
    """The class follows `x` until day 600, and `y` from then on."""
    rng, days = np.random.default_rng(0), np.arange(1200)
    x, y = rng.normal(size=(2, 1200))
    truth = (np.where(days < 600, x, y) > 0).astype(int)
    columns = {"x": x, "y": y, "joined": [start + timedelta(int(day)) for day in days]}
    result = vicinal.predict(graph_of([], np.where(days < 800, truth, UNKNOWN), columns), model="lr")
    assert result.summary["estimated_from"] == {"nodes": 200, "method": "latest dates", "column": "joined"}
    assert result.summary["estimate"]["accuracy"]["value"] < 0.7
    assert np.corrcoef(y[800:], result.proba[800:, 1])[0, 1] > 0.1
    assert said(result, "label some of the latest nodes")


def test_rows_with_no_like_are_counted_doubted_and_moved_toward_the_prior(tmp_path):
    graph, truth = planted(3000, agreement=0, signal=2.5)
    is_new = np.arange(3000) >= 2000
    graph = replace(
        graph.hide(np.flatnonzero(is_new)),
        attributes=graph.attributes.with_columns(site=pl.Series(np.where(is_new, "new", "old"))),
    )
    result, hidden = vicinal.predict(graph, model="lr"), graph.labels == UNKNOWN
    assert result.summary["shift"]["unlike"] == pytest.approx(is_new[hidden].mean(), abs=0.03)
    assert result.proba[is_new].max() < 0.9 < np.median(result.proba[~is_new].max(axis=1))
    assert said(result, "across the range of 'site'")
    for outcome in (truth, np.where(is_new, np.arange(3000) % 2, truth)):
        stated, real = stated_and_real(result, outcome)
        assert stated["low"] <= real <= stated["high"]
    assert_repeats(result, tmp_path)


def test_a_node_that_nothing_reaches_gets_the_prior():
    graph, _ = planted(200, prior=[0.7, 0.3])
    edges = np.r_[np.column_stack(graph.adjacency.nonzero()), [[200, 201]]]
    graph = graph_of(edges, np.r_[graph.labels, UNKNOWN, UNKNOWN])
    proba = vicinal.predict(graph, effort="quick").proba
    np.testing.assert_allclose(proba[200:], [graph.class_counts / len(graph.known)] * 2, atol=0.01)


def test_equal_numbers_of_each_class_are_detected_and_corrected(tmp_path):
    graph, truth = equal_by_class()
    result, hidden = vicinal.predict(graph, model="lr"), graph.labels == UNKNOWN
    assert result.proba[hidden, 1].mean() == pytest.approx(truth[hidden].mean(), abs=0.04)
    assert_holds(result, truth, 0.03)
    assert said(result, "pass --prevalence")
    assert not said(result, "plainly unlike")
    assert_repeats(result, tmp_path)


def test_uneven_oversampling_is_detected_too():
    graph, truth = planted(5000, prior=[0.9, 0.1], agreement=0, signal=1.5, known=1)
    kept = np.random.default_rng(1).random(5000) < np.where(truth, 0.4, 0.07)
    shift = vicinal.predict(graph.hide(np.flatnonzero(~kept)), model="lr").summary["shift"]
    assert shift["shares"][1]["share"] == pytest.approx(truth[~kept].mean(), abs=0.04)


@pytest.mark.parametrize("prevalence", [0.1, {"c1": 0.1}, ["c0=90%"], {"c0": 0.9, "c1": 0.1}])
def test_a_stated_prevalence_is_that_of_all_the_nodes(prevalence):
    graph, truth = equal_by_class()
    result = vicinal.predict(graph, model="lr", prevalence=prevalence)
    assert result.summary["shift"]["shares"][1]["share"] == pytest.approx((500 - 150) / 4700)
    assert result.predictions["p_c1"].mean() == pytest.approx(0.1, abs=0.015)
    assert_holds(result, truth, 0.03)


def test_apply_follows_bayes_rule_and_keeps_the_candidates():
    graph, _ = planted(1000, known=0.6, agreement=0)
    before = vicinal.predict(graph, model="lr", coverage=0.9)
    after, hidden = vicinal.apply(before, graph, prevalence={"c1": 0.05}), graph.labels == UNKNOWN
    change = logit(0.05) - logit(graph.class_counts[1] / len(graph.known))
    np.testing.assert_allclose(after.proba[:, 1], expit(logit(before.proba[:, 1]) + change), atol=1e-3)
    assert after.predicted[hidden].mean() < 0.2
    pairs = after.predictions["candidates"].list.len() == 2
    assert pairs.equals(before.predictions["candidates"].list.len() == 2)
    np.testing.assert_allclose(vicinal.apply(after, graph).proba, after.proba, atol=1e-6)
    np.testing.assert_array_equal(vicinal.apply(before, graph).proba, before.proba)


@pytest.mark.parametrize(
    ("prevalence", "words"),
    [
        (5, "between 0 and 1"),
        ("c0=lots", "between 0 and 1"),
        (0.2, "Say which class"),
        ({"c7": 0.2}, "not a class"),
        ({"c0": 0.7, "c1": 0.7}, "over 1"),
        ({"c0": 0.2, "c1": 0.2, "c2": 0.2}, "not 1"),
        (["c0=0.1", "c0=0.2"], "once for each class"),
    ],
)
def test_a_bad_prevalence_is_refused(prevalence, words):
    with pytest.raises(InputError, match=words):
        vicinal.predict(planted(100, classes=3)[0], model="lp", prevalence=prevalence)


@pytest.mark.parametrize(("count", "is_estimated"), [(2, False), (3, False), (5, True)])
def test_two_or_three_labels_a_class_give_no_estimate(count, is_estimated):
    graph, truth = planted(1000, classes=20)
    chosen = np.concatenate([np.flatnonzero(truth == code)[:count] for code in range(20)])
    result = vicinal.predict(
        graph.with_labels(np.where(np.isin(np.arange(1000), chosen), truth, UNKNOWN)), model="lp"
    )
    assert (result.summary["estimate"] is not None) == is_estimated
    assert said(result, "classes of two or three") != is_estimated
