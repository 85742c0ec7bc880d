"""Making a small graph run in parts, and a graph with every feature to try that on."""

from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from vicinal.io.parts import placement
from vicinal.io.parts.budget import Budget
from vicinal.io.parts.timed import loading as timed
from vicinal.workflows.example import example_tables

SMALL = Budget(rows=250, records=900, entries=2500, labelled=10_000, unlabelled=150)


@contextmanager
def in_parts(**sizes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(placement, "spare_memory", lambda: 0)
        patch.setattr(Budget, "of", lambda *_: replace(SMALL, **sizes))
        yield


@contextmanager
def histories_in_parts(job=400_000, held=10**9, sample=None):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(placement, "spare_memory", lambda: 0)
        patch.setattr(timed, "sizes", lambda: timed.Sizes(held, job, sample or job))
        yield


def tables(nodes=600, task="class", seed=0):
    """Return nodes with words and categories, edges with weights, types, repeats and a hub, and the truth."""
    found, rng = example_tables(nodes, 4 * nodes, 3, seed, task), np.random.default_rng(seed)
    words = [" ".join(f"word{n}" for n in rng.integers(40, size=7)) for _ in range(nodes)]
    ids = found["nodes"]["id"]
    hub = pl.DataFrame({"source": ids[1::2], "target": ids.head(1).gather([0] * (nodes // 2))})
    edges = pl.concat([found["edges"], found["edges"].head(40), hub], how="vertical_relaxed")
    edges = edges.with_columns(
        weight=rng.integers(1, 5, edges.height), type=pl.Series(rng.choice(["a", "b", "c"], edges.height))
    )
    return found["nodes"].with_columns(about=pl.Series(words)), edges, found["truth"]


def unlabelled(result):
    return result.predictions.filter(~pl.col("given"))


def accuracy(result, truth):
    rows = unlabelled(result).join(truth, on="id")
    return (rows["label"] == rows["label_right"]).mean()
