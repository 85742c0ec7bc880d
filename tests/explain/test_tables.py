"""Reasons, reviews and importance on a database, and under --as-of."""

import datetime as dt
import re

import numpy as np
import polars as pl
import pytest

import vicinal
from vicinal.explain.importance import importance
from vicinal.workflows.bank import make_bank
from vicinal.workflows.review import review_table

pytestmark = pytest.mark.filterwarnings("error")

SHARES = r"shares device (\d+) with (\d+) rows? labelled fraud \((.*?)\)"
TIMED = {"label": "fraud", "as_of": "opened", "known_at": "confirmed"}


@pytest.fixture(scope="module")
def bank():
    return make_bank(800, 8000)


@pytest.fixture(scope="module")
def linked(bank):
    return vicinal.predict(bank.tables, label="fraud", model="paths", top=40, explain=True)


@pytest.fixture(scope="module")
def tables(bank):
    return bank.tables | {"accounts": bank.tables["accounts"].drop("fraud")}


@pytest.fixture(scope="module")
def timed(bank, tables):
    return vicinal.predict(tables, labels=bank.cases, model="extra-trees", top=40, explain=True, **TIMED)


def said(result, *keys):
    return result.predictions.select(*keys, "reasons").explode("reasons").iter_rows()


def check_sharing(reason, account, payments, frauds):
    """Return whether the reason names a shared device, having checked it against the tables."""
    if match := re.match(SHARES, reason):
        users = set(payments.filter(device_id=int(match[1]))["account_id"])
        assert account in users
        assert int(match[2]) == len(users & frauds)
        assert {int(name) for name in match[3].split(", ") if name != "..."} <= users & frauds
    return bool(match)


def test_a_shared_device_is_named_with_the_known_frauds_that_use_it(bank, linked):
    frauds = set(bank.tables["accounts"].filter("fraud")["account_id"])
    found = [
        check_sharing(why, who, bank.tables["payments"], frauds) for who, why in said(linked, "account_id")
    ]
    assert sum(found) >= 15


def test_near_copies_of_a_summary_are_one_reason_in_the_users_terms(bank):
    result = vicinal.predict(bank.tables, label="fraud", model="trees", top=120, explain=True)
    payments, checked = bank.tables["payments"], []
    for account, reason in said(result, "account_id"):
        if match := re.fullmatch(
            r"(max|min|mean) amount in its payments is (.*), where (.*) is usual", reason
        ):
            values = payments.group_by("account_id").agg(getattr(pl.col("amount"), match[1])())
            own, usual = (float(text.replace(",", "")) for text in match.groups()[1:])
            assert own == pytest.approx(values.filter(account_id=account)["amount"].item(), rel=0.006)
            assert usual == pytest.approx(values["amount"].median(), rel=0.05)
            checked.append(account)
    assert len(checked) == len(set(checked)) >= 5


def test_labels_that_arrive_over_four_links_are_traced():
    rng, areas = np.random.default_rng(0), np.arange(300) % 2
    authors = pl.DataFrame({"author_id": np.arange(300), "area": np.where(areas, "AI", "DB")})
    papers = pl.DataFrame({"paper_id": np.arange(300), "venue_id": areas + 2 * rng.integers(3, size=300)})
    tables = {
        "authors": authors.with_columns(pl.when(pl.col("author_id") < 100).then("area")),
        "papers": papers,
        "venues": pl.DataFrame({"venue_id": np.arange(6)}),
        "authorships": pl.DataFrame({"author_id": np.arange(300), "paper_id": np.arange(300)}),
    }
    result = vicinal.predict(tables, label="area", model="paths", positive="AI", top=10, explain=True)
    for author, reasons in result.predictions.select("author_id", "reasons").iter_rows():
        venue = papers["venue_id"][author]
        known = (papers["venue_id"][:100] == venue).sum()
        assert reasons[0].startswith(
            f"reaches venue {venue} through paper {author}, like {known} rows labelled AI"
        )


def test_a_reason_at_a_moment_names_only_what_was_known_by_then(bank, timed):
    found = []
    for account, moment, reason in said(timed, "account_id", "opened"):
        frauds = bank.cases.filter("fraud", pl.col("confirmed") <= moment)
        payments = bank.tables["payments"].join(bank.cases, on="account_id")
        payments = payments.filter(pl.col("paid_at").dt.date() <= pl.col("opened"))
        found.append(check_sharing(reason, account, payments, set(frauds["account_id"])))
    assert any(found)


def test_later_rows_change_no_reason(bank, tables, timed):
    cut = bank.cases["opened"].max() - dt.timedelta(days=15)
    is_later = pl.col("paid_at").dt.date() > cut
    altered = tables | {
        "payments": tables["payments"].with_columns(
            amount=pl.when(is_later).then(pl.col("amount") * 50).otherwise("amount"),
            device_id=pl.when(is_later).then(1).otherwise("device_id"),
        )
    }
    cases = bank.cases.filter((pl.col("opened") <= cut) | (pl.col("account_id") % 2 == 0))
    before, after = (
        vicinal.apply(timed, data, labels=labels, top=1000, explain=True, allow_drift=True)
        .predictions.filter(pl.col("opened") <= cut)
        .select("account_id", "reasons")
        .sort("account_id")
        for data, labels in ((tables, bank.cases), (altered, cases))
    )
    assert before["reasons"].explode().n_unique() > 20
    assert before.equals(after)


def test_a_burst_is_set_beside_the_window_before_and_an_id_gives_each_moment():
    rng, start = np.random.default_rng(0), np.datetime64("2024-01-07")
    cases = pl.DataFrame({"user_id": np.tile(np.arange(60), 12), "week": np.repeat(np.arange(12), 60)})
    counts = np.where(is_burst := rng.random(720) < 0.15, rng.integers(12, 16, 720), rng.integers(1, 4, 720))
    moments = start + 7 * cases["week"].to_numpy()
    days = np.repeat(moments, counts) - rng.integers(2, 7, counts.sum())
    tables = {
        "users": pl.DataFrame({"user_id": np.arange(60)}),
        "payments": pl.DataFrame({"user_id": np.repeat(cases["user_id"], counts), "date": days}),
    }
    labels = cases.select("user_id", at=moments, bad=pl.when(pl.col("week") < 10).then(pl.Series(is_burst)))
    result = vicinal.predict(
        tables, labels=labels, label="bad", as_of="at", horizon="7d", model="trees", top=10
    )
    rises = [
        reasons[0] == f"{counts[node]} payments in the last 7 days, up from {counts[node - 60]}"
        for node, reasons in zip(result.queue.nodes, vicinal.explain(result)["reasons"], strict=True)
        if not is_burst[node - 60]
    ]
    assert all(rises)
    assert len(rises) >= 5
    assert vicinal.explain(result, 3)["at"].to_list() == labels.filter(user_id=3)["at"].to_list()


@pytest.mark.parametrize("kind", ["linked", "timed"])
def test_only_the_labelled_tables_rows_are_reviewed_and_weighed(bank, kind, request, monkeypatch):
    monkeypatch.setitem(importance.__globals__, "MOST_SHUFFLES", 40)  # so that a weak column has a group
    result = request.getfixturevalue(kind)
    keys = ["account_id", "opened"][: 1 + (kind == "timed")]
    review = review_table(result, 30)
    assert review.columns[: len(keys) + 2] == [*keys, "fraud", "reason"]
    suggested = review.filter(reason="worth labelling").join(result.table, on=keys)
    assert suggested["given"].to_list() == [False] * 30
    if kind == "linked":
        payments = bank.tables["payments"]
        rare = [
            set(users)
            for thing in ("device_id", "merchant_id")
            for users in payments.group_by(thing).agg(pl.col("account_id").unique())["account_id"]
            if len(users) <= 25
        ]
        for account, count in review.select("account_id", "neighbours").iter_rows():
            assert count == len(set().union(*(users for users in rare if account in users)) - {account})
    effects = importance(result.predictor.model, result.graph, result.predicted).effects
    summaries = [effect for effect in effects if effect.title and len(effect.columns) > 1]
    assert summaries[0].moved > 0
    for effect in summaries:
        [route] = {result.graph.derived[name].route for name in effect.columns}
        assert effect.title.startswith(route)
