"""The stated score and its interval against the real score, for each way of drawing the labels."""

import sys
import time
from functools import lru_cache

import numpy as np
import polars as pl

import vicinal
from benchmarks.common import SHARED, files, folder, headline, public_graphs, show
from benchmarks.label_draws import DRAWS

BIASED = ["snowball", "busiest", "by degree", "linked pairs", "twice", "equal by class"]
SEEDS = {"random": 10, **dict.fromkeys(BIASED, 1), "two a class": 3, "three a class": 3, "older": 1}


@lru_cache(maxsize=1)
def labelled(name):
    """Return the tables with every label filled in, and their graph."""
    nodes, edges = map(pl.read_parquet, files(name))
    nodes = nodes.with_columns(pl.read_parquet(folder(name) / "truth.parquet")["label"])
    return nodes, edges, vicinal.Graph.from_tables(nodes.select("id", "label"), edges, label="label")


def entered_twice(nodes, edges):
    """Repeat each labelled node under a second id, with its attributes and its edges."""
    nodes, edges = nodes.cast({"id": pl.String}), edges.cast({"source": pl.String, "target": pl.String})
    known = nodes.filter(pl.col("label").is_not_null())
    for end in ("source", "target"):
        repeats = edges.filter(pl.col(end).is_in(known["id"].implode()))
        edges = edges.vstack(repeats.with_columns(pl.col(end) + " again"))
    return nodes.vstack(known.with_columns(pl.col("id") + " again")), edges


def bitcoin_accounts():
    """Return the tables of Bitcoin OTC, with the older half labelled by whether most ratings were bad."""
    ratings = pl.read_parquet(SHARED / "tasks/timed/bitcoin/tables/ratings.parquet")
    ends = pl.concat([ratings.select(id=end, joined="date") for end in ("source", "target")])
    received = ratings.group_by(id="target").agg(label=pl.mean("rating") < 0)
    nodes = ends.group_by("id").min().join(received, "id").sort("id")
    edges = ratings.select("source", "target").filter(
        pl.all_horizontal(pl.all().is_in(nodes["id"].implode()))
    )
    older = pl.col("joined") <= pl.median("joined")
    return nodes.with_columns(pl.when(older).then("label")), edges, nodes.select("id", "label")


def drawn(name, draw, seed):
    """Return the node table with the labels of this draw alone, the edge table, and the true labels."""
    if draw == "older":
        return bitcoin_accounts()
    nodes, edges, graph = labelled(name)
    known = np.isin(np.arange(len(nodes)), DRAWS[draw](graph, np.random.default_rng(seed)))
    shown, truth = nodes.with_columns(pl.when(pl.Series(known)).then("label")), nodes.select("id", "label")
    return *(entered_twice(shown, edges) if draw == "twice" else (shown, edges)), truth


def row(name, draw, seed, **options):
    nodes, edges, truth = drawn(name, draw, seed)
    cells = {"graph": name, "labels": draw, "seed": seed}
    started = time.perf_counter()
    result = vicinal.predict(nodes, edges, label="label", seed=seed, **options)
    seconds, real = time.perf_counter() - started, vicinal.score(result, truth, label="label")
    metric = headline(result.graph)
    stated = result.summary["estimate"][metric] if result.summary["estimate"] else {}
    return cells | {
        **{key: 100 * stated[key] if stated else None for key in ("value", "low", "high")},
        "real": 100 * real[metric],
        "accuracy": 100 * real["accuracy"],
        "log loss": real["log_loss"],
        "seconds": seconds,
    }


def means(table):
    real = pl.col("real")
    return table.group_by("labels", maintain_order=True).agg(
        pl.len().alias("runs"),
        pl.count("value").alias("intervals"),
        real.is_between("low", "high").mean().alias("hold"),
        (pl.col("value") - real).abs().mean().alias("off by"),
        (pl.col("high") - pl.col("low")).mean().alias("width"),
        pl.mean("real", "accuracy", "log loss", "seconds"),
    )


def main(graphs=(), draws=()):
    table = show(
        row(name, draw, seed)
        for draw in draws or SEEDS
        for name in (["bitcoin"] if draw == "older" else graphs or public_graphs())
        for seed in range(SEEDS[draw])
    )
    biased = table.filter(pl.col("labels").is_in(BIASED)).with_columns(labels=pl.lit("all biased"))
    show(means(table.vstack(biased)).iter_rows(named=True))


if __name__ == "__main__":
    main(draws=sys.argv[1:])
