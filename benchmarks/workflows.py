"""Reading, encoding, apply, review and the report, from Python and as whole processes."""

import os
import tempfile
from pathlib import Path

import vicinal
from benchmarks.common import (
    SCRATCH,
    available,
    command,
    fastest,
    files,
    folder,
    measure,
    read,
    shared_peers,
    show,
)
from vicinal.features.encoder import encoder_for
from vicinal.report.prediction import prediction_report

GRAPHS = ("cora", "github", "synthetic-dense", "synthetic-classes")


def reading(name):
    def read_and_encode():
        graph = read(name)
        encoder_for(graph).transform(graph)

    alone, ours, peer = fastest(
        lambda: read(name), read_and_encode, lambda: shared_peers().Task(folder(name)), repeats=3
    )
    return {
        "graph": name,
        "read, s": alone,
        "read and encode, s": ours,
        "peers.py, s": peer,
        "times faster": peer / ours,
    }


def jobs(name):
    scratch = Path(SCRATCH.name)
    saved, out = scratch / "model.vicinal", ("-o", scratch / "out.csv", "--quiet")
    labelled = (*files(name), "--label", "label")
    fit = measure(lambda: vicinal.predict(*files(name), label="label"))
    vicinal.save(fit.value, saved)
    runs = {
        "inspect": (
            measure(lambda: vicinal.inspect(*files(name), label="label")),
            command("inspect", *labelled),
        ),
        "predict --report": (fit, command("predict", *labelled, *out, "--report", scratch / "report.html")),
        "apply": (
            measure(lambda: vicinal.apply(saved, *files(name))),
            command("apply", saved, *files(name), *out),
        ),
        "review": (
            measure(lambda: vicinal.review(*files(name), label="label")),
            command("review", *labelled, *out),
        ),
    }
    fit.seconds += measure(lambda: prediction_report(fit.value)).seconds
    for job, (called, process) in runs.items():
        yield {
            "graph": name,
            "job": job,
            "Python, s": called.seconds,
            "process, s": process.seconds,
            "process, MiB": process.mebibytes,
        }


def start_up():
    yield {"command": "vicinal --help", "seconds": command("--help").seconds}
    with tempfile.TemporaryDirectory() as scratch:
        command("example", scratch)
        options = {"cwd": scratch, "env": os.environ | {"NUMBA_CACHE_DIR": scratch}}
        for run in ("first run, which compiles", "second run"):
            seconds = command(
                "predict", "nodes.csv", "edges.csv", "--label", "label", "--quiet", **options
            ).seconds
            yield {"command": f"predict on the example, {run}", "seconds": seconds}


def main(graphs=()):
    graphs = graphs or available(*GRAPHS)
    if shared_peers():
        show(map(reading, graphs))
    show(row for name in graphs for row in jobs(name))
    show(start_up())
