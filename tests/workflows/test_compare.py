from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from graphs import planted
from polars.testing import assert_frame_equal

from vicinal.errors import InputError
from vicinal.models.base import Estimator
from vicinal.models.training.search import Search
from vicinal.objectives.registry import objective_for
from vicinal.workflows.compare import Comparison, compare


@pytest.fixture(scope="module")
def graph():
    return planted(300, known=0.9)[0]


@pytest.fixture
def calls(monkeypatch):
    """Give even odds in place of every model, and collect (model, nodes fitted, validation, nodes shown)."""
    seen = []

    def fit(model, graph, *, validation=None):
        model.given, model.objective_ = (graph.known, validation), objective_for(graph.labelling)
        return model

    def predict_nodes(model, graph, nodes):
        seen.append((model, *model.given, graph.known))
        return np.full((len(nodes), 2), 0.5)

    monkeypatch.setattr(Estimator, "fit", fit)
    monkeypatch.setattr(Search, "fit", fit)
    monkeypatch.setattr(Estimator, "predict_nodes", predict_nodes)
    return seen


def with_split(graph, cells):
    return replace(graph, attributes=graph.attributes.with_columns(part=pl.Series(cells)))


def scores(comparison):
    return comparison.results.drop("seconds")


def test_every_model_sees_the_same_labels_and_each_trial_other_ones(graph, calls):
    results = compare(graph, models=["lp", "lr"], fractions=[0.6, 0.2], trials=2, jobs=1).results
    assert results.columns[:4] == ["model", "fraction", "trial", "seconds"]
    assert results[:, :3].rows() == [(m, f, t) for m in ("lp", "lr") for f in (0.2, 0.6) for t in (0, 1)]
    revealed = [frozenset(fitted) for _, fitted, _, _ in calls]
    assert revealed[:4] == revealed[4:]
    assert len(set(revealed)) == 4
    assert revealed[0] < revealed[2]
    np.testing.assert_allclose(
        [len(nodes) / len(graph.known) for nodes in revealed], results["fraction"], atol=0.01
    )
    assert all(np.array_equal(fitted, shown) for _, fitted, _, shown in calls)


def test_a_row_depends_on_neither_the_other_models_nor_the_cores(graph):
    alone = compare(graph, models="sgc", fractions=0.5, trials=2, jobs=1)
    among = compare(graph, models="lp,sgc", fractions=[0.2, 0.5], trials=3, jobs=2)
    assert_frame_equal(scores(alone), scores(among).filter(pl.col("trial") < 2, model="sgc", fraction=0.5))


def test_only_the_test_nodes_are_scored_on_raw_probabilities():
    nodes = pl.DataFrame(
        {"id": list("abcde"), "label": list("xyxxy"), "part": ["train", "train", "test", "val", "Test"]}
    )
    edges = pl.DataFrame({"source": list("cceed"), "target": list("ababa"), "weight": [3, 1, 2, 3, 1]})
    row = compare(nodes, edges, label="label", models="lp", split="part", trials=1).results.row(0, named=True)
    assert (row["fraction"], row["accuracy"]) == (0.4, 1)
    assert row["bae"] == pytest.approx((1 / 4 + 2 / 5) / 2, abs=1e-4)


def test_val_labels_validate_and_are_not_shown_and_test_labels_reach_nothing(graph, calls):
    cells = np.resize(["train", "val", "test", ""], graph.n_nodes)
    compare(with_split(graph, cells), models="lr", split="part", trials=1)
    [(_, fitted, validation, shown)] = calls
    assert set(cells[fitted]) == {"train", "val"}
    assert (set(cells[validation]), set(cells[shown])) == ({"val"}, {"train"})


def test_no_test_label_helps_to_find_a_leaking_column():
    """The column copies the test labels alone, and says nothing of those that the models are shown."""
    labels, parts = np.resize(["a", "b"], 400), np.repeat(["train", "test", ""], [20, 340, 40])
    copies = np.where(parts == "test", labels, np.resize(["a", "a", "b", "b"], 400))
    nodes = pl.DataFrame({"id": range(400), "label": labels, "copy": copies, "part": parts})
    nodes = nodes.with_columns(pl.when(pl.col("part") != "").then(pl.col("label", "copy")))
    options = {"label": "label", "models": "lr", "split": "part", "trials": 1}
    assert "copy" in compare(nodes, **options).graph.attributes
    leaking = compare(nodes.with_columns(copy="label"), **options)
    assert "copy" in leaking.graph.left_out
    assert leaking.results["roc_auc"][0] == 0.5


def test_the_papers_validation_sets_are_shares_of_all_the_labels(graph, calls):
    compare(graph, models="dci,rncc,lr", fractions=0.2, validation=(0.12, 0.03), trials=1, jobs=1)
    dci, rncc, _ = (call[0] for call in calls)
    assert [dci.validation_share, dci.second_share, rncc.validation_share] == pytest.approx([0.75, 0.2, 0.75])


def test_settings_go_to_the_models_that_take_them(graph, calls):
    settings = {"sgc.C": 2.0, "C": 1.0, "hops": 3}
    compare(graph, models="lr,sgc,lp", fractions=0.5, settings=settings, trials=1, jobs=1)
    lr, sgc, _ = (call[0] for call in calls)
    assert (lr.C, sgc.C, sgc.hops) == (1, 2, 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": []}, "Name the models"),
        ({"settings": {"hop": 2}}, "None of the models has a setting 'hop'"),
        ({"settings": {"sgc.hops": 2}}, "names no model"),
        ({"settings": {"C": -1}}, "'lr': C must be"),
        ({"fractions": [20]}, "between 0 and 1"),
        ({"fractions": [0.9999]}, "none to score"),
        ({"fractions": [0.15], "validation": (0.12, 0.03)}, "none to train on"),
        ({"trials": 0}, "at least 1"),
        ({"split": "part", "fractions": [0.5]}, "Leave out --fractions"),
        ({"split": "x0"}, "must be train, val, test"),
        ({"split": "part"}, "No labelled node is marked 'test'"),
    ],
)
def test_faults_are_found_before_any_fit(graph, calls, options, message):
    with pytest.raises(InputError, match=message):
        compare(with_split(graph, ["train"] * graph.n_nodes), **{"models": "lp,lr"} | options)
    assert not calls


def test_means_and_reductions_of_a_worked_case(graph):
    baes = {"a": [0.1, 0.3, 0.1, 0.1], "b": [0.4, 0.4, 0.1, 0.15], "c": [0.2] * 4}
    results = pl.DataFrame(
        [(name, 0.2 if at < 2 else 0.5, bae) for name in baes for at, bae in enumerate(baes[name])],
        ["model", "fraction", "bae"],
        orient="row",
    ).with_columns(**dict.fromkeys(["seconds", "accuracy", "balanced_accuracy", "log_loss", "roc_auc"], 1.0))
    comparison = Comparison(results, graph)
    assert comparison.means.select("trials", "bae", "bae_se").row(0) == pytest.approx((2, 0.2, 0.1))
    expected = {"model": "a", "a": None, "b": 0.35, "c": 0.25, "average": 0.3}
    assert comparison.reductions.row(0, named=True) == pytest.approx(expected)


STUDY = {"models": "lp,lr", "fractions": 0.5, "trials": 2, "jobs": 1}


def test_resuming_after_a_kill_mid_write_keeps_the_finished_fits(graph, tmp_path):
    journal = tmp_path / "journal"
    whole = compare(graph, journal=journal, **STUDY)
    lines = journal.read_text().splitlines(keepends=True)
    journal.write_text("".join(lines[:3]) + lines[3][:25])
    resumed = compare(planted(300, known=0.9)[0], journal=journal, resume=True, **STUDY)
    assert_frame_equal(scores(resumed), scores(whole))
    assert (resumed.results["seconds"] == whole.results["seconds"]).to_list() == [True, True, False, False]
    assert_frame_equal(compare(graph, journal=journal, resume=True, **STUDY).results, resumed.results)


def test_a_journal_serves_no_other_comparison_and_is_never_overwritten(graph, tmp_path):
    journal = tmp_path / "journal"
    compare(graph, journal=journal, **STUDY)
    before = journal.read_bytes()
    for other, options, message in [
        (graph, {"resume": False}, "Pass --resume"),
        (graph, {"seed": 1}, "differs in: seed"),
        (graph, {"settings": {"C": 1}}, "differs in: settings"),
        (graph.hide(graph.known[:1]), {}, "differs in: graph"),
        (replace(graph, adjacency=2 * graph.adjacency), {}, "differs in: graph"),
        (replace(graph, attributes=graph.attributes.reverse()), {}, "differs in: graph"),
    ]:
        with pytest.raises(InputError, match=message):
            compare(other, journal=journal, **STUDY | {"resume": True} | options)
    assert journal.read_bytes() == before
    journal.write_text("my notes\n")
    with pytest.raises(InputError, match="not a journal"):
        compare(graph, journal=journal, resume=True, **STUDY)


def test_per_class_reveals_that_many_of_each_class(graph, calls):
    results = compare(graph, models="lr", per_class=[2, 20], trials=1, jobs=1).results
    few, more = (fitted for _, fitted, _, _ in calls)
    assert [np.bincount(graph.labels[nodes]).tolist() for nodes in (few, more)] == [[2, 2], [20, 20]]
    assert set(few) < set(more)
    assert results["fraction"].to_list() == [4 / len(graph.known), 40 / len(graph.known)]
