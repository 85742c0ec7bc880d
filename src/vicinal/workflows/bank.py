"""A synthetic bank, in which fraud shows in the amounts paid and in the devices that accounts share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from vicinal.errors import InputError
from vicinal.runtime.memory import require_memory

KEYS = {f"{kind}s": (f"{kind}_id",) for kind in ("account", "device", "merchant", "payment")}
LINKS = [("payments", key, parent, key) for parent, key in KEYS.items() if parent != "payments"]

_FRAUD_SHARE, _KNOWN_SHARE, _PENDING_SHARE = 0.1, 0.3, 0.25
_RING, _HOUSEHOLD = 8, 4  # accounts to a shared device, on average
_START, _DAYS = np.datetime64("2023-01-01", "us"), 730
_COUNTRIES = ["DE", "FR", "GB", "ES", "NL", "US"]
_TYPICAL_AMOUNTS = {"groceries": 30, "cafe": 8, "fuel": 50, "games": 15, "travel": 160, "electronics": 110}


@dataclass(frozen=True)
class Bank:
    """A database, and labels for its accounts.

    Attributes:
        tables: accounts, devices, merchants and payments, parents first. Some accounts have a label, `fraud`.
        truth: every account's label.
        cases: an inquiry into each account, `opened` and then `confirmed`. The latest have no verdict yet.
        cases_truth: every case's verdict.
    """

    tables: dict[str, pl.DataFrame]
    truth: pl.DataFrame
    cases: pl.DataFrame
    cases_truth: pl.DataFrame


def make_bank(
    accounts: int | None = None, payments: int | None = None, seed: int = 0, hub: bool = False
) -> Bank:
    """Draw a bank: by default 2,000 accounts with 15 payments each. If `hub`, one merchant takes half."""
    size = 2_000 if accounts is None else accounts
    count = 15 * size if payments is None else payments
    if size < 20 or count < 1 or seed < 0:
        raise InputError("A bank needs at least 20 accounts, a payment, and a seed of 0 or more.")
    require_memory(200 * size + 120 * count, "This example", "Ask for a smaller one.")
    rng = np.random.default_rng(seed)
    is_fraud, is_known = rng.random(size) < _FRAUD_SHARE, rng.random(size) < _KNOWN_SHARE
    seeded = rng.choice(size, 6, replace=False)  # so that even a tiny bank can be learnt
    is_fraud[seeded], is_known[seeded] = np.arange(6) % 2, True
    # In days from the start. An account's fraud begins at its `onset`.
    created = rng.integers(_DAYS - 240, size=size)
    onset = created + rng.random(size) * 60
    truth = pl.DataFrame({"account_id": _ids(size), "fraud": is_fraud})
    shared, n_devices = _shared_devices(is_fraud, rng)
    kinds = rng.integers(len(_TYPICAL_AMOUNTS), size=max(10, size // 20))
    tables = {
        "accounts": truth.select(
            "account_id",
            age=rng.normal(np.where(is_fraud, 39, 42), 13).clip(18, 90).astype(np.int64),
            country=_drawn(_COUNTRIES, size, rng),
            plan=_drawn(["basic", "plus", "business"], size, rng),
            created=_dates(created),
            fraud=pl.when(pl.Series(is_known)).then("fraud"),
        ),
        "devices": pl.DataFrame(
            {"device_id": _ids(n_devices), "system": _drawn(["android", "ios", "web"], n_devices, rng)}
        ),
        "merchants": pl.DataFrame(
            {
                "merchant_id": _ids(len(kinds)),
                "category": pl.Series(list(_TYPICAL_AMOUNTS)).gather(kinds),
                "country": _drawn(_COUNTRIES, len(kinds), rng),
            }
        ),
        "payments": _payments(count, created, np.where(is_fraud, onset, np.inf), shared, kinds, hub, rng),
    }
    return Bank(tables, truth, *_cases(truth, onset, rng))


def _shared_devices(is_fraud: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, int]:
    """Return each account's second device, and the number of devices. Account i's own is device i.

    Most fraudsters share a ring's device. Households share one too, so sharing alone proves little.
    """
    size = len(is_fraud)
    in_ring = rng.random(size) < np.where(is_fraud, 0.7, 0.015)
    in_household = ~in_ring & (rng.random(size) < 0.5)
    rings, households = in_ring.sum() // _RING + 1, in_household.sum() // _HOUSEHOLD + 1
    shared = np.where(in_household, size + rng.integers(households, size=size), np.arange(size))
    shared = np.where(in_ring, size + households + rng.integers(rings, size=size), shared)
    return shared, int(size + households + rings)


def _payments(
    count: int,
    created: np.ndarray,
    onset: np.ndarray,
    shared: np.ndarray,
    kinds: np.ndarray,
    hub: bool,
    rng: np.random.Generator,
) -> pl.DataFrame:
    size = len(created)
    activity = rng.lognormal(0, 0.5, size) * (_DAYS - created)
    account = np.repeat(np.arange(size), rng.multinomial(count, activity / activity.sum()))
    day = created[account] + 1 + rng.random(count) * (_DAYS - 1 - created[account])
    merchant = (rng.random(count) ** 2 * len(kinds)).astype(np.int64)
    if hub:
        merchant[rng.random(count) < 0.5] = 0
    typical = np.log(list(_TYPICAL_AMOUNTS.values()))[kinds]
    logs = typical[merchant] + rng.normal(0, 0.4, size)[account] + rng.normal(0, 0.6, count)
    # A fraudster tries a card with a tiny payment, or spends a lot.
    odd = np.flatnonzero((day > onset[account]) & (rng.random(count) < 0.2))
    logs[odd] += rng.choice([-2.5, 2.0], len(odd), p=[0.35, 0.65])
    device = np.where(rng.random(count) < 0.35, shared[account], account)
    names = rng.permutation(max(shared.max() + 1, size))  # so that an id says nothing
    payments = pl.DataFrame(
        {
            "account_id": account + 1,
            "device_id": names[device] + 1,
            "merchant_id": merchant + 1,
            "amount": np.exp(logs).round(2).clip(0.01),
            "paid_at": _START + (day * 86_400).astype("m8[s]"),
        }
    )
    return payments.sort("paid_at", maintain_order=True).insert_column(0, _ids(count).alias("payment_id"))


def _cases(truth: pl.DataFrame, onset: np.ndarray, rng: np.random.Generator) -> list[pl.DataFrame]:
    size = len(truth)
    is_pending, place = rng.random(size) < _PENDING_SHARE, rng.random(size)
    earliest = onset + 90
    opened = np.where(is_pending, _DAYS - 30 * place, earliest + place * (_DAYS - 60 - earliest))
    cases = truth.select(
        "account_id",
        opened=_dates(opened),
        confirmed=_dates(opened + rng.integers(3, 30, size)),
        fraud="fraud",
        pending=is_pending,
    ).sort("opened", "account_id")
    shown = cases.with_columns(pl.when(~pl.col("pending")).then(pl.col("confirmed", "fraud")))
    return [shown.drop("pending"), cases.drop("confirmed", "pending")]


def _ids(count: int) -> pl.Series:
    return pl.int_range(1, count + 1, eager=True)


def _drawn(names: list[str], count: int, rng: np.random.Generator) -> pl.Series:
    """The first names are the commonest."""
    return pl.Series(names).gather((rng.random(count) ** 1.5 * len(names)).astype(np.int64))


def _dates(days: Any) -> pl.Series:
    return pl.Series(_START.astype("M8[D]") + days.astype("m8[D]"))
