"""Rows from after a moment, however odd, change nothing in how the earlier ones are read."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from shop import HORIZON, at, cases, shop

import vicinal

TIMED = {"label": "label", "as_of": "as_of", "horizon": HORIZON}
MOMENT = at([250])[0]
TABLES = shop()
TABLES["orders"] = TABLES["orders"].rename({"customer_id": "buyer"})
TABLES["returns"] = TABLES["returns"].with_row_index("id")
LABELS = cases(shop(), wanted=[250])[0]
ROW = pl.int_range(pl.len())


def attributes(*inputs, **options):
    graph = vicinal.Graph.from_tables(*inputs, **TIMED | options)
    return graph.attributes.filter(graph.moments <= graph.moments[~graph.labelling.is_known].min())


def with_later(table, when="date", **cells):
    later = table.sample(2000, with_replacement=True, seed=0).with_columns(at([300] * 2000).alias(when))
    return pl.concat([later.with_columns(**cells), table], how="diagonal_relaxed")


def edges(size=900):
    rng = np.random.default_rng(0)
    ends = dict(zip(("source", "target"), rng.integers(5, 90, (2, size)), strict=True))
    return pl.DataFrame(ends | {"rating": rng.integers(-3, 9, size), "date": at(rng.uniform(0, 250, size))})


@pytest.mark.parametrize(
    ("table", "cells"),
    [
        ("orders", {"amount": pl.lit("pending")}),
        ("orders", {"channel": ROW}),
        ("orders", {"buyer": ROW + 900, "store_id": ROW + 900}),
        ("orders", {"discount": ROW / 7, "code": pl.lit("x")}),
        ("returns", {}),  # its ids repeat
    ],
)
def test_later_rows_tip_no_type_key_or_link(table, cells, tmp_path):
    new_ids = {"order_id": ROW + 5000} if table == "orders" else {}
    for name, frame in (TABLES | {table: with_later(TABLES[table], **cells, **new_ids)}).items():
        frame.write_csv(tmp_path / f"{name}.csv")
    assert_frame_equal(
        attributes(tmp_path, labels=LABELS), attributes(TABLES, labels=LABELS), check_exact=True
    )


@pytest.mark.parametrize("nodes", [None, pl.DataFrame({"id": range(10, 90), "kind": ["a", "b"] * 40})])
def test_an_id_that_only_later_edges_name_changes_nothing(nodes):
    labels, later = LABELS.rename({"customer_id": "id"}), with_later(edges(), source=ROW - 500)
    before, after = (attributes(nodes, own, labels=labels) for own in (edges(), later))
    assert before.height == labels.height
    assert_frame_equal(before, after, check_exact=True)


def test_dated_edges_alone_score_the_ids_seen_so_far():
    later = with_later(edges(), source=ROW % 7 + 100).with_row_index("id")
    result = vicinal.predict(later, labels=LABELS.rename({"customer_id": "id"}), model="lr", **TIMED)
    assert result.predictions.height == LABELS.height
    found = [vicinal.apply(result, later, at=at([day])[0]) for day in (260, 310)]
    assert [each.predictions.height for each in found] == [85, 92]


@pytest.mark.parametrize("id", ["id", "payment_id"])
def test_edges_with_their_own_ids_can_be_labelled(id):
    log = edges().with_row_index(id).with_columns(label=pl.when(ROW > 9).then(pl.col("target") % 2 == 0))
    options = {} if id == "id" else {"labels": log.select(id, "label")}
    graph = vicinal.Graph.from_tables(
        log.drop(["label"] * len(options)), **TIMED | options | {"as_of": "date"}
    )
    assert graph.cases.keys.columns == [id, "date"]
    assert "target > labels: share of True" in graph.derived


def test_a_log_alone_is_labelled_by_the_column_that_the_labels_name():
    log, labels = shop()["orders"], cases(shop(), "number")[0]
    later = with_later(log, amount=pl.lit("pending"), order_id=ROW + 5000, customer_id=99)
    result = vicinal.predict({"orders": log}, labels=labels, model="dci", **TIMED)
    assert result.summary["estimate"]["r2"]["value"] > 0.5
    found = [vicinal.apply(result, {"orders": own}, at=MOMENT).predictions for own in (log, later)]
    assert found[0]["customer_id"].to_list() == [*range(1, 41)]
    assert_frame_equal(*found, check_exact=True)
    again = vicinal.Graph.from_tables({"orders": log}, labels=labels, schema=result.graph.schema)
    assert_frame_equal(again.attributes, result.graph.attributes)


def test_only_the_first_rows_to_predict_can_show_a_leak():
    nodes = pl.DataFrame({"id": range(1500), "as_of": at(np.arange(1500) / 3), "flag": np.arange(1500) % 2})
    nodes = nodes.with_columns(label=pl.when(ROW < 600).then((pl.col("flag") == 1) ^ (ROW % 41 == 0)))
    assert "flag" in attributes(nodes.with_columns(pl.when(ROW < 640).then("flag"))).columns
    assert "flag" not in attributes(nodes.with_columns(pl.when(ROW < 600).then("flag"))).columns


def test_a_table_named_labels_is_not_mixed_up_with_the_labels():
    tables = shop()
    usual, odd = (
        attributes({"customers": tables["customers"], name: tables["orders"]}, labels=LABELS)
        for name in ("orders", "labels")
    )
    assert_frame_equal(usual.rename(lambda name: name.replace("orders", "labels by customer_id")), odd)


def test_labels_of_one_moment_serve_it_unless_they_take_time():
    truth = cases(TABLES | shop(), known=[200], wanted=[])[1]
    options = {"labels": truth.with_columns(pl.when(ROW < 30).then("label")), "model": "lr"}
    found = [
        vicinal.predict(TABLES, **options | TIMED | own).predictions[30:] for own in ({"horizon": None}, {})
    ]
    assert (found[0]["label"] == truth["label"][30:]).mean() > 0.6
    assert found[1]["p_true"].to_list() == [0.5] * 10
