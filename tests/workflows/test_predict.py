import json
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from graphs import graph_of, planted, with_classes
from probabilities import metrics

import vicinal
from vicinal.errors import InputError
from vicinal.graph.labels import UNKNOWN
from vicinal.objectives.registry import objective_for


def predict(graph, model="lp", **options):
    """Label propagation is the quickest model that reads the edges."""
    return vicinal.predict(graph, model=model, **options)


def warned(result, words):
    return any(words in warning for warning in result.summary["warnings"])


@pytest.fixture(scope="module")
def run():
    graph, truth = planted(1500, classes=3, agreement=0.7, signal=0.3)
    return predict(graph, coverage=0.9), truth


@pytest.fixture(scope="module")
def skewed():
    return planted(4000, prior=[0.96, 0.04], agreement=0, signal=0.6)


def test_the_table_keeps_given_labels_and_fills_in_the_rest(run):
    result, _ = run
    table, known = result.predictions, result.graph.known
    assert table.columns == ["id", "label", "given", "confidence", "p_c0", "p_c1", "p_c2", "candidates"]
    assert table["id"].to_list() == list(range(1500))
    assert table["given"].arg_true().to_list() == known.tolist()
    proba = table.select("p_c0", "p_c1", "p_c2").to_numpy()
    np.testing.assert_array_equal(proba[known], result.graph.one_hot_labels()[known])
    np.testing.assert_allclose(proba.sum(axis=1), 1)
    np.testing.assert_array_equal(table["confidence"], proba.max(axis=1))
    assert table["label"].to_list() == [f"c{code}" for code in proba.argmax(axis=1)]


def test_the_intervals_hold_the_hidden_scores():
    held = []
    for seed in range(8):
        graph, truth = planted(600, classes=3, agreement=0.6, signal=0.5, seed=seed)
        result, hidden = predict(graph, "sgc"), graph.labels == UNKNOWN
        real = metrics(truth[hidden], result.proba[hidden], result.predicted[hidden])
        held += [
            span["low"] <= real[name] <= span["high"] for name, span in result.summary["estimate"].items()
        ]
    assert np.mean(held) >= 0.9


def test_the_summary_is_json_and_credits_the_graph(run):
    summary = run[0].summary
    assert json.loads(json.dumps(summary, allow_nan=False)) == summary
    assert (summary["nodes"], summary["classes"], summary["model"]) == (1500, ["c0", "c1", "c2"], "lp")
    assert summary["graph_gain"]["accuracy"]["low"] > 0.2
    assert summary["beats_guessing"]
    assert summary["warnings"] == []


def test_candidates_cover_the_truth_and_a_given_label_stands_alone(run):
    result, truth = run
    table = result.predictions.with_columns(truth=pl.Series([f"c{code}" for code in truth]))
    sizes = table.group_by("given").agg(pl.col("candidates").list.len().min()).sort("given")
    assert sizes["candidates"].to_list() == [1, 1]
    assert table.filter("given")["candidates"].explode().equals(table.filter("given")["label"])
    covered = table.filter(~pl.col("given")).select(pl.col("candidates").list.contains(pl.col("truth")))
    assert covered.mean().item() > 0.88


def test_the_predictor_repeats_the_run_and_labels_a_graph_with_no_labels(run):
    result, _ = run
    assert vicinal.apply(result, result.graph).predictions.equals(result.predictions)
    graph = result.graph
    bare = vicinal.apply(result, with_classes(graph.hide(graph.known), graph.classes.clear().alias("none")))
    assert bare.predictions.columns == result.predictions.columns
    assert (bare.summary["predicted"], bare.summary["estimate"]) == (1500, None)


def test_pandas_gets_the_same_table(run):
    assert run[0].to_pandas().to_dict("list") == run[0].predictions.to_dict(as_series=False)


def test_a_rare_class_is_flagged_about_as_often_as_it_occurs(skewed):
    graph, truth = skewed
    result, hidden = predict(graph, "lr"), graph.labels == UNKNOWN
    flagged = hidden & (result.predicted == 1)
    assert (result.proba[hidden].argmax(axis=1) == 1).sum() < 10
    assert flagged.sum() == pytest.approx(truth[hidden].sum(), rel=0.25)
    assert result.summary["rule"] == {"name": "rare_class", "lifted": ["c1"]}
    assert "'c1' (precision 0." in " ".join(result.summary["findings"])
    np.testing.assert_array_equal(result.predictions["confidence"].filter(flagged), result.proba[flagged, 1])
    real = np.mean(result.predicted[hidden] == truth[hidden])
    assert result.summary["estimate"]["accuracy"]["value"] == pytest.approx(real, abs=0.015)


def test_balance_is_estimated_under_its_own_rule(skewed):
    graph, truth = skewed
    result, hidden = predict(graph, "lr", balance=True), graph.labels == UNKNOWN
    real = metrics(truth[hidden], result.proba[hidden], result.predicted[hidden])
    assert real["balanced_accuracy"] > 0.6
    for name in ("accuracy", "balanced_accuracy"):
        assert result.summary["estimate"][name]["value"] == pytest.approx(real[name], abs=0.06)


def test_it_says_when_nothing_beats_guessing():
    result = predict(planted(600, agreement=0, signal=0)[0])
    assert result.summary["beats_guessing"] is False
    assert warned(result, "may be guessing")


def test_it_says_when_the_labelled_nodes_are_unlike_the_rest():
    graph, truth = planted(600)
    graph = graph.with_labels(np.where(graph.attributes["x3"] > 0.3, truth, UNKNOWN))
    assert warned(predict(graph, "lr"), "plainly unlike the rest in 'x3'")


def test_two_triangles_get_an_answer_and_no_number():
    triangles = graph_of([(0, 1), (1, 2), (0, 2), (3, 4), (4, 5), (3, 5)], [0, -1, -1, 1, -1, -1])
    result = predict(triangles, coverage=0.9)
    assert result.predictions["label"].to_list() == ["c0"] * 3 + ["c1"] * 3
    assert result.predictions["candidates"][1].to_list() == ["c0", "c1"]
    assert result.summary["estimate"] is None
    assert warned(result, "too few labels to estimate")
    assert warned(result, "takes 9 held-out labels")


def test_with_every_node_labelled_there_is_only_the_estimate():
    result = predict(planted(200, known=1)[0], coverage=0.9)
    assert result.predictions["given"].all()
    assert result.summary["estimate"]["accuracy"]["value"] > 0.9
    assert warned(result, "nothing was left to predict")


def test_no_estimate_gives_no_number_and_no_complaint():
    summary = predict(planted()[0], estimate=False).summary
    assert (summary["estimate"], summary["warnings"]) == (None, [])


def test_the_users_columns_keep_their_names():
    graph, truth = planted(100)
    graph = with_classes(replace(graph, ids=graph.ids.alias("p_c0")), graph.classes.alias("given"))
    result = predict(graph, estimate=False)
    assert result.predictions.columns == ["p_c0", "given", "given_", "confidence", "p_c0_", "p_c1"]
    answers = pl.DataFrame([graph.ids, graph.classes.gather(truth)])
    hidden = graph.labels == UNKNOWN
    expected = metrics(truth[hidden], result.proba[hidden])["log_loss"]
    assert vicinal.score(result, answers, label="given")["log_loss"] == pytest.approx(expected)


def test_a_notebook_shows_markup_as_text():
    graph, _ = planted(100)
    result = predict(with_classes(graph, pl.Series("<i>\x1b[2J", ["<script>", "b"])))
    assert "&lt;script&gt;" in result._repr_html_()
    assert "<script>" not in result._repr_html_()
    assert "\x1b" not in repr(result)
    assert f"{result.summary['estimate']['accuracy']['value']:.3f}" in repr(result)


def test_an_estimator_is_copied_and_named():
    model = vicinal.LabelPropagation()
    assert predict(planted(100)[0], model, estimate=False).summary["model"] == "lp"
    assert not hasattr(model, "classes_")


def test_holding_out_groups_does_not_flatter():
    """Each village is a ring of one class, so a label says nothing about any other village."""
    nodes = np.arange(600)
    villages = nodes // 15
    edges = np.column_stack([nodes, villages * 15 + (nodes + 1) % 15])
    graph = graph_of(edges, np.where(nodes % 4, villages % 2, UNKNOWN), {"village": villages})
    by_village = predict(graph, holdout_by="village").summary
    assert predict(graph).summary["estimate"]["accuracy"]["value"] > 0.95
    assert by_village["estimate"]["accuracy"]["value"] < 0.6
    assert by_village["estimated_from"] == {"nodes": 450, "method": "whole groups", "column": "village"}
    assert by_village["known"] == 450


def with_column(values):
    return replace(graph_of([], np.arange(len(values)) % 2), set_aside=pl.DataFrame({"by": values}))


def plan_folds(graph, column):
    splitter = objective_for(graph.labelling).splitter(graph.labelling).by(graph.set_aside[column])
    return splitter.folds(5, np.random.default_rng(0)), splitter


def test_the_latest_dates_are_held_out_whole():
    days = [date(2020, 1, 1) + timedelta(days=number // 3) for number in range(24)]
    (fold,), design = plan_folds(with_column([*days, None]), "by")
    assert (fold.tolist(), design.method) == (list(range(18, 24)), "latest dates")


def test_no_group_is_split_between_folds():
    names = [*"aabbccddeeff", None, None]
    folds, _ = plan_folds(with_column(names), "by")
    assert sorted(np.concatenate(folds)) == list(range(14))
    assert all(sum(name in [names[node] for node in fold] for fold in folds) == 1 for name in "abcdef")


@pytest.mark.parametrize(("values", "words"), [("aaaa", "cannot divide"), ("abab", "one class only")])
def test_a_useless_holdout_column_is_refused(values, words):
    with pytest.raises(InputError, match=words):
        predict(with_column(list(values)), holdout_by="by")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"coverage": 90}, "between 0 and 1"),
        ({"holdout_by": "x0", "estimate": False}, "Leave one out"),
        ({"model": 3}, "a name or an estimator"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        predict(planted(50)[0], **options)


def test_a_table_without_edges_claims_nothing_for_the_graph():
    nodes = {"id": range(60), "x": [row % 7 for row in range(60)], "label": ["a", "b", None] * 20}
    findings = " ".join(predict(nodes, model="sgc", label="label").summary["findings"])
    assert "With no edges" in findings
    assert "The graph added" not in findings


def test_the_label_must_be_the_name_of_a_column():
    nodes = {"id": [1, 2], "label": ["a", "b"]}
    with pytest.raises(InputError, match="Name the node column to predict"):
        predict(nodes)
    with pytest.raises(InputError, match="the name of a column, not its values"):
        predict(nodes, label=nodes["label"])
