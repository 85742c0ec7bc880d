import polars as pl
from sklearn.metrics import roc_auc_score

from vicinal.workflows.bank import LINKS, make_bank


def test_links_hold_and_time_runs_forward():
    bank = make_bank(300, 5000, hub=True)
    payments, accounts = bank.tables["payments"], bank.tables["accounts"]
    assert (len(accounts), len(payments)) == (300, 5000)
    for _, (column,), parent, _ in LINKS:
        assert set(payments[column]) <= set(bank.tables[parent][column])
    assert 0.5 < (payments["merchant_id"] == 1).mean() < 0.7
    assert (
        payments.join(accounts, "account_id").select(pl.col("paid_at") > pl.col("created")).to_series().all()
    )
    decided, pending = bank.cases.drop_nulls(), bank.cases.filter(pl.col("fraud").is_null())
    assert (decided["confirmed"] > decided["opened"]).all()
    assert decided["confirmed"].max() < pending["opened"].min()
    assert decided.join(bank.truth, ["account_id", "fraud"]).height == decided.height


def test_fraud_shows_in_amounts_and_devices_but_not_in_ids():
    bank = make_bank()
    payments = bank.tables["payments"].join(bank.truth, "account_id")
    others = pl.col("account_id").filter("fraud").n_unique().over("device_id") - pl.col("fraud")
    facts = payments.with_columns(others=others).group_by("account_id", "fraud")
    facts = facts.agg(pl.col("amount").log().std().fill_null(0), pl.max("others", "device_id"))
    scores = {name: roc_auc_score(facts["fraud"], facts[name]) for name in facts.columns}
    assert 0.7 < scores["amount"] < 0.9
    assert 0.7 < scores["others"] < 0.9
    assert abs(scores["account_id"] - 0.5) < 0.05
