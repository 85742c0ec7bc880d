import numpy as np
import pytest
from graphs import planted, with_task
from sklearn.metrics import average_precision_score

import vicinal


@pytest.fixture(scope="module")
def rare():
    graph, truth = planted(1500, prior=[0.92, 0.08], signal=1.2, agreement=0.5)
    return graph, truth, vicinal.predict(graph, model="sgc", top=40)


def test_the_queue_holds_the_unlabelled_rows_likeliest_to_be_the_rarer_class(rare):
    graph, _, result = rare
    wanted = result.table.filter(~result.table["given"]).sort("p_c1", descending=True).head(40)
    assert result.predictions.drop("rank", "group").equals(wanted)
    assert result.predictions["rank"].to_list() == list(range(1, 41))
    assert graph.ids[result.queue.nodes].equals(wanted["id"])


def test_apply_queues_as_predict_did_and_can_seek_the_other_class(rare, tmp_path):
    graph, _, result = rare
    vicinal.save(result, tmp_path / "model")
    assert vicinal.apply(tmp_path / "model", graph, top=40).predictions.equals(result.predictions)
    other = vicinal.apply(result, graph, top=10**6, positive="C0").predictions
    assert len(other) == result.summary["predicted"]
    assert other["p_c0"].is_sorted(descending=True)


@pytest.mark.parametrize(
    ("task", "options", "column"),
    [("number", {}, "label"), ("tags", {"positive": "c"}, "p_c"), ("positive", {}, "score")],
)
def test_every_task_has_a_queue(task, options, column):
    graph, truth = with_task(task)
    result = vicinal.predict(graph, model="sgc", top=30, **options)
    assert result.predictions[column].is_sorted(descending=True)
    assert result.predictions["rank"].to_list() == list(range(1, 31))
    worth = truth[:, 2] if task == "tags" else truth
    assert (real := worth[result.queue.nodes].mean()) > worth.mean() + worth.std() / 2
    cells = (
        [[tag for tag, on in zip("abcd", row, strict=True) if on] for row in truth]
        if task == "tags"
        else truth
    )
    cells = np.where(truth, "yes", "no") if task == "positive" else cells
    named = {"positive": "yes"} if task == "positive" else {}
    for scored, extra in ((result, {}), (result.predictions, named)):
        scores = vicinal.score(scored, {"id": graph.ids, "label": cells}, label="label", **extra)
        assert scores["mean_at_top" if task == "number" else "precision_at_top"] == pytest.approx(real)


def test_a_cost_flags_the_rows_that_are_cheaper_to_check_and_is_saved(rare, tmp_path):
    graph = rare[0]
    result = vicinal.predict(graph, model="sgc", cost="1,9")
    hidden = ~graph.labelling.is_known
    np.testing.assert_array_equal(result.predicted[hidden], result.proba[hidden, 1] > 0.1)
    vicinal.save(result, tmp_path / "model")
    assert vicinal.apply(tmp_path / "model", graph).predictions.equals(result.predictions)
    strict = vicinal.apply(result, graph, cost=(3, 1))
    np.testing.assert_array_equal(strict.predicted[hidden], result.proba[hidden, 1] > 0.75)


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("class", {"top": 5}, "as in --positive 'c0'"),
        ("class", {"cost": (1, 2)}, "--cost is for"),
        ("class", {"positive": "c9"}, "not among the labels"),
        ("class", {"top": 0}, "from 1 up"),
        ("class", {"cost": "5"}, "as in --cost 1,20"),
        ("class", {"cost": (0, 1)}, "above zero"),
        ("class", {"cost": (1, 2), "balance": True}, "Leave one out"),
        ("tags", {"top": 5}, "as in --positive 'a'"),
        ("number", {"cost": (1, 2)}, "--cost does not apply"),
        ("positive", {"cost": (1, 2)}, "--prevalence"),
    ],
)
def test_options_that_cannot_be_followed_are_refused(task, options, message):
    graph = planted(classes=3)[0] if task == "class" else with_task(task)[0]
    with pytest.raises(vicinal.InputError, match=message):
        vicinal.predict(graph, model="sgc", **options)


def test_the_stated_precision_and_recall_hold_and_score_agrees(rare, tmp_path):
    graph, truth, result = rare
    right, due = truth[result.queue.nodes].sum(), truth[~graph.labelling.is_known].sum()
    queue, estimate = result.summary["queue"], result.summary["estimate"]
    assert queue["right"]["low"] <= right <= queue["right"]["high"] < queue["right"]["low"] + 25
    assert estimate["recall_at_top"]["low"] <= right / due <= estimate["recall_at_top"]["high"]
    table = {"id": graph.ids, "label": graph.classes.gather(truth)}
    whole = vicinal.score(result.table, table, label="label", top=40)
    assert (whole["precision_at_top"], whole["recall_at_top"]) == pytest.approx((right / 40, right / due))
    hidden = ~graph.labelling.is_known
    assert whole["average_precision"] == pytest.approx(
        average_precision_score(truth[hidden], result.proba[hidden, 1])
    )
    assert vicinal.score(result, table, label="label") == whole
    result.predictions.write_csv(tmp_path / "queue.csv")
    alone = vicinal.score(tmp_path / "queue.csv", table, label="label")
    assert alone["precision_at_top"] == pytest.approx(right / 40)
    assert (alone["positive"], alone["recall_at_top"], alone["accuracy"]) == ("c1", None, None)


def test_a_rare_class_leads_the_summary_and_the_report_unasked(rare, tmp_path):
    result = vicinal.apply(rare[2], rare[0])
    assert len(result.predictions) == 1500
    assert "should be of class 'c1'" in result.summary["findings"][1]
    assert "only while the data behave as they did" in result.summary["findings"][2]
    vicinal.write_report(rare[2], tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Lift over chance" in page
    assert 'id="finds"' in page
    assert "of the predictions should be right" not in page
    assert vicinal.predict(planted()[0], model="lp").summary["queue"] is None


def test_an_untested_model_says_so_and_is_less_sure(rare):
    result = vicinal.predict(rare[0], model="sgc", top=40, estimate=False)
    assert "no held-out label has tested" in result.summary["findings"][2]
    spans = [each.summary["queue"]["right"] for each in (result, rare[2])]
    assert spans[0]["high"] - spans[0]["low"] > spans[1]["high"] - spans[1]["low"]


def test_an_uncalibrated_model_states_no_count(rare):
    assert vicinal.apply(vicinal.SGC().fit(rare[0]), rare[0], top=5).summary["queue"]["right"] is None


def test_a_queue_of_one_row_does_not_show_what_it_seeks(rare):
    with pytest.raises(vicinal.InputError, match="as in --positive 'c1'"):
        vicinal.score(rare[2].predictions.head(1), rare[2].table[:, :2], label="label")


def test_known_positives_give_a_count_only_with_a_prevalence():
    graph, truth = with_task("positive")
    assert vicinal.predict(graph, model="sgc", top=60).summary["queue"]["right"] is None
    result = vicinal.predict(graph, model="sgc", top=60, prevalence=truth.mean(), cost=(1, 3))
    right = result.summary["queue"]["right"]
    assert right["low"] <= truth[result.queue.nodes].sum() <= right["high"]
    predicted = result.table.filter(~result.table["given"])
    assert predicted["label"].is_not_null().equals(predicted["score"] > 0.25, check_names=False)


def test_models_are_compared_at_the_top(rare):
    comparison = vicinal.compare(rare[0], models="lr,lp", fractions=0.5, trials=1, top=10)
    assert {"average_precision", "precision_at_top", "recall_at_top"} <= set(comparison.metrics)
    hidden = rare[0].class_counts[1] / 2
    for row in comparison.results.iter_rows(named=True):
        assert 10 * row["precision_at_top"] / row["recall_at_top"] == pytest.approx(hidden, abs=0.51)


def test_a_graph_with_nothing_to_predict_has_an_empty_queue(rare):
    result = vicinal.apply(rare[2], rare[0].with_labels(rare[1]), top=5, cost=(1, 2))
    assert result.predictions.shape == (0, rare[2].predictions.width)
