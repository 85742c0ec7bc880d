"""A graph in parts on a loopback Ray cluster of three one-CPU machines. Two are lost on the way.

`--graphs` takes the names in `benchmarks.scale`, or numbers of nodes. The cap is just under a third of what
the job takes in memory, but at least 768 MiB. Resident memory includes the pages of mapped files.
"""

import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl
import psutil

import vicinal
from benchmarks.common import SCRATCH, command, show
from benchmarks.scale import SIZES
from tests.clusters import STAGES, loopback_cluster, loopback_ray, losing_workers
from vicinal.runtime.memory import LEAST_CAP

WORKERS, FEATURES, EDGES_A_NODE = 3, 50, 8
EFFORT = "standard"


def tables(folder):
    return [*folder.glob("nodes.*"), *folder.glob("edges.*")]


@contextmanager
def watching():
    """Yield the peak bytes of this process and of each below it, by its kind and id."""
    peaks, done, driver = Counter(), threading.Event(), psutil.Process()

    def watch():
        while not done.wait(0.2):
            for process in [driver, *driver.children(recursive=True)]:
                with suppress(psutil.Error):
                    name = "driver" if process == driver else process.name()
                    key = "worker" if name.startswith(("ray::IDLE", "ray::_work")) else name, process.pid
                    peaks[key] = max(peaks[key], process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peaks
    finally:
        done.set()
        watcher.join()


def on_cluster(folder, cap):
    """Return the summary, the stages at which a machine was lost, the seconds, and the peaks."""
    with loopback_ray(), loopback_cluster(WORKERS) as cluster:
        changing = threading.Lock()

        def remove(machine, _):
            with changing:
                [node] = [node for node in cluster.worker_nodes if node.node_id == machine]
                cluster.remove_node(node, allow_graceful=False)

        start = time.perf_counter()
        with losing_workers(remove) as lost, watching() as peaks:
            result = vicinal.predict(
                *tables(folder), label="label", effort=EFFORT, memory=cap,
                cluster=cluster.address, output=folder / "cluster.parquet",
            )  # fmt: skip
        with changing:
            return result.summary, lost, time.perf_counter() - start, peaks


def compare(size):
    nodes, edges = SIZES.get(size) or (int(size), EDGES_A_NODE * int(size))
    folder = Path(SCRATCH.name) / size
    command("example", folder, "--nodes", nodes, "--edges", edges, "--features", FEATURES)
    predict = ("predict", *tables(folder), "--label", "label", "--effort", EFFORT, "--quiet", "-o")
    whole = command(*predict, "whole.parquet", cwd=folder)
    cap = max((whole.mebibytes - 1) // 3 << 20, LEAST_CAP)
    local = command(*predict, "local.parquet", "--memory", cap, cwd=folder)
    summary, lost, seconds, peaks = on_cluster(folder, cap)
    ours, theirs = (pl.read_parquet(folder / f"{name}.parquet") for name in ("local", "cluster"))
    print(f"\n{nodes:,} nodes and {edges:,} edges, under --memory {cap >> 20}MiB:\n")
    print(f"- parts: {summary['parts']['count'] if summary['parts'] else 'none, since the graph fits'}")
    print(*(f"- a machine was lost during {stage}: {stage in lost}" for stage in STAGES), sep="\n")
    print(f"- the predictions equal the local run's in parts: {theirs.equals(ours)}")
    rows = [
        ("in memory", whole.seconds, whole.mebibytes),
        ("in parts, local", local.seconds, local.mebibytes),
        *((f"cluster: {kind}", seconds, peak >> 20) for (kind, _), peak in largest(peaks)),
    ]
    show(
        {"process": name, "seconds": taken, "peak MiB": peak, "of the cap": peak / (cap >> 20)}
        for name, taken, peak in rows
    )


def largest(peaks):
    """Yield the driver and every worker, and of Ray's own processes the largest of each kind."""
    seen = set()
    for (kind, process), peak in sorted(peaks.items(), key=lambda item: (item[0][0], -item[1])):
        if kind == "worker" or kind not in seen:
            yield (kind, process), peak
        seen.add(kind)


def main(graphs=()):
    command("example", small := Path(SCRATCH.name) / "small")  # compiling the kernels would take memory
    command("predict", "nodes.csv", "edges.csv", "--label", "label", cwd=small)
    for size in graphs or ["large"]:
        compare(size)
