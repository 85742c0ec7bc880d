"""Inputs that were once far too slow: crowded words, many classes, a light model's estimate, and `apply`."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import vicinal
from benchmarks.common import SCRATCH, available, command, fastest, files, read, show
from benchmarks.random_graphs import Recipe

CROWDED = (
    Recipe(nodes=7650, degree=31, classes=8, numbers=0, vocabulary=745, words=290),
    Recipe(nodes=3067, degree=9, classes=19, numbers=0, vocabulary=4973, words=715),
)
MANY = (Recipe(classes=30), Recipe(nodes=4000, classes=200))
OUTPUT = ("-o", Path(SCRATCH.name) / "out.parquet", "--quiet")


def seconds(recipe):
    folder = recipe.write(Path(SCRATCH.name) / "cliff")
    return command(
        "predict", folder / "nodes.parquet", folder / "edges.parquet", "--label", "label", *OUTPUT
    ).seconds


def estimate_row(name, model):
    graph = read(name)
    once, estimated = fastest(
        *(partial(vicinal.predict, graph, model=model, estimate=each) for each in (False, True)), repeats=2
    )
    return {"graph": name, "model": model, "--no-estimate, s": once, "times that, with it": estimated / once}


def apply_row(name):
    model = Path(SCRATCH.name) / "model.vicinal"
    command("predict", *files(name), "--label", "label", "--save", model, *OUTPUT)
    return {
        "graph": name,
        "apply, s": min(command("apply", model, *files(name), *OUTPUT).seconds for _ in range(3)),
    }


def main(graphs=()):
    seconds(Recipe(nodes=500))  # compiles the kernels
    show({"nodes": each.nodes, "vocabulary": each.vocabulary, "seconds": seconds(each)} for each in CROWDED)
    show(
        {
            "nodes": each.nodes,
            "classes": each.classes,
            "times that of 3": seconds(each) / seconds(replace(each, classes=3)),
        }
        for each in MANY
    )
    show(
        estimate_row(name, model) for name in available("cora", "synthetic-dense") for model in ("lp", "sgc")
    )
    show(map(apply_row, available("cora")))
