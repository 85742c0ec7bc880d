"""`vicinal predict` as a whole process, beside the fitting time of the six peers."""

from pathlib import Path

import polars as pl

from benchmarks.common import (
    SCRATCH,
    command,
    files,
    folder,
    hidden_score,
    public_graphs,
    python,
    read,
    shared_peers,
    show,
)


def row(name):
    output, graph = Path(SCRATCH.name) / "out.csv", read(name)
    peer_run = python(shared_peers().__file__, output, folder(name))
    peers = pl.read_csv(output).row(0, named=True)
    cells = {
        "graph": name,
        "peers, s": float(peers["seconds"]),
        "as a process": peer_run.seconds,
        "best peer": peers["best"],
    }
    for effort in ("standard", "quick"):
        run = command(
            "predict", *files(name), "--label", "label", "--effort", effort, "-o", output, "--quiet"
        )
        proba = pl.read_csv(output).select("^p_.*$").to_numpy()
        cells |= {
            f"{effort}, s": run.seconds,
            f"{effort} score": hidden_score(name, graph, proba),
            f"{effort}, MiB": run.mebibytes,
        }
    return cells | {"peers, MiB": peer_run.mebibytes}


def main(graphs=()):
    if shared_peers() is None:
        print("Skipped: ../shared/peers.py is not here.")
        return
    table = show(map(row, graphs or public_graphs()))
    totals = table.select(pl.col("^.*, s$", "as a process").sum(), pl.col("^.*(score|best peer)$").mean())
    totals = totals.with_columns(share=pl.col("standard, s") / pl.col("peers, s"))
    show(totals.iter_rows(named=True))
