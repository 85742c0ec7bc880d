from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from shop import HORIZON, at, cases, shop

import vicinal
from vicinal import InputError
from vicinal.models.timed.members import KEEP_TO_THE_PAST

TIMED = {"label": "label", "as_of": "as_of", "horizon": HORIZON}
MOMENT = at([250])[0]


@pytest.fixture(scope="module")
def tables():
    return shop()


@pytest.fixture(scope="module")
def result(tables):
    return vicinal.predict(tables, labels=cases(tables)[0], effort="quick", **TIMED)


def with_another_future(tables, labels, moment, seed):
    """Delete, change and add rows after the moment, in every dated table, and shuffle them in."""
    rng, other = np.random.default_rng(seed), shop(seed + 1, customers=50)
    changed = dict(tables)

    def mixed(own, more, when):
        kept = own.filter((pl.col(when) <= moment) | pl.Series(rng.random(len(own)) < 0.5))
        cut = rng.integers(len(kept))
        return pl.concat([kept[:cut], more.filter(pl.col(when) > moment), kept[cut:]], how="vertical_relaxed")

    late = pl.col("date") > moment
    orders = tables["orders"].with_columns(
        amount=pl.when(late).then(-1e9).otherwise("amount"),
        channel=pl.when(late).then(pl.lit("app")).otherwise("channel"),
    )
    changed["orders"] = mixed(orders, other["orders"].with_columns(pl.col("order_id") + 10_000), "date")
    changed["returns"] = mixed(tables["returns"], other["returns"], "date")
    newcomers = other["customers"][40:].with_columns(created=moment + timedelta(1), region=pl.lit("west"))
    changed["customers"] = mixed(tables["customers"], newcomers, "created")
    more = newcomers.select("customer_id", as_of=moment + timedelta(9), label=None)
    return changed, mixed(labels, more, "as_of")


@pytest.mark.parametrize(
    ("model", "task"),
    [
        *((model, "class") for model in KEEP_TO_THE_PAST),
        ("auto", "number"),
        ("dci", "tags"),
        ("lr", "positive"),
    ],
)
def test_nothing_after_a_moment_changes_its_predictions(tables, model, task):
    labels, answers = cases(tables, task)[0], []
    options = {"coverage": 0.8} if task == "class" else {}
    for own, given in (tables, labels), with_another_future(tables, labels, MOMENT, len(model + task)):
        found = vicinal.predict(own, labels=given, model=model, estimate=model == "lr", **TIMED, **options)
        answers.append(found.predictions.filter(as_of=MOMENT).drop("rank", strict=False))
    assert answers[0].height == 40
    assert answers[0][:, -1].n_unique() > 1
    assert_frame_equal(*answers, check_exact=True)


@pytest.mark.parametrize("task", ["class", "number"])
def test_an_early_row_is_answered_from_its_own_past(tables, task):
    early = at([150])[0]
    labels = cases(tables, task, wanted=(150, 250))[0]
    labels = labels.with_columns(pl.when(pl.col("as_of") != early).then("label"))
    is_later = pl.col("as_of") + HORIZON > early
    turned = ~pl.col("label") if task == "class" else 100 - 9 * pl.col("label")
    answers = [
        vicinal.predict(tables, labels=given, model="lr", coverage=0.8, **TIMED).predictions.filter(
            as_of=early
        )
        for given in (labels, labels.with_columns(label=pl.when(is_later).then(turned).otherwise("label")))
    ]
    assert answers[0]["label"].n_unique() > 1
    assert_frame_equal(*answers, check_exact=True)


@pytest.mark.parametrize("model", ["trees", "dci"])
def test_an_early_row_reads_no_later_event_and_has_an_interval(tables, model):
    early = at([100])[0]
    labels, truth = cases(tables, "number")
    labels = labels.with_columns(pl.when(pl.col("as_of") != early).then("label"))
    answers = [
        vicinal.predict(own, labels=labels, model=model, estimate=False, **TIMED).predictions.filter(
            as_of=early
        )
        for own in (tables, with_another_future(tables, labels, early, 0)[0])
    ]
    assert_frame_equal(*answers, check_exact=True)
    assert truth.filter(as_of=early)["label"].is_between(answers[0]["low"], answers[0]["high"]).mean() >= 0.9


def test_an_early_rows_score_among_positives_reads_no_later_event(tables):
    early, labels = at([100])[0], cases(tables, "positive")[0]
    answers = [
        vicinal.predict(own, labels=labels, model="lr", **TIMED).predictions.filter(as_of=early)["score"]
        for own in (tables, with_another_future(tables, labels, early, 0)[0])
    ]
    assert answers[0].n_unique() > 9
    assert answers[0].to_list() == answers[1].to_list()


def test_a_row_from_before_any_label_gets_no_number(tables):
    labels = cases(tables, "number", wanted=(5, 250))[0]
    labels = labels.with_columns(pl.when(pl.col("as_of") != at([5])[0]).then("label"))
    found = vicinal.predict(tables, labels=labels, model="lr", **TIMED)
    assert found.predictions.filter(as_of=at([5])[0])["label"].is_null().all()
    assert any("moments of 40 rows" in warning for warning in found.summary["warnings"])


def test_a_label_is_no_input_before_it_is_known(tables):
    """Every customer has one label throughout, and it is pure chance. Only past labels can tell it."""
    labels = cases(tables)[0].with_columns(
        label=pl.when(pl.col("label").is_not_null()).then(pl.col("customer_id").hash(0) % 2 == 0)
    )
    options = {"labels": labels, "label": "label", "as_of": "as_of"}
    told = vicinal.Graph.from_tables(tables, horizon="14d", **options)
    assert told.attributes["labels: count"].to_list()[:4] == [0, 1, 2, 3]
    assert not any("labels" in name for name in vicinal.Graph.from_tables(tables, **options).derived)
    at_once = vicinal.Graph.from_tables(
        tables, known_at="seen", **options | {"labels": labels.with_columns(seen="as_of")}
    )
    assert at_once.attributes["labels: count"].to_list()[:2] == [0, 1]


def test_the_estimate_is_a_backtest_that_holds(tables, result, tmp_path):
    periods, estimate = result.summary["periods"], result.summary["estimate"]["roc_auc"]
    assert len(periods) == 3
    assert estimate["value"] == pytest.approx(np.mean([period["roc_auc"] for period in periods]))
    assert result.predictions.columns[:4] == ["customer_id", "as_of", "label", "given"]
    result.predictions.write_csv(tmp_path / "predictions.csv")
    scores = vicinal.score(tmp_path / "predictions.csv", cases(tables)[1].reverse(), label="label")
    assert scores["scored"] == 80
    assert max(0.8, estimate["low"]) < scores["roc_auc"] <= estimate["high"]
    assert result.summary["database"]["always_known"] == ["stores"]


def test_a_saved_model_scores_any_later_day(tables, result, tmp_path):
    vicinal.save(result, tmp_path / "model.vicinal")
    again = vicinal.apply(tmp_path / "model.vicinal", tables, labels=cases(tables)[0], at=MOMENT)
    assert_frame_equal(again.predictions, result.predictions.filter(as_of=MOMENT), abs_tol=1e-9)
    newcomer = tables["customers"][:1].with_columns(customer_id=pl.lit(99, pl.Int64), created=at([260])[0])
    grown = tables | {"customers": pl.concat([tables["customers"], newcomer])}
    sizes = [vicinal.apply(result, grown, at=at([day])[0]).predictions.height for day in (255, 265)]
    assert sizes == [40, 41]
    with pytest.raises(InputError, match="not yet known at that moment"):
        vicinal.apply(result, tables, at=at([20])[0])


def test_a_model_that_leant_on_past_labels_does_without_them(tables, result):
    bare = vicinal.apply(result, tables, at=MOMENT)
    assert vicinal.score(bare, cases(tables)[1], label="label")["log_loss"] < 0.5
    graph = result.graph
    read, spare = (each.predictor.model.eras_[-1].columns for each in (result, bare))
    assert any(graph.derived[name].is_of_labels for name in read if name in graph.derived)
    assert not any(graph.derived[name].is_of_labels for name in spare if name in graph.derived)


def test_compare_backtests(tables):
    found = vicinal.compare(tables, labels=cases(tables)[0], models="lr,extra-trees", **TIMED).results
    assert found.height == 8
    assert found["fraction"].n_unique() == 4
    assert found["roc_auc"].mean() > 0.8


def test_a_plain_table_with_timed_edges_keeps_to_the_past():
    rng = np.random.default_rng(0)
    nodes = pl.DataFrame({"id": range(300), "joined": at(range(300)), "x": rng.normal(size=300)})
    nodes = nodes.with_columns(label=pl.when(pl.col("id") < 240).then(pl.col("x") > 0))
    ends = np.sort(rng.integers(300, size=(2, 900)), axis=0)
    edges = pl.DataFrame({"source": ends[1], "target": ends[0], "date": at(ends[1] + rng.random(900) - 1)})
    answers = [
        vicinal.predict(
            nodes.filter(pl.col("joined") <= end), edges.filter(pl.col("date") <= end), label="label",
            as_of="joined", horizon="5d", model="trees",
        ).predictions[250:270]
        for end in at([270, 400])
    ]  # fmt: skip
    assert_frame_equal(*answers, check_exact=True)
    assert (answers[0]["label"] == (nodes["x"][250:270] > 0)).mean() > 0.8


def test_what_cannot_keep_to_the_past_is_refused(tables, result):
    with pytest.raises(InputError, match=r"'gcn'.*These can: auto, dci, trees"):
        vicinal.predict(result.graph, model="gcn")
    with pytest.raises(InputError, match="would read later rows"):
        vicinal.Logistic().fit(result.graph)
    with pytest.raises(InputError, match="--fractions"):
        vicinal.compare(result.graph, models="lr", fractions=0.5)
