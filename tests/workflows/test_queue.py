import numpy as np
import pytest
from graphs import planted, with_task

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
    assert worth[result.queue.nodes].mean() > worth.mean() + worth.std() / 2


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
