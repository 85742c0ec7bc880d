"""The oracle for a run in parts is the same run in memory."""

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from parts import accuracy, in_parts, tables, unlabelled
from polars.testing import assert_frame_equal

import vicinal
from vicinal.errors import InputError
from vicinal.io.formats.opening import read_table
from vicinal.report.prediction import prediction_report

NODES, EDGES, TRUTH = tables()
OPTIONS = {"label": "label", "estimate": False}


@pytest.mark.parametrize(
    ("model", "task"),
    [
        *((model, "class") for model in ("lp", "cs", "sgc", "wide", "trees")),
        ("wide", "number"),
        ("cs", "tags"),
    ],
)
def test_a_model_gives_the_same_answers_in_parts(model, task):
    nodes, edges, _ = tables(task=task)
    fitted = vicinal.predict(nodes, edges, model=model, directed=True, **OPTIONS)
    whole = vicinal.apply(fitted, nodes, edges)
    with in_parts():
        parted = vicinal.apply(fitted, nodes, edges)
    assert parted.summary["parts"]["count"] == 3
    assert_frame_equal(parted.predictions, whole.predictions, abs_tol=2e-3 if model == "lp" else 1e-4)
    for key in ("nodes", "edges", "known", "predicted", "per_class", "drift"):
        assert parted.summary[key] == whole.summary[key]


@pytest.mark.parametrize("feedback", ["label", "probability"])
def test_dci_gives_the_same_answers_where_the_order_cannot_matter(feedback):
    settings = {"feedback": feedback, "max_rounds": 3, "max_epochs": 5, "balance": "none"}
    fitted = vicinal.predict(NODES, EDGES, model="dci", settings=settings, directed=True, **OPTIONS)
    pairs = EDGES.head(300).with_columns(source=NODES["id"][:300], target=NODES["id"][300:].shuffle(0))
    whole = vicinal.apply(fitted, NODES, pairs, allow_drift=True)
    with in_parts(entries=200):
        parted = vicinal.apply(fitted, NODES, pairs, allow_drift=True)
    assert_frame_equal(parted.predictions, whole.predictions, abs_tol=1e-5)


@pytest.fixture(scope="module")
def auto():
    with in_parts(rows=300), pytest.MonkeyPatch.context() as patch:
        patch.setattr("vicinal.models.ensemble.blend._LARGE", 0)
        patch.setattr("vicinal.models.ensemble.blend._AMPLE_LABELS", 25)
        return vicinal.predict(NODES, EDGES, label="label", effort="quick")


def test_auto_learns_in_parts_and_its_model_serves_in_memory(auto, tmp_path):
    assert {"dci-wide", "trees", "sgc", "wide", "cs", "lp"} <= {
        each["name"] for each in auto.summary["members"]
    }
    assert (
        accuracy(auto, TRUTH) > accuracy(vicinal.predict(NODES, EDGES, model="sgc", **OPTIONS), TRUTH) - 0.02
    )
    vicinal.save(auto, tmp_path / "model.vicinal")
    again = vicinal.apply(tmp_path / "model.vicinal", NODES, EDGES)
    assert (again.predictions["label"] == auto.predictions["label"]).mean() > 0.97
    assert not again.summary["drift"]


def test_the_report_gives_the_whole_networks_counts(auto):
    page = prediction_report(auto)
    assert f"for {unlabelled(auto).height} nodes" in page
    assert "The models tried" in page
    with pytest.raises(InputError, match="whole graph in memory"):
        vicinal.explain(auto)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_the_parts_are_written_as_one_table(auto, tmp_path, monkeypatch, suffix):
    monkeypatch.setattr("vicinal.io.writing._BATCH_CELLS", 1000)
    vicinal.io.writing.write_table(auto.rows, tmp_path / f"out.{suffix}")
    assert_frame_equal(read_table(tmp_path / f"out.{suffix}"), auto.predictions, check_dtypes=False)


@pytest.mark.parametrize("model", ["lp", "cs", "wide", "trees", "dci"])
def test_no_label_reaches_its_own_estimate(model, monkeypatch):
    """Labels that are noise cannot be predicted, whether they are in the sample or not."""
    monkeypatch.setattr("vicinal.models.ensemble.blend._LARGE", 0)
    monkeypatch.setattr("vicinal.models.ensemble.blend._AMPLE_LABELS", 70)
    noise = NODES[:, :2].with_columns(
        label=pl.Series(np.random.default_rng(0).choice(["a", "b", None], 600, p=[0.45, 0.45, 0.1]).tolist())
    )
    settings = {"max_rounds": 2, "max_epochs": 10} if model == "dci" else {}
    with in_parts(rows=300, labelled=350):
        summary = vicinal.predict(noise, EDGES[:, :2], label="label", model=model, settings=settings).summary
    assert summary["parts"]["trained_on"] < summary["known"]
    assert summary["estimate"]["roc_auc"]["low"] < 0.5


def test_a_held_out_group_is_hidden_outside_the_sample_too():
    """Each group is a clique of one class, so a label tells of its own group and of no other."""
    nodes = pl.DataFrame({"id": np.arange(600), "team": np.arange(600) % 60})
    nodes = nodes.with_columns(label=pl.when(pl.col("id") < 540).then(pl.col("team") % 2 == 0))
    edges = nodes.select("team", source="id").join(nodes.select("team", target="id"), "team").drop("team")
    with in_parts(rows=300, labelled=150):
        by_team, at_random = (
            vicinal.predict(nodes, edges, label="label", model="lp", holdout_by=column).summary["estimate"]
            for column in ("team", None)
        )
    assert by_team["accuracy"]["value"] < 0.7 < 0.95 < at_random["accuracy"]["value"]


def test_the_queue_is_the_whole_networks():
    fitted = vicinal.predict(NODES, EDGES, model="sgc", **OPTIONS)
    options = {"top": 40, "positive": TRUTH["label"][0], "cost": (1, 3)}
    whole = vicinal.apply(fitted, NODES, EDGES, **options)
    with in_parts():
        parted = vicinal.apply(fitted, NODES, EDGES, **options)
    assert_frame_equal(parted.predictions, whole.predictions, abs_tol=1e-4)
    assert parted.table.height == NODES.height
    assert parted.summary["cost"] == pytest.approx(whole.summary["cost"], rel=1e-3)
    ours, theirs = parted.summary["queue"], whole.summary["queue"]
    assert (ours["out_of"], ours["precision"]) == (
        theirs["out_of"],
        pytest.approx(theirs["precision"], abs=1e-3),
    )
    assert ours["recall"]["value"] == pytest.approx(theirs["recall"]["value"], abs=0.05)


def test_a_model_of_tags_labels_a_graph_that_has_none():
    nodes, edges, _ = tables(task="tags")
    fitted = vicinal.predict(nodes, edges, model="cs", **OPTIONS)
    whole = vicinal.apply(fitted, nodes.drop("label"), edges)
    with in_parts():
        parted = vicinal.apply(fitted, nodes.drop("label"), edges)
    assert_frame_equal(parted.predictions, whole.predictions, abs_tol=1e-4)


def test_a_graph_with_no_attributes():
    with in_parts(rows=300):
        result = vicinal.predict(
            EDGES[:, :2], labels=NODES.select("id", "label").drop_nulls(), model="trees", estimate=False
        )
    assert accuracy(result, TRUTH) > 0.6
    np.testing.assert_allclose(unlabelled(result).select(cs.starts_with("p_")).sum_horizontal(), 1, rtol=1e-6)


def test_what_needs_the_whole_graph_is_refused_under_a_cap_and_else_tried():
    with in_parts():
        with pytest.raises(InputError, match="The model 'gcn' needs the whole graph in memory"):
            vicinal.predict(NODES, EDGES, model="gcn", memory="1GiB", **OPTIONS)
        assert (
            vicinal.predict(NODES, EDGES, model="gcn", settings={"max_epochs": 2}, **OPTIONS).summary["parts"]
            is None
        )


def test_the_edges_own_columns_are_learnt_from_and_asked_for():
    """Only the amounts that a node sends tell its class."""
    flags = NODES.select("id", label=pl.col("label").is_not_null() & (pl.int_range(600).hash() % 2 == 0))
    edges = EDGES[:, :2].join(flags, left_on="source", right_on="id", maintain_order="left")
    edges = edges.with_columns(
        amount=pl.col("label") + np.random.default_rng(0).normal(0, 0.5, edges.height)
    ).drop("label")
    nodes = flags.with_columns(pl.when(pl.int_range(600) % 2 == 0).then("label"))
    with in_parts():
        fitted = vicinal.predict(nodes, edges, model="lr", **OPTIONS)
        parted = vicinal.apply(fitted, nodes, edges)
        with pytest.raises(InputError, match=r"edges\.amount, which is missing"):
            vicinal.apply(fitted, nodes, edges.drop("amount"))
    assert accuracy(fitted, flags) > 0.9
    for again in (parted, vicinal.apply(fitted, nodes, edges)):
        assert_frame_equal(again.predictions, fitted.predictions, abs_tol=1e-5)
    stepwise = vicinal.predict(
        nodes, edges, model="dci", settings={"max_rounds": 1, "max_epochs": 1}, **OPTIONS
    )
    with in_parts(), pytest.raises(InputError, match="needs the whole graph"):
        vicinal.apply(stepwise, nodes, edges, memory="1GiB")
