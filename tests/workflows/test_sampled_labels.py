"""In parts, models learn from a sample. What is rare must still be learnt, and ranked among all the nodes."""

import numpy as np
import polars as pl
import pytest
from parts import in_parts, tables, unlabelled
from polars.testing import assert_frame_equal

import vicinal
from vicinal.report.prediction import prediction_report

NODES, EDGES, TRUTH = tables(task="positive")
OPTIONS = {"label": "label", "estimate": False}


def with_a_rare_class(signal, size=9000, rate=0.02):
    """The labels come from the first draws of the commonest seed, which the sample must not share."""
    rng = np.random.default_rng(0)
    is_rare = rng.random(size) < rate
    nodes = pl.DataFrame(
        {"id": np.arange(size), "x": rng.normal(size=size) + signal * is_rare, "rare": is_rare}
    )
    nodes = nodes.with_columns(label=pl.when(pl.col("id") % 4 > 0).then("rare"), team=pl.col("id") % 9)
    edges = pl.DataFrame(rng.integers(size, size=(size, 2)), ["source", "target"])
    return nodes.drop("rare"), edges, nodes.filter(pl.col("label").is_null())["rare"]


def test_a_rare_class_is_learnt_from_all_its_labels_and_keeps_its_share():
    nodes, edges, truth = with_a_rare_class(2.5)
    with in_parts(rows=4500, records=10**5, labelled=2000):
        result = vicinal.predict(nodes, edges, label="label", model="lr")
    sample, count = result.graph, nodes["label"].sum()
    assert sample.class_counts[1] < count / 2
    assert result.summary["parts"]["trained_on"] == sample.class_counts[0] + count
    assert unlabelled(result)["p_true"].mean() == pytest.approx(truth.mean(), rel=0.35)


@pytest.mark.parametrize("model", ["wide", "cs"])
def test_the_added_labels_do_not_reach_the_estimate(model):
    nodes, edges, _ = with_a_rare_class(0)
    with in_parts(rows=4500, records=10**5, labelled=2000):
        summary = vicinal.predict(nodes, edges, label="label", model=model).summary
    assert summary["estimate"]["roc_auc"]["low"] < 0.5


def test_the_added_labels_of_a_held_out_group_are_not_learnt_from():
    """Each team has a column that gives away its own rare nodes, and no other team's.

    A line must add all nine up, which leaves 4/3 of a standard deviation: a ROC AUC of 0.83 at best.
    """
    nodes, edges, _ = with_a_rare_class(0)
    nodes = nodes.with_columns(
        (pl.col("x").shuffle(team) + 4 * ((pl.col("team") == team) & pl.col("label").fill_null(False))).alias(
            f"x{team}"
        )
        for team in range(9)
    )
    with in_parts(rows=4500, records=10**5, labelled=2000):
        by_team, at_random = (
            vicinal.predict(nodes, edges, label="label", model="lr", holdout_by=column).summary["estimate"]
            for column in ("team", None)
        )
    assert by_team["roc_auc"]["value"] < 0.6 < 0.75 < at_random["roc_auc"]["value"]


@pytest.mark.parametrize("model", ["walk", "connectivity", "cs", "wide"])
def test_positives_get_the_same_scores_and_ranks_in_parts(model):
    fitted = vicinal.predict(NODES, EDGES, model=model, **OPTIONS)
    whole = vicinal.apply(fitted, NODES, EDGES)
    with in_parts():
        parted = vicinal.apply(fitted, NODES, EDGES)
    assert parted.summary["parts"]["count"] == 3
    assert_frame_equal(parted.predictions.drop("rank"), whole.predictions.drop("rank"), abs_tol=1e-4)
    ranked = unlabelled(parted).sort("rank")
    assert ranked["rank"].to_list() == [*range(1, ranked.height + 1)]
    assert ranked["score"].is_sorted(descending=True)
    assert parted.summary["queue"] == whole.summary["queue"]


def test_auto_ranks_from_a_sample_of_ones_and_zeros():
    nodes, edges, truth = tables(1500, "positive")
    nodes, share = nodes.with_columns(pl.col("label").is_not_null().cast(int)), truth["label"].mean()
    options = {"label": "label", "task": "positive", "effort": "quick", "prevalence": share, "top": 50}
    with in_parts(rows=800, records=10**5, entries=10**5, labelled=600):
        result = vicinal.predict(nodes, edges, **options)
    assert result.graph.n_nodes < 900
    assert {"walk", "connectivity", "trees"} <= {each["name"] for each in result.summary["members"]}
    queue, hidden = result.summary["queue"], result.table.filter(~pl.col("given")).join(truth, on="id")
    assert queue["out_of"] == hidden.height == result.predictor.objective.unlabelled
    assert hidden["score"].sum() == pytest.approx(hidden["label_right"].sum(), rel=0.3)
    precision = result.predictions.join(truth, on="id")["label_right"].mean()
    assert 5 * share < precision
    assert queue["precision"]["low"] <= precision <= queue["precision"]["high"]
    assert f"{hidden.height:,}" in prediction_report(result)
    assert not result.graph.labelling.unsampled


@pytest.mark.parametrize("model", ["walk", "lp", "trees"])
def test_no_positive_reaches_its_own_estimate(model):
    marks = pl.Series(np.random.default_rng(0).choice(["yes", None], 600, p=[0.2, 0.8]).tolist())
    with in_parts(rows=300, labelled=250):
        result = vicinal.predict(
            NODES[:, :2].with_columns(label=marks), EDGES[:, :2], label="label", model=model
        )
    assert result.summary["estimate"]["roc_auc"]["low"] < 0.5


@pytest.mark.parametrize("is_bipartite", [False, True])
def test_labels_that_cluster_are_held_out_with_their_unsampled_neighbours(is_bipartite):
    """A community's labels tell all about it, and nothing about the communities that have none."""
    rng, size, count = np.random.default_rng(0), 12_000, 200
    sources = rng.integers(size, size=5 * size)
    targets = rng.integers(size // count, size=len(sources)) * count + sources % count
    nodes = pl.DataFrame({"id": np.arange(size)})
    nodes = nodes.with_columns(label=pl.when(pl.col("id") % count < count / 2).then(pl.col("id") % 2 == 0))
    edges = pl.DataFrame({"source": sources, "target": targets + size * is_bipartite})
    with in_parts(rows=size, records=10**5, entries=10**6, labelled=500, unlabelled=500):
        result = vicinal.predict(nodes, edges, label="label", model="lp")
    summary, truth = result.summary, unlabelled(result).select(pl.col("label") == (pl.col("id") % 2 == 0))
    assert summary["estimated_from"]["method"] == "network blocks"
    assert summary["estimate"]["accuracy"]["value"] == pytest.approx(truth["label"].mean(), abs=0.1)
