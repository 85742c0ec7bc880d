"""Scores on the published splits. The validation nodes only stop, select and blend."""

import polars as pl

import vicinal
from benchmarks.common import folder, show

CITATIONS = ("cora", "citeseer", "pubmed")
HETEROPHILOUS = ("minesweeper", "tolokers")


def scores(name, model, split, trials, **options):
    truth = pl.read_parquet(folder(name) / "truth.parquet").select("id", "label", split)
    nodes = (
        pl.read_parquet(folder(name) / "nodes.parquet")
        .drop("label")
        .join(truth, on="id", maintain_order="left")
    )
    edges = folder(name) / "edges.parquet"
    return vicinal.compare(
        nodes, edges, label="label", models=[model], split=split, trials=trials, **options
    ).results


def row(name, model, trials, **options):
    if name in CITATIONS:
        results, metric = scores(name, model, "split", trials, **options), "accuracy"
    else:
        results = pl.concat(scores(name, model, f"split_{number}", 1, **options) for number in range(trials))
        metric = "roc_auc"
    values = 100 * results[metric]
    return {
        "model": model,
        "graph": name,
        "metric": metric,
        "runs": trials,
        "mean": values.mean(),
        "sd": values.std(),
    }


def main(graphs=()):
    citations = [name for name in graphs or CITATIONS if name in CITATIONS]
    show(row(name, model, 10) for model in ("gcn", "sgc") for name in citations)
    show(row(name, "auto", 3, effort="thorough") for name in graphs or CITATIONS + HETEROPHILOUS)
