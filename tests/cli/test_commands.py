import json
from pathlib import Path

import polars as pl
import pytest
from databases import shop

from vicinal import predict

GRAPH = "nodes.csv edges.csv --label label"
PREDICT = f"predict {GRAPH} --model lp"


def files(folder):
    return sorted(path.name for path in folder.iterdir())


def test_predict_writes_what_python_gives_and_speaks_on_standard_error(vicinal):
    run = vicinal(f"{PREDICT} --summary summary.json --seed 3")
    expected = predict("nodes.csv", "edges.csv", label="label", model="lp", seed=3)
    assert (run.status, run.out) == (0, "")
    assert pl.read_csv("predictions.csv").equals(expected.predictions)
    assert json.loads(Path("summary.json").read_text())["estimate"] == expected.summary["estimate"]
    assert f"{expected.summary['estimate']['roc_auc']['value']:.3f}" in run.err
    assert "\x1b" not in run.err


def test_quiet_prints_nothing(vicinal):
    assert vars(vicinal(f"{PREDICT} --quiet")) == {"status": 0, "out": "", "err": ""}


def test_score_prints_the_same_figures_as_a_table_and_as_json(vicinal):
    vicinal(PREDICT)
    both = pl.read_csv("predictions.csv").join(pl.read_csv("truth.csv"), on="id").filter(~pl.col("given"))
    accuracy = (both["label"] == both["label_right"]).mean()
    line = "score predictions.csv truth.csv --label label"
    assert json.loads(vicinal(line, "--json").out)["accuracy"] == pytest.approx(accuracy)
    assert f"{accuracy:.3f}" in vicinal(line).out


def test_apply_repeats_the_saved_run(vicinal):
    vicinal(f"{PREDICT} --save model.vicinal --balance --coverage 0.8 --directed")
    assert vicinal("apply model.vicinal nodes.csv edges.csv -o again.csv").status == 0
    assert Path("again.csv").read_text() == Path("predictions.csv").read_text()


def test_prevalence_is_repeatable_and_apply_takes_it_too(vicinal):
    run = vicinal(f"{PREDICT} --prevalence bot=0.3 --prevalence fraud=0.2 --save model.vicinal")
    assert "By --prevalence" in run.err
    vicinal("apply model.vicinal nodes.csv edges.csv -o rarer.csv --prevalence fraud=0.01")
    assert (
        pl.read_csv("rarer.csv")["p_fraud"].mean() < pl.read_csv("predictions.csv")["p_fraud"].mean() - 0.05
    )
    assert vicinal(f"{PREDICT} --prevalence frod=0.2").status == 2


def test_a_failing_report_does_not_lose_the_predictions(vicinal, demo, monkeypatch):
    monkeypatch.setattr("vicinal.report.prediction.prediction_report", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        vicinal(f"{PREDICT} --report report.html")
    assert files(demo) == ["edges.csv", "nodes.csv", "predictions.csv", "truth.csv"]


def test_inspect_shows_the_reading_options_at_work(vicinal):
    line = f"inspect {GRAPH} --ignore bio,verified --unlabelled bot,fraud --directed"
    facts = json.loads(vicinal(line, "--json").out)
    assert [row["class"] for row in facts["classes"]] == ["genuine"]
    assert {column["name"] for column in facts["columns"] if column["left_out"]} == {"bio", "verified"}
    shown = vicinal(line).out
    assert f"300 nodes, {facts['edges']:,} directed edges" in shown
    assert all(column["left_out"] in shown for column in facts["columns"] if column["left_out"])


def test_an_empty_unlabelled_value_makes_na_a_class(vicinal):
    Path("na.csv").write_text("id,region\n1,NA\n2,EU\n3,NA\n")
    assert vicinal("inspect na.csv --label region").status == 2
    assert "3 known labels" in vicinal("inspect na.csv --label region --unlabelled", "").out


def test_review_suggests_as_many_nodes_as_asked(vicinal):
    run = vicinal(f"review {GRAPH} --model lp --suggest 7")
    assert (pl.read_csv("review.csv")["reason"] == "worth labelling").sum() == 7
    assert "suggests 7 nodes" in run.err


def test_review_does_not_vouch_for_labels_that_it_could_not_check(vicinal, demo):
    (demo / "few.csv").write_text("id,label,x\n1,a,0.5\n2,b,1.5\n3,,0.7\n")
    assert "too few given labels" in vicinal("review few.csv --label label --model lr").err


def test_compare_prints_means_and_leaves_no_journal(vicinal, demo):
    run = vicinal("compare nodes.csv edges.csv --label label --models lp,lr --fractions 0.4,0.6 --trials 2")
    results = pl.read_csv("results.csv")
    assert results.height == 8
    assert f"{results.filter(model='lp', fraction=0.4)['bae'].mean():.3f} ±" in run.out
    assert files(demo) == ["edges.csv", "nodes.csv", "results.csv", "truth.csv"]


def test_example_has_the_size_asked_for(vicinal):
    assert vicinal("example small --nodes 40 --edges 70 --features 2").status == 0
    assert (pl.read_csv("small/nodes.csv").shape, pl.read_csv("small/edges.csv").height) == ((40, 4), 70)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("predict absent.csv --label label", "absent.csv"),
        ("predict nodes.csv --label lable", "Did you mean 'label'?"),
        (f"predict {GRAPH} --model dcii", "Did you mean 'dci'?"),
        (f"predict {GRAPH} --model dci --set hiden=3", "Did you mean 'hidden'?"),
        (f"predict {GRAPH} --effort quik", "Did you mean 'quick'?"),
        (f"{PREDICT} --holdout-by singup", "Did you mean 'signup'?"),
        (f"{PREDICT} -o edges.csv", "also an input"),
        (f"{PREDICT} -o absent/out.csv", "does not exist"),
        (f"{PREDICT} -o out.docx", "the extension picks the format"),
        (f"{PREDICT} --summary ./predictions.csv", "two outputs"),
        (f"{PREDICT} --save nodes.csv", "also an input"),
        (f"compare {GRAPH} --models lp --fractions half", "numbers between commas"),
        ("score truth.csv truth.csv --label label", "not a table of predictions"),
    ],
)
def test_a_fault_is_one_message_and_status_2(vicinal, demo, line, words):
    run = vicinal(line)
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
    assert words in run.err
    assert files(demo) == ["edges.csv", "nodes.csv", "truth.csv"]


@pytest.mark.parametrize("line", [PREDICT, f"inspect {GRAPH}", f"review {GRAPH} --model lp"])
def test_users_text_is_shown_and_not_obeyed(vicinal, line):
    odd = {"bot": "[/red]:smile:", "fraud": "\x1b]0;title\x07"}
    pl.read_csv("nodes.csv").with_columns(pl.col("label").replace(odd)).write_csv("nodes.csv")
    run = vicinal(line)
    assert run.status == 0
    assert "[/red]:smile:" in run.out + run.err
    assert "\x1b" not in run.out + run.err


@pytest.mark.parametrize("command", ["predict", "apply", "inspect", "review", "compare", "score", "example"])
def test_help_has_an_example(vicinal, command):
    assert f"vicinal {command} " in vicinal(command, "--help").out.partition("Example:")[2]


def test_labels_and_a_schema_stand_in_for_the_label_option(vicinal, demo):
    pl.read_csv("nodes.csv").select("id", "label").drop_nulls().write_csv("known.csv")
    assert vicinal("inspect edges.csv --labels known.csv --save-schema schema.toml").status == 0
    line = "edges.csv --labels known.csv --schema schema.toml"
    assert vicinal(f"predict {line} --model lp --save model").status == 0
    assert vicinal("apply model edges.csv --labels known.csv -o again.csv").status == 0
    assert (demo / "again.csv").read_text() == (demo / "predictions.csv").read_text()
    assert vicinal(f"compare {line} --models lp --trials 1").status == 0
    assert vicinal(f"review {line} --model lp").status == 0
    assert "also an input" in vicinal(f"predict {line} -o known.csv").err
    assert vicinal("predict nodes.csv edges.csv").status == 2
    assert vicinal("compare nodes.csv edges.csv --models lp").status == 2


def test_inspect_prints_a_databases_keys_links_and_times(vicinal, demo):
    (demo / "shop").mkdir()
    for name, table in shop().items():
        table.write_csv(demo / "shop" / f"{name}.csv")
    words = " ".join(vicinal("inspect shop --link city --save-schema shop.toml").out.split())
    assert "orders 300 order_id order_date order_date, shipped_at, total" in words
    assert "order_lines.sku products 0" in words
    found = json.loads(vicinal("inspect shop --schema shop.toml --label is_member --json").out)["database"]
    assert (found["labelled"], found["links"][0]["parent"]) == ("customers", "city")
