"""Summaries and histories, against the same figures worked out row by row."""

from datetime import timedelta
from string import ascii_lowercase

import numpy as np
import polars as pl
import pytest
from shop import HORIZON, cases, shop

from vicinal import Graph
from vicinal.features.relational.batches import MOST_COLUMNS
from vicinal.features.ties import first_things, ties


@pytest.fixture(scope="module")
def tables():
    return shop(customers=12, orders=150)


@pytest.fixture(scope="module")
def timed(tables):
    labels = cases(tables, "number")[0]
    return labels, Graph.from_tables(tables, labels=labels, label="label", as_of="as_of", horizon=HORIZON)


def same(graph, name, expected):
    np.testing.assert_allclose(
        graph.attributes[name][: len(expected)], np.array(expected, float), rtol=1e-5, atol=1e-6
    )


def test_summaries_reach_children_grandchildren_and_shared_parents(tables):
    ids = tables["customers"]["customer_id"]
    graph = Graph.from_tables(tables, labels=pl.DataFrame({"customer_id": ids[:8], "label": ["a", "b"] * 4}))
    orders = (
        tables["orders"]
        .join(tables["stores"], "store_id")
        .with_columns(
            visitors=pl.col("customer_id").n_unique().over("store_id"),
            refunds=pl.col("order_id").replace_strict(
                *tables["returns"]["order_id"].value_counts(), default=0
            ),
        )
    )
    expected = {
        "orders: count": pl.len(),
        "orders: distinct stores": pl.col("store_id").n_unique(),
        "orders: mean amount": pl.col("amount").mean(),
        "orders: min amount": pl.col("amount").min(),
        "orders: total amount": pl.col("amount").sum(),
        "orders: spread of amount": pl.col("amount").std(ddof=0),
        "orders: share of channel = web": (pl.col("channel") == "web").mean(),
        "orders > stores: max size": pl.col("size").max(),
        "orders > returns: mean count": pl.col("refunds").mean(),
        "orders > stores > orders: mean distinct customers": pl.col("visitors").mean(),
    }
    for column in orders.group_by("customer_id").agg(**expected).sort("customer_id").drop("customer_id"):
        same(graph, column.name, column)
    assert (graph.n_rows, graph.n_nodes) == (12, 12 + 150 + 6)


def past(frame, moment, days=None, when="date"):
    start = moment - timedelta(days=days or 10_000)
    return frame.filter(pl.col(when) > start, pl.col(when) <= moment).sort(when, maintain_order=True)


def last(values):
    return values[-1] if len(values) else None


def test_histories_count_the_rows_up_to_each_moment(tables, timed):
    labels, graph = timed
    returns = tables["returns"].join(tables["orders"].select("order_id", "customer_id"), "order_id")
    earlier = labels.drop_nulls().with_columns(date=pl.col("as_of") + HORIZON)
    figures = []
    for id, moment, _ in labels.iter_rows():
        orders, back, told = (frame.filter(customer_id=id) for frame in (tables["orders"], returns, earlier))
        seen = past(orders, moment)
        stores = [past(tables["orders"].filter(store_id=store), moment) for store in seen["store_id"].tail(4)]
        visitors = [
            past(tables["orders"].filter(store_id=store), moment)["customer_id"].n_unique()
            for store in seen["store_id"].tail(20).unique()
        ]
        figures.append(
            {
                "orders: count": len(seen),
                "orders: count, last 3 days": len(past(orders, moment, 3)),
                "orders: count before, last 14 days": len(past(orders, moment - HORIZON, 14)),
                "orders: days since the latest": (moment - seen["date"][-1]) / timedelta(1)
                if len(seen)
                else None,
                "orders: mean amount, last 56 days": past(orders, moment, 56)["amount"].mean(),
                "orders: mean amount, last 3 rows": seen["amount"].tail(3).mean(),
                "orders: total amount, last 14 days": past(orders, moment, 14)["amount"].sum(),
                "orders: latest amount": last(seen["amount"]),
                "orders: max amount": seen["amount"].max(),
                "orders: count of new stores": seen["store_id"].n_unique(),
                "orders > returns: count, last 56 days": len(past(back, moment, 56)),
                "orders > stores > orders: count": np.mean([*map(len, stores)]) if stores else None,
                "orders > stores > orders: highest count of new customers": max(visitors, default=None),
                "labels: mean value": past(told, moment)["label"].mean(),
                "labels: latest value": last(past(told, moment)["label"]),
            }
        )
    for column in pl.DataFrame(figures, infer_schema_length=None):
        same(graph, column.name, column)


def test_events_are_a_cases_own_in_order(tables, timed):
    labels, graph = timed
    node = labels.with_row_index().filter(customer_id=3)["index"][2]
    id, moment, _ = labels.row(node)
    offsets, steps = graph.events(np.array([node]), 2**62, True)
    told = past(labels.filter(customer_id=id).drop_nulls(), moment - HORIZON, when="as_of")["as_of"] + HORIZON
    times = pl.concat([past(tables["orders"].filter(customer_id=id), moment)["date"], told]).sort()
    assert offsets.tolist() == [0, len(times)]
    np.testing.assert_allclose(
        np.exp(steps[:, 0]) - 0.02, [(moment - time) / HORIZON for time in times], atol=1e-4
    )


def test_ties_are_those_of_the_past(tables, timed):
    labels, graph = timed
    id, moment, _ = labels.row(0)
    stores = past(tables["orders"].filter(customer_id=id), moment)["store_id"].unique().sort()
    first = first_things(graph.database)
    assert ties(graph, np.array([0])).indices.tolist() == [
        first["customers"] + id - 1,
        *(stores - 1 + first["stores"]),
    ]


def test_thirty_tables_stay_within_the_budget_and_each_is_heard():
    rng = np.random.default_rng(0)
    tables = {"people": pl.DataFrame({"person_id": range(60), "label": ["a", "b", None] * 20})}
    for at in ascii_lowercase[:15]:
        tables[f"k{at}nds"] = pl.DataFrame({f"k{at}nd_id": range(9), "size": rng.random(9)})
        ends = {"person_id": rng.integers(60, size=99), f"k{at}nd_id": rng.integers(9, size=99)}
        tables[f"uses{at}"] = pl.DataFrame(
            ends | {f"x{n}": rng.random(99) for n in range(300 if at == "a" else 3)}
        )
    graph = Graph.from_tables(tables, label="label")
    assert len(graph.derived) < MOST_COLUMNS + 20
    assert all(f"uses{at}: mean x2" in graph.derived for at in ascii_lowercase[:15])
    assert "usesa: mean x250" in graph.derived
