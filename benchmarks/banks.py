"""The synthetic bank: raw tables against aggregates made for it, and growth at ten times the rows."""

import sys
from datetime import datetime
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

import vicinal
from benchmarks.common import SCRATCH, command, show
from vicinal.workflows.bank import make_bank


def by_hand(bank):
    """LightGBM on the amounts' statistics, and on the accounts and known frauds that share a device."""
    accounts, amount = bank.tables["accounts"], pl.col("amount").log()
    payments = bank.tables["payments"].join(accounts.select("account_id", "fraud"), "account_id")
    uses = payments.unique(["account_id", "device_id"]).select(
        "account_id",
        sharers=pl.len().over("device_id"),
        frauds=pl.col("fraud").sum().over("device_id") - pl.col("fraud").fill_null(False),
        cleared=(~pl.col("fraud")).sum().over("device_id") - (~pl.col("fraud")).fill_null(False),
    )
    statistics = {name: getattr(amount, name)() for name in ("len", "mean", "std", "min", "max")}
    table = accounts.select("account_id", "age", "fraud")
    for part in payments.group_by("account_id").agg(**statistics), uses.group_by("account_id").max():
        table = table.join(part, "account_id", how="left", maintain_order="left")
    known, x = table["fraud"].is_not_null().to_numpy(), table.drop("account_id", "fraud").to_numpy()
    model = lightgbm.LGBMClassifier(n_estimators=200, learning_rate=0.03, num_leaves=8, verbose=-1)
    guess = model.fit(x[known], table["fraud"].drop_nulls().to_numpy()).predict_proba(x[~known])[:, 1]
    return 100 * roc_auc_score(bank.truth["fraud"].filter(~known), guess)


def accuracy(seed):
    bank = make_bank(5000, seed=seed)
    ours = vicinal.score(vicinal.predict(bank.tables, label="fraud"), bank.truth, label="fraud")
    return {"seed": seed, "raw tables": 100 * ours["roc_auc"], "by hand": by_hand(bank)}


def written(payments, timed):
    """One merchant has half of the payments. With time, one account has a tenth, and each has 10 moments."""
    bank, folder = make_bank(payments // 100, payments, hub=True), Path(SCRATCH.name) / f"{payments}{timed}"
    tables, options = dict(bank.tables), ["--label", "fraud"]
    (folder / "tables").mkdir(parents=True)
    if timed:
        busy = pl.when(pl.col("payment_id") % 10 == 0).then(1).otherwise("account_id").alias("account_id")
        tables |= {
            "payments": tables["payments"].with_columns(busy),
            "accounts": tables["accounts"].drop("fraud", "created"),
        }
        moments = pl.datetime_range(datetime(2024, 1, 1), datetime(2024, 11, 1), "1mo", eager=True)
        labels = bank.truth.join(moments.to_frame("as_of"), how="cross")
        noise = pl.Series(np.random.default_rng(0).random(len(labels)) < 0.5)
        shown = pl.when(pl.col("as_of") < moments[-1]).then(pl.col("fraud") & noise).alias("fraud")
        labels.with_columns(shown).write_parquet(folder / "labels.parquet")
        options += ["--labels", folder / "labels.parquet", "--as-of", "as_of", "--horizon", "28d"]
    for name, table in tables.items():
        table.write_parquet(folder / "tables" / f"{name}.parquet")
    return [folder / "tables", *options, "-o", folder / "out.parquet", "-q"]


def growth(payments, timed):
    run = command("predict", *written(payments, timed))
    return {"payments": payments, "--as-of": timed, "seconds": run.seconds, "MiB": run.mebibytes}


def main(graphs=()):
    show(map(accuracy, range(3)))
    show(growth(payments, timed) for timed in (False, True) for payments in (10**6, 10**7))


if __name__ == "__main__":
    main(sys.argv[1:])
