"""Every command serves every task."""

import json

import polars as pl
import pytest

from vicinal.cli import main

METRICS = {
    "number": ["r2", "mae", "rmse"],
    "tags": ["average_precision", "roc_auc", "micro_f1", "macro_f1"],
    "positive": ["roc_auc", "recall_at_100"],
}
CHARTS = {
    "number": "Predicted against true",
    "tags": "Precision against recall",
    "positive": "Precision against recall",
}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(line.replace("GRAPH", "nodes.csv edges.csv --label label").split())
        printed = capsys.readouterr()
        assert stop.value.code == 0, printed.err
        return printed.out + printed.err

    return run


@pytest.mark.parametrize("task", METRICS)
def test_from_an_example_to_a_score(task, run, tmp_path):
    run(f"example . --task {task} --nodes 1500")
    assert json.loads(run("inspect GRAPH --json"))["task"] == task
    assert "correlation of 0." in run("inspect GRAPH")
    run("predict GRAPH --model wide --summary summary.json --save model --report report.html")
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["task"], list(summary["estimate"]), summary["beats_guessing"]) == (
        task,
        METRICS[task],
        True,
    )
    assert CHARTS[task] in (tmp_path / "report.html").read_text(encoding="utf-8")

    run("apply model nodes.csv edges.csv -o again.csv")
    assert (tmp_path / "again.csv").read_bytes() == (tmp_path / "predictions.csv").read_bytes()
    run("apply model nodes.csv edges.csv -o again.parquet")
    scores = [
        json.loads(run(f"score again.{kind} truth.csv --label label --json")) for kind in ("csv", "parquet")
    ]
    assert [scores[0][name] for name in METRICS[task]] == pytest.approx(
        [scores[1][name] for name in METRICS[task]]
    )
    checked = METRICS[task][-1]  # the estimate's ROC AUC for positives is against the unlabelled rows
    assert summary["estimate"][checked]["low"] < scores[0][checked] < summary["estimate"][checked]["high"]

    run("review GRAPH --model wide --suggest 7")
    assert (pl.read_csv("review.csv")["reason"] == "worth labelling").sum() == 7
    sizes = "--fractions 0.5" if task == "number" else "--per-class 5"
    run(f"compare GRAPH --models lr,sgc --trials 2 {sizes} --report comparison.html")
    assert pl.read_csv("results.csv").columns[4:] == METRICS[task]
