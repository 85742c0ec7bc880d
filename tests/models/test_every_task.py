"""What every model promises for numbers, tags and positives."""

import numpy as np
import pytest
from graphs import with_task

import vicinal
from vicinal.models.registry import MODELS, load_class, make_model
from vicinal.objectives.registry import objective_named

TASKS = ("number", "tags", "positive")
# Each estimator once: the presets differ only in how they train.
NAMES = list({path: name for name, (path, _) in reversed(MODELS.items())}.values())
SERVED = [
    (name, task)
    for name in NAMES
    for task in TASKS
    if objective_named(task).loss in load_class(MODELS[name][0]).losses
]


def brief(name):
    return make_model(name, {"max_rounds": 2} if name == "dci" else {}, effort="quick", max_epochs=40)


def skill(result, truth):
    """Return R², or twice the ROC AUC less one: 0 by chance, and 1 at best."""
    hidden, objective = ~result.graph.labelling.is_known, result.predictor.objective
    scores = objective.scores(truth[hidden], result.proba[hidden])
    return scores["r2"] if "r2" in scores else 2 * scores["roc_auc"] - 1


def test_the_core_models_serve_every_task():
    assert {(name, task) for name in ("auto", "dci", "gcn", "sgc") for task in TASKS} <= set(SERVED)


@pytest.mark.parametrize(("name", "task"), SERVED)
def test_it_learns_and_predicts_the_same_once_saved(name, task, tmp_path):
    graph, truth = with_task(task, signal=2.5, agreement=0.9)
    result = vicinal.predict(graph, model=brief(name), estimate=False)
    assert skill(result, truth) > 0.45
    vicinal.save(result, tmp_path / "model")
    assert vicinal.apply(tmp_path / "model", graph).predictions.equals(result.predictions)
    other = with_task(task, nodes=50, seed=1)[0]
    assert np.isfinite(vicinal.apply(result, other.hide(other.known)).proba).all()


@pytest.mark.parametrize(("name", "task"), SERVED)
def test_shuffled_labels_score_at_chance(name, task):
    graph, truth = with_task(task, nodes=1000, known=0.6)
    order = np.random.default_rng(0).permutation(graph.n_nodes)
    result = vicinal.predict(graph.with_labels(graph.labels[order]), model=brief(name))
    stated = result.summary["estimate"]
    # Three standard errors, on about 200 positives, 600 numbers, or 600 rows of four tags.
    if task == "number":
        assert abs(stated["r2"]["value"]) < 0.03
    else:
        assert stated["roc_auc"]["value"] == pytest.approx(0.5, abs=0.07)
    assert abs(skill(result, truth[order])) < 0.18


@pytest.mark.parametrize(("name", "task"), [pair for pair in SERVED if pair[1] != "positive"])
def test_a_held_out_prediction_ignores_its_own_label(name, task):
    graph, _ = with_task(task, nodes=150)
    fold, labels = graph.known[:20], graph.labels.copy()
    labels[fold[7]] = 1 - labels[fold[7]]
    before, after = (brief(name).fit_without(each, fold) for each in (graph, graph.with_labels(labels)))
    np.testing.assert_array_equal(after[7], before[7])


@pytest.mark.parametrize(("name", "task"), [("plem", "number"), ("kernel", "tags"), ("walk", "number")])
def test_a_model_that_cannot_serve_a_task_names_those_that_can(name, task):
    with pytest.raises(vicinal.InputError, match=rf"cannot serve the task '{task}'.*auto, dci,.*gcn, sgc"):
        vicinal.predict(with_task(task, nodes=100)[0], model=name)
