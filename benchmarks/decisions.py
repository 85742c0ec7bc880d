"""How often the queue's interval holds, and how often `apply` flags broken and fresh data for drift."""

import sys
from itertools import combinations

import numpy as np
import polars as pl
import polars.selectors as cs

import vicinal
from benchmarks.common import available, show
from benchmarks.estimate import drawn, labelled
from vicinal.workflows.bank import make_bank
from vicinal.workflows.example import example_tables

TOPS = (20, 100, 400)
SEEDS = 10
SAMPLES = 40


def example(seed, nodes=None):
    """Return the example's tables, with fraud against the rest."""
    tables = example_tables(nodes, seed=seed)
    is_fraud = pl.col("label").cast(pl.String) == "fraud"
    return tables["nodes"].with_columns(is_fraud), tables["edges"], tables["truth"].with_columns(is_fraud)


def intervals(name, effort):
    """Yield, for each seed and length of queue, the stated and the real precision."""
    for seed in range(SEEDS):
        nodes, edges, truth = example(seed) if name == "example" else drawn(name, "random", seed)
        rarest = truth["label"].drop_nulls().value_counts().sort("count", "label")["label"][0]
        result = vicinal.predict(nodes, edges, label="label", positive=rarest, effort=effort, seed=seed)
        for top in TOPS:
            real = (truth["label"].gather(result.queue.ranking[:top]) == rarest).mean()
            yield {"graph": name, "top": top, "real": real, **result.queue.outcome(top)["precision"]}


def queues(graphs, effort="quick"):
    table = pl.DataFrame(row for name in graphs for row in intervals(name, effort))
    means = table.group_by("graph", "top", maintain_order=True).agg(
        pl.col("real").is_between("low", "high").sum().alias(f"holds, of {SEEDS}"),
        pl.mean("value").alias("stated"),
        pl.mean("real"),
        (pl.col("high") - pl.col("low")).mean().alias("width"),
    )
    show(means.iter_rows(named=True))


def part(nodes, edges, kept):
    ids = nodes.filter(kept)["id"].implode()
    return nodes.filter(kept), edges.filter(pl.col("source").is_in(ids), pl.col("target").is_in(ids))


def samples(name):
    """Return a training graph, and a function that draws fresh ones. A public graph is cut in halves."""
    if name == "example":
        return example(0)[:2], lambda seed: example(1 + seed, (60, 300, 2000, 5000)[seed % 4])[:2]
    nodes, edges, _ = labelled(name)
    rng = np.random.default_rng(1)
    nodes = nodes.with_columns(pl.when(pl.Series(rng.random(len(nodes)) < 0.2)).then("label"))
    order = rng.permutation(len(nodes))
    # A third trains, and each fresh sample is a random half of the rest, so that their edges are as dense.
    rest = order >= len(nodes) // 3
    return part(nodes, edges, ~rest), lambda seed: part(
        nodes, edges, rest & (np.random.default_rng([seed, 2]).random(len(nodes)) < 0.5)
    )


def graph_faults(name):
    """Return a model, and by name the inputs to apply it to."""
    training, fresh = samples(name)
    model = vicinal.predict(*training, label="label", model="sgc")
    nodes, edges = fresh(2)
    learnt = [each.name for each in model.predictor.model.encoder_.columns if each.kind == "number"]
    numbers = nodes.select(cs.by_name(learnt) & cs.numeric()).columns[:6]
    scaled = (pl.col(each) * factor for each in numbers for factor in (100, 0.01))
    return model, {
        "fresh": map(fresh, range(SAMPLES)),
        "rescaled": ((nodes.with_columns(column), edges) for column in scaled),
        "swapped": ((nodes.rename({a: b, b: a}), edges) for a, b in combinations(numbers, 2)),
        "lost link": [(nodes, None)],
    }


def bank_faults():
    model, tables = (
        vicinal.predict(make_bank().tables, label="fraud", model="trees"),
        make_bank(seed=1).tables,
    )

    def changed(table, **columns):
        return (tables | {table: tables[table].with_columns(**columns)},)

    keys = ("account_id", "device_id", "merchant_id")
    return model, {
        "fresh": ((make_bank(seed=1 + seed).tables,) for seed in range(SAMPLES)),
        "rescaled": (changed("payments", amount=pl.col("amount") * factor) for factor in (100, 0.01)),
        "swapped": [changed("accounts", country="plan", plan="country")],
        "lost link": (changed("payments", **{key: pl.col(key) + 10**6}) for key in keys),
    }


def verdicts(name):
    """Return, for each kind of input, how many runs were flagged (and refused), and how many were made."""
    model, faults = bank_faults() if name == "bank" else graph_faults(name)
    row = {"graph": name}
    for fault, inputs in faults.items():
        found = [vicinal.apply(model, *tables, allow_drift=True).summary["drift"] for tables in inputs]
        refused = sum(any(change["broken"] for change in each) for each in found)
        row[fault] = f"{sum(map(bool, found))} ({refused}) of {len(found)}"
    return row


def main(graphs=(), parts=("queues", "drift")):
    if "queues" in parts:
        queues(graphs or ["example", *available("reddit", "minesweeper", "imdb", "cora")])
    if "drift" in parts:
        names = graphs or ["example", "bank", *available("reddit", "tolokers", "twitch_en")]
        show(map(verdicts, names))


if __name__ == "__main__":
    main(parts=sys.argv[1:] or ("queues", "drift"))
