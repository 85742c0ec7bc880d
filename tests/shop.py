"""A small shop over time, whose labels depend on what each customer has bought."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

START = datetime(2024, 1, 1, 12, 30)
HORIZON = timedelta(days=14)


def at(days):
    return pl.Series(
        [START + timedelta(hours=round(24 * float(day))) for day in days], dtype=pl.Datetime("us")
    )


def shop(seed=0, customers=40, orders=900, days=300):
    rng = np.random.default_rng(seed)
    buyer, day = rng.integers(customers, size=orders), rng.uniform(1, days, orders)
    taste = rng.normal(size=customers)
    order_of_line = rng.integers(orders, size=orders)
    return {
        "customers": pl.DataFrame(
            {
                "customer_id": np.arange(customers) + 1,
                "created": at(rng.uniform(-50, 0, customers)),
                "region": rng.choice(["north", "south", "east"], customers),
            }
        ),
        "stores": pl.DataFrame({"store_id": np.arange(6) + 1, "size": rng.integers(50, 500, 6)}),
        "orders": pl.DataFrame(
            {
                "order_id": np.arange(orders) + 1,
                "customer_id": buyer + 1,
                "store_id": rng.integers(1, 7, orders),
                "date": at(day),
                "amount": np.where(
                    rng.random(orders) < 0.1, np.nan, np.exp(taste[buyer] + rng.normal(size=orders) / 2)
                ),
                "channel": rng.choice(["web", "till", "phone"], orders),
            }
        ).fill_nan(None),
        "returns": pl.DataFrame(
            {
                "order_id": order_of_line + 1,
                "date": at(day[order_of_line] + rng.uniform(0, 20, orders)),
                "refund": rng.exponential(size=orders),
            }
        ),
    }


def cases(tables, task="class", known=range(30, 220, 14), wanted=(250, 280)):
    """Return each customer at each of these days, with labels on the `known` ones; and with all labels."""
    rows = (
        tables["customers"].select("customer_id").join(at([*known, *wanted]).to_frame("as_of"), how="cross")
    )
    rng = np.random.default_rng(1)
    spent = tables["orders"].group_by("customer_id").agg(level=pl.col("amount").log().mean())
    level = (
        rows.join(spent, "customer_id", how="left", maintain_order="left")["level"].fill_null(0).to_numpy()
    )
    level = level + rng.normal(size=len(rows)) / 2
    values = {
        "class": pl.Series(level > 0.3),
        "number": pl.Series(level),
        "tags": pl.Series(
            [
                [tag for tag, has in (("big", x > 0), ("huge", x > 0.7), ("small", x <= 0)) if has]
                for x in level
            ]
        ),
        "positive": pl.Series(np.where(level > 0.8, "vip", "")).replace("", None),
    }[task]
    truth = rows.with_columns(label=values)
    return truth.with_columns(pl.when(pl.col("as_of") <= at([max(known)])[0]).then("label")), truth
