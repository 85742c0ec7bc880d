from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from graphs import graph_of, planted, with_classes, with_task
from sklearn.metrics import roc_auc_score

import vicinal
from vicinal.workflows.review import cross_checked, review_table, suspicion

FLIPS = 12


@pytest.fixture(scope="module")
def result():
    graph, _ = planted(600, classes=3, signal=2)
    labels, flipped = graph.labels.copy(), graph.known[:FLIPS]
    labels[flipped] = (labels[flipped] + 1) % 3
    return cross_checked(graph.with_labels(labels), model="cs")


def test_every_known_label_is_scored_and_flipped_ones_rank_first(result):
    scores, known = suspicion(result), result.graph.known
    np.testing.assert_array_equal(np.flatnonzero(~np.isnan(scores)), known)
    assert roc_auc_score(np.arange(len(known)) < FLIPS, scores[known]) > 0.95


def test_the_table_lists_contradicted_labels_and_then_the_batch(result):
    table, held_out = review_table(result, 20), result.predictor.model.held_out_
    suspects, batch = table[:-20], table[-20:]
    assert set(suspects["id"]) == set(held_out.nodes[held_out.proba.argmax(axis=1) != held_out.labels])
    assert set(suspects["reason"]) == {"contradicted"}
    assert suspects["suspicion"].is_sorted(descending=True)
    assert (suspects["label"] != suspects["likeliest"]).all()
    assert suspects["label"].to_list() == [f"c{code}" for code in result.graph.labels[suspects["id"]]]
    assert set(batch["reason"]) == {"worth labelling"}
    assert batch["id"].n_unique() == batch["label"].null_count() == batch["suspicion"].null_count() == 20
    np.testing.assert_array_equal(batch.select("^p_.*$").to_numpy(), result.proba[batch["id"]])


def test_each_row_carries_its_evidence(result):
    graph = result.graph
    for row in review_table(result).iter_rows(named=True):
        labels = graph.labels[graph.adjacency.toarray()[row["id"]] > 0]
        counts = Counter(sorted(labels[labels >= 0])).most_common()
        assert row["neighbours"] == len(labels)
        assert row["neighbour_labels"] == (", ".join(f"c{code} ({count})" for code, count in counts) or None)
        assert row["confidence"] == row[f"p_{row['likeliest']}"]
        if row["label"]:
            odds = row["confidence"] / row[f"p_{row['label']}"]
            assert row["suspicion"] == pytest.approx(odds / (1 + odds))


def test_too_few_labels_to_check_still_give_suggestions():
    graph = graph_of([(node, node + 1) for node in range(8)], [0, *[-1] * 7, 1])
    table = vicinal.review(graph, model="lp", suggest=3)
    assert table["reason"].to_list() == ["worth labelling"] * 3
    assert vicinal.review(graph, model="lp", suggest=0).schema == table.schema


def test_the_users_column_names_are_kept():
    graph, _ = planted(100)
    graph = with_classes(replace(graph, ids=graph.ids.alias("suspicion")), pl.Series("reason", [True, False]))
    assert vicinal.review(graph, model="lp").columns[:4] == ["suspicion", "reason", "reason_", "suspicion_"]


def test_bad_requests_are_refused(result):
    with pytest.raises(vicinal.InputError, match="cannot be -1"):
        vicinal.review(result.graph, suggest=-1)
    with pytest.raises(vicinal.InputError, match="another graph"):
        review_table(vicinal.apply(result, planted(600, classes=3, seed=1)[0]))


@pytest.mark.parametrize("task", ["number", "tags", "positive"])
def test_a_wrong_label_of_any_task_comes_first(task):
    graph, truth = with_task(task, signal=3, agreement=1)
    labels, wrong = graph.labels.copy(), np.flatnonzero(graph.attributes["x0"] > 4)[0]
    labels[wrong] = {"number": truth[wrong] + 40, "tags": 1 - truth[wrong], "positive": 1}[task]
    table = review_table(cross_checked(graph.with_labels(labels), model="wide"), 0)
    assert wrong in table["id"][: 10 if task == "tags" else 1]
