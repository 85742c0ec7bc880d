"""Whole processes on `vicinal example` at the size of the paper's largest graph, and beyond."""

import json
from pathlib import Path

from benchmarks.common import SCRATCH, command, show

SIZES = {"tenth": (88_119, 530_271), "patents": (881_187, 5_302_712), "huge": (5_000_000, 50_000_000)}
FIXED = "dci --no-estimate --set max_epochs=10 --set max_rounds=3"  # too few for patience to end either
RUNS = {"tenth": [FIXED], "patents": [FIXED, "dci", "auto", "sgc"], "huge": ["sgc", FIXED]}


def warm_up(model):
    """Compile the kernels outside the timing."""
    folder = Path(SCRATCH.name) / "small"
    command("example", folder)
    command(
        "predict",
        "nodes.csv",
        "edges.csv",
        "--label",
        "label",
        "--model",
        *model.split(),
        "--quiet",
        cwd=folder,
    )


def rows(size):
    (nodes, edges), folder = SIZES[size], Path(SCRATCH.name) / size
    command("example", folder, "--nodes", nodes, "--edges", edges, "--features", 50)
    for model in RUNS[size]:
        warm_up(model)
        options = ("--label", "label", "--model", *model.split(), "-o", "out.parquet", "--quiet")
        run = command("predict", "nodes.parquet", "edges.parquet", *options, cwd=folder)
        scores = json.loads(
            command("score", "out.parquet", "truth.parquet", "--label", "label", "--json", cwd=folder).value
        )
        yield {
            "nodes": f"{nodes:,}",
            "edges": f"{edges:,}",
            "model": model,
            "seconds": run.seconds,
            "peak GiB": run.mebibytes / 1024,
            "accuracy": 100 * scores["accuracy"],
            "log loss": scores["log_loss"],
        }


def main(graphs=()):
    show(row for size in graphs or SIZES for row in rows(size))
