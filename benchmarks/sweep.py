"""Every command on graphs drawn at random, against a simple model of its cost. The worst outliers come last.

`--graphs 3,17` names the seeds. Times are CPU seconds in Python; the command line's are those of its process.
"""

import resource
import time
from dataclasses import asdict
from pathlib import Path

import polars as pl

import vicinal
from benchmarks.common import SCRATCH, command, show
from benchmarks.random_graphs import Recipe

SEEDS = range(16)
# In fits of `auto`, and then in fixed seconds.
COSTS = {
    "inspect": (0.02, 0.05),
    "predict": (1, 1),
    "apply": (0.15, 0.1),
    "review": (1, 1),
    "score": (0.01, 0.05),
    "report": (0.4, 1.5),
    "compare": (0.15, 0.3),
}
START_UP = 1.2


def fit_seconds(recipe):
    """Return what `auto` should cost: linear in the nodes, the edges and the cells."""
    outputs = recipe.classes if recipe.task in ("class", "tags") else 1
    cells = recipe.numbers + min(recipe.words, 128) + 32 * bool(recipe.vocabulary)
    per_node = (150 + 2.5 * cells + 5 * recipe.degree) * (1 + outputs / 25) * (0.6 + 2 * recipe.labelled)
    return recipe.nodes * per_node / 1e6


def _children_time():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def rows(seed):
    recipe, scratch = Recipe.drawn(seed), Path(SCRATCH.name)
    folder = recipe.write(scratch / "sweep")
    inputs, truth = (folder / "nodes.parquet", folder / "edges.parquet"), folder / "truth.parquet"
    model, output, reading = (
        scratch / "model.vicinal",
        scratch / "out.parquet",
        {"label": "label", "task": recipe.task},
    )
    results = []
    calls = {
        "inspect": lambda: vicinal.inspect(*inputs, **reading),
        "predict": lambda: (
            results.append(vicinal.predict(*inputs, **reading)) or vicinal.save(results[0], model)
        ),
        "apply": lambda: vicinal.apply(model, *inputs),
        "score": lambda: vicinal.score(results[0].predictions, truth, **reading),
        "report": lambda: vicinal.write_report(results[0], scratch / "report.html"),
        "review": lambda: vicinal.review(*inputs, **reading),
        "compare": lambda: vicinal.compare(*inputs, models=["lp", "sgc"], trials=1, **reading),
    }
    flags = ("--label", "label", "--task", recipe.task)
    commands = {
        "inspect": (*inputs, *flags),
        "apply": (model, *inputs, "-o", output),
        "score": (output, truth, *flags),
    }

    def row(job, through, spent):
        fits, fixed = COSTS[job]
        expected = fits * fit_seconds(recipe) + fixed + START_UP * (through == "command line")
        return {
            "seed": seed,
            "job": job,
            "through": through,
            "seconds": spent,
            "times expected": spent / expected,
        }

    for job, call in calls.items():
        start = time.process_time()
        try:
            call()
        except vicinal.InputError as error:  # such as too few labels to review
            print(f"Seed {seed}, {job}: {error}")
            if job == "predict":
                return
        else:
            yield row(job, "Python", time.process_time() - start)
    for job, arguments in commands.items():
        start = _children_time()
        command(job, *arguments)
        yield row(job, "command line", _children_time() - start)


def main(graphs=()):
    vicinal.predict(
        *sorted(Recipe(nodes=500).write(Path(SCRATCH.name) / "sweep").glob("[ne]*"))[::-1], label="label"
    )
    table = show(row for seed in graphs or SEEDS for row in rows(int(seed)))
    worst = (
        table.sort("times expected", descending=True)
        .unique("seed", keep="first", maintain_order=True)
        .head(5)
    )
    show(row | asdict(Recipe.drawn(row["seed"])) for row in worst.iter_rows(named=True))
    show(table.group_by("job", maintain_order=True).agg(pl.median("times expected")).iter_rows(named=True))
