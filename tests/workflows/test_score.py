import numpy as np
import polars as pl
import pytest

import vicinal
from vicinal.errors import InputError
from vicinal.io.writing import write_table

PREDICTIONS = pl.DataFrame(
    {
        "user": [1, 2, 3, 4, 5],
        "banned": [1, 0, 1, 0, 1],
        "given": [True, False, False, False, False],
        "confidence": [1.0, 0.9, 0.4, 0.8, 0.7],
        "p_0": [0.0, 0.9, 0.6, 0.8, 0.3],
        "p_1": [1.0, 0.1, 0.4, 0.2, 0.7],
    }
)


def score(ids, labels, predictions=PREDICTIONS, **options):
    return vicinal.score(predictions, pl.DataFrame({"y": labels, "user": ids}), label="y", **options)


def test_only_predicted_rows_count_and_by_their_written_label():
    scores = score([5, 4, 3, 2, 1], [1, 1, 1, 0, 0])
    assert (scores["scored"], scores["accuracy"], scores["roc_auc"]) == (4, 0.75, 1)
    assert scores["balanced_accuracy"] == pytest.approx((1 + 2 / 3) / 2)
    assert scores["bae"] == pytest.approx((0.1 + (0.6 + 0.8 + 0.3) / 3) / 2)
    assert scores["log_loss"] == pytest.approx(-np.log([0.9, 0.4, 0.2, 0.7]).mean())


@pytest.mark.parametrize("extension", ["csv", "parquet", "xlsx", "jsonl"])
def test_types_and_formats_do_not_matter(tmp_path, extension):
    write_table(PREDICTIONS, path := tmp_path / f"predictions.{extension}")
    assert score(["2", "3", "4", "5"], [0.0, 1.0, 1.0, 1.0], path) == score([2, 3, 4, 5], [0, 1, 1, 1])


def test_missing_truth_and_unseen_classes_are_reported():
    scores = score([2, 3, 4], [0, 7, None])
    assert (scores["scored"], scores["accuracy"]) == (2, 0.5)
    assert "Left out 2 predicted nodes" in scores["warnings"][0]
    assert "count as wrong: 7" in scores["warnings"][1]


def test_unknown_is_a_class_only_if_the_model_has_it():
    words = pl.Series(["unknown", "no", "unknown", "no", "unknown"])
    predictions = PREDICTIONS.with_columns(banned=words).rename({"p_0": "p_no", "p_1": "p_unknown"})
    assert score([2, 3], ["no", "unknown"], predictions)["accuracy"] == 1
    with pytest.raises(InputError, match="--unlabelled"):
        score([2, 3], ["0", "unknown"])
    assert score([2, 3], ["0", "unknown"], unlabelled=["unknown"])["scored"] == 1


@pytest.mark.parametrize(
    ("ids", "labels", "predictions", "words"),
    [
        (["a", "b"], [0, 1], PREDICTIONS, "none of the nodes"),
        ([2, 3], ["yes", "no"], PREDICTIONS, "Spell them alike"),
        ([2, 3], [0, 1], PREDICTIONS.drop("given"), "not a table of predictions"),
        ([2, 3], [0, 1], PREDICTIONS.head(1), "nothing to score"),
        ([2, 3], [0, 1], PREDICTIONS.with_columns(p_0=2.0), "not from 0 to 1"),
    ],
)
def test_what_cannot_be_scored_is_refused(ids, labels, predictions, words):
    with pytest.raises(InputError, match=words):
        score(ids, labels, predictions)


def test_row_numbers_in_the_truth_are_not_taken_for_its_ids(tmp_path):
    (tmp_path / "truth.csv").write_text(",account,y\n0,5,1\n1,4,0\n2,3,1\n3,2,0\n4,1,1\n")
    scores = vicinal.score(PREDICTIONS, tmp_path / "truth.csv", label="y")
    assert (scores["scored"], scores["accuracy"]) == (4, 1)
    assert "'account' was taken for the ids" in scores["warnings"][0]


def test_the_true_label_needs_no_naming_if_it_is_named_as_the_predicted_one():
    truth = pl.DataFrame({"other": [0, 0, 0, 0], "user": [2, 3, 4, 5], "banned": [0, 1, 1, 1]})
    assert vicinal.score(PREDICTIONS, truth)["accuracy"] == 0.75
