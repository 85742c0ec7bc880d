"""Whole processes on `vicinal example`, in memory and in parts; and the bytes that a run in parts moves."""

import json
from collections import Counter
from functools import cache
from pathlib import Path
from unittest.mock import patch

import vicinal
from benchmarks.common import SCRATCH, command, show
from vicinal.graph.tiles import Tiled
from vicinal.models.recurrent.dci import DCI
from vicinal.runtime import parted

SIZES = {"tenth": (500_000, 5_000_000), "large": (1_500_000, 12_000_000), "huge": (5_000_000, 50_000_000)}
RUNS = {
    "tenth": ["auto --memory 4GiB"],
    "large": ["auto", "auto --memory 2GiB"],
    "huge": ["auto --memory 4GiB", "dci"],
}


@cache
def example(size):
    (nodes, edges), folder = SIZES[size], Path(SCRATCH.name) / size
    command("example", folder, "--nodes", nodes, "--edges", edges, "--features", 50)
    return folder


def row(size, model):
    options = ("--label", "label", "--model", *model.split(), "-o", "out.parquet", "--summary", "out.json")
    run = command("predict", "nodes.parquet", "edges.parquet", *options, "--quiet", cwd=example(size))
    scores = command("score", "out.parquet", "truth.parquet", "--json", cwd=example(size)).value
    parts = json.loads((example(size) / "out.json").read_text())["parts"]
    return {
        "nodes": f"{SIZES[size][0]:,}",
        "edges": f"{SIZES[size][1]:,}",
        "model": model,
        "parts": parts["count"] if parts else "",
        "seconds": run.seconds,
        "peak GiB": run.mebibytes / 1024,
        "accuracy": f"{100 * json.loads(scores)['accuracy']:.2f}",
    }


def traffic(size="tenth", memory="1GiB"):
    """Count what one step of propagation and one round of DCI read and write, at their costliest."""
    moved, most = Counter(), Counter()

    def counting(owner, name, kind, size_of):
        def call(*arguments, plain=getattr(owner, name)):  # noqa: B008
            found = plain(*arguments)
            moved[kind] += size_of(found, *arguments)
            return found

        return patch.object(owner, name, call)

    def step(owner, name, title, kinds):
        def call(*arguments, plain=getattr(owner, name)):  # noqa: B008
            moved.clear()
            found = plain(*arguments)
            for kind in kinds:
                most[title, kind] = max(most[title, kind], moved[kind])
            return found

        return patch.object(owner, name, call)

    files = [example(size) / f"{table}.parquet" for table in ("nodes", "edges")]
    with (
        counting(vicinal.graph.tiles, "get", "edges", lambda _, path: path.stat().st_size),
        counting(parted, "get", "parts of values", lambda _, path: path.stat().st_size),
        counting(parted, "put", "written", lambda _, value, path: path.stat().st_size),
        counting(parted.Parted, "__getitem__", "rows", lambda rows, *_: getattr(rows, "data", rows).nbytes),
    ):
        options = {"label": "label", "estimate": False, "memory": memory, "jobs": 1}
        with step(Tiled, "__matmul__", "propagation", ["edges", "parts of values", "written"]):
            parts = vicinal.predict(*files, model="lp", **options).summary["parts"]["count"]
        with step(DCI, "_slots_after", "DCI round", ["edges", "rows", "written"]):
            vicinal.predict(*files, model="dci", settings={"max_rounds": 2, "balance": "none"}, **options)
    for (title, kind), count in most.items():
        yield {"step": title, "parts": parts, "of": kind, "bytes an edge": count / SIZES[size][1]}


def main(graphs=()):
    command("example", Path(SCRATCH.name) / "small")  # compile the kernels outside the timing
    command("predict", "nodes.csv", "edges.csv", "--label", "label", cwd=Path(SCRATCH.name) / "small")
    show(row(size, model) for size in graphs or SIZES for model in RUNS.get(size, ()))
    if not graphs or "traffic" in graphs:
        show(traffic())
