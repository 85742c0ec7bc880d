"""Groups and drift on a database, with and without time."""

from datetime import datetime

import polars as pl
import pytest

import vicinal
from vicinal.workflows.bank import make_bank

BANK = make_bank(600, hub=True)
PAYMENTS = BANK.tables["payments"]


@pytest.fixture(scope="module", params=["whole", "as of"])
def trained(request):
    """Return a result, its tables, and the options that apply it."""
    if request.param == "whole":
        return vicinal.predict(BANK.tables, label="fraud", model="trees", top=30), BANK.tables, {}
    tables = BANK.tables | {"accounts": BANK.tables["accounts"].drop("fraud")}
    timing = {"labels": BANK.cases, "as_of": "opened", "known_at": "confirmed"}
    return (
        vicinal.predict(tables, label="fraud", model="trees", top=30, **timing),
        tables,
        {"at": "2025-01-01"},
    )


def test_accounts_are_grouped_by_a_shared_device_and_not_by_a_large_merchant(trained):
    result, tables, options = trained
    queue = vicinal.apply(result, tables, top=40, **options).predictions
    uses = PAYMENTS.select("account_id", "device_id").unique().join(queue, "account_id")
    shared = uses.group_by("device_id").agg(
        pl.len(), groups=pl.n_unique("group"), lone=pl.col("group").null_count()
    )
    assert shared.filter(pl.col("len") > 2).select("groups", "lone").unique().rows() == [(1, 0)]
    assert queue["group"].drop_nulls().value_counts()["count"].max() <= 12
    assert queue["group"].null_count()


@pytest.mark.parametrize(
    ("fault", "named"),
    [
        (pl.col("amount") * 100, "column 'payments.amount' is about 100 times larger"),
        (pl.col("device_id") + 10**6, "link 'payments.device_id' finds no row"),
    ],
)
def test_a_broken_column_or_link_is_named_once(trained, fault, named):
    result, tables, options = trained
    with pytest.raises(vicinal.InputError, match=named) as refusal:
        vicinal.apply(result, tables | {"payments": PAYMENTS.with_columns(fault)}, **options)
    assert str(refusal.value).count("The ") == 1


def test_a_part_of_the_accounts_is_not_flagged(trained):
    result, tables, options = trained
    later = {
        "accounts": tables["accounts"].tail(300),
        "payments": PAYMENTS.filter(pl.col("account_id") > 300),
    }
    for new in (tables, tables | later, tables | {"accounts": tables["accounts"].head(25)}):
        assert vicinal.apply(result, new, **options).summary["drift"] == []


@pytest.mark.parametrize("trained", ["as of"], indirect=True)
def test_a_feed_that_stopped_is_named(trained):
    result, tables, options = trained
    stale = tables | {"payments": PAYMENTS.filter(pl.col("paid_at") < datetime(2024, 1, 1))}
    drift = vicinal.apply(result, stale, **options).summary["drift"]
    assert "The table 'payments' had recent rows in training, and now has none." in [
        each["text"] for each in drift
    ]
