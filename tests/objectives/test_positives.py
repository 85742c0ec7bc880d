import numpy as np
import polars as pl
import pytest
from graphs import with_task
from sklearn.metrics import roc_auc_score

import vicinal


def test_every_other_node_is_ranked_and_the_estimate_holds():
    graph, truth = with_task("positive", nodes=1500, known=0.3)
    result = vicinal.predict(graph)
    table = result.predictions.with_columns(truth=truth)
    assert table.columns[:5] == ["id", "label", "given", "score", "rank"]
    ranked = table.filter(~pl.col("given")).sort("rank")
    assert ranked["rank"].to_list() == list(range(1, len(ranked) + 1))
    assert ranked["score"].is_sorted(descending=True)
    assert ranked["label"].null_count() == len(ranked)
    assert roc_auc_score(ranked["truth"], ranked["score"]) > 0.95
    stated = result.summary["estimate"]["recall_at_100"]
    assert stated["low"] < ranked["truth"][:100].sum() / ranked["truth"].sum() < stated["high"]


def test_no_node_is_scored_by_a_fit_that_took_it_for_a_negative():
    """These trees learn every row by heart, so a stand-in that they had seen would rank low."""
    graph, _ = with_task("positive", nodes=8000, known=0.02, signal=0, agreement=0)
    result = vicinal.predict(graph, model="extra-trees", estimate=False)
    [bag], unlabelled = result.predictor.model.bags_, ~graph.labelling.is_known
    stood_in = ~np.all([fit.is_blind_to(graph) for fit in bag], axis=0)[unlabelled]
    assert 0.3 < stood_in.mean() < 0.7
    assert roc_auc_score(stood_in, result.proba[unlabelled, 1]) == pytest.approx(0.5, abs=0.03)
    own = ~bag[0].is_blind_to(graph)[unlabelled]
    assert roc_auc_score(own, bag[0].predict_proba(graph)[unlabelled, 1]) < 0.45


def test_a_prevalence_turns_scores_into_probabilities():
    graph, truth = with_task("positive", nodes=2000, known=0.3, signal=0.8, agreement=0.5)
    result, hidden = vicinal.predict(graph, model="wide", prevalence=truth.mean()), ~graph.labelling.is_known
    proba, truth = result.predictions["score"].to_numpy()[hidden], truth[hidden]
    assert proba.mean() == pytest.approx(truth.mean())
    for part in np.array_split(np.argsort(proba), 4):
        assert proba[part].mean() == pytest.approx(truth[part].mean(), abs=0.1)
    assert result.predictions["label"].filter(hidden).is_not_null().to_list() == (proba > 0.5).tolist()
    with pytest.raises(vicinal.InputError, match="known already"):
        vicinal.predict(graph, model="walk", prevalence=0.01)


@pytest.mark.parametrize("model", ["auto", "walk", "connectivity"])
def test_one_positive_finds_its_own_triangle(model):
    edges = [(0, 1), (1, 2), (0, 2), (3, 4), (4, 5), (3, 5), (2, 3)]
    ranks = vicinal.predict({"id": range(6)}, edges, labels=[0], model=model).predictions["rank"]
    assert set(ranks[1:3]) == {1, 2}


def test_a_bare_estimator_says_how_to_learn_from_positives():
    with pytest.raises(vicinal.InputError, match=r"needs negatives too.*vicinal\.predict"):
        vicinal.SGC().fit(with_task("positive", nodes=60)[0])


def test_the_estimate_counts_no_stand_in_as_a_label():
    summary = vicinal.predict(with_task("positive")[0], model="walk").summary
    assert summary["estimated_from"]["nodes"] == summary["known"]
