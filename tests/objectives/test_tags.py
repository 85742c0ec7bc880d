import numpy as np
import polars as pl
import pytest
from graphs import with_task
from sklearn import metrics as oracle

import vicinal
from vicinal.objectives.tags import Tags


def test_metrics_match_scikit_learn_and_their_influence_is_the_slope():
    rng, objective = np.random.default_rng(0), Tags("tags", np.arange(3))
    true, weights = (rng.random((200, 3)) < 0.3).astype(np.int8), rng.uniform(0.5, 2, 200)
    proba = (0.3 * true + 0.7 * rng.random((200, 3))).round(2)
    called = objective.decide(proba)
    found = objective.measures(true, proba, called, weights=weights)
    expected = {
        "average_precision": oracle.average_precision_score(true, proba, sample_weight=weights),
        "roc_auc": oracle.roc_auc_score(true, proba, sample_weight=weights),
        **{
            f"{way}_f1": oracle.f1_score(true, called, average=way, sample_weight=weights)
            for way in ("micro", "macro")
        },
    }
    assert {name: measure.value for name, measure in found.items()} == pytest.approx(expected)
    for row in range(5):
        nudged = objective.measures(
            true, proba, called, weights=weights * (1 + 1e-6 * (np.arange(200) == row))
        )
        for name, measure in found.items():
            assert (nudged[name].value - measure.value) / 1e-6 == pytest.approx(
                measure.influence[row], abs=1e-6
            )


def test_each_tags_probability_is_calibrated():
    graph, truth = with_task("tags", nodes=4000, signal=0.7, agreement=0.6)
    result, hidden = vicinal.predict(graph, effort="quick"), ~graph.labelling.is_known
    assert result.predictions.columns == ["id", "label", "given", "p_a", "p_b", "p_c", "p_d"]
    for proba, flags in zip(result.proba[hidden].T, truth[hidden].T, strict=True):
        for part in np.array_split(np.argsort(proba), 3):
            assert proba[part].mean() == pytest.approx(flags[part].mean(), abs=0.05)


def test_a_graph_with_some_of_the_tags_keeps_them_and_a_strange_one_is_refused():
    nodes = pl.DataFrame(
        {"id": range(60), "x": np.arange(60) % 3, "y": ["a, b;c", "c", "d;c"] * 19 + [None] * 3}
    )
    result = vicinal.predict(nodes, label="y", model="extra-trees")
    assert result.predictions["y"][-3:].to_list() == [["a, b", "c"], ["c"], ["c", "d"]]
    new = pl.DataFrame({"id": [0, 1], "x": [0, 2], "y": ["a, b", None]})
    assert vicinal.apply(result, new).predictions["y"].to_list() == [["a, b"], ["c", "d"]]
    with pytest.raises(vicinal.InputError, match="the label 'e'"):
        vicinal.apply(result, new.with_columns(y=pl.lit("e;c")))
