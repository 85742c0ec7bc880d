"""`auto` on the public graphs' hidden labels: score, interval, calibration and conformal sets."""

import numpy as np
import polars as pl

import vicinal
from benchmarks.common import SHARED, files, headline, hidden_score, hidden_truth, public_graphs, show
from vicinal.scoring.metrics import calibration_error


def row(name, peers, **options):
    result = vicinal.predict(*files(name), label="label", coverage=0.9, **options)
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
    table = show(row(name, peers, **options) for name in graphs or public_graphs())
    show(table.select(pl.col(pl.Float64).mean(), pl.col("holds").sum()).iter_rows(named=True))
