"""Whole processes on `vicinal example`, in memory and in parts; and the bytes that a run in parts moves."""

import json
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path
from statistics import median
from unittest.mock import patch

import vicinal
from benchmarks.common import SCRATCH, command, show
from vicinal.graph import tiles
from vicinal.models.recurrent.dci import DCI
from vicinal.runtime import parted

SIZES = {"tenth": (500_000, 5_000_000), "large": (1_500_000, 12_000_000), "huge": (5_000_000, 50_000_000)}
RUNS = {
    "tenth": ["auto --memory 4GiB"],
    "large": ["auto", "auto --memory 2GiB"],
    "huge": ["auto --memory 4GiB", "dci --memory 4GiB"],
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


def traffic(size="tenth", memory="1200MiB"):
    """Count the bytes of scratch files that `auto` reads and writes: a product's whole, and others' rows."""
    moved, steps, inside = [0], defaultdict(list), Counter()

    def counting(owner, name, bytes_of, title=None):
        plain = getattr(owner, name)

        def call(*arguments):
            before, inside[title] = moved[0], inside[title] + 1
            found = plain(*arguments)
            moved[0] += bytes_of(found, *arguments)
            inside[title] -= 1
            if title and moved[0] > before:
                steps[title].append(moved[0] - before)
            return found

        return patch.object(owner, name, call)

    def file_in_product(_, path):
        return path.stat().st_size * inside["propagation"]

    with (
        counting(tiles, "get", file_in_product),
        counting(parted, "get", file_in_product),
        counting(parted, "put", lambda _, value, path: path.stat().st_size),
        counting(parted.Parted, "__getitem__", lambda rows, *_: getattr(rows, "data", rows).nbytes),
        counting(tiles.Tiled, "rows", lambda found, *_: found[0].adjacency.data.nbytes + found[1].nbytes),
        counting(tiles.Tiled, "__matmul__", lambda *_: 0, "propagation"),
        counting(DCI, "_slots_after", lambda *_: 0, "DCI round"),
    ):
        files = [example(size) / f"{table}.parquet" for table in ("nodes", "edges")]
        parts = vicinal.predict(*files, label="label", memory=memory, jobs=1).summary["parts"]["count"]
    for title, counts in (steps | {"the whole run": moved}).items():
        yield {
            "step": title,
            "parts": parts,
            "times": len(counts),
            "median bytes an edge": median(counts) / SIZES[size][1],
        }


def main(graphs=()):
    command("example", Path(SCRATCH.name) / "small")  # compile the kernels outside the timing
    command("predict", "nodes.csv", "edges.csv", "--label", "label", cwd=Path(SCRATCH.name) / "small")
    show(row(size, model) for size in graphs or SIZES for model in RUNS.get(size, ()))
    if not graphs or "traffic" in graphs:
        show(traffic())
