"""Helpers for the tests of reading a database."""

import re
import shlex
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from vicinal.errors import InputError
from vicinal.graph.schema import Schema
from vicinal.io.databases.reading import read_database

START = datetime(2024, 1, 1)


def read(source, edges=None, *, labels=None, at=None, saved=None, set_aside=(), **options):
    if isinstance(source, dict):
        source = {name: pl.DataFrame(table, strict=False) for name, table in source.items()}
    return read_database(source, edges, labels, Schema(**options), list(set_aside), at, saved)


def links_of(source, **options):
    return {link.name: link.parent for link in read(source, **options)[0].links}


def hours(*counts):
    return [None if count is None else START + timedelta(hours=count) for count in counts]


def instant(text):
    return int(np.datetime64(text, "us").astype(np.int64))


def advice(source, match, **options):
    """Return the options that a question offers, as (name, value) pairs that a shell would give."""
    with pytest.raises(InputError, match=match) as caught:
        read(source, **options)
    return [
        (name, shlex.split(value)[0])
        for name, value in re.findall(r"--([\w-]+) ('[^']*')", str(caught.value))
    ]


def shop(customers=60, orders=300):
    rng = np.random.default_rng(0)
    placed = np.sort(rng.integers(500, 5000, orders)) + 0.5
    return {
        "customers": pl.DataFrame(
            {
                "customer_id": range(1, customers + 1),
                "signed_up": hours(*rng.integers(0, 400, customers) + 0.25),
                "is_member": rng.random(customers) < 0.5,
                "city": rng.choice(["Oslo", "Lima", "Pune"], customers),
            }
        ),
        "orders": pl.DataFrame(
            {
                "order_id": range(1, orders + 1),
                "customer_id": rng.integers(1, customers + 1, orders),
                "order_date": hours(*placed),
                "shipped_at": hours(*placed + 30),
                "total": rng.integers(100, 9999, orders) / 100,
            }
        ),
        "order_lines": pl.DataFrame(
            {
                "order_id": rng.integers(1, orders + 1, 2 * orders),
                "sku": rng.choice(["A-1", "B-2", "C-3"], 2 * orders),
                "quantity": rng.integers(1, 4, 2 * orders),
            }
        ),
        "products": pl.DataFrame({"sku": ["A-1", "B-2", "C-3"], "price": [1.5, 20.25, 3.0]}),
    }


def churn(customers=60):
    """Each customer at three moments. The last has no label."""
    return pl.DataFrame(
        {
            "customer_id": [*range(1, customers + 1)] * 3,
            "as_of": hours(*np.repeat([1201, 2401, 3601], customers) + 0.0),
            "churn": [*(["yes", "no", "no"] * customers)[: 2 * customers], *[None] * customers],
        }
    )


def assert_same_database(one, other):
    assert list(one.tables) == list(other.tables)
    for table, twin in zip(one.tables.values(), other.tables.values(), strict=True):
        assert_frame_equal(table.key, twin.key, check_dtypes=False)
        assert_frame_equal(table.columns, twin.columns)
        np.testing.assert_array_equal(table.times, twin.times)
    assert [(link.name, link.parent, link.rows.tolist()) for link in one.links] == [
        (link.name, link.parent, link.rows.tolist()) for link in other.links
    ]
