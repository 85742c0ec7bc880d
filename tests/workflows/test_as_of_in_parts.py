"""The oracle for histories in parts is the same database in memory."""

import shutil

import polars as pl
import polars.selectors as cs
import pytest
from parts import histories_in_parts as in_parts
from polars.testing import assert_frame_equal
from shop import HORIZON, cases, shop

import vicinal
from vicinal import InputError
from vicinal.io.databases.adding import add_tables
from vicinal.io.databases.address import Address
from vicinal.runtime.scratch import Scratch
from vicinal.workflows.bank import KEYS, LINKS, make_bank

BANK = make_bank(300, 3000, hub=True)
TABLES = BANK.tables | {"accounts": BANK.tables["accounts"].drop("fraud")}
INQUIRIES = {"labels": BANK.cases, "label": "fraud", "as_of": "opened", "known_at": "confirmed"}
CHURN = {"label": "label", "as_of": "as_of", "horizon": HORIZON}


def assert_same(parted, whole):
    assert parted.summary["parts"]["count"] > 2
    assert_frame_equal(parted.predictions, whole.predictions, rel_tol=0, abs_tol=1e-6)
    for key in ("nodes", "known", "predicted", "database"):
        assert parted.summary[key] == whole.summary[key]
    for ours, theirs in zip(*(each.summary["per_class"] or () for each in (parted, whole)), strict=True):
        assert (ours["known"], ours["predicted"]) == (theirs["known"], theirs["predicted"])


def written(tables, place, kind):
    if kind in ("sqlite", "duckdb"):
        add_tables(tables, Address(kind, str(place / "bank.db")), KEYS, LINKS)
        return place / "bank.db"
    for name, table in tables.items():
        getattr(table, f"write_{kind}")(place / f"{name}.{kind}")
    return place


@pytest.fixture(scope="module")
def fitted():
    return vicinal.predict(TABLES, **INQUIRIES)


@pytest.mark.parametrize("kind", ["csv", "sqlite", "duckdb"])
def test_a_model_gives_the_same_answers_in_parts(fitted, kind, tmp_path):
    source = written(TABLES, tmp_path, kind)
    with in_parts():
        parted = vicinal.apply(fitted, source, labels=BANK.cases)
    assert_same(parted, vicinal.apply(fitted, source, labels=BANK.cases))


def test_a_resumed_run_reads_no_slice_and_predicts_no_part_again(fitted, tmp_path, monkeypatch):
    (source := tmp_path / "bank").mkdir()
    BANK.cases.write_parquet(labels := tmp_path / "cases.parquet")
    options = {"labels": labels, "scratch": tmp_path, "resume": True}

    def as_if_killed(scratch, *_):
        shutil.copytree(scratch.folder, tmp_path / "killed")
        folders.append(scratch.folder)
        raise KeyboardInterrupt

    with in_parts(), monkeypatch.context() as patch:
        folders = []
        patch.setattr(Scratch, "hand_over", as_if_killed)
        with pytest.raises(KeyboardInterrupt):
            vicinal.apply(fitted, written(TABLES, source, "parquet"), **options)
    (tmp_path / "killed").rename(folders[0])
    for name in ("io.parts.timed.loading.store_events", "io.parts.timed.cases.CaseParts.part"):
        monkeypatch.setattr(f"vicinal.{name}", lambda *_: pytest.fail("It was done again."))
    with in_parts():
        assert_same(vicinal.apply(fitted, source, **options), vicinal.apply(fitted, fitted.graph))


def test_the_top_rows_at_a_moment_are_the_same(fitted):
    options = {"labels": BANK.cases, "at": "2024-12-01", "top": 20}
    with in_parts():
        parted = vicinal.apply(fitted, TABLES, **options)
    whole = vicinal.apply(fitted, TABLES, **options)
    assert_frame_equal(parted.table, whole.table, rel_tol=0, abs_tol=1e-6)
    assert_frame_equal(parted.predictions.drop("group"), whole.predictions.drop("group"))


def test_the_sample_has_the_attributes_of_its_cases_in_memory(fitted):
    with in_parts(sample=700_000):
        parted = vicinal.predict(TABLES, **INQUIRIES, model="lr")
    sample, whole = parted.graph, fitted.graph
    assert 50 < parted.summary["parts"]["trained_on"] < len(whole.known)
    shared = cs.by_name(sample.attributes.columns, require_all=False)
    expected = whole.attributes.filter(whole.ids.is_in(sample.ids.implode())).select(shared)
    assert expected.width > 0.9 * whole.attributes.width
    assert_frame_equal(sample.attributes.select(expected.columns), expected, rel_tol=1e-6, abs_tol=0)
    again = vicinal.apply(parted, TABLES, labels=BANK.cases)
    assert_frame_equal(parted.predictions, again.predictions, rel_tol=0, abs_tol=1e-6)


def test_later_rows_do_not_reach_a_prediction(fitted):
    is_late = pl.col("paid_at") >= pl.datetime(2024, 9, 2)
    payments = TABLES["payments"].with_columns(
        pl.when(is_late).then(1).otherwise(name).alias(name)
        for name in ("amount", "device_id", "merchant_id")
    )
    with in_parts():
        one, other = (
            vicinal.apply(fitted, TABLES | {"payments": own}, labels=BANK.cases, at="2024-09-01")
            for own in (TABLES["payments"], payments)
        )
    assert_frame_equal(one.predictions, other.predictions, check_exact=True)


@pytest.mark.parametrize("task", ["number", "tags"])
def test_grandchildren_and_many_moments_of_an_id(task):
    tables = shop()
    labels = cases(tables, task, known=range(30, 220, 56))[0]
    with in_parts(job=150_000, sample=10**6):
        parted = vicinal.predict(tables, labels=labels, model="lr", **CHURN)
    assert_same(parted, vicinal.apply(parted, tables, labels=labels))


def test_a_node_table_and_an_edge_table(tmp_path):
    tables = shop()
    edges = tables["orders"].select(
        "date", "amount", source="customer_id", target=pl.col("order_id") % 40 + 1
    )
    edges.write_csv(tmp_path / "edges.csv")
    nodes, labels = (
        tables["customers"].rename({"customer_id": "id"}),
        cases(tables, known=range(30, 220, 56))[0],
    )
    with in_parts(job=100_000, sample=10**6):
        parted = vicinal.predict(nodes, tmp_path / "edges.csv", labels=labels, model="lr", **CHURN)
    assert_same(parted, vicinal.apply(parted, nodes, tmp_path / "edges.csv", labels=labels))


@pytest.mark.parametrize(
    ("payments", "held", "options", "why"),
    [
        (TABLES["payments"], 10**9, {"explain": True}, "--explain needs"),
        (TABLES["payments"], 1000, {}, "The largest of those is (accounts|devices)"),
        (TABLES["payments"], 120_000, {}, "One row of merchants has more"),
        (pl.concat([TABLES["payments"], TABLES["payments"][:1]]), 10**9, {}, "'payment_id', has repeats"),
    ],
)
def test_what_cannot_run_in_parts_is_refused_under_a_cap(fitted, payments, held, options, why):
    tables, options = TABLES | {"payments": payments}, options | {"labels": BANK.cases}
    with in_parts(held=held):
        with pytest.raises(InputError, match=why):
            vicinal.apply(fitted, tables, memory="1GiB", **options)
        assert "explain" in options or vicinal.apply(fitted, tables, **options).summary["parts"] is None


def test_ids_that_only_a_large_table_has_are_refused_and_so_are_positives_alone():
    tables = {name: table for name, table in TABLES.items() if name != "devices"}
    with in_parts(), pytest.raises(InputError, match="No table lists all the ids of device_id"):
        vicinal.predict(tables, link="payments.device_id", memory="1GiB", **INQUIRIES)
    positives = BANK.cases.with_columns(fraud=pl.when("fraud").then(True))
    with in_parts(), pytest.raises(InputError, match="Known positives alone"):
        vicinal.predict(TABLES, memory="1GiB", **INQUIRIES | {"labels": positives})


def test_a_rare_class_is_added_to_the_sample_for_training_alone():
    bank = make_bank(3000, 12_000)
    tables, labels = bank.tables | {"accounts": bank.tables["accounts"].drop("fraud")}, bank.cases
    labels = labels.filter(~pl.col("fraud").fill_null(False) | (pl.int_range(pl.len()) % 5 == 0))
    options = INQUIRIES | {"labels": labels}
    with in_parts(job=3 * 10**6, sample=6 * 10**6):
        parted = vicinal.predict(tables, effort="quick", **options)
    sample, whole = parted.graph, vicinal.predict(tables, effort="quick", **options)
    assert sample.class_counts[1] < sample.class_counts[1] + sample.context == labels["fraud"].sum()
    assert (sample.cases.labels.values[sample.n_rows :] == 1).all()
    assert parted.trial.held_out.nodes.max() < sample.n_rows
    rows = whole.graph.cases.keys.with_row_index().join(
        sample.cases.keys, sample.cases.keys.columns, maintain_order="right"
    )["index"]
    shared = cs.by_name(sample.attributes.columns, require_all=False)
    expected = whole.graph.attributes[rows].select(shared)
    assert_frame_equal(sample.attributes.select(expected.columns), expected, rel_tol=1e-6, abs_tol=0)
    ours, theirs = (each.predictions.filter(~pl.col("given"))["p_true"].mean() for each in (parted, whole))
    assert ours == pytest.approx(theirs, rel=0.5)
