"""Inputs, timing and printing for the benchmarks."""

import importlib.util
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import psutil

import vicinal
from vicinal.objectives.registry import objective_for
from vicinal.workflows.example import example_tables

SHARED = Path(__file__).parents[2] / "shared"
SCRATCH = tempfile.TemporaryDirectory()
SYNTHETIC = {
    "synthetic-dense": {"nodes": 30_000, "edges": 300_000, "features": 40},
    "synthetic-classes": {"nodes": 8_000, "edges": 60_000, "features": 20},
}


def public_graphs():
    return sorted(path.parent.name for path in SHARED.glob("data/*/nodes.parquet"))


def further_graphs():
    return sorted(path.parent.name for path in SHARED.glob("tasks/classes/*/nodes.parquet"))


def recast_graphs():
    """Return the graphs of numbers and of tags, which `folder` turns into graphs of classes."""
    found = (SHARED.glob(f"tasks/{kind}/*/nodes.parquet") for kind in ("numbers", "tags"))
    return sorted(f"{path.parts[-3]}/{path.parent.name}" for paths in found for path in paths)


def available(*names):
    """Return those of the graphs that are synthetic or lie beside the checkout."""
    return [name for name in names if name in SYNTHETIC or name in public_graphs()]


@cache
def folder(name):
    """Return the folder of a graph's nodes.parquet, edges.parquet and truth.parquet."""
    if name in recast_graphs():
        return _written(name, _as_classes(SHARED / "tasks" / name))
    if name not in SYNTHETIC:
        return SHARED / ("tasks/classes" if name in further_graphs() else "data") / name
    tables = example_tables(**SYNTHETIC[name], seed=7)
    if name == "synthetic-classes":  # each class is cut in ten by one attribute
        ages = tables["truth"].with_columns(age=tables["nodes"]["account_age_days"].fill_null(0))
        tenths = ((pl.col("age").rank("ordinal") - 1) * 10 // pl.len()).over("label")
        tenth = ages.select(tenths.cast(pl.String)).to_series()
        for table in ("nodes", "truth"):
            tables[table] = tables[table].with_columns(pl.col("label").cast(pl.String) + tenth)
    return _written(name, tables)


def _as_classes(source):
    """Cut numbers into thirds. Of tags, ask for the commonest."""
    tables = {table: pl.read_parquet(source / f"{table}.parquet") for table in ("nodes", "edges", "truth")}
    known, label = tables["nodes"]["label"].drop_nulls(), pl.col("label")
    if known.dtype == pl.List:
        label = label.list.contains(known.explode().mode().min())
    else:
        label = (label > known.quantile(1 / 3)).cast(int) + (label > known.quantile(2 / 3)).cast(int)
    return tables | {table: tables[table].with_columns(label.cast(pl.String)) for table in ("nodes", "truth")}


def _written(name, tables):
    made = Path(SCRATCH.name) / name
    made.mkdir(parents=True)
    for table, frame in tables.items():
        frame.select(pl.exclude(pl.Date, pl.Datetime)).write_parquet(made / f"{table}.parquet")
    return made


def files(name):
    return folder(name) / "nodes.parquet", folder(name) / "edges.parquet"


def read(name):
    return vicinal.Graph.from_tables(*files(name), label="label")


def hidden_truth(name, graph):
    """Return the positions of the hidden nodes that have a true label, and its code."""
    truth = pl.read_parquet(folder(name) / "truth.parquet")["label"]
    codes = truth.replace_strict(graph.classes, range(graph.n_classes), default=-1).to_numpy()
    hidden = np.flatnonzero((graph.labels < 0) & (codes >= 0))
    return hidden, codes[hidden]


def headline(graph):
    return "roc_auc" if graph.n_classes == 2 else "accuracy"


def hidden_score(name, graph, proba):
    hidden, labels = hidden_truth(name, graph)
    return 100 * objective_for(graph.labelling).scores(labels, proba[hidden])[headline(graph)]


@cache
def shared_peers():
    """Return ../shared/peers.py as a module, or None."""
    if not (path := SHARED / "peers.py").exists():
        return None
    spec = importlib.util.spec_from_file_location("peers", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def fastest(*calls, repeats=7):
    """Return each call's least time in seconds. They take turns, after a run to warm up."""
    times = np.empty((repeats + 1, len(calls)))
    for turn in np.ndindex(times.shape):
        if len(calls) > 1:
            time.sleep(0.05)  # the last library's threads spin for a while after their work
        start = time.perf_counter()
        calls[turn[1]]()
        times[turn] = time.perf_counter() - start
    return times[1:].min(axis=0)


@dataclass
class Measured:
    value: object
    seconds: float
    mebibytes: int


def measure(call, *, children=False):
    """Time one call, sampling memory: this process's growth, or the total of its children."""
    process, done = psutil.Process(), threading.Event()
    floor = 0 if children else process.memory_info().rss
    peak = floor

    def watch():
        nonlocal peak
        while not done.wait(0.1 if children else 0.01):
            with suppress(psutil.Error):
                watched = process.children(recursive=True) if children else [process]
                peak = max(peak, sum(each.memory_info().rss for each in watched))

    watcher = threading.Thread(target=watch)
    watcher.start()
    start = time.perf_counter()
    try:
        value = call()
        seconds = time.perf_counter() - start
    finally:
        done.set()
        watcher.join()
    return Measured(value, seconds, (peak - floor) >> 20)


def python(*arguments, **options):
    """Measure a whole Python process."""
    command = [sys.executable, *map(str, arguments)]
    return measure(
        lambda: subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout,
        children=True,
    )


def command(*arguments, **options):
    return python("-m", "vicinal", *arguments, **options)


def show(rows):
    """Print rows as a Markdown table as they come, and return them as a frame."""
    seen = []
    for row in rows:
        if not seen:
            print("\n| " + " | ".join(row) + " |\n|" + " --- |" * len(row))
        cells = (
            f"{value:.{3 if abs(value) < 1 else 2 if abs(value) < 10 else 1}f}"
            if isinstance(value, float)
            else str(value)
            for value in row.values()
        )
        print("| " + " | ".join(cells) + " |", flush=True)
        seen.append(row)
    return pl.DataFrame(seen)
