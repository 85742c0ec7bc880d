"""`auto` on the public graphs' hidden labels: score, interval, calibration and conformal sets."""

import numpy as np
import polars as pl

import vicinal
from benchmarks.common import (
    SHARED,
    files,
    further_graphs,
    headline,
    hidden_score,
    hidden_truth,
    public_graphs,
    show,
)
from vicinal.scoring.metrics import calibration_error

SEEDS = (0, 1, 2)


def row(name, peers, seed, **options):
    result = vicinal.predict(*files(name), label="label", coverage=0.9, seed=seed, **options)
    graph, metric = result.graph, headline(result.graph)
    hidden, labels = hidden_truth(name, graph)
    score, stated = hidden_score(name, graph, result.proba), result.summary["estimate"][metric]
    sets = result.predictions["candidates"].gather(hidden).to_list()
    covered = np.array(
        [graph.classes[int(code)] in members for code, members in zip(labels, sets, strict=True)]
    )
    by_class = [covered[labels == code].mean() for code in np.unique(labels)]
    return {
        "graph": name,
        "seed": seed,
        "metric": metric,
        "score": score,
        "best peer": peers[name],
        "gain": score - peers[name],
        "stated interval": f"{100 * stated['low']:.1f} to {100 * stated['high']:.1f}",
        "holds": 100 * stated["low"] <= score <= 100 * stated["high"],
        "calibration error": float(calibration_error(labels, result.proba[hidden])),
        "class coverage": float(np.mean(by_class)),
        "rarest class": float(by_class[np.bincount(labels).argmin()]),
        "set size": float(np.mean([*map(len, sets)])),
    }


def main(graphs=(), **options):
    peers = dict(pl.read_csv(SHARED / "peers.csv").select("graph", "best").iter_rows())
    further = pl.read_csv(SHARED / "tasks" / "peers.csv").filter(kind="classes")
    peers |= dict(further.group_by("task").agg(pl.max("score")).iter_rows())
    for names in [graphs] if graphs else [public_graphs(), further_graphs()]:
        table = show(row(name, peers, seed, **options) for name in names for seed in SEEDS)
        means = pl.col(pl.Float64).mean(), pl.col("holds").sum()
        show(table.group_by("graph", maintain_order=True).agg(*means).iter_rows(named=True))
        show(table.select(*means).iter_rows(named=True))
