"""`auto` with one to three labels a class, beside the peers on the same ten draws, and with noise."""

import sys
from dataclasses import replace
from importlib import import_module
from unittest.mock import patch

import numpy as np
import polars as pl

import vicinal
from benchmarks.common import SHARED, show

DRAWS = 10


def row(folder):
    sys.path.append(str(SHARED / "tasks"))
    peers = import_module("task_peers")
    task = peers.Network(folder)
    graph = vicinal.Graph.from_tables(folder / "nodes.parquet", folder / "edges.parquet", label="label")
    truth = pl.read_parquet(folder / "truth.parquet")["label"]
    whole = graph.with_labels(
        truth.replace_strict(graph.classes, range(graph.n_classes), default=-1).to_numpy()
    )
    noise = pl.Series("noise", np.random.default_rng(0).normal(size=graph.n_nodes))
    noisy = replace(whole, attributes=pl.DataFrame([*whole.attributes, noise]))
    scores = []
    for seed in range(DRAWS):
        rng, count = np.random.default_rng(1000 + seed), graph.class_counts.max()
        task.known = np.concatenate(
            [rng.permutation(np.flatnonzero(whole.labels == code))[:count] for code in range(graph.n_classes)]
        )
        task.test = np.setdiff1d(whole.known, task.known)
        with patch.object(peers, "Network", lambda _: task):  # which keeps its embedding between draws
            found = dict(peers.few(folder))
        for name, each in {"auto": whole, "with noise": noisy}.items():
            predicted = vicinal.predict(each.hide(task.test)).predicted
            found[name] = 100 * np.mean(predicted[task.test] == whole.labels[task.test])
        scores.append(found)
    means = pl.DataFrame(scores).mean().row(0, named=True)
    own = {name: means.pop(name) for name in ("auto", "with noise")}
    best = max(means, key=means.get)
    return {
        "graph": folder.name,
        **own,
        "best peer": best,
        "its score": means[best],
        "gain": own["auto"] - means[best],
    }


def main(graphs=()):
    show(row(path) for path in sorted(SHARED.glob("tasks/few/*")) if not graphs or path.name in graphs)
